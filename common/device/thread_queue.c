#include "device/thread_queue.h"

#include "base/system.h"
#include "device/platform.h"
#include "threads/worker.h"

#include <stdatomic.h>
#include <string.h>
#include <time.h>

typedef enum operation_kind { COPY, FILL, PREFETCH, WAIT } operation_kind_t;

typedef struct operation {
  olm_job_t job;
  operation_kind_t kind;
  void *device;
  union {
    ol_plugin_copy_t copy;
    ol_plugin_fill_t fill;
    struct {
      const void *address;
      size_t size;
      bool to_host;
    } prefetch;
    struct event *awaited;
  };
  _Alignas(max_align_t) unsigned char pattern[];
} operation_t;

/* An event is a ticket. Only a timed one needs a job, to read the clock. */
typedef struct event {
  olm_job_t job;
  olm_worker_t *worker;
  uint64_t ticket;
  struct timespec time;     /* written before the worker reaches the ticket */
  atomic_size_t references; /* sequentially consistent */
} event_t;

const ol_plugin_t *olm_thread_queue_plugin(const void *handle) {
  for (uint32_t i = 0; i < olm_device_count; i++) {
    const olm_device_t *device = olm_devices[i];
    if (device->handle == handle && olm_platform_has_thread_queues(device->platform))
      return &device->platform->plugin;
  }
  return NULL;
}

static ol_plugin_status_t fail(ol_result_t error) {
  return olm_plugin_fail((ol_plugin_status_t)error->Code, "%s", error->Details);
}

static void release_event(void *device, void *handle) {
  (void)device;
  event_t *event = handle;
  if (atomic_fetch_sub(&event->references, 1) != 1)
    return;
  olm_worker_release(event->worker);
  olm_free(event);
}

static ol_plugin_status_t sync_event(void *device, void *handle) {
  (void)device;
  event_t *event = handle;
  olm_worker_wait(event->worker, event->ticket);
  return OL_ERRC_SUCCESS;
}

static ol_plugin_status_t query_event(void *device, void *handle, bool *done) {
  (void)device;
  const event_t *event = handle;
  *done = olm_worker_has_reached(event->worker, event->ticket);
  return OL_ERRC_SUCCESS;
}

static ol_plugin_status_t perform(const operation_t *operation) {
  void *device = operation->device;
  const ol_plugin_t *plugin = olm_thread_queue_plugin(device);
  switch (operation->kind) {
  case COPY:
    return plugin->Copy(device, NULL, &operation->copy);
  case FILL:
    return plugin->Fill(device, NULL, &operation->fill);
  case PREFETCH:
    return plugin->Prefetch(device, NULL, operation->prefetch.address, operation->prefetch.size,
                            operation->prefetch.to_host);
  case WAIT:
    sync_event(device, operation->awaited);
    release_event(device, operation->awaited);
    break;
  }
  return OL_ERRC_SUCCESS;
}

static void run_operation(olm_job_t *job, olm_worker_t *worker) {
  olm_worker_keep_error(worker, olm_plugin_result(perform((operation_t *)job)));
  olm_free(job);
}

/* Performs the operation now if there is no queue, and otherwise posts a copy of it. */
static ol_plugin_status_t submit(olm_worker_t *worker, const operation_t *operation) {
  if (!worker)
    return perform(operation);
  size_t pattern_size = operation->kind == FILL ? operation->fill.PatternSize : 0;
  operation_t *queued = olm_calloc(1, sizeof *queued + pattern_size);
  if (!queued)
    return fail(olm_error_no_host_memory());
  olm_thread_t *thread;
  ol_result_t error = olm_thread_acquire(&thread);
  if (error) {
    olm_free(queued);
    return fail(error);
  }
  *queued = *operation;
  if (pattern_size > 0)
    queued->fill.Pattern = memcpy(queued->pattern, operation->fill.Pattern, pattern_size);
  queued->job.run = run_operation;
  olm_worker_post(worker, &queued->job, thread);
  return OL_ERRC_SUCCESS;
}

static ol_plugin_status_t submit_copy(void *device, void *queue, const ol_plugin_copy_t *copy) {
  const operation_t operation = {.kind = COPY, .device = device, .copy = *copy};
  return submit(queue, &operation);
}

static ol_plugin_status_t submit_fill(void *device, void *queue, const ol_plugin_fill_t *fill) {
  const operation_t operation = {.kind = FILL, .device = device, .fill = *fill};
  return submit(queue, &operation);
}

