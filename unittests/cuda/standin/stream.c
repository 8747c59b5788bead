/* Streams, events and callbacks. */
#include "streams.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MAX_STREAMS = 4096, HARDWARE_QUEUES = 8 };

pthread_mutex_t stream_lock = PTHREAD_MUTEX_INITIALIZER;
/* The first free slot is always the next one used, so handles are recycled at once. */
struct CUstream_st streams[MAX_STREAMS];
size_t slots_used;
static bool has_waited_for_word;

uint64_t this_thread(void) {
  static atomic_uint last;
  static _Thread_local uint64_t serial;
  return serial ? serial : (serial = ++last);
}

/* ---- Finding and ordering streams. The lock is held. ---- */

static CUresult open_stream(stream_kind_t kind, CUstream *stream) {
  size_t slot = 0;
  while (slot < slots_used && streams[slot].kind != FREE_SLOT)
    slot++;
  if (slot == MAX_STREAMS)
    return CUDA_ERROR_OUT_OF_MEMORY;
  struct CUstream_st made = {.kind = kind, .context = current_context(), .thread = this_thread()};
  TRY(result_of(olm_sim_stream_create(machine, made.context->device, &made.engine)));
  slots_used += slot == slots_used;
  streams[slot] = made;
  *stream = &streams[slot];
  return CUDA_SUCCESS;
}

static void close_stream(CUstream stream) {
  abandon_capture(stream);
  if (stream->word_wait)
    olm_sim_event_release(stream->word_wait);
  olm_sim_stream_destroy(stream->engine);
  *stream = (struct CUstream_st){.kind = FREE_SLOT};
}

CUresult find_stream(CUstream handle, CUstream *stream) {
  if (handle && handle != CU_STREAM_LEGACY && handle != CU_STREAM_PER_THREAD) {
    if (handle < streams || handle >= streams + MAX_STREAMS || handle->kind == FREE_SLOT)
      crash("a destroyed or invented stream handle was used");
    *stream = handle;
    return CUDA_SUCCESS;
  }
  stream_kind_t kind = handle == CU_STREAM_PER_THREAD ? PER_THREAD : LEGACY;
  FOR_EACH_STREAM(other) {
    if (other->kind == kind && other->context == current_context() &&
        (kind == LEGACY || other->thread == this_thread())) {
      *stream = other;
      return CUDA_SUCCESS;
    }
  }
  return open_stream(kind, stream);
}

/* Whether work on each of two streams waits for the other's earlier work. */
static bool are_linked(CUstream a, CUstream b) {
  return a->context == b->context && a->kind != NON_BLOCKING && b->kind != NON_BLOCKING &&
         (a->kind == LEGACY) != (b->kind == LEGACY);
}

CUstream linked_capture(CUstream stream) {
  if (stream->kind == LEGACY) {
    FOR_EACH_STREAM(other) {
      if (other->capture && are_linked(stream, other))
        return other;
    }
  }
  return NULL;
}

