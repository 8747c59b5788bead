/* Threads that each keep some blocks live, and replace a random one over and over. */
#include "bench/harness.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { FEWEST_STEPS = 1 << 16, STEPS_FOR_EACH_BLOCK = 4, PREFETCH_DISTANCE = 16, FILL_BYTES = 64 };

enum { TIME, DRIVER_CALLS, WASTE };

typedef struct step {
  uint32_t slot;
  uint32_t size;
} step_t;

typedef struct block {
  void *address;
  size_t size;
} block_t;

typedef struct worker {
  _Alignas(128) const bench_context_t *context; /* so that workers share no cache line */
  const bench_row_t *row;
  pthread_barrier_t *barrier;
  const uint64_t *sample_start; /* written by the main thread between barriers */
  uint64_t random;
  bench_queue_t queue;
  block_t *blocks;
  step_t *steps; /* drawn in advance, and repeated */
  size_t step_mask;
  size_t next_step;
  /* Read by the main thread after a barrier. */
  uint64_t times;
  uint64_t elapsed_ns;
  char problem[OLM_PROBLEM_SIZE];
} worker_t;

static bool replace_blocks(void *state, uint64_t times) {
  worker_t *worker = state;
  const bench_calls_t calls = worker->queue.calls;
  void *const queue = worker->queue.handle;
  const step_t *const steps = worker->steps;
  block_t *const blocks = worker->blocks;
  const bench_gpu_t *const busy_gpu = worker->row->is_busy ? worker->context->gpu : NULL;
  const size_t mask = worker->step_mask;
  const size_t end = worker->next_step + times;
  for (size_t i = worker->next_step; i < end; i++) {
    /* Keeps the harness's own cache misses out of the figure when many blocks are live. */
    __builtin_prefetch(&blocks[steps[(i + PREFETCH_DISTANCE) & mask].slot]);
    step_t step = steps[i & mask];
    block_t *block = &blocks[step.slot];
    if (!calls.free(queue, block->address, block->size))
      return false;
    *block = (block_t){calls.alloc(queue, step.size), step.size};
    if (!block->address ||
        (busy_gpu && !busy_gpu->fill(worker->queue.stream, block->address, FILL_BYTES)))
      return false;
  }
  worker->next_step = end;
  return true;
}

static bool set_up(worker_t *worker) {
  const bench_row_t *row = worker->row;
  const bench_gpu_t *gpu = worker->context->gpu;
  size_t step_count = FEWEST_STEPS;
  while (step_count / STEPS_FOR_EACH_BLOCK < row->live)
    step_count *= 2;
  worker->step_mask = step_count - 1;
  worker->steps = calloc(step_count, sizeof *worker->steps);
  worker->blocks = calloc(row->live, sizeof *worker->blocks);
  if (!olm_granted(worker->steps) || !olm_granted(worker->blocks) || (gpu && !gpu->bind_thread()) ||
      !bench_queue_open(worker->context, row->queue, &worker->queue))
    return false;
  for (unsigned i = 0; i < row->live; i++) {
    block_t *block = &worker->blocks[i];
    block->size = bench_random_size(row, &worker->random);
    block->address = worker->queue.calls.alloc(worker->queue.handle, block->size);
    if (!block->address)
      return false;
  }
  for (size_t i = 0; i < step_count; i++) {
    worker->steps[i].slot = (uint32_t)(olm_random_next(&worker->random) % row->live);
    worker->steps[i].size = bench_random_size(row, &worker->random);
  }
  return true;
}

static bool tear_down(worker_t *worker) {
  for (unsigned i = 0; i < worker->row->live; i++)
    if (!worker->queue.calls.free(worker->queue.handle, worker->blocks[i].address,
                                  worker->blocks[i].size))
      return false;
  return bench_queue_close(worker->context, &worker->queue);
}

/* A worker that has failed still meets every barrier. */
static void *work(void *state) {
  worker_t *worker = state;
  bench_loop_t loop = {replace_blocks, worker, worker->row->live > 1 ? FEWEST_STEPS : 0};
  bool ok = set_up(worker) && bench_warm_up(worker->context, &loop);
  for (unsigned sample = 0; sample < BENCH_SAMPLES; sample++) {
    pthread_barrier_wait(worker->barrier); /* ready */
    pthread_barrier_wait(worker->barrier); /* go */
    ok = ok && bench_sample(worker->context, &loop, *worker->sample_start, &worker->times,
                            &worker->elapsed_ns);
    pthread_barrier_wait(worker->barrier); /* done */
  }
  pthread_barrier_wait(worker->barrier); /* counted */
  if (!ok || !tear_down(worker))
    (void)snprintf(worker->problem, sizeof worker->problem, "%s", olm_problem());
  free(worker->steps);
  free(worker->blocks);
  return NULL;
}

static double driver_calls(const bench_peer_t *peer) {
  bench_stats_t stats = {0};
  return peer->stats && peer->stats(&stats) ? (double)stats.driver_calls : NAN;
}

/* The steps repeat, so two turns through them meet every sum that a run can. */
static bool peak_live(const worker_t *worker, double *bytes) {
  uint32_t *sizes = calloc(worker->row->live, sizeof *sizes);
  uint64_t live = 0;
  *bytes = 0;
  for (size_t i = 0; sizes && i <= 2 * worker->step_mask; i++) {
    step_t step = worker->steps[i & worker->step_mask];
    live = live + step.size - sizes[step.slot];
    sizes[step.slot] = step.size;
    *bytes = fmax(*bytes, (double)live);
  }
  bool is_counted = olm_granted(sizes);
  free(sizes);
  return is_counted;
}