static ol_plugin_status_t submit_prefetch(void *device, void *queue, const void *address,
                                          size_t size, bool to_host) {
  const operation_t operation = {
      .kind = PREFETCH, .device = device, .prefetch = {address, size, to_host}};
  return submit(queue, &operation);
}

static ol_plugin_status_t wait_event(void *device, void *queue, void *handle) {
  event_t *event = handle;
  if (olm_worker_has_reached(event->worker, event->ticket))
    return OL_ERRC_SUCCESS;
  atomic_fetch_add(&event->references, 1);
  const operation_t operation = {.kind = WAIT, .device = device, .awaited = event};
  ol_plugin_status_t status = submit(queue, &operation);
  if (status != OL_ERRC_SUCCESS)
    release_event(device, event);
  return status;
}

static void stamp_event(olm_job_t *job, olm_worker_t *worker) {
  (void)worker;
  event_t *event = (event_t *)job;
  clock_gettime(CLOCK_MONOTONIC, &event->time);
  release_event(NULL, event);
}

static ol_plugin_status_t record_event(void *device, void *queue, bool timed, void **handle) {
  (void)device;
  olm_worker_t *worker = queue;
  event_t *event = olm_calloc(1, sizeof *event);
  if (!event)
    return fail(olm_error_no_host_memory());
  event->ticket = olm_worker_ticket(worker);
  olm_thread_t *thread = NULL;
  bool stamps_later = timed && !olm_worker_has_reached(worker, event->ticket);
  ol_result_t error = stamps_later ? olm_thread_acquire(&thread) : OL_SUCCESS;
  if (error) {
    olm_free(event);
    return fail(error);
  }
  olm_worker_retain(worker);
  event->worker = worker;
  atomic_init(&event->references, timed ? 2 : 1);
  event->job.run = stamp_event;
  if (stamps_later)
    event->ticket = olm_worker_post(worker, &event->job, thread);
  else if (timed)
    stamp_event(&event->job, worker);
  *handle = event;
  return OL_ERRC_SUCCESS;
}

static ol_plugin_status_t elapsed_time(void *device, void *start_handle, void *end_handle,
                                       float *milliseconds) {
  (void)device;
  const event_t *start = start_handle;
  const event_t *end = end_handle;
  if (!olm_worker_has_reached(start->worker, start->ticket) ||
      !olm_worker_has_reached(end->worker, end->ticket))
    return olm_plugin_fail(OL_ERRC_INVALID_EVENT, "an event is not complete yet");
  *milliseconds = (float)((double)(end->time.tv_sec - start->time.tv_sec) * 1e3 +
                          (double)(end->time.tv_nsec - start->time.tv_nsec) / 1e6);
  return OL_ERRC_SUCCESS;
}

static ol_plugin_status_t create_queue(void *device, void **queue) {
  (void)device;
  olm_worker_t *worker = olm_worker_create();
  if (!worker)
    return fail(olm_error_no_host_memory());
  *queue = worker;
  return OL_ERRC_SUCCESS;
}

static ol_plugin_status_t destroy_queue(void *device, void *queue) {
  (void)device;
  olm_worker_drain(queue);
  olm_worker_release(queue);
  return OL_ERRC_SUCCESS;
}

static ol_plugin_status_t sync_queue(void *device, void *queue) {
  (void)device;
  olm_worker_drain(queue);
  return OL_ERRC_SUCCESS;
}

static ol_plugin_status_t query_queue(void *device, void *queue, bool *idle) {
  (void)device;
  *idle = olm_worker_is_idle(queue);
  return OL_ERRC_SUCCESS;
}

void olm_thread_queue_install(ol_plugin_t *ops) {
  ops->Copy = submit_copy;
  ops->Fill = ops->Fill ? submit_fill : NULL;
  ops->Prefetch = ops->Prefetch ? submit_prefetch : NULL;
  ops->CreateQueue = create_queue;
  ops->DestroyQueue = destroy_queue;
  ops->SyncQueue = sync_queue;
  ops->QueryQueue = query_queue;
  ops->RecordEvent = record_event;
  ops->ReleaseEvent = release_event;
  ops->SyncEvent = sync_event;
  ops->QueryEvent = query_event;
  ops->WaitEvent = wait_event;
  ops->ElapsedTime = elapsed_time;
}
