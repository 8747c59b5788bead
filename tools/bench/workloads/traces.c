/* Traces. Peers differ in what they offer, so every block is device memory with the default
 * alignment, on the row's one queue or none. */
#include "bench/harness.h"

#include <stdlib.h>

enum { TIME, FIRST_PASS, WASTE, DRIVER_CALLS };

/* Taking memory from the driver lasts longer than this, and asking it what is free is slow,
 * so only allocations that lasted longer, and the peak, are followed by the question. */
enum { MAY_HAVE_GROWN_NS = 10000 };

#define TIGHT_LIMIT 1.03

typedef struct replay {
  const bench_context_t *context;
  const olm_trace_t *trace;
  bench_queue_t queue;
  void **blocks;
  size_t free_at_start; /* by the driver */
  size_t largest_drop;
} replay_t;

static inline bool play(const replay_t *replay, const olm_op_t *op) {
  const bench_queue_t *queue = &replay->queue;
  void **block = &replay->blocks[op->slot];
  if (op->is_free)
    return queue->calls.free(queue->handle, *block, op->bytes);
  *block = queue->calls.alloc(queue->handle, op->bytes);
  return *block != NULL;
}

static bool timed_pass(const replay_t *replay, double *ns_a_pair) {
  const olm_op_t *end = replay->trace->ops + replay->trace->op_count;
  uint64_t start = olm_clock_ns();
  for (const olm_op_t *op = replay->trace->ops; op < end; op++)
    if (!play(replay, op))
      return false;
  *ns_a_pair = (double)(olm_clock_ns() - start) / (double)replay->trace->allocation_count;
  return true;
}

static bool sample(replay_t *replay) {
  size_t free_now = 0;
  if (!replay->context->gpu->free_bytes(&free_now))
    return false;
  if (free_now + replay->largest_drop < replay->free_at_start)
    replay->largest_drop = replay->free_at_start - free_now;
  return true;
}

/* Its time leaves out the samples, but includes a reading of the clock for each call. */
static bool sampled_pass(replay_t *replay, double *ns_a_pair) {
  const olm_trace_t *trace = replay->trace;
  uint64_t total = 0;
  if (!sample(replay))
    return false;
  for (size_t i = 0; i < trace->op_count; i++) {
    uint64_t start = olm_clock_ns();
    if (!play(replay, &trace->ops[i]))
      return false;
    uint64_t elapsed = olm_clock_ns() - start;
    total += elapsed;
    bool may_have_grown = !trace->ops[i].is_free && elapsed > MAY_HAVE_GROWN_NS;
    if ((may_have_grown || i == trace->peak_op) && !sample(replay))
      return false;
  }
  *ns_a_pair = (double)total / (double)trace->allocation_count;
  return true;
}

static bool begin(replay_t *replay, const bench_row_t *row) {
  const bench_gpu_t *gpu = replay->context->gpu;
  return bench_queue_open(replay->context, row->queue, &replay->queue) &&
         (!gpu || gpu->free_bytes(&replay->free_at_start));
}

/* The timed passes. Off CUDA, the allocator's own statistics stand in for the driver's. */
static bool timed_passes(const replay_t *replay, double *values) {
  const bench_peer_t *peer = replay->context->peer;
  bench_stats_t first = {0};
  bench_stats_t last = {0};
  double times[BENCH_SAMPLES];
  if (!timed_pass(replay, &values[FIRST_PASS]) || (peer->stats && !peer->stats(&first)))
    return false;
  for (unsigned i = 0; i < BENCH_SAMPLES; i++)
    if (!timed_pass(replay, &times[i]))
      return false;
  values[TIME] = olm_median(times, BENCH_SAMPLES);
  if (!peer->stats)
    return true;
  if (!peer->stats(&last))
    return false;
  values[WASTE] = (double)last.peak_reserved / (double)replay->trace->peak_bytes;
  values[DRIVER_CALLS] = 1000 * (double)(last.driver_calls - first.driver_calls) /
                         (BENCH_SAMPLES * (double)replay->trace->allocation_count);
  return true;
}

/* The first pass is played twice, each time on an empty pool: to sample it, and to time it. */
static bool measure_freely(replay_t *replay, const bench_row_t *row, double *values) {
  const bench_context_t *context = replay->context;
  if (!context->gpu || context->column->is_preallocated)
    return timed_passes(replay, values);
  double sampled_ns = 0;
  if (!sampled_pass(replay, &sampled_ns))
    return false;
  if (context->column->is_unpooled) {
    values[TIME] = values[FIRST_PASS] = sampled_ns;
  } else {
    if (!bench_queue_close(context, &replay->queue))
      return false;
    bench_peer_close(context);
    if (!context->peer->open(&context->target) || !begin(replay, row) ||
        !timed_passes(replay, values) || !sampled_pass(replay, &sampled_ns))
      return false;
  }
  values[WASTE] = (double)replay->largest_drop / (double)replay->trace->peak_bytes;
  return true;
}

static bool measure_limited(replay_t *replay, const bench_row_t *row, double *values) {
  return replay->context->peer->set_limit((size_t)(TIGHT_LIMIT * (double)row->trace->peak_bytes)) &&
         timed_passes(replay, values);
}

static bool measure_time(replay_t *replay, const bench_row_t *row, double *values) {
  (void)row;
  return timed_passes(replay, values);
}

static bool run_with(const bench_context_t *context, const bench_row_t *row, double *values,
                     bool (*measure)(replay_t *, const bench_row_t *, double *)) {
  replay_t replay = {.context = context, .trace = row->trace};
  void **blocks = calloc(row->trace->slot_count, sizeof *blocks);
  replay.blocks = blocks;
  bool ok = olm_granted(blocks) && begin(&replay, row) && measure(&replay, row, values) &&
            bench_queue_close(context, &replay.queue);
  free(blocks);
  return ok;
}

static bool run_trace(const bench_context_t *context, const bench_row_t *row, double *values) {
  return !bench_can_allocate(context, row->queue) || run_with(context, row, values, measure_freely);
}

static bool run_timed(const bench_context_t *context, const bench_row_t *row, double *values) {
  return run_with(context, row, values, measure_time);
}

static bool run_limited(const bench_context_t *context, const bench_row_t *row, double *values) {
  return !context->peer->set_limit || run_with(context, row, values, measure_limited);
}

const bench_workload_t bench_trace = {
    .run = run_trace,
    .figures = {[TIME] = {"", "ns a pair", false},
                [FIRST_PASS] = {"first pass", "ns a pair", false},
                [WASTE] = {"reserved", "over live", false},
                [DRIVER_CALLS] = {"driver calls", "a 1,000 pairs", false}}};

const bench_workload_t bench_timed_trace = {.run = run_timed,
                                            .figures = {[TIME] = {"", "ns a pair", false}}};
const bench_workload_t bench_limited_trace = {.run = run_limited,
                                              .figures = {[TIME] = {"", "ns a pair", false}}};
