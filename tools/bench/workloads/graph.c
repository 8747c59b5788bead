/* A CUDA graph whose temporaries were allocated and freed during its capture. */
#include "bench/harness.h"

enum { TEMPORARIES = 100, LIVE = 4 };

typedef struct replayer {
  const bench_gpu_t *gpu;
  void *stream;
  void *graph;
} replayer_t;

/* Each temporary is filled, and is freed when a few more have followed. */
static bool use_temporaries(const bench_gpu_t *gpu, const bench_queue_t *queue,
                            const bench_row_t *row) {
  void *blocks[LIVE];
  size_t sizes[LIVE];
  uint64_t random = 0;
  for (unsigned i = 0; i < TEMPORARIES + LIVE; i++) {
    unsigned slot = i % LIVE;
    if (i >= LIVE && !queue->calls.free(queue->handle, blocks[slot], sizes[slot]))
      return false;
    if (i >= TEMPORARIES)
      continue;
    sizes[slot] = bench_random_size(row, &random);
    blocks[slot] = queue->calls.alloc(queue->handle, sizes[slot]);
    if (!blocks[slot] || !gpu->fill(queue->stream, blocks[slot], sizes[slot]))
      return false;
  }
  return true;
}

static bool replay(void *state, uint64_t times) {
  const replayer_t *replayer = state;
  for (uint64_t i = 0; i < times; i++)
    if (!replayer->gpu->launch_graph(replayer->graph, replayer->stream))
      return false;
  return replayer->gpu->sync_stream(replayer->stream);
}

static bool run_graph(const bench_context_t *context, const bench_row_t *row, double *values) {
  if (!bench_can_allocate(context, row->queue))
    return true;
  const bench_gpu_t *gpu = context->gpu;
  bench_queue_t queue;
  size_t free_at_start = 0;
  size_t free_at_end = 0;
  if (!bench_queue_open(context, row->queue, &queue) || !gpu->free_bytes(&free_at_start))
    return false;
  replayer_t replayer = {gpu, queue.stream, NULL};
  bench_loop_t loop = {replay, &replayer, 0};
  if (!gpu->begin_capture(queue.stream) || !use_temporaries(gpu, &queue, row) ||
      !gpu->end_capture(queue.stream, &replayer.graph) || !bench_time(context, &loop, &values[0]) ||
      !gpu->free_bytes(&free_at_end))
    return false;
  values[1] = ((double)free_at_start - (double)free_at_end) / (double)OLM_MIB;
  gpu->destroy_graph(replayer.graph);
  return bench_queue_close(context, &queue);
}

const bench_workload_t bench_graph = {
    .run = run_graph, .figures = {{"", "ns a replay", false}, {"reserved", "MiB", false}}};
