/* The events that close a timeline's epochs. Every function here needs the timeline's lock. */
#ifndef OLM_TIMELINE_TIMELINE_MARKS_H
#define OLM_TIMELINE_TIMELINE_MARKS_H

#include "timeline/timeline_state.h"

/* Closes the open epoch and returns it. */
uint64_t olm_marks_cut(olm_timeline_t *timeline);
/* Makes sure that an event covers the epoch, unless it has passed. `named` says that the caller
 * was given this queue, which lets it touch a borrowed stream. */
ol_result_t olm_marks_cover(olm_timeline_t *timeline, uint64_t epoch, bool named,
                            olm_counter_t *calls);
/* Notes that the epoch has passed, and releases the events up to it. */
void olm_marks_complete(olm_timeline_t *timeline, uint64_t epoch);
/* Asks the stream itself, which answers at once, whereas an event takes microseconds to fire even
 * on an idle one. The stream must be one that may be touched now. */
void olm_marks_complete_if_idle(olm_timeline_t *timeline, olm_counter_t *calls);
/* Completes the epochs whose events have fired. False if the driver would not tell. */
bool olm_marks_reap(olm_timeline_t *timeline, olm_counter_t *calls);

#endif
