/* A worker runs jobs in order, and has a thread to itself only while it has jobs. Jobs are numbered
 * from 1, and a ticket is the number of the last one that somebody cares about. */
#ifndef OLM_THREADS_WORKER_H
#define OLM_THREADS_WORKER_H

#include "threads/pool.h"

#include <sys/queue.h>

typedef struct olm_worker olm_worker_t;

/* The first member of the poster's own struct, which `run` disposes of. */
typedef struct olm_job {
  STAILQ_ENTRY(olm_job) link;
  void (*run)(struct olm_job *job);
} olm_job_t;

/* Null if the host has no memory. A worker that is released still runs the jobs that it has. */
olm_worker_t *olm_worker_create(void);
void olm_worker_release(olm_worker_t *worker);

/* Takes over `thread`, in case the worker has none, and so cannot fail. */
uint64_t olm_worker_post(olm_worker_t *worker, olm_job_t *job, olm_thread_t *thread);
/* Waits for all jobs so far. */
void olm_worker_drain(olm_worker_t *worker);

/* The ticket for all jobs so far. */
uint64_t olm_worker_ticket(const olm_worker_t *worker);
uint64_t olm_worker_finished(const olm_worker_t *worker);
bool olm_worker_has_reached(const olm_worker_t *worker, uint64_t ticket);
bool olm_worker_is_idle(const olm_worker_t *worker);
void olm_worker_wait(olm_worker_t *worker, uint64_t ticket);

/* Keeps the first error of the jobs, until somebody takes it. `error` may be null. */
void olm_worker_keep_error(olm_worker_t *worker, ol_result_t error);
ol_result_t olm_worker_take_error(olm_worker_t *worker);

#endif
