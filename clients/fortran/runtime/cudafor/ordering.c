/* cudafor's streams and events. */
#include "../blocks.h"
#include "../driver.h"
#include "../errors.h"
#include "../program.h"
#include "arguments.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>

/* Streams */

enum { NON_BLOCKING = 1 };

OLM_EXPORT int olm_cudaStreamCreateWithPriority(int64_t *stream, unsigned flags, int priority) {
  if (flags > NON_BLOCKING)
    return olm_cuda_fail(OLM_CUDA_INVALID_VALUE);
  void *native = NULL;
  olm_current_device();
  if (olm_fortran()->is_cuda) {
    int error = priority ? olm_driver.StreamCreateWithPriority(&native, flags, priority)
                         : olm_driver.StreamCreate(&native, flags);
    if (error)
      return olm_cuda_fail(error);
  }
  ol_result_t error = olm_stream_add(native, flags != NON_BLOCKING, stream);
  if (error && native)
    olm_driver.StreamDestroy(native);
  return olm_cuda_result(error);
}

OLM_EXPORT int olm_cudaStreamCreateWithFlags(int64_t *stream, unsigned flags) {
  return olm_cudaStreamCreateWithPriority(stream, flags, 0);
}

OLM_EXPORT int olm_cudaStreamCreate(int64_t *stream) {
  return olm_cudaStreamCreateWithPriority(stream, 0, 0);
}

OLM_EXPORT int olm_cudaStreamDestroy(int64_t stream) {
  bool was_added = olm_stream_remove(stream);
  if (olm_fortran()->is_cuda && stream)
    return olm_cuda_fail(olm_driver.StreamDestroy((void *)(intptr_t)stream));
  return olm_cuda_fail(was_added ? 0 : OLM_CUDA_INVALID_HANDLE);
}

OLM_EXPORT int olm_cudaStreamSynchronize(int64_t stream) {
  return olm_cuda_result(olm_stream_wait(stream));
}

OLM_EXPORT int olm_cudaStreamQuery(int64_t value) {
  olm_stream_t stream;
  bool is_done = false;
  ol_result_t error = olm_stream_begin_work(value, &stream);
  if (!error)
    error = olQueryQueue(stream.queue, &is_done);
  return error || is_done ? olm_cuda_result(error) : OLM_CUDA_NOT_READY;
}

OLM_EXPORT int olm_set_thread_stream(int64_t value) {
  olm_stream_t stream;
  int error = olm_cuda_result(olm_stream_find(value, &stream));
  if (!error)
    olm_thread_stream = value;
  return error;
}

OLM_EXPORT int64_t olm_get_thread_stream(void) {
  return olm_thread_stream;
}

OLM_EXPORT int olm_set_array_stream(const CFI_cdesc_t *array, int64_t value) {
  olm_stream_t stream;
  ol_result_t error = olm_stream_find(value, &stream);
  return olm_cuda_result(error ? error : olMemSetQueue(array->base_addr, stream.queue));
}

OLM_EXPORT int64_t olm_get_array_stream(const CFI_cdesc_t *array) {
  return olm_block_stream(array->base_addr);
}

/* Events. One of CUDA's can be recorded many times, and each time gets one of olmem's. */

enum { DISABLE_TIMING = 2, KNOWN_FLAGS = 3 };

typedef struct record {
  ol_event_handle_t event;
  size_t references; /* lock; its event's, and one for each call that is using it */
} record_t;

typedef struct event {
  uint64_t number; /* what the program holds; never used twice */
  bool is_timed;
  record_t *record; /* lock; null until it is recorded */
} event_t;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *events;         /* lock; a tree */
static uint64_t last_number; /* lock */

static int by_number(const void *left, const void *right) {
  uint64_t a = ((const event_t *)left)->number;
  uint64_t b = ((const event_t *)right)->number;
  return (a > b) - (a < b);
}

static event_t *find_locked(const uint64_t *number) {
  event_t **node = tfind(&(event_t){.number = *number}, &events, by_number);
  return node ? *node : NULL;
}

static void release(record_t *record) {
  pthread_mutex_lock(&lock);
  bool is_last = record && --record->references == 0;
  pthread_mutex_unlock(&lock);
  if (is_last) {
    olDestroyEvent(record->event);
    free(record);
  }
}

/* Gives a copy, whose record the caller must release. */
static int acquire(const uint64_t *number, event_t *copy) {
  pthread_mutex_lock(&lock);
  const event_t *event = find_locked(number);
  *copy = event ? *event : (event_t){0};
  if (copy->record)
    copy->record->references++;
  pthread_mutex_unlock(&lock);
  return olm_cuda_fail(event ? 0 : OLM_CUDA_INVALID_HANDLE);
}

