/* Waiting for a queue, and running host code in its order. */
#ifndef OLM_QUEUE_WORK_H
#define OLM_QUEUE_WORK_H

#include "base/error.h"
#include "queue/queue.h"

ol_result_t olm_queue_sync(olm_queue_t *queue);
ol_result_t olm_queues_sync_device(olm_device_t *device);

/* Runs the task after the earlier work and before the later. Its error comes out of the next sync.
 * If this call fails, none of the task is called. */
ol_result_t olm_queue_run_task(olm_queue_t *queue, olm_host_task_t task);
ol_result_t olm_queue_run_function(olm_queue_t *queue, ol_host_function_cb_t function,
                                   void *user_data);

/* With a null queue it returns when the work is done. A queue's own device runs the command. */
static OLM_INLINE ol_result_t olm_queue_submit(olm_queue_t *queue, const olm_device_t *device,
                                               olm_command_t command) {
  if (!queue)
    return olm_plugin_result(olm_command_run(device, NULL, command));
  OLM_ASSERT(device == queue->device);
  ol_result_t error = olm_plugin_result(olm_stream_submit(queue->stream, command));
  olm_timeline_note_work(queue->timeline);
  return error;
}

#endif
