#include "bench/harness.h"

#include <math.h>

enum { LONGEST_WARM_UP = 10, BATCHES_IN_SAMPLE = 32 };

static bool has_stream(bench_queue_kind_t kind) {
  return kind >= BENCH_WRAPPED_STREAM;
}

static bool is_plain(bench_queue_kind_t kind) {
  return kind == BENCH_NO_QUEUE || kind == BENCH_MADE_POOL || kind == BENCH_BESIDE_STREAM;
}

bool bench_can_allocate(const bench_context_t *context, bench_queue_kind_t kind) {
  return (context->gpu || !has_stream(kind)) && (is_plain(kind) || context->peer->ordered.alloc);
}

bool bench_queue_open(const bench_context_t *context, bench_queue_kind_t kind,
                      bench_queue_t *queue) {
  const bench_peer_t *peer = context->peer;
  *queue = (bench_queue_t){.kind = kind, .calls = is_plain(kind) ? peer->plain : peer->ordered};
  if (kind == BENCH_NO_QUEUE)
    return true;
  if ((has_stream(kind) || !peer->create_queue) && !context->gpu->create_stream(&queue->stream))
    return false;
  queue->handle = queue->stream;
  return !peer->create_queue || peer->create_queue(queue);
}

bool bench_queue_sync(const bench_context_t *context, const bench_queue_t *queue) {
  if (queue->stream)
    return context->gpu->sync_stream(queue->stream);
  return queue->kind != BENCH_OWN_QUEUE || context->peer->sync_queue(queue->handle);
}

bool bench_queue_close(const bench_context_t *context, const bench_queue_t *queue) {
  bool done = bench_queue_sync(context, queue);
  if (queue->handle && context->peer->create_queue)
    context->peer->destroy_queue(queue);
  return done;
}

void bench_peer_close(const bench_context_t *context) {
  if (context->peer->close)
    context->peer->close();
}

bool bench_peak_reserved(const bench_context_t *context, size_t free_at_start, double *bytes) {
  bench_stats_t stats = {0};
  size_t free_now = free_at_start;
  if ((context->gpu && !context->gpu->free_bytes(&free_now)) ||
      (context->peer->stats && !context->peer->stats(&stats)))
    return false;
  *bytes = fmax((double)stats.peak_reserved, (double)free_at_start - (double)free_now);
  return true;
}

/* Batches grow until the clock's cost vanishes, so one loop suits 5 ns and 50 ms alike. */
bool bench_sample(const bench_context_t *context, const bench_loop_t *loop, uint64_t start_ns,
                  uint64_t *times, uint64_t *elapsed_ns) {
  uint64_t batch = 1;
  *times = 0;
  *elapsed_ns = 0;
  do {
    if (!loop->repeat(loop->state, batch))
      return false;
    *times += batch;
    uint64_t before = *elapsed_ns;
    *elapsed_ns = olm_clock_ns() - start_ns;
    if (*elapsed_ns - before < context->sample_ns / BATCHES_IN_SAMPLE)
      batch *= 2;
  } while (*elapsed_ns < context->sample_ns);
  return true;
}

bool bench_warm_up(const bench_context_t *context, const bench_loop_t *loop) {
  uint64_t total = 0;
  for (unsigned sample = 0; sample < LONGEST_WARM_UP && total <= loop->warm_times; sample++) {
    uint64_t times = 0;
    uint64_t elapsed = 0;
    if (!bench_sample(context, loop, olm_clock_ns(), &times, &elapsed))
      return false;
    total += times;
  }
  return true;
}

bool bench_time(const bench_context_t *context, const bench_loop_t *loop, double *ns) {
  if (!bench_warm_up(context, loop))
    return false;
  double samples[BENCH_SAMPLES];
  for (unsigned sample = 0; sample < BENCH_SAMPLES; sample++) {
    uint64_t times = 0;
    uint64_t elapsed = 0;
    if (!bench_sample(context, loop, olm_clock_ns(), &times, &elapsed))
      return false;
    samples[sample] = (double)elapsed / (double)times;
  }
  *ns = olm_median(samples, BENCH_SAMPLES);
  return true;
}

uint32_t bench_random_size(const bench_row_t *row, uint64_t *random) {
  double uniform = (double)(olm_random_next(random) >> 11) * 0x1p-53;
  double span = (double)row->size / (double)row->smallest;
  return (uint32_t)((double)row->smallest * pow(span, uniform));
}