OLM_EXPORT int olm_cudaEventCreateWithFlags(uint64_t *number, unsigned flags) {
  if (flags > KNOWN_FLAGS)
    return olm_cuda_fail(OLM_CUDA_INVALID_VALUE);
  /* Or the program would time the compilation along with its first kernel. */
  olm_kernels_load(olm_current_device());
  event_t *event = olm_fortran_calloc(OLM_NOWHERE, 1, sizeof *event);
  pthread_mutex_lock(&lock);
  *event = (event_t){.number = ++last_number, .is_timed = !(flags & DISABLE_TIMING)};
  *number = event->number;
  bool is_added = tsearch(event, &events, by_number);
  pthread_mutex_unlock(&lock);
  if (!is_added)
    free(event);
  return olm_cuda_fail(is_added ? 0 : OLM_CUDA_NO_MEMORY);
}

OLM_EXPORT int olm_cudaEventCreate(uint64_t *number) {
  return olm_cudaEventCreateWithFlags(number, 0);
}

OLM_EXPORT int olm_cudaEventDestroy(const uint64_t *number) {
  pthread_mutex_lock(&lock);
  event_t *event = find_locked(number);
  if (event)
    tdelete(event, &events, by_number);
  pthread_mutex_unlock(&lock);
  if (!event)
    return olm_cuda_fail(OLM_CUDA_INVALID_HANDLE);
  release(event->record);
  free(event);
  return 0;
}

static void replace_record(const uint64_t *number, ol_event_handle_t made) {
  record_t *record = olm_fortran_calloc(OLM_NOWHERE, 1, sizeof *record);
  *record = (record_t){made, 1};
  pthread_mutex_lock(&lock);
  event_t *event = find_locked(number);
  record_t *old = event ? event->record : record;
  if (event)
    event->record = record;
  pthread_mutex_unlock(&lock);
  release(old);
}

OLM_EXPORT int olm_cudaEventRecord(const uint64_t *number, int64_t value) {
  event_t event;
  olm_stream_t stream;
  ol_event_handle_t made = NULL;
  int error = acquire(number, &event);
  release(event.record);
  if (!error)
    error = olm_cuda_result(olm_stream_begin_work(value, &stream));
  ol_event_flags_t flags = event.is_timed ? OL_EVENT_FLAGS_ENABLE_PROFILING : OL_EVENT_FLAGS_NONE;
  if (!error)
    error = olm_cuda_result(olCreateEvent(stream.queue, flags, &made));
  if (!error)
    replace_record(number, made);
  return error;
}

OLM_EXPORT int olm_cudaEventSynchronize(const uint64_t *number) {
  event_t event;
  int error = acquire(number, &event);
  if (event.record)
    error = olm_cuda_result(olSyncEvent(event.record->event));
  release(event.record);
  return error;
}

static int query(const record_t *record) {
  bool is_done = false;
  ol_result_t error =
      olGetEventInfo(record->event, OL_EVENT_INFO_IS_COMPLETE, sizeof is_done, &is_done);
  return error || is_done ? olm_cuda_result(error) : OLM_CUDA_NOT_READY;
}

OLM_EXPORT int olm_cudaEventQuery(const uint64_t *number) {
  event_t event;
  int error = acquire(number, &event);
  if (event.record)
    error = query(event.record);
  release(event.record);
  return error;
}

OLM_EXPORT int olm_cudaEventElapsedTime(float *time, const uint64_t *first, const uint64_t *last) {
  event_t start;
  event_t end;
  acquire(first, &start);
  acquire(last, &end);
  bool is_valid = start.record && end.record && start.is_timed && end.is_timed;
  int error = is_valid ? query(end.record) : olm_cuda_fail(OLM_CUDA_INVALID_HANDLE);
  if (is_valid && !error)
    error = query(start.record);
  if (is_valid && !error)
    error = olm_cuda_result(olGetEventElapsedTime(start.record->event, end.record->event, time));
  release(start.record);
  release(end.record);
  return error;
}

OLM_EXPORT int olm_cudaStreamWaitEvent(int64_t value, const uint64_t *number, unsigned flags) {
  if (flags)
    return olm_cuda_fail(OLM_CUDA_INVALID_VALUE);
  event_t event;
  olm_stream_t stream;
  int error = acquire(number, &event);
  if (!error)
    error = olm_cuda_result(olm_stream_find(value, &stream));
  if (!error && event.record)
    error = olm_cuda_result(olWaitEvents(stream.queue, &event.record->event, 1));
  release(event.record);
  return error;
}