/* For a row that has the figure, and a pool that shows what it has taken. */
static bool measure_waste(const worker_t *worker, size_t free_at_start, double *waste) {
  const bench_context_t *context = worker->context;
  if (!worker->row->workload->figures[WASTE].unit || !worker->times ||
      !(context->gpu || context->peer->stats) || context->column->is_unpooled ||
      context->column->is_preallocated)
    return true;
  double reserved = 0;
  double live = 0;
  if (!bench_peak_reserved(context, free_at_start, &reserved) || !peak_live(worker, &live))
    return false;
  *waste = reserved / live;
  return true;
}

/* All rates count from one start, so threads that must take turns on a core gain nothing. */
static void conduct(worker_t *workers, uint64_t *sample_start, double *values) {
  const bench_peer_t *peer = workers->context->peer;
  double samples[BENCH_SAMPLES];
  double calls_when_warm = 0;
  double pairs = 0;
  for (unsigned sample = 0; sample < BENCH_SAMPLES; sample++) {
    pthread_barrier_wait(workers->barrier);
    if (sample == 0)
      calls_when_warm = driver_calls(peer);
    *sample_start = olm_clock_ns();
    pthread_barrier_wait(workers->barrier);
    pthread_barrier_wait(workers->barrier);
    double rate = 0;
    for (unsigned i = 0; i < workers->row->threads; i++) {
      rate += (double)workers[i].times / (double)workers[i].elapsed_ns;
      pairs += (double)workers[i].times;
    }
    samples[sample] = 1 / rate;
  }
  values[TIME] = olm_median(samples, BENCH_SAMPLES);
  values[DRIVER_CALLS] = 1000 * (driver_calls(peer) - calls_when_warm) / pairs;
}

static bool run_churn(const bench_context_t *context, const bench_row_t *row, double *values) {
  if (!bench_can_allocate(context, row->queue))
    return true;
  /* Static, since threads are left waiting on them if a later one cannot start. */
  static worker_t workers[BENCH_MAX_THREADS];
  static pthread_barrier_t barrier;
  static uint64_t sample_start;
  pthread_t threads[BENCH_MAX_THREADS];
  const unsigned count = row->threads;
  size_t free_at_start = 0;
  if (context->gpu && !context->gpu->free_bytes(&free_at_start))
    return false;
  pthread_barrier_init(&barrier, NULL, count + 1);
  for (unsigned i = 0; i < count; i++) {
    workers[i] = (worker_t){context, row, &barrier, &sample_start, .random = i};
    int error = pthread_create(&threads[i], NULL, work, &workers[i]);
    if (error)
      return olm_fail("cannot start a thread: %s", strerror(error));
  }
  conduct(workers, &sample_start, values);
  bool ok = measure_waste(workers, free_at_start, &values[WASTE]);
  pthread_barrier_wait(&barrier);
  for (unsigned i = 0; i < count; i++) {
    pthread_join(threads[i], NULL);
    if (*workers[i].problem)
      ok = olm_fail("%s", workers[i].problem);
  }
  pthread_barrier_destroy(&barrier);
  return ok;
}

typedef struct filler {
  const bench_gpu_t *gpu;
  void *stream;
  void *block;
} filler_t;

static bool fill_only(void *state, uint64_t times) {
  const filler_t *filler = state;
  for (uint64_t i = 0; i < times; i++)
    if (!filler->gpu->fill(filler->stream, filler->block, FILL_BYTES))
      return false;
  return true;
}

/* The same fills are then timed on one block, with no allocator between them. */
static bool run_busy_churn(const bench_context_t *context, const bench_row_t *row, double *values) {
  if (!bench_can_allocate(context, row->queue))
    return true;
  bench_queue_t queue;
  if (!run_churn(context, row, values) || !bench_queue_open(context, row->queue, &queue))
    return false;
  filler_t filler = {context->gpu, queue.stream, queue.calls.alloc(queue.handle, FILL_BYTES)};
  bench_loop_t loop = {fill_only, &filler, 0};
  double alone_ns = 0;
  if (!filler.block || !bench_time(context, &loop, &alone_ns))
    return false;
  values[1] = values[0] / alone_ns;
  return queue.calls.free(queue.handle, filler.block, FILL_BYTES) &&
         bench_queue_close(context, &queue);
}

const bench_workload_t bench_busy_churn = {
    .run = run_busy_churn,
    .figures = {{"", "ns a step", false}, {"over the work alone", "times", false}}};

const bench_workload_t bench_churn = {.run = run_churn, .figures = {{"", "ns a pair", false}}};

const bench_workload_t bench_counted_churn = {
    .run = run_churn,
    .figures = {{"", "ns a pair", false}, {"driver calls", "a 1,000 pairs", false}}};

const bench_workload_t bench_weighed_churn = {
    .run = run_churn,
    .figures = {[TIME] = {"", "ns a pair", false},
                [DRIVER_CALLS] = {"driver calls", "a 1,000 pairs", false},
                [WASTE] = {"reserved", "over live", false}}};
