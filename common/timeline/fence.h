/* Finding out whether fences have passed, and waiting for them. On a lost device all have. */
#ifndef OLM_TIMELINE_FENCE_H
#define OLM_TIMELINE_FENCE_H

#include "timeline/touch.h"

typedef enum olm_progress {
  OLM_PROGRESS_PASSED,
  OLM_PROGRESS_PENDING,
  OLM_PROGRESS_UNKNOWN, /* it cannot be observed now, so waiting for it might never end */
} olm_progress_t;

/* These ask the driver if need be. An urgent poll of a borrowed stream may start a settlement. */
olm_progress_t olm_fence_progress(olm_fence_t fence, olm_touch_t touch, olm_counter_t *calls);
bool olm_fence_poll(olm_fence_t fence);
ol_result_t olm_fence_wait(olm_fence_t fence);
/* Notes that more bytes wait for the fence, and polls it once there are `enough`. */
void olm_fence_note_pending(olm_fence_t fence, size_t bytes, size_t enough, olm_touch_t touch,
                            olm_counter_t *calls);

/* Notes that the work before the fence is done. */
void olm_fence_signal(olm_fence_t fence);
/* Makes the queue, not the caller, wait for the fence, and gives the fence that it will wait for in
 * fact. False if that cannot be done. */
bool olm_fence_enqueue_wait(olm_fence_t *fence, olm_timeline_t *waiter, olm_counter_t *calls);

bool olm_queue_set_poll_idle(const olm_queue_set_t *set, olm_counter_t *calls);
/* Waits for the work enqueued so far. It skips what cannot be waited for, and reports that. */
ol_result_t olm_queue_set_wait_idle(const olm_queue_set_t *set);
/* The same for a device, with the streams that the library does not know. */
ol_result_t olm_timelines_sync_device(olm_device_t *device);

#endif