CUresult use_stream(CUstream handle, bool capturable, CUstream *stream) {
  TRY(find_stream(handle, stream));
  if ((*stream)->context != current_context())
    return CUDA_ERROR_INVALID_HANDLE;
  CUstream capturing = linked_capture(*stream);
  if (capturing)
    return invalidate(capturing, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  if ((*stream)->capture && !capturable)
    return invalidate(*stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  return (*stream)->capture && (*stream)->capture->is_invalidated
             ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED
             : CUDA_SUCCESS;
}

static olm_sim_event *mark(CUstream stream) {
  olm_sim_event *event = NULL;
  if (olm_sim_event_create(machine, &event) != OLM_SIM_OK ||
      olm_sim_stream_record(stream->engine, event) != OLM_SIM_OK)
    crash("out of host memory or threads");
  return event;
}

/* A stream that waits for a word keeps a hardware queue from all other streams. Work that finds
 * every one taken lands behind such a wait. */
static void share_hardware_queue(CUstream stream) {
  if (!has_waited_for_word)
    return;
  const char *setting = getenv("CUDA_DEVICE_MAX_CONNECTIONS");
  long free_queues = setting ? strtol(setting, NULL, 10) : HARDWARE_QUEUES;
  FOR_EACH_STREAM(other) {
    if (other != stream && other->context == stream->context && other->word_wait &&
        olm_sim_event_query(other->word_wait) == OLM_SIM_PENDING && --free_queues == 0)
      olm_sim_stream_wait(stream->engine, other->word_wait);
  }
}

void follow_linked_streams(CUstream stream) {
  share_hardware_queue(stream);
  if (stream->kind == NON_BLOCKING)
    return;
  FOR_EACH_STREAM(other) {
    if (are_linked(stream, other) && olm_sim_stream_query(other->engine) == OLM_SIM_PENDING) {
      olm_sim_event *event = mark(other);
      olm_sim_stream_wait(stream->engine, event);
      olm_sim_event_release(event);
    }
  }
}

/* ---- Work ---- */

typedef struct job {
  CUcontext context;
  job_function function;
  bool runs_when_lost;
  _Alignas(max_align_t) unsigned char data[MAX_JOB_BYTES];
} job_t;

static olm_sim_status run_job(olm_sim_machine *unused, void *data) {
  (void)unused;
  job_t *job = data;
  if (job->function && (job->runs_when_lost || !job->context->sticky_error) &&
      job->function(job->context, job->data) != OLM_SIM_OK)
    job->context->sticky_error = CUDA_ERROR_ILLEGAL_ADDRESS;
  return OLM_SIM_OK;
}

static CUresult enqueue(CUstream handle, job_t job, const void *data, size_t size,
                        bool capturable) {
  LOCK_BLOCK();
  CUstream stream;
  TRY(use_stream(handle, capturable, &stream));
  job.context = stream->context;
  if (size > 0)
    memcpy(job.data, data, size);
  if (!stream->capture)
    follow_linked_streams(stream);
  return result_of(olm_sim_stream_call(stream->engine, run_job, &job, sizeof job));
}

/* Takes over a reference to the event, which may be null. */
static CUresult await_event(olm_sim_event *event) {
  if (event) {
    olm_sim_event_sync(event);
    olm_sim_event_release(event);
  }
  return current_context()->sticky_error;
}

static CUresult await_stream(CUstream handle) {
  olm_sim_event *end = NULL;
  {
    LOCK_BLOCK();
    CUstream stream;
    TRY(use_stream(handle, false, &stream));
    if (olm_sim_stream_query(stream->engine) == OLM_SIM_PENDING)
      end = mark(stream);
  }
  return await_event(end);
}

CUresult stream_submit(CUstream handle, job_function function, const void *data, size_t size,
                       bool blocks) {
  TRY(enqueue(handle, (job_t){.function = function}, data, size, !blocks));
  return blocks ? await_stream(handle) : CUDA_SUCCESS;
}

void await_word(CUcontext context, const _Atomic uint32_t *word, uint32_t value,
                uint64_t nanoseconds) {
  struct timespec pause = {.tv_nsec = 10000};
  for (uint64_t waited = 0; waited < nanoseconds; waited += (uint64_t)pause.tv_nsec) {
    if ((int32_t)(*word - value) >= 0 || context->sticky_error)
      return;
    nanosleep(&pause, NULL);
    pause.tv_nsec += pause.tv_nsec < 1000000 ? pause.tv_nsec / 4 : 0;
  }
}

typedef struct word {
  _Atomic uint32_t *word;
  uint32_t value;
} word_t;

static olm_sim_status run_word_wait(CUcontext context, void *data) {
  const word_t *wait = data;
  await_word(context, wait->word, wait->value, UINT64_MAX);
  return OLM_SIM_OK;
}

static olm_sim_status run_word_write(CUcontext context, void *data) {
  (void)context;
  const word_t *write = data;
  *write->word = write->value;
  return OLM_SIM_OK;
}

static CUresult submit_word(CUstream stream, job_function job, CUdeviceptr address,
                            uint32_t value) {
  place_t place;
  TRY(locate(address, sizeof value, &place));
  REQUIRE(place == PINNED && address % sizeof value == 0);
  return stream_submit(stream, job, &(word_t){pointer_of(address), value}, sizeof(word_t), false);
}

CUresult cuStreamWriteValue32(CUstream stream, CUdeviceptr addr, cuuint32_t value, unsigned flags) {
  BEGIN(USUAL);
  REQUIRE(flags == CU_STREAM_WRITE_VALUE_DEFAULT);
  return submit_word(stream, run_word_write, addr, value);
}

CUresult cuStreamWaitValue32(CUstream stream, CUdeviceptr addr, cuuint32_t value, unsigned flags) {
  BEGIN(USUAL);
  REQUIRE(flags == CU_STREAM_WAIT_VALUE_GEQ);
  TRY(submit_word(stream, run_word_wait, addr, value));
  LOCK_BLOCK();
  TRY(find_stream(stream, &stream));
  if (stream->capture)
    return CUDA_SUCCESS;
  if (stream->word_wait)
    olm_sim_event_release(stream->word_wait);
  stream->word_wait = mark(stream);
  has_waited_for_word = true;
  return CUDA_SUCCESS;
}

typedef struct callback {
  CUstreamCallback function;
  CUstream stream;
  void *data;
} callback_t;

/* One at a time, as on the real driver's single callback thread. */
static olm_sim_status run_callback(CUcontext context, void *data) {
  static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
  const callback_t *callback = data;
  pthread_mutex_lock(&turn);
  callback->function(callback->stream, context->sticky_error, callback->data);
  pthread_mutex_unlock(&turn);
  return OLM_SIM_OK;
}

CUresult cuStreamAddCallback(CUstream hStream, CUstreamCallback callback, void *userData,
                             unsigned flags) {
  BEGIN(USUAL);
  REQUIRE(callback && flags == 0);
  callback_t call = {callback, hStream, userData};
  job_t job = {.function = run_callback, .runs_when_lost = true};
  return enqueue(hStream, job, &call, sizeof call, false);
}

/* ---- Streams ---- */

CUresult cuStreamCreate(CUstream *phStream, unsigned Flags) {
  BEGIN(USUAL);
  LOCK_BLOCK();
  TRY(open_stream(Flags == CU_STREAM_NON_BLOCKING ? NON_BLOCKING : BLOCKING, phStream));
  live_handles++;
  return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream hStream) {
  BEGIN(IN_CONTEXT);
  LOCK_BLOCK();
  CUstream stream;
  TRY(find_stream(hStream, &stream));
  if (stream != hStream)
    return CUDA_ERROR_INVALID_HANDLE;
  close_stream(stream);
  live_handles--;
  return current_context()->sticky_error;
}

void close_implicit_streams(CUcontext context) {
  LOCK_BLOCK();
  FOR_EACH_STREAM(stream) {
    if (stream->context == context)
      abandon_capture(stream);
    if (stream->context == context && (stream->kind == LEGACY || stream->kind == PER_THREAD))
      close_stream(stream);
  }
}

CUresult cuStreamSynchronize(CUstream hStream) {
  BEGIN(USUAL | UNSAFE);
  return await_stream(hStream);
}

CUresult cuStreamQuery(CUstream hStream) {
  BEGIN(USUAL | UNSAFE);
  LOCK_BLOCK();
  CUstream stream;
  TRY(use_stream(hStream, false, &stream));
  return result_of(olm_sim_stream_query(stream->engine));
}

CUresult cuStreamGetCtx(CUstream hStream, CUcontext *pctx) {
  BEGIN(IN_CONTEXT);
  LOCK_BLOCK();
  CUstream stream;
  TRY(find_stream(hStream, &stream));
  *pctx = stream->context;
  return CUDA_SUCCESS;
}

CUresult cuStreamGetId(CUstream hStream, unsigned long long *streamId) {
  BEGIN(IN_CONTEXT);
  LOCK_BLOCK();
  CUstream stream;
  TRY(find_stream(hStream, &stream));
  if (stream->capture)
    return invalidate(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  *streamId = olm_sim_stream_id(stream->engine);
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void) {
  BEGIN(USUAL | UNSAFE);
  CUcontext context = current_context();
  {
    LOCK_BLOCK();
    FOR_EACH_STREAM(stream) {
      if (stream->context == context && stream->capture)
        return invalidate(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    }
  }
  olm_sim_device_drain(machine, context->device);
  return context->sticky_error;
}

/* ---- Events ---- */

CUresult cuEventCreate(CUevent *phEvent, unsigned Flags) {
  BEGIN(USUAL);
  CUevent event = malloc(sizeof *event);
  if (!event)
    return CUDA_ERROR_OUT_OF_MEMORY;
  *event = (struct CUevent_st){.context = current_context(),
                               .timed = !(Flags & CU_EVENT_DISABLE_TIMING)};
  live_handles++;
  *phEvent = event;
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent hEvent) {
  BEGIN(IN_CONTEXT);
  if (hEvent->latest)
    olm_sim_event_release(hEvent->latest);
  free(hEvent);
  live_handles--;
  return current_context()->sticky_error;
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream) {
  BEGIN(USUAL);
  LOCK_BLOCK();
  CUstream stream;
  TRY(use_stream(hStream, true, &stream));
  TRY(check_capturing_thread(stream));
  if (hEvent->context != stream->context)
    return CUDA_ERROR_INVALID_HANDLE;
  hEvent->capture_id = stream->capture ? olm_sim_graph_id(stream->capture->graph) : 0;
  hEvent->node = olm_sim_stream_last_node(stream->engine);
  if (stream->capture)
    return CUDA_SUCCESS;
  if (hEvent->latest)
    olm_sim_event_release(hEvent->latest);
  follow_linked_streams(stream);
  hEvent->latest = mark(stream);
  return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned Flags) {
  BEGIN(USUAL);
  REQUIRE(Flags == 0);
  LOCK_BLOCK();
  CUstream stream;
  TRY(use_stream(hStream, true, &stream));
  TRY(check_capturing_thread(stream));
  if (stream->capture || hEvent->capture_id)
    return wait_in_capture(stream, hEvent);
  follow_linked_streams(stream);
  return hEvent->latest ? result_of(olm_sim_stream_wait(stream->engine, hEvent->latest))
                        : CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent hEvent) {
  BEGIN(USUAL | UNSAFE);
  LOCK_BLOCK();
  TRY(check_not_captured(hEvent));
  return hEvent->latest ? result_of(olm_sim_event_query(hEvent->latest)) : CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent hEvent) {
  BEGIN(USUAL | UNSAFE);
  olm_sim_event *latest = NULL;
  {
    LOCK_BLOCK();
    TRY(check_not_captured(hEvent));
    latest = hEvent->latest;
    if (latest)
      olm_sim_event_retain(latest);
  }
  return await_event(latest);
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
  BEGIN(USUAL | UNSAFE);
  LOCK_BLOCK();
  if (!start->timed || !end->timed || !start->latest || !end->latest)
    return CUDA_ERROR_INVALID_HANDLE;
  uint64_t from = 0;
  uint64_t to = 0;
  TRY(result_of(olm_sim_event_time(start->latest, &from)));
  TRY(result_of(olm_sim_event_time(end->latest, &to)));
  *milliseconds = (float)(int64_t)(to - from) / 1e6F;
  return CUDA_SUCCESS;
}
