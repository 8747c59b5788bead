#include "queue/query.h"

#include "queue/event.h"

/* Any thread may record a fence, also just as the caller's wait for the queue ends. */
static bool holds_only_fences(olm_queue_t *queue, olm_fence_t end) {
  return olm_timeline_is(queue->timeline, OLM_TIMELINE_PRIVATE) && olm_fence_passed(end) &&
         !olm_stream_has_tasks(queue->stream) && olm_events_are_complete(queue);
}

ol_result_t olm_queue_query(olm_queue_t *queue, bool *idle) {
  ol_result_t error = olm_queue_refuse_capture(queue, "be queried");
  if (error)
    return error;
  const olm_device_t *device = queue->device;
  olm_fence_t fence = olm_timeline_close_epoch(queue->timeline);
  bool is_idle;
  error = olm_plugin_result(device->ops->QueryQueue(device->handle, queue->stream, &is_idle));
  if (error)
    return error;
  if (is_idle)
    olm_fence_signal(fence);
  if (idle)
    *idle = is_idle || holds_only_fences(queue, fence);
  return OL_SUCCESS;
}

ol_result_t olm_queue_get_info(olm_queue_t *queue, ol_queue_info_t property, olm_query_t query) {
  switch (property) {
  case OL_QUEUE_INFO_DEVICE:
    return OLM_ANSWER(query, ol_device_handle_t, queue->device);
  case OL_QUEUE_INFO_EMPTY: {
    bool idle = false;
    ol_result_t error = query.capacity > 0 ? olm_queue_query(queue, &idle) : OL_SUCCESS;
    return error ? error : OLM_ANSWER(query, bool, idle);
  }
  default:
    return olm_query_unknown("queue", property);
  }
}
