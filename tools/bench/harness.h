/* What the workloads share: queues, timed samples and random sizes. */
#ifndef BENCH_HARNESS_H
#define BENCH_HARNESS_H

#include "bench/bench.h"
#include "support/measure.h"
#include "support/problem.h"

/* Whether the peer can allocate in the way that the kind of queue asks. */
bool bench_can_allocate(const bench_context_t *context, bench_queue_kind_t kind);
bool bench_queue_open(const bench_context_t *context, bench_queue_kind_t kind,
                      bench_queue_t *queue);
bool bench_queue_sync(const bench_context_t *context, const bench_queue_t *queue);
bool bench_queue_close(const bench_context_t *context, const bench_queue_t *queue);

void bench_peer_close(const bench_context_t *context);

/* The drop in the driver's free bytes, or olmem's own count of its peak if that is larger. The
 * pools keep what they have taken, so the end shows their peak. */
bool bench_peak_reserved(const bench_context_t *context, size_t free_at_start, double *bytes);

/* Work that can be done any number of times. */
typedef struct bench_loop {
  bool (*repeat)(void *state, uint64_t times);
  void *state;
  uint64_t warm_times; /* how often it must have run to reach its steady state */
} bench_loop_t;

/* Runs for one sample, or for up to ten while the loop is short of its warm_times. */
bool bench_warm_up(const bench_context_t *context, const bench_loop_t *loop);
/* Runs until a sample has passed since `start_ns`. */
bool bench_sample(const bench_context_t *context, const bench_loop_t *loop, uint64_t start_ns,
                  uint64_t *times, uint64_t *elapsed_ns);
/* Warms up, then gives the median time of one repetition over the samples. */
bool bench_time(const bench_context_t *context, const bench_loop_t *loop, double *ns);

/* Log-uniform between the row's smallest and largest. */
uint32_t bench_random_size(const bench_row_t *row, uint64_t *random);

#endif
