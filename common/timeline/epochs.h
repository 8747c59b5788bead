/* Closing a timeline's epochs, and the events that complete them. All need the timeline's lock. */
#ifndef OLM_TIMELINE_EPOCHS_H
#define OLM_TIMELINE_EPOCHS_H

#include "timeline/touch.h"

typedef struct olm_epoch_event {
  struct olm_epoch_event *next;
  uint64_t epoch;
  const olm_device_t *device;
  void *event;
  uint32_t references; /* the list's, and one for each thread that uses it outside the lock */
} olm_epoch_event_t;

void olm_epoch_event_release(olm_epoch_event_t *event);

/* Closes the latest epoch and returns it. */
uint64_t olm_epochs_close(olm_timeline_t *timeline);
/* Whether the epoch has passed, or an event covers it. */
bool olm_epochs_recorded(const olm_timeline_t *timeline, uint64_t epoch);
/* Makes olm_epochs_recorded hold. The stream must be one that may be touched now. */
ol_result_t olm_epochs_record(olm_timeline_t *timeline, uint64_t epoch, olm_counter_t *calls);
/* The same for any stream. If it may not be touched, the next call that names it does this. */
ol_result_t olm_epochs_try_record(olm_timeline_t *timeline, uint64_t epoch, olm_touch_t touch,
                                  olm_counter_t *calls);
/* Notes that the epoch has passed, and releases the events up to it. */
void olm_epochs_complete(olm_timeline_t *timeline, uint64_t epoch);
/* A lost device runs nothing more, so its memory is as safe as if it had finished. */
bool olm_epochs_complete_if_lost(olm_timeline_t *timeline, ol_plugin_status_t status);
/* Asks the stream itself, which answers at once, whereas an event takes microseconds to fire even
 * on an idle one. The stream must be one that may be touched now. */
void olm_epochs_complete_if_idle(olm_timeline_t *timeline, olm_counter_t *calls);
/* Completes the epochs whose events have fired. False if the driver would not tell. */
bool olm_epochs_reap(olm_timeline_t *timeline, olm_counter_t *calls);

#endif
