/* How far each queue has come, in epochs, so that a free needs no event of its own. This is the
 * life of timelines, and the hooks through which a queue keeps its own up to date. */
#ifndef OLM_TIMELINE_TIMELINE_H
#define OLM_TIMELINE_TIMELINE_H

#include "timeline/fence.h"
#include "timeline/graph.h"
#include "timeline/table.h"

/* `stream` is the plugin's queue. */
ol_result_t olm_timeline_open(olm_device_t *device, void *stream, ol_queue_handle_t queue,
                              olm_timeline_mode_t mode, olm_timeline_t **opened);
/* Records the last fence without waiting; the stream is never touched again. A failure changes
 * nothing. With `force`, for shutdown, it waits instead of failing. */
ol_result_t olm_timeline_retire(olm_timeline_t *timeline, bool force, olm_fence_t *last);
/* Call before the native stream is given to the caller. */
void olm_timeline_expose(olm_timeline_t *timeline);
/* What has been learnt about a native stream: that it is the default one, or that it has ended. */
void olm_timeline_mark_default(olm_timeline_t *timeline);
void olm_timeline_mark_gone(olm_timeline_t *timeline);

/* Call first in a call that names the queue, if it has duties. True if the stream is capturing. */
bool olm_timeline_name(olm_timeline_t *timeline);
static inline bool olm_timeline_has_duties(const olm_timeline_t *timeline) {
  return !olm_is_zero(&timeline->duties);
}
/* Both of those. It gives the timeline of the graph that the stream is capturing, or null. */
static inline ol_result_t olm_timeline_name_graph(olm_timeline_t *timeline,
                                                  olm_timeline_t **graph) {
  *graph = NULL;
  return olm_timeline_has_duties(timeline) && olm_timeline_name(timeline)
             ? olm_graph_timeline(timeline, graph)
             : OL_SUCCESS;
}

/* Call after work was submitted, even in part, and before the API call returns. */
void olm_timeline_note_work(olm_timeline_t *timeline);
/* Call before submitting a host gate, an event wait or an event record, so that earlier frees do
 * not come to depend on what follows. */
void olm_timeline_flush(olm_timeline_t *timeline);
/* The fence behind all work so far. Take it before the queue is synced or queried or an event is
 * recorded, and call olm_fence_signal when that has shown the work to be done. */
olm_fence_t olm_timeline_close_epoch(olm_timeline_t *timeline);
/* Call after the queue was made to wait for the event that `fence` was taken for. */
void olm_timeline_note_wait(olm_timeline_t *timeline, olm_fence_t fence);
/* Makes the queue, not the caller, wait for the fence. False if that cannot be done. */
bool olm_timeline_wait_for(olm_timeline_t *timeline, olm_fence_t fence, olm_counter_t *calls);

/* The fence behind the queue's work so far. It holds for a destroyed queue too. */
olm_fence_t olm_queue_id_fence(uint64_t queue_id, olm_counter_t *calls);

/* Before the caller begins a capture that it has promised to give notice of. */
void olm_timelines_note_capture(const olm_device_t *device);

/* Once the device's queues are destroyed: waits for their work, and passes all of their fences. */
void olm_timelines_end(olm_device_t *device);
/* That for every device; then it frees them all. */
void olm_timelines_shut_down(void);

#endif
