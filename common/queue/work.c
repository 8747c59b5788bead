#include "queue/work.h"

#include "base/error.h"

ol_result_t olm_queue_sync(olm_queue_t *queue) {
  ol_result_t error = olm_queue_refuse_capture(queue, "be waited for");
  if (error)
    return error;
  const olm_device_t *device = queue->device;
  olm_fence_t fence = olm_timeline_close_epoch(queue->timeline);
  error = olm_plugin_result(device->ops->SyncQueue(device->handle, queue->stream));
  if (error)
    return error;
  olm_fence_signal(fence);
  return olm_stream_take_error(queue->stream);
}

ol_result_t olm_queues_sync_device(olm_device_t *device) {
  if (olm_captures_under_way(device) ||
      (device->ops->IsCapturing && olm_queues_are_capturing(device)))
    return olm_error(OL_ERRC_UNSUPPORTED, "one of the device's streams is being captured into a "
                                          "graph, so the device cannot be waited for");
  olm_streams_drain(device);
  return olm_timelines_sync_device(device);
}

ol_result_t olm_queue_run_task(olm_queue_t *queue, olm_host_task_t task) {
  ol_result_t error = olm_queue_refuse_capture(queue, "run work on the host");
  if (error)
    return error;
  olm_timeline_flush(queue->timeline);
  error = olm_plugin_result(olm_stream_run_task(queue->stream, task));
  olm_timeline_note_work(queue->timeline);
  return error;
}

ol_result_t olm_queue_run_function(olm_queue_t *queue, ol_host_function_cb_t function,
                                   void *user_data) {
  return olm_queue_run_task(queue, (olm_host_task_t){.function = function, .argument = user_data});
}
