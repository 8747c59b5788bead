/* How far each queue has come, in epochs, so that a free needs no event of its own. */
#ifndef OLM_TIMELINE_TIMELINE_H
#define OLM_TIMELINE_TIMELINE_H

#include "device/device.h"

typedef struct olm_timeline olm_timeline_t;

/* A point in a queue's work. It may be kept until shutdown. With epoch 0 it has always passed. */
typedef struct olm_fence {
  olm_timeline_t *timeline;
  uint64_t epoch;
} olm_fence_t;

typedef enum olm_timeline_mode {
  OLM_TIMELINE_PRIVATE,  /* all of its work comes through the library */
  OLM_TIMELINE_EXPOSED,  /* the caller knows the stream, so it may be busy at any time */
  OLM_TIMELINE_BORROWED, /* the stream may vanish: only a call that names it may touch it */
} olm_timeline_mode_t;

/* `stream` is the plugin's queue. */
ol_result_t olm_timeline_open(olm_device_t *device, void *stream, ol_queue_handle_t queue,
                              olm_timeline_mode_t mode, olm_timeline_t **opened);
/* Records the last fence without waiting; the stream is never touched again. A failure changes
 * nothing. With `force`, for shutdown, it waits instead of failing. */
ol_result_t olm_timeline_retire(olm_timeline_t *timeline, bool force, olm_fence_t *last);
/* Call before the native stream is given to the caller. */
void olm_timeline_expose(olm_timeline_t *timeline);

/* Call after work was submitted, even in part, and before the API call returns. */
void olm_timeline_note_work(olm_timeline_t *timeline);
/* Call before submitting a hold, an event wait or an event record, so that earlier frees do not
 * come to depend on what follows. */
void olm_timeline_seal(olm_timeline_t *timeline);
/* The fence behind all work so far. Take it before the queue is synced or queried or an event is
 * recorded, and call olm_fence_reach when that has shown the work to be done. */
olm_fence_t olm_timeline_cut(olm_timeline_t *timeline);
void olm_fence_reach(olm_fence_t fence);
/* Call after the queue was made to wait for the event that `fence` was cut for. */
void olm_timeline_follow(olm_timeline_t *timeline, olm_fence_t fence);

/* The fence behind all work so far, for polling or waiting. It calls no driver. */
olm_fence_t olm_timeline_fence(olm_timeline_t *timeline);
/* Both ask the driver if need be. On a lost device every fence has passed. */
bool olm_fence_poll(olm_fence_t fence);
ol_result_t olm_fence_wait(olm_fence_t fence);

/* Whether all of a device's queues are idle now, and a wait until they have been. */
bool olm_device_poll_idle(olm_device_t *device);
ol_result_t olm_device_wait_idle(olm_device_t *device);

#endif
