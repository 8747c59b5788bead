/* When the library may touch a stream, which is to record on it or to query it.
 *
 * Touching a stream that another thread is capturing crashes the driver, and no check can close
 * that race. Touching one that has been destroyed crashes it too. docs/streams.md has the rules. */
#ifndef OLM_TIMELINE_TOUCH_H
#define OLM_TIMELINE_TOUCH_H

#include "timeline/queue_set.h"

/* What right a call has to the stream. */
typedef enum olm_touch {
  OLM_TOUCH_NONE,    /* none: it looks at the events that exist */
  OLM_TOUCH_ROUTINE, /* only where that is certain to be safe */
  OLM_TOUCH_URGENT,  /* also where the stream has never been seen capturing */
  OLM_TOUCH_NAMED,   /* the caller has named the queue */
} olm_touch_t;

/* These three need the timeline's lock. */

/* Why the stream may not be touched now, or null. After a refusal, the next call that names the
 * queue records a fence. */
ol_result_t olm_touch_ask(olm_timeline_t *timeline, olm_touch_t touch);
/* Whether the stream is sure to exist outside the calls that name it. */
bool olm_touch_is_alive(const olm_timeline_t *timeline);
/* Call when the timeline's mode has changed, or it has passed to a new queue. */
void olm_touch_update(olm_timeline_t *timeline);

/* Notes that this thread has named the queue. */
void olm_touch_note_caller(olm_timeline_t *timeline);
/* Only while the queue lives, and for a borrowed stream only in a call that names it. */
bool olm_timeline_capturing(olm_timeline_t *timeline);

/* From now on the caller gives notice of captures on the timeline's stream, or with null on all of
 * the device's. */
void olm_captures_announce(const olm_device_t *device, olm_timeline_t *timeline);
/* Whether it does so for all. */
bool olm_captures_announced(const olm_device_t *device);
/* Once it has returned, no stream is touched on the strength of an announcement. */
void olm_captures_begin(const olm_device_t *device);
ol_result_t olm_captures_end(const olm_device_t *device);
/* Whether, by those notices, none of its streams is capturing. */
bool olm_captures_ruled_out(const olm_device_t *device);
bool olm_captures_under_way(const olm_device_t *device);
/* Whether waiting for the whole device spoils no capture, as far as the library can tell. */
bool olm_captures_allow_sync(const olm_device_t *device);
/* Whether one has been seen that came without notice. */
bool olm_captures_unannounced(const olm_device_t *device);

void olm_touch_shut_down(void);

#endif
