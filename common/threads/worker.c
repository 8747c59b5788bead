#include "threads/worker.h"

#include "base/lock.h"
#include "base/system.h"

#include <stdatomic.h>

struct olm_worker {
  olm_mutex_t lock;
  pthread_cond_t has_progress;

  /* Under lock. */
  STAILQ_HEAD(, olm_job) jobs;
  bool has_thread;
  uint64_t awaited; /* the lowest ticket that a thread sleeps for, or UINT64_MAX */

  /* Written under lock and read without; sequentially consistent, as are the last two. */
  _Atomic uint64_t posted;
  _Atomic uint64_t done;

  _Atomic(ol_result_t) error;
  atomic_size_t references;
};

olm_worker_t *olm_worker_create(void) {
  olm_worker_t *worker = olm_calloc_lines(sizeof *worker);
  if (!worker)
    return NULL;
  worker->lock = (olm_mutex_t)OLM_MUTEX_INIT(OLM_RANK_WORKER);
  pthread_cond_init(&worker->has_progress, NULL);
  STAILQ_INIT(&worker->jobs);
  worker->awaited = UINT64_MAX;
  atomic_init(&worker->references, 1);
  return worker;
}

void olm_worker_release(olm_worker_t *worker) {
  if (atomic_fetch_sub(&worker->references, 1) != 1)
    return;
  OLM_ASSERT(STAILQ_EMPTY(&worker->jobs));
  pthread_cond_destroy(&worker->has_progress);
  olm_free(worker);
}

static void run_jobs(olm_thread_t *thread, void *argument) {
  olm_worker_t *worker = argument;
  olm_mutex_lock(&worker->lock);
  while (worker->has_thread) {
    olm_job_t *job = STAILQ_FIRST(&worker->jobs);
    STAILQ_REMOVE_HEAD(&worker->jobs, link);
    olm_mutex_unlock(&worker->lock);
    job->run(job);
    olm_mutex_lock(&worker->lock);
    /* Before the last job counts as done, so that whoever waits for it finds the thread idle. */
    if (STAILQ_EMPTY(&worker->jobs)) {
      worker->has_thread = false;
      olm_thread_release(thread);
    }
    if (atomic_fetch_add(&worker->done, 1) + 1 >= worker->awaited) {
      worker->awaited = UINT64_MAX;
      pthread_cond_broadcast(&worker->has_progress);
    }
  }
  olm_mutex_unlock(&worker->lock);
  olm_worker_release(worker);
}

uint64_t olm_worker_post(olm_worker_t *worker, olm_job_t *job, olm_thread_t *thread) {
  olm_mutex_lock(&worker->lock);
  STAILQ_INSERT_TAIL(&worker->jobs, job, link);
  uint64_t ticket = atomic_fetch_add(&worker->posted, 1) + 1;
  bool had_thread = worker->has_thread;
  worker->has_thread = true;
  olm_mutex_unlock(&worker->lock);
  if (had_thread) {
    olm_thread_release(thread);
  } else {
    atomic_fetch_add(&worker->references, 1);
    olm_thread_run(thread, run_jobs, worker);
  }
  return ticket;
}

void olm_worker_drain(olm_worker_t *worker) {
  olm_worker_wait(worker, olm_worker_ticket(worker));
}

uint64_t olm_worker_ticket(const olm_worker_t *worker) {
  return atomic_load(&worker->posted);
}

uint64_t olm_worker_finished(const olm_worker_t *worker) {
  return atomic_load(&worker->done);
}

bool olm_worker_has_reached(const olm_worker_t *worker, uint64_t ticket) {
  return olm_worker_finished(worker) >= ticket;
}

bool olm_worker_is_idle(const olm_worker_t *worker) {
  return olm_worker_has_reached(worker, olm_worker_ticket(worker));
}

void olm_worker_wait(olm_worker_t *worker, uint64_t ticket) {
  if (olm_worker_has_reached(worker, ticket))
    return;
  olm_mutex_lock(&worker->lock);
  while (!olm_worker_has_reached(worker, ticket)) {
    if (ticket < worker->awaited)
      worker->awaited = ticket;
    pthread_cond_wait(&worker->has_progress, &worker->lock.native);
  }
  olm_mutex_unlock(&worker->lock);
}

void olm_worker_keep_error(olm_worker_t *worker, ol_result_t error) {
  ol_result_t none = OL_SUCCESS;
  if (error)
    atomic_compare_exchange_strong(&worker->error, &none, error);
}

ol_result_t olm_worker_take_error(olm_worker_t *worker) {
  return atomic_load(&worker->error) ? atomic_exchange(&worker->error, OL_SUCCESS) : OL_SUCCESS;
}
