/* The rows that run kernels, which need a CUDA device. */
#include "bench/harness.h"

typedef struct pipeline {
  const bench_context_t *context;
  size_t size;
  bench_queue_t producer;
  bench_queue_t consumer;
  size_t least_free;
} pipeline_t;

typedef struct launcher {
  const bench_context_t *context;
  bench_queue_t queue;
} launcher_t;

/* A repetition is many turns, so that draining the streams at its end weighs little. */
enum { TURNS = 256 };

static bool take_turns(void *state, uint64_t times) {
  pipeline_t *pipeline = state;
  const bench_gpu_t *gpu = pipeline->context->gpu;
  const bench_queue_t *producer = &pipeline->producer;
  const bench_queue_t *consumer = &pipeline->consumer;
  for (uint64_t turn = 0; turn < times * TURNS; turn++) {
    void *block = producer->calls.alloc(producer->handle, pipeline->size);
    if (!block ||
        !gpu->pipeline_hand_over(producer->stream, consumer->stream, block, pipeline->size) ||
        !consumer->calls.free(consumer->handle, block, pipeline->size) ||
        !gpu->pipeline_pace(consumer->stream))
      return false;
  }
  size_t free_now = 0;
  if (!gpu->free_bytes(&free_now))
    return false;
  if (free_now < pipeline->least_free)
    pipeline->least_free = free_now;
  return bench_queue_sync(pipeline->context, consumer);
}

static bool run_pipeline(const bench_context_t *context, const bench_row_t *row, double *values) {
  if (!bench_can_allocate(context, row->queue))
    return true;
  const bench_gpu_t *gpu = context->gpu;
  pipeline_t pipeline = {.context = context, .size = row->size, .least_free = SIZE_MAX};
  bench_loop_t loop = {take_turns, &pipeline, 0};
  size_t free_at_start = 0;
  double ns = 0;
  if (!gpu->pipeline_open() || !bench_queue_open(context, row->queue, &pipeline.producer) ||
      !bench_queue_open(context, row->queue, &pipeline.consumer) ||
      !gpu->free_bytes(&free_at_start) || !bench_time(context, &loop, &ns))
    return false;
  values[0] = ns / TURNS;
  values[1] = ((double)free_at_start - (double)pipeline.least_free) / (double)OLM_MIB;
  return bench_queue_close(context, &pipeline.producer) &&
         bench_queue_close(context, &pipeline.consumer) && gpu->pipeline_close();
}

static bool launch_kernels(void *state, uint64_t times) {
  const launcher_t *launcher = state;
  for (uint64_t i = 0; i < times; i++)
    if (!launcher->context->peer->launch(launcher->queue.handle))
      return false;
  return bench_queue_sync(launcher->context, &launcher->queue);
}

static bool run_launch(const bench_context_t *context, const bench_row_t *row, double *values) {
  if (!context->gpu || !context->peer->launch)
    return true;
  launcher_t launcher = {.context = context};
  bench_loop_t loop = {launch_kernels, &launcher, 0};
  const void *image = NULL;
  size_t size = 0;
  return context->gpu->kernel_image(&image, &size) && context->peer->load_kernel(image, size) &&
         bench_queue_open(context, row->queue, &launcher.queue) &&
         bench_time(context, &loop, &values[0]) && bench_queue_close(context, &launcher.queue);
}

const bench_workload_t bench_pipeline = {
    .run = run_pipeline, .figures = {{"", "ns a block", false}, {"reserved", "MiB", false}}};

const bench_workload_t bench_launch = {.run = run_launch, .figures = {{"", "ns a launch", false}}};
