/* Each thread takes a piece, moves it through its own pinned buffer and takes the next. While one
 * thread waits for the device, the others keep the CPUs and the link busy.
 *
 * A device reads and writes lines that a core has cached at half the rate. So the CPU writes past
 * its cache, and the pieces go round a buffer that is larger than that cache. */
#include "transfer/pipeline.h"

#include "base/atomics.h"
#include "threads/parallel.h"
#include "transfer/staging.h"

#include <stdatomic.h>
#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

/* Large pieces hide the cost of a driver call, but a copy needs enough of them for all threads to
 * finish at about the same time. */
#define SMALLEST_PIECE ((size_t)256 << 10)
#define LARGEST_PIECE ((size_t)1 << 20)
#define ENOUGH_PIECES 24
#define LARGEST_BUFFER ((size_t)4 << 20)

typedef struct pipeline {
  const olm_copy_step_t *copy;
  olm_staging_t staging; /* the buffers, one after another */
  size_t buffer_size;    /* this and `piece` are powers of two */
  size_t piece;
  size_t first_turn;
  /* All relaxed: the caller reads the results once the other threads have finished. */
  atomic_size_t next_buffer;
  atomic_size_t next_offset;
  _Atomic(ol_result_t) error;
} pipeline_t;

#ifdef __SSE2__
enum { PAGE = 4096, STRIDE = 4 * PAGE };

static void copy_line(char *dst, const char *src) {
  const __m128i *from = (const __m128i *)src;
  __m128i *to = (__m128i *)dst;
  __m128i line[] = {_mm_loadu_si128(from), _mm_loadu_si128(from + 1), _mm_loadu_si128(from + 2),
                    _mm_loadu_si128(from + 3)};
  _mm_stream_si128(to, line[0]);
  _mm_stream_si128(to + 1, line[1]);
  _mm_stream_si128(to + 2, line[2]);
  _mm_stream_si128(to + 3, line[3]);
}

/* A core's prefetcher stops at the end of a page, so this reads several at once and asks for the
 * next ones itself. */
static void copy_past_cache(char *dst, const char *src, size_t size) {
  size_t done = olm_min(size, -(uintptr_t)dst % OLM_CACHE_LINE);
  memcpy(dst, src, done);
  for (; size - done >= STRIDE; done += STRIDE) {
    size_t ahead = size - done >= (size_t)2 * STRIDE ? STRIDE : 0;
    for (size_t line = done; line < done + PAGE; line += OLM_CACHE_LINE) {
      for (size_t at = line; at < line + STRIDE; at += PAGE) {
        _mm_prefetch(src + at + ahead, _MM_HINT_T1);
        copy_line(dst + at, src + at);
      }
    }
  }
  for (; size - done >= OLM_CACHE_LINE; done += OLM_CACHE_LINE)
    copy_line(dst + done, src + done);
  _mm_sfence();
  memcpy(dst + done, src + done, size - done);
}
#else
static void copy_past_cache(char *dst, const char *src, size_t size) {
  memcpy(dst, src, size);
}
#endif

static ol_result_t move_piece(const pipeline_t *pipeline, size_t offset, char *place) {
  const olm_copy_step_t *copy = pipeline->copy;
  size_t size = olm_min(pipeline->piece, copy->shape.width - offset);
  olm_endpoint_t dst = olm_endpoint_at(copy->dst, 0, offset);
  olm_endpoint_t src = olm_endpoint_at(copy->src, 0, offset);
  olm_endpoint_t pinned = olm_endpoint_pinned(pipeline->staging.device, place, size);
  if (dst.device) {
    copy_past_cache(place, src.address, size);
    return olm_copy_step_run(NULL, &(olm_copy_step_t){dst, pinned, {size, 1}});
  }
  ol_result_t error = olm_copy_step_run(NULL, &(olm_copy_step_t){pinned, src, {size, 1}});
  if (!error)
    copy_past_cache(dst.address, place, size);
  return error;
}

static void move_pieces(void *argument) {
  pipeline_t *pipeline = argument;
  size_t index = atomic_fetch_add_explicit(&pipeline->next_buffer, 1, memory_order_relaxed);
  char *buffer = (char *)pipeline->staging.buffer + index * pipeline->buffer_size;
  for (size_t turn = pipeline->first_turn;
       !atomic_load_explicit(&pipeline->error, memory_order_relaxed); turn++) {
    size_t offset =
        atomic_fetch_add_explicit(&pipeline->next_offset, pipeline->piece, memory_order_relaxed);
    if (offset >= pipeline->copy->shape.width)
      return;
    ol_result_t error =
        move_piece(pipeline, offset, buffer + turn * pipeline->piece % pipeline->buffer_size);
    if (error)
      atomic_store_explicit(&pipeline->error, error, memory_order_relaxed);
  }
}

/* The block's size does not depend on the copy's, so that the pool keeps just one. */
static bool get_buffers(pipeline_t *pipeline, olm_device_t *device, size_t count) {
  for (size_t size = LARGEST_BUFFER; size >= SMALLEST_PIECE; size /= 4) {
    pipeline->buffer_size = size;
    if (olm_staging_alloc(device, NULL, count * size, &pipeline->staging))
      return true;
  }
  return false;
}

static size_t piece_size(size_t size, size_t buffer_size) {
  size_t piece = olm_min(LARGEST_PIECE, buffer_size);
  while (piece > SMALLEST_PIECE && size / piece < ENOUGH_PIECES)
    piece /= 2;
  return piece;
}

/* Carries on round the buffers from about where the last copy stopped. */
static size_t take_turns(size_t piece, size_t turns) {
  static atomic_size_t position; /* relaxed: any value is correct */
  return atomic_fetch_add_explicit(&position, turns * piece, memory_order_relaxed) / piece;
}

bool olm_pipeline_copy(const olm_copy_step_t *copy, ol_result_t *error) {
  olm_device_t *device = copy->dst.device ? copy->dst.device : copy->src.device;
  size_t threads = olm_parallel_width(SIZE_MAX);
  pipeline_t pipeline = {.copy = copy};
  if (threads < 2 || !get_buffers(&pipeline, device, threads))
    return false;

  pipeline.piece = piece_size(copy->shape.width, pipeline.buffer_size);
  size_t pieces = copy->shape.width / pipeline.piece;
  threads = olm_min(threads, pieces);
  pipeline.first_turn = take_turns(pipeline.piece, pieces / threads + 1);
  olm_parallel_run(threads, move_pieces, &pipeline);
  olm_staging_free(NULL, &pipeline.staging);
  *error = atomic_load_explicit(&pipeline.error, memory_order_relaxed);
  return true;
}
