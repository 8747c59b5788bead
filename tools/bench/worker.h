/* A process that runs one column's cells, so that peers share no driver state and a crash or a hang
 * loses one cell. The parent never starts a driver, which would not survive a fork. */
#ifndef BENCH_WORKER_H
#define BENCH_WORKER_H

#include "bench/bench.h"

#include <sys/types.h>

/* Starts zeroed. The process is made at the first cell, and again after a failure. */
typedef struct bench_worker {
  pid_t pid;
  int socket;
} bench_worker_t;

typedef enum bench_outcome {
  BENCH_MEASURED,
  BENCH_FAILED,
  BENCH_ABSENT /* the peer cannot be opened */
} bench_outcome_t;

/* Sets bench->found, from a process of its own. */
bool bench_probe_device(bench_t *bench);

/* Sets the values, or else the problem. */
bench_outcome_t bench_worker_run(bench_worker_t *worker, const bench_t *bench, size_t column,
                                 size_t row, double values[BENCH_MAX_FIGURES]);
void bench_worker_stop(bench_worker_t *worker);

#endif
