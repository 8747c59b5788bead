#include "streams.h"

#include "driver.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

typedef struct added {
  struct added *next;
  int64_t value;
  olm_stream_t stream;
  bool is_blocking;
} added_t;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static added_t *streams;                                  /* lock */
static ol_queue_handle_t default_queues[OLM_MAX_DEVICES]; /* lock; not for CUDA */
/* Counts changes of `streams`, under the lock. A relaxed read is enough, since a program must
 * itself order a stream's use after its creation. */
static _Atomic uint64_t version = 1;

/* Each thread's recent answers, those of "not added" included. */
enum { CACHE_BITS = 4 };
static _Thread_local struct answer {
  uint64_t version;
  added_t added;
} answers[1 << CACHE_BITS];

_Thread_local int64_t olm_thread_stream;

static added_t **find_locked(int64_t value) {
  added_t **link = &streams;
  while (*link && (*link)->value != value)
    link = &(*link)->next;
  return link;
}

/* Its queue is null if the stream was not added. */
static const added_t *look_up(int64_t value) {
  struct answer *answer = &answers[(uint64_t)value * 0x9e3779b97f4a7c15U >> (64 - CACHE_BITS)];
  if (answer->added.value != value ||
      answer->version != atomic_load_explicit(&version, memory_order_relaxed)) {
    pthread_mutex_lock(&lock);
    const added_t *found = *find_locked(value);
    *answer = (struct answer){version, found ? *found : (added_t){.value = value}};
    pthread_mutex_unlock(&lock);
  }
  return &answer->added;
}

ol_result_t olm_default_queue(int device, ol_queue_handle_t *queue) {
  ol_device_handle_t handle = olm_device_handle(device);
  if (olm_fortran()->is_cuda)
    return olBorrowQueue(handle, NULL, queue);
  ol_result_t error = OL_SUCCESS;
  pthread_mutex_lock(&lock);
  if (!default_queues[device] && olBorrowQueue(handle, NULL, &default_queues[device]))
    error = olCreateQueue(handle, &default_queues[device]);
  *queue = default_queues[device];
  pthread_mutex_unlock(&lock);
  return error;
}

/* -1 if the driver does not say. */
static int device_of_native(void *native) {
  void *context = NULL;
  int device = -1;
  if (olm_driver.StreamGetCtx(native, &context) == 0 && olm_driver.CtxPushCurrent(context) == 0) {
    olm_driver.CtxGetDevice(&device);
    olm_driver.CtxPopCurrent(&context);
  }
  return device;
}

static ol_result_t borrow(void *native, olm_stream_t *stream) {
  stream->device = olm_current_device();
  if (!native)
    return olm_default_queue(stream->device, &stream->queue);
  ol_result_t error = olBorrowQueue(olm_device_handle(stream->device), native, &stream->queue);
  int owner = error && olm_fortran()->is_cuda ? device_of_native(native) : -1;
  if (owner < 0 || owner == stream->device)
    return error;
  stream->device = owner;
  return olBorrowQueue(olm_device_handle(owner), native, &stream->queue);
}

ol_result_t olm_stream_find(int64_t value, olm_stream_t *stream) {
  *stream = look_up(value)->stream;
  return stream->queue ? OL_SUCCESS : borrow((void *)(intptr_t)value, stream);
}

static ol_result_t wait_for_blocking_streams(int device) {
  ol_result_t error = OL_SUCCESS;
  pthread_mutex_lock(&lock);
  for (const added_t *added = streams; added && !error; added = added->next) {
    if (added->is_blocking && added->stream.device == device)
      error = olSyncQueue(added->stream.queue);
  }
  pthread_mutex_unlock(&lock);
  return error;
}

ol_result_t olm_stream_begin_work(int64_t value, olm_stream_t *stream) {
  ol_result_t error = olm_stream_find(value, stream);
  if (error || olm_fortran()->is_cuda)
    return error;
  if (value == 0)
    return wait_for_blocking_streams(stream->device);
  if (!look_up(value)->is_blocking)
    return OL_SUCCESS;
  ol_queue_handle_t queue = NULL;
  error = olm_default_queue(stream->device, &queue);
  return error ? error : olSyncQueue(queue);
}

ol_result_t olm_default_stream_wait(int device) {
  ol_queue_handle_t queue = NULL;
  ol_result_t error = olm_default_queue(device, &queue);
  if (error)
    return error;
  if (!olm_fortran()->is_cuda) {
    error = wait_for_blocking_streams(device);
    return error ? error : olSyncQueue(queue);
  }
  /* CUDA promises to order work on this stream after the blocking ones, but not a bare wait. */
  ol_event_handle_t event = NULL;
  error = olCreateEvent(queue, OL_EVENT_FLAGS_NONE, &event);
  if (error)
    return error;
  error = olSyncEvent(event);
  olDestroyEvent(event);
  return error ? error : olSyncQueue(queue);
}

ol_result_t olm_stream_wait(int64_t value) {
  if (value == 0)
    return olm_default_stream_wait(olm_current_device());
  olm_stream_t stream;
  ol_result_t error = olm_stream_begin_work(value, &stream);
  return error ? error : olSyncQueue(stream.queue);
}

int64_t olm_stream_of_queue(ol_queue_handle_t queue) {
  bool is_default = false;
  pthread_mutex_lock(&lock);
  const added_t *added = streams;
  while (added && added->stream.queue != queue)
    added = added->next;
  void *native = added ? (void *)(intptr_t)added->value : NULL;
  for (int device = 0; device < OLM_MAX_DEVICES; device++)
    is_default |= default_queues[device] == queue;
  pthread_mutex_unlock(&lock);
  if (!native && !is_default)
    olGetQueueNative(queue, &native);
  return (intptr_t)native;
}

ol_result_t olm_stream_add(void *native, bool is_blocking, int64_t *value) {
  olm_stream_t stream = {.device = olm_current_device()};
  ol_device_handle_t device = olm_device_handle(stream.device);
  ol_result_t error = native ? olCreateQueueFromNative(device, native, &stream.queue)
                             : olCreateQueue(device, &stream.queue);
  if (error)
    return error;
  *value = native ? (intptr_t)native : (intptr_t)stream.queue;
  added_t *added = olm_fortran_calloc(OLM_NOWHERE, 1, sizeof *added);
  pthread_mutex_lock(&lock);
  *added = (added_t){streams, *value, stream, is_blocking};
  streams = added;
  version++;
  pthread_mutex_unlock(&lock);
  return OL_SUCCESS;
}

bool olm_stream_remove(int64_t value) {
  if (olm_thread_stream == value)
    olm_thread_stream = 0;
  pthread_mutex_lock(&lock);
  added_t **link = find_locked(value);
  added_t *added = *link;
  if (added) {
    *link = added->next;
    version++;
  }
  pthread_mutex_unlock(&lock);
  if (!added)
    return false;
  /* Without CUDA, nothing would be left to order the default stream after this one's work. */
  if (added->is_blocking && !olm_fortran()->is_cuda)
    olSyncQueue(added->stream.queue);
  olDestroyQueue(added->stream.queue);
  free(added);
  return true;
}
