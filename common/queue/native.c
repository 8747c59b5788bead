/* Queues over streams that the caller knows. */
#include "base/error.h"
#include "base/system.h"
#include "queue/queue.h"

#define BUCKET_BITS 12
#define NUM_BUCKETS (1U << BUCKET_BITS)

/* Below this a handle is a driver's alias, which may mean another stream on each thread. */
#define FIRST_OBJECT_HANDLE 256
/* So many queues outlive their streams, as another thread may have just asked a block for one. */
#define ORPHANS_TO_KEEP 1024

/* Which queue stands for a borrowed stream. A loan is kept until shutdown, so that by_id can be
 * read without a lock. */
typedef struct olm_loan {
  /* Constant once by_id publishes the loan. */
  const olm_device_t *device;
  uint64_t stream_id;
  struct olm_loan *next_by_id;

  _Atomic(olm_queue_t *) queue; /* null once that is destroyed; release, acquire */

  /* Under loans_lock. */
  void *native;
  struct olm_loan *next_by_handle;
  bool has_id; /* false while the stream has only been seen during a capture */
} olm_loan_t;

/* Hash tables with the newest loan first. */
static pthread_mutex_t loans_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic(olm_loan_t *) by_id[NUM_BUCKETS]; /* written under loans_lock; release, acquire */
static olm_loan_t *by_handle[NUM_BUCKETS];       /* under loans_lock */

/* A ring of the latest loans whose streams are known to be gone. Under loans_lock. */
static olm_loan_t *orphans[ORPHANS_TO_KEEP];
static size_t next_orphan;

static ol_result_t no_native_streams(const olm_device_t *device) {
  return olm_error(OL_ERRC_UNSUPPORTED, "the %s backend has no native streams", device->ops->Name);
}

static ol_result_t wrap(olm_device_t *device, void *native, olm_timeline_mode_t mode,
                        olm_queue_t **queue) {
  void *stream;
  ol_result_t error = olm_plugin_result(device->ops->WrapStream(device->handle, native, &stream));
  return error ? error : olm_queue_adopt(device, stream, mode, queue);
}

ol_result_t olm_queue_wrap(olm_device_t *device, void *native, olm_queue_t **queue) {
  if (!device->ops->WrapStream)
    return no_native_streams(device);
  return wrap(device, native, OLM_TIMELINE_EXPOSED, queue);
}

ol_result_t olm_queue_get_native(olm_queue_t *queue, void **native) {
  const olm_device_t *device = queue->device;
  if (!device->ops->GetStream)
    return no_native_streams(device);
  void *stream;
  ol_result_t error =
      olm_plugin_result(device->ops->GetStream(device->handle, queue->stream, &stream));
  if (error)
    return error;
  olm_timeline_expose(queue->timeline);
  atomic_store_explicit(&queue->exposed, true, memory_order_relaxed);
  *native = stream;
  return OL_SUCCESS;
}

static size_t bucket_of(uint64_t key) {
  return (key * UINT64_C(0x9e3779b97f4a7c15)) >> (64 - BUCKET_BITS);
}

static olm_loan_t *find_by_id(const olm_device_t *device, uint64_t stream_id) {
  olm_loan_t *loan = atomic_load_explicit(&by_id[bucket_of(stream_id)], memory_order_acquire);
  while (loan && (loan->stream_id != stream_id || loan->device != device))
    loan = loan->next_by_id;
  return loan;
}

static olm_queue_t *queue_of(olm_loan_t *loan) {
  return loan ? atomic_load_explicit(&loan->queue, memory_order_acquire) : NULL;
}

/* The next five run under loans_lock. */

static olm_loan_t *find_by_handle(const olm_device_t *device, const void *native) {
  olm_loan_t *loan = by_handle[bucket_of((uintptr_t)native)];
  while (loan && (loan->native != native || loan->device != device))
    loan = loan->next_by_handle;
  return loan;
}

