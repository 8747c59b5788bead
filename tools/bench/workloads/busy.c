/* Memory while the GPU has work in flight, which needs a CUDA device. */
#include "bench/harness.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_STREAMS = 4, PASSES = 2 };

/* ---- A trace whose every block is filled ---- */

typedef struct placed_block {
  void *address;
  const bench_queue_t *queue;
} placed_block_t;

typedef struct busy_replay {
  const bench_context_t *context;
  const olm_trace_t *trace;
  bench_queue_t queues[MOST_STREAMS];
  unsigned queue_count;
  placed_block_t *blocks;
} busy_replay_t;

static bool play(const busy_replay_t *replay, const olm_op_t *op) {
  placed_block_t *block = &replay->blocks[op->slot];
  if (op->is_free)
    return block->queue->calls.free(block->queue->handle, block->address, op->bytes);
  const bench_queue_t *queue =
      &replay->queues[(op->queue ? op->queue : op->slot) % replay->queue_count];
  *block = (placed_block_t){queue->calls.alloc(queue->handle, op->bytes), queue};
  return block->address && replay->context->gpu->fill(queue->stream, block->address, op->bytes);
}

static bool measure_trace(busy_replay_t *replay, const bench_row_t *row, double *values) {
  const bench_context_t *context = replay->context;
  const olm_trace_t *trace = replay->trace;
  size_t free_at_start = 0;
  for (unsigned i = 0; i < replay->queue_count; i++)
    if (!bench_queue_open(context, row->queue, &replay->queues[i]))
      return false;
  if (!context->gpu->free_bytes(&free_at_start))
    return false;
  for (size_t i = 0; i < PASSES * trace->op_count; i++)
    if (!play(replay, &trace->ops[i % trace->op_count]))
      return false;
  if (!bench_peak_reserved(context, free_at_start, &values[0]))
    return false;
  values[0] /= (double)trace->peak_bytes;
  for (unsigned i = 0; i < replay->queue_count; i++)
    if (!bench_queue_close(context, &replay->queues[i]))
      return false;
  return true;
}

/* A row with several streams takes the trace's own, if it has more. */
static unsigned count_streams(const bench_row_t *row) {
  if (row->streams <= 1)
    return 1;
  unsigned count = row->trace->queue_count > row->streams ? row->trace->queue_count : row->streams;
  return count < MOST_STREAMS ? count : MOST_STREAMS;
}

static bool run_busy_trace(const bench_context_t *context, const bench_row_t *row, double *values) {
  if (!bench_can_allocate(context, row->queue))
    return true;
  placed_block_t *blocks = calloc(row->trace->slot_count, sizeof *blocks);
  busy_replay_t replay = {context, row->trace, .queue_count = count_streams(row), .blocks = blocks};
  bool ok = olm_granted(blocks) && measure_trace(&replay, row, values);
  free(blocks);
  return ok;
}

const bench_workload_t bench_busy_trace = {
    .run = run_busy_trace, .figures = {{"", "over live", false}}, .runs_once = true};

/* ---- The CPU many kernels ahead ---- */

enum { KERNELS = 40, KERNEL_NS = 20000000 };

/* From the first launch until the last kernel is over. With a size of 0 nothing is allocated. */
static bool time_kernels(const bench_context_t *context, const bench_queue_t *queue, size_t size,
                         double *ns) {
  uint64_t start = 0;
  for (unsigned i = 0; i < KERNELS; i++) {
    void *block = size ? queue->calls.alloc(queue->handle, size) : NULL;
    if (i == 0)
      start = olm_clock_ns();
    if ((size && !block) || !context->gpu->spin(queue->stream, KERNEL_NS) ||
        (block && !queue->calls.free(queue->handle, block, size)))
      return false;
  }
  bool ok = context->gpu->sync_stream(queue->stream);
  *ns = (double)(olm_clock_ns() - start);
  return ok;
}

static bool run_ahead(const bench_context_t *context, const bench_row_t *row, double *values) {
  if (!bench_can_allocate(context, row->queue))
    return true;
  bench_queue_t queue;
  size_t free_at_start = 0;
  double alone_ns = 0;
  double ns = 0;
  if (!bench_queue_open(context, row->queue, &queue) || !context->gpu->spin(queue.stream, 0) ||
      !time_kernels(context, &queue, 0, &alone_ns) || !context->gpu->free_bytes(&free_at_start) ||
      !time_kernels(context, &queue, row->size, &ns) ||
      !bench_peak_reserved(context, free_at_start, &values[0]))
    return false;
  values[0] /= (double)OLM_MIB;
  values[1] = 100 * fmax(0, ns - alone_ns) / ns;
  return bench_queue_close(context, &queue);
}

const bench_workload_t bench_run_ahead = {
    .run = run_ahead,
    .figures = {{"", "MiB", false}, {"GPU idle", "% of time", false}},
    .runs_once = true};
