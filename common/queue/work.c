#include "queue/work.h"

#include "base/system.h"
#include "device/platform.h"

/* Either `run` or `function` is set. */
typedef struct task {
  olm_job_t job;
  olm_device_t *device;
  void *hold; /* unused on a thread-run queue */
  ol_result_t (*run)(void *);
  ol_host_function_cb_t function;
  void (*finish)(void *);
  void *argument;
} task_t;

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
  return olm_worker_take_error(queue->worker);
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
    *idle = is_idle;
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

ol_result_t olm_queues_sync_device(olm_device_t *device) {
  if (device->ops->IsCapturing && olm_queues_are_capturing(device))
    return olm_error(OL_ERRC_UNSUPPORTED, "one of the device's streams is being captured into a "
                                          "graph, so the device cannot be waited for");
  ol_result_t error = OL_SUCCESS;
  if (device->ops->SyncDevice)
    error = olm_plugin_result(device->ops->SyncDevice(device->handle));
  if (!error)
    error = olm_queue_set_wait_idle(olm_queue_set_of(device));
  return error;
}

static void run_task(olm_job_t *job, olm_worker_t *worker) {
  task_t *task = (task_t *)job;
  const olm_device_t *device = task->device;
  bool is_held = !olm_platform_has_thread_queues(device->platform);
  ol_result_t error = OL_SUCCESS;
  if (is_held)
    error = olm_plugin_result(device->ops->AwaitHold(device->handle, task->hold));
  if (!error && task->run)
    error = task->run(task->argument);
  else if (!error)
    task->function(task->argument);
  /* Before the queue goes on, so that a sync that follows sees the error. */
  olm_worker_keep_error(worker, error);
  if (task->finish)
    task->finish(task->argument);
  if (is_held)
    device->ops->ReleaseHold(device->handle, task->hold);
  olm_free(task);
}

/* Whatever can fail comes before the hold, so that no hold is left without its task. */
static ol_result_t submit_task(olm_queue_t *queue, task_t description) {
  ol_result_t error = olm_queue_refuse_capture(queue, "run work on the host");
  if (error)
    return error;
  task_t *task = olm_calloc(1, sizeof *task);
  if (!task)
    return olm_error_no_host_memory();
  olm_thread_t *thread;
  error = olm_thread_acquire(&thread);
  if (error) {
    olm_free(task);
    return error;
  }
  olm_device_t *device = queue->device;
  *task = description;
  task->job.run = run_task;
  task->device = device;

  olm_timeline_flush(queue->timeline);
  olm_mutex_lock(&queue->task_lock);
  if (!olm_platform_has_thread_queues(device->platform))
    error = olm_plugin_result(device->ops->HoldQueue(device->handle, queue->stream, &task->hold));
  if (error) {
    olm_thread_release(thread);
    olm_free(task);
  } else {
    olm_worker_post(queue->worker, &task->job, thread);
  }
  olm_mutex_unlock(&queue->task_lock);
  olm_timeline_note_work(queue->timeline);
  return error;
}

ol_result_t olm_queue_run_task(olm_queue_t *queue, ol_result_t (*run)(void *),
                               void (*finish)(void *), void *argument) {
  return submit_task(queue, (task_t){.run = run, .finish = finish, .argument = argument});
}

ol_result_t olm_queue_run_function(olm_queue_t *queue, ol_host_function_cb_t function,
                                   void *user_data) {
  return submit_task(queue, (task_t){.function = function, .argument = user_data});
}

bool olm_queue_has_tasks(const olm_queue_t *queue) {
  return !olm_worker_is_idle(queue->worker);
}
