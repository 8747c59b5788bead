/* Each thread takes a piece, moves it through its own pinned buffer and takes the next. While one
 * thread waits for the device, the others keep the CPUs and the link busy. */
#include "transfer/pipeline.h"

#include "threads/parallel.h"
#include "transfer/staging.h"

#include <stdatomic.h>
#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

/* Large pieces hide the cost of a driver call, but a copy needs enough of them for all threads to
 * finish at about the same time. */
#define SMALLEST_PIECE ((size_t)1 << 20)
#define LARGEST_PIECE ((size_t)4 << 20)
#define ENOUGH_PIECES 32

typedef struct pipeline {
  const olm_copy_step_t *copy;
  olm_staging_t buffers[OLM_MAX_PARALLEL];
  /* All relaxed: the caller reads the results once the other threads have finished. */
  atomic_size_t next_buffer;
  atomic_size_t next_offset;
  _Atomic(ol_result_t) error;
} pipeline_t;

#ifdef __SSE2__
/* Writes past the cache, which saves reading every line of the destination first. */
static void copy_out(char *dst, const char *src, size_t size) {
  size_t done = olm_min(size, -(uintptr_t)dst % sizeof(__m128i));
  memcpy(dst, src, done);
  for (; size - done >= sizeof(__m128i); done += sizeof(__m128i))
    _mm_stream_si128((__m128i *)(dst + done), _mm_loadu_si128((const __m128i *)(src + done)));
  _mm_sfence();
  memcpy(dst + done, src + done, size - done);
}
#else
static void copy_out(char *dst, const char *src, size_t size) {
  memcpy(dst, src, size);
}
#endif

static ol_result_t move_piece(const olm_copy_step_t *copy, size_t offset,
                              const olm_staging_t *staging) {
  size_t size = olm_min(staging->size, copy->shape.width - offset);
  olm_endpoint_t dst = olm_endpoint_at(copy->dst, 0, offset);
  olm_endpoint_t src = olm_endpoint_at(copy->src, 0, offset);
  olm_endpoint_t buffer = olm_endpoint_pinned(staging->device, staging->buffer, size);
  if (dst.device) {
    memcpy(buffer.address, src.address, size);
    return olm_copy_step_run(NULL, &(olm_copy_step_t){dst, buffer, {size, 1}});
  }
  ol_result_t error = olm_copy_step_run(NULL, &(olm_copy_step_t){buffer, src, {size, 1}});
  if (!error)
    copy_out(dst.address, buffer.address, size);
  return error;
}

static void move_pieces(void *argument) {
  pipeline_t *pipeline = argument;
  size_t index = atomic_fetch_add_explicit(&pipeline->next_buffer, 1, memory_order_relaxed);
  const olm_staging_t *staging = &pipeline->buffers[index];
  while (!atomic_load_explicit(&pipeline->error, memory_order_relaxed)) {
    size_t offset =
        atomic_fetch_add_explicit(&pipeline->next_offset, staging->size, memory_order_relaxed);
    if (offset >= pipeline->copy->shape.width)
      return;
    ol_result_t error = move_piece(pipeline->copy, offset, staging);
    if (error)
      atomic_store_explicit(&pipeline->error, error, memory_order_relaxed);
  }
}

static size_t piece_size(size_t size) {
  size_t piece = LARGEST_PIECE;
  while (piece > SMALLEST_PIECE && size / piece < ENOUGH_PIECES)
    piece /= 2;
  return piece;
}

bool olm_pipeline_copy(const olm_copy_step_t *copy, ol_result_t *error) {
  olm_device_t *device = copy->dst.device ? copy->dst.device : copy->src.device;
  size_t piece = piece_size(copy->shape.width);
  size_t wanted = olm_parallel_width(copy->shape.width / piece);
  if (wanted < 2)
    return false;

  pipeline_t pipeline = {.copy = copy};
  size_t threads = 0;
  while (threads < wanted && olm_staging_alloc(device, NULL, piece, &pipeline.buffers[threads]))
    threads++;
  if (threads >= 2)
    olm_parallel_run(threads, move_pieces, &pipeline);
  for (size_t thread = 0; thread < threads; thread++)
    olm_staging_free(NULL, &pipeline.buffers[thread]);
  *error = atomic_load_explicit(&pipeline.error, memory_order_relaxed);
  return threads >= 2;
}