static olm_loan_t *add_loan(const olm_device_t *device, void *native) {
  olm_loan_t *loan = olm_calloc_lines(sizeof *loan);
  if (!loan)
    return NULL;
  olm_loan_t **bucket = &by_handle[bucket_of((uintptr_t)native)];
  loan->device = device;
  loan->native = native;
  loan->next_by_handle = *bucket;
  *bucket = loan;
  return loan;
}

static void give_id(olm_loan_t *loan, uint64_t stream_id) {
  _Atomic(olm_loan_t *) *bucket = &by_id[bucket_of(stream_id)];
  loan->has_id = true;
  loan->stream_id = stream_id;
  loan->next_by_id = atomic_load_explicit(bucket, memory_order_relaxed);
  atomic_store_explicit(bucket, loan, memory_order_release);
}

/* Nobody says when a borrowed stream ends, but it has once its handle names another. */
static void orphan(olm_loan_t *loan) {
  if ((uintptr_t)loan->native < FIRST_OBJECT_HANDLE)
    return;
  olm_queue_t *oldest = queue_of(orphans[next_orphan]);
  if (oldest)
    (void)olm_queue_destroy(oldest); /* it cannot fail for a borrowed stream */
  orphans[next_orphan] = loan;
  next_orphan = (next_orphan + 1) % ORPHANS_TO_KEEP;
}

/* Without an id, the newest loan of that handle is taken for the stream's. */
static ol_result_t borrow(olm_device_t *device, void *native, const uint64_t *stream_id,
                          olm_queue_t **out) {
  olm_loan_t *loan = stream_id ? find_by_id(device, *stream_id) : NULL;
  if (!loan) {
    olm_loan_t *newest = find_by_handle(device, native);
    bool is_heir = newest && stream_id && newest->has_id;
    loan = newest && !is_heir ? newest : add_loan(device, native);
    if (!loan)
      return olm_error_no_host_memory();
    if (is_heir)
      orphan(newest);
    if (stream_id)
      give_id(loan, *stream_id);
  }
  olm_queue_t *queue = queue_of(loan);
  if (!queue) {
    ol_result_t error = wrap(device, native, OLM_TIMELINE_BORROWED, &queue);
    if (error)
      return error;
    queue->loan = loan;
    atomic_store_explicit(&loan->queue, queue, memory_order_release);
  }
  *out = queue;
  return OL_SUCCESS;
}

/* The handle alone will not do as a key, because a new stream can inherit an old one's. But a
 * stream does not tell its id during a capture. It then takes only frees, which park their blocks,
 * so a mistake does no harm. */
ol_result_t olm_queue_borrow(olm_device_t *device, void *native, olm_queue_t **queue) {
  if (!device->ops->GetStreamId)
    return no_native_streams(device);
  uint64_t stream_id;
  ol_plugin_status_t status = device->ops->GetStreamId(device->handle, native, &stream_id);
  bool has_id = status == OL_ERRC_SUCCESS;
  if (!has_id && !(status == OL_ERRC_UNSUPPORTED && device->ops->IsCapturing))
    return olm_plugin_error(status);
  olm_queue_t *known = has_id ? queue_of(find_by_id(device, stream_id)) : NULL;
  if (known) {
    *queue = known;
    return OL_SUCCESS;
  }
  pthread_mutex_lock(&loans_lock);
  ol_result_t error = borrow(device, native, has_id ? &stream_id : NULL, queue);
  pthread_mutex_unlock(&loans_lock);
  return error;
}

void olm_loan_end(olm_loan_t *loan) {
  atomic_store_explicit(&loan->queue, NULL, memory_order_release);
}

void olm_loans_shut_down(void) {
  for (size_t i = 0; i < ORPHANS_TO_KEEP; i++)
    orphans[i] = NULL;
  for (size_t i = 0; i < NUM_BUCKETS; i++) {
    atomic_store_explicit(&by_id[i], NULL, memory_order_relaxed);
    while (by_handle[i]) {
      olm_loan_t *loan = by_handle[i];
      by_handle[i] = loan->next_by_handle;
      olm_free(loan);
    }
  }
}
