/* Queues, native streams and events. olmem/plugin.h describes the entries. */
#ifndef OLM_CUDA_QUEUE_H
#define OLM_CUDA_QUEUE_H

#include "context.h"

ol_plugin_status_t cuda_create_queue(void *device, void **queue);
ol_plugin_status_t cuda_destroy_queue(void *device, void *queue);
ol_plugin_status_t cuda_sync_queue(void *device, void *queue);
ol_plugin_status_t cuda_query_queue(void *device, void *queue, bool *idle);

ol_plugin_status_t cuda_wrap_stream(void *device, void *native, void **queue);
ol_plugin_status_t cuda_get_stream(void *device, void *queue, void **native);

ol_plugin_status_t cuda_record_event(void *device, void *queue, bool timed, void **event);
void cuda_release_event(void *device, void *event);
ol_plugin_status_t cuda_sync_event(void *device, void *event);
ol_plugin_status_t cuda_query_event(void *device, void *event, bool *done);
ol_plugin_status_t cuda_wait_event(void *device, void *queue, void *event);
ol_plugin_status_t cuda_elapsed_time(void *device, void *start, void *end, float *milliseconds);

/* The stream through which the calling thread reaches a queue. */
CUstream cuda_queue_stream(const void *queue);
/* Whether the caller knows the queue's stream, and so may capture on it. */
bool cuda_queue_is_exposed(const void *queue);

/* Puts work on a stream. The device's context is current. */
typedef CUresult (*cuda_work_t)(const cuda_device_t *device, CUstream stream, const void *work);

/* Runs the work on a stream of its own. */
ol_plugin_status_t cuda_submit_and_wait(cuda_device_t *device, cuda_work_t submit, const void *work,
                                        const char *what);

/* Submits to the queue. Without one it returns when the work is done. */
static inline ol_plugin_status_t cuda_submit(cuda_device_t *device, void *queue, cuda_work_t submit,
                                             const void *work, const char *what) {
  if (!queue)
    return cuda_submit_and_wait(device, submit, work, what);
  return cuda_check(CUDA_CALL(device, submit(device, cuda_queue_stream(queue), work)), what);
}

void cuda_drop_spare_queues_and_events(cuda_device_t *device);

#endif
