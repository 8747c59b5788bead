#include "queue.h"

#include <stdlib.h>

typedef struct queue {
  cuda_spare_t spare;
  CUstream stream; /* as the caller gave it, if wrapped; null is the legacy stream */
  bool wrapped;
  uint64_t thread; /* whose CU_STREAM_PER_THREAD this is */
  /* Whether the caller knows the stream, and so may capture on it. Relaxed: the caller orders
   * learning the stream before using it. */
  atomic_bool exposed;
} queue_t;

typedef struct event {
  cuda_spare_t spare;
  CUevent native;
  bool timed;
} event_t;

/* Unlike a pthread_t, this is never given to a later thread. */
__attribute__((noinline)) static uint64_t thread_serial(void) {
  static _Atomic uint64_t last; /* relaxed */
  static _Thread_local uint64_t serial;
  if (!serial)
    serial = atomic_fetch_add_explicit(&last, 1, memory_order_relaxed) + 1;
  return serial;
}

/* No handle names another thread's per-thread stream. The legacy stream stands in for it: its work
 * comes after that stream's earlier work and before its later work. */
static bool belongs_to_other_thread(const queue_t *queue) {
  return queue->stream == CU_STREAM_PER_THREAD && queue->thread != thread_serial();
}

CUstream cuda_queue_stream(const void *queue) {
  return belongs_to_other_thread(queue) ? CU_STREAM_LEGACY : ((const queue_t *)queue)->stream;
}

/* ---- Queues ---- */

ol_plugin_status_t cuda_create_queue(void *device, void **queue) {
  queue_t *made = calloc(1, sizeof *made);
  if (!made)
    return cuda_fail_no_host_memory();
  CUresult result =
      CUDA_CALL_RELAXED(device, cu.StreamCreate(&made->stream, CU_STREAM_NON_BLOCKING));
  if (result != CUDA_SUCCESS) {
    free(made);
    return cuda_fail(result, "cuStreamCreate");
  }
  *queue = made;
  return OL_ERRC_SUCCESS;
}

ol_plugin_status_t cuda_destroy_queue(void *device, void *queue) {
  queue_t *self = queue;
  CUresult result = CUDA_SUCCESS;
  if (!self->wrapped)
    result = CUDA_CALL_RELAXED(device, cu.StreamDestroy(self->stream));
  free(self);
  return cuda_check_release(result, "cuStreamDestroy");
}

ol_plugin_status_t cuda_sync_queue(void *device, void *queue) {
  if (!belongs_to_other_thread(queue))
    return cuda_check(CUDA_CALL_RELAXED(device, cu.StreamSynchronize(cuda_queue_stream(queue))),
                      "cuStreamSynchronize");
  /* Only work in the legacy stream is promised to wait for the other streams. */
  void *event = NULL;
  ol_plugin_status_t status = cuda_record_event(device, queue, false, &event);
  if (event) {
    status = cuda_sync_event(device, event);
    cuda_release_event(device, event);
  }
  return status;
}

static ol_plugin_status_t check_query(CUresult result, const char *what, bool *done) {
  if (result != CUDA_SUCCESS && result != CUDA_ERROR_NOT_READY)
    return cuda_fail(result, what);
  *done = result == CUDA_SUCCESS;
  return OL_ERRC_SUCCESS;
}

ol_plugin_status_t cuda_query_queue(void *device, void *queue, bool *idle) {
  /* An empty legacy stream says nothing about the stream that it stands in for. */
  CUresult result = belongs_to_other_thread(queue)
                        ? CUDA_ERROR_NOT_READY
                        : CUDA_CALL_RELAXED(device, cu.StreamQuery(cuda_queue_stream(queue)));
  return check_query(result, "cuStreamQuery", idle);
}

static CUresult run_to_end(const cuda_device_t *device, CUstream stream, cuda_work_t submit,
                           const void *work) {
  CUresult submitted = submit(device, stream, work);
  /* After a failure too: a part of the work may be running. */
  CUresult finished = cu.StreamSynchronize(stream);
  return submitted != CUDA_SUCCESS ? submitted : finished;
}

ol_plugin_status_t cuda_submit_and_wait(cuda_device_t *device, cuda_work_t submit, const void *work,
                                        const char *what) {
  void *queue = cuda_spare_take(device, &device->spare_queues);
  ol_plugin_status_t status = queue ? OL_ERRC_SUCCESS : cuda_create_queue(device, &queue);
  if (!queue)
    return status;
  CUresult result =
      CUDA_CALL_RELAXED(device, run_to_end(device, cuda_queue_stream(queue), submit, work));
  cuda_spare_put(device, &device->spare_queues, queue);
  return cuda_check(result, what);
}

/* ---- Native streams ---- */

ol_plugin_status_t cuda_wrap_stream(void *device, void *native, void **queue) {
  cuda_device_t *owner = device;
  CUcontext context = NULL;
  CUresult result = CUDA_CALL(owner, cu.StreamGetCtx(native, &context));
  if (result != CUDA_SUCCESS)
    return cuda_fail(result, "cuStreamGetCtx");
  if (context != atomic_load_explicit(&owner->context, memory_order_acquire))
    return cuda_host->Fail(OL_ERRC_INVALID_ARGUMENT,
                           "the stream is not of the primary context of CUDA device %d",
                           owner->ordinal);

  queue_t *made = malloc(sizeof *made);
  if (!made)
    return cuda_fail_no_host_memory();
  *made = (queue_t){.stream = native, .wrapped = true, .thread = thread_serial(), .exposed = true};
  *queue = made;
  return OL_ERRC_SUCCESS;
}

ol_plugin_status_t cuda_get_stream(void *device, void *queue, void **native) {
  (void)device;
  atomic_store_explicit(&((queue_t *)queue)->exposed, true, memory_order_relaxed);
  *native = cuda_queue_stream(queue);
  return OL_ERRC_SUCCESS;
}

bool cuda_queue_is_exposed(const void *queue) {
  return atomic_load_explicit(&((const queue_t *)queue)->exposed, memory_order_relaxed);
}

/* ---- Events ---- */

static CUevent native_event(const void *event) {
  return ((const event_t *)event)->native;
}

static ol_plugin_status_t create_event(cuda_device_t *device, bool timed, event_t **event) {
  event_t *made = calloc(1, sizeof *made);
  if (!made)
    return cuda_fail_no_host_memory();
  made->timed = timed;
  unsigned flags = timed ? CU_EVENT_DEFAULT : CU_EVENT_DISABLE_TIMING;
  CUresult result = CUDA_CALL_RELAXED(device, cu.EventCreate(&made->native, flags));
  if (result != CUDA_SUCCESS) {
    free(made);
    return cuda_fail(result, "cuEventCreate");
  }
  *event = made;
  return OL_ERRC_SUCCESS;
}

ol_plugin_status_t cuda_record_event(void *device, void *queue, bool timed, void **event) {
  cuda_device_t *owner = device;
  event_t *taken = (event_t *)cuda_spare_take(owner, &owner->spare_events[timed]);
  ol_plugin_status_t status = taken ? OL_ERRC_SUCCESS : create_event(owner, timed, &taken);
  if (!taken)
    return status;
  CUresult result = CUDA_CALL(owner, cu.EventRecord(taken->native, cuda_queue_stream(queue)));
  if (result != CUDA_SUCCESS) {
    cuda_release_event(owner, taken);
    return cuda_fail(result, "cuEventRecord");
  }
  *event = taken;
  return OL_ERRC_SUCCESS;
}

/* A pending event can be reused: a wait for it refers to the record that was then the latest. */
void cuda_release_event(void *device, void *event) {
  cuda_device_t *owner = device;
  event_t *self = event;
  cuda_spare_put(owner, &owner->spare_events[self->timed], &self->spare);
}

ol_plugin_status_t cuda_sync_event(void *device, void *event) {
  return cuda_check(CUDA_CALL_RELAXED(device, cu.EventSynchronize(native_event(event))),
                    "cuEventSynchronize");
}

ol_plugin_status_t cuda_query_event(void *device, void *event, bool *done) {
  return check_query(CUDA_CALL_RELAXED(device, cu.EventQuery(native_event(event))), "cuEventQuery",
                     done);
}

ol_plugin_status_t cuda_wait_event(void *device, void *queue, void *event) {
  return cuda_check(
      CUDA_CALL(device, cu.StreamWaitEvent(cuda_queue_stream(queue), native_event(event), 0)),
      "cuStreamWaitEvent");
}

ol_plugin_status_t cuda_elapsed_time(void *device, void *start, void *end, float *milliseconds) {
  float elapsed = 0;
  CUresult result = CUDA_CALL_RELAXED(
      device, cu.EventElapsedTime(&elapsed, native_event(start), native_event(end)));
  if (result == CUDA_SUCCESS)
    *milliseconds = elapsed;
  return cuda_check(result, "cuEventElapsedTime");
}

static void drop_events(cuda_device_t *device, cuda_spare_t **list) {
  for (cuda_spare_t *event; (event = cuda_spare_take(device, list));) {
    (void)CUDA_CALL_RELAXED(device, cu.EventDestroy(native_event(event)));
    free(event);
  }
}

void cuda_drop_spare_queues_and_events(cuda_device_t *device) {
  for (cuda_spare_t *queue; (queue = cuda_spare_take(device, &device->spare_queues));)
    cuda_destroy_queue(device, queue);
  drop_events(device, &device->spare_events[false]);
  drop_events(device, &device->spare_events[true]);
}
