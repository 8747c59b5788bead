#include "threads/workers.h"

#include "base/system.h"

#include <sched.h>

typedef struct job {
  void (*run)(void *);
  void *argument;
  cpu_set_t cpus; /* the caller's, which its helpers adopt */
  /* Under the lock. */
  size_t wanted;
  size_t running;
  struct job *next;
} job_t;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* a leaf; guards all below */
static pthread_cond_t posted = PTHREAD_COND_INITIALIZER;
static pthread_cond_t finished = PTHREAD_COND_INITIALIZER;
static pthread_t threads[OLM_MAX_LANES - 1];
static size_t thread_count;
static job_t *jobs;
static bool stopping;

static job_t *job_wanting_help(void) {
  job_t *job = jobs;
  while (job && job->wanted == 0)
    job = job->next;
  return job;
}

static void *work(void *unused) {
  pthread_mutex_lock(&lock);
  while (!stopping) {
    job_t *job = job_wanting_help();
    if (!job) {
      pthread_cond_wait(&posted, &lock);
      continue;
    }
    job->wanted--;
    job->running++;
    pthread_mutex_unlock(&lock);
    (void)sched_setaffinity(0, sizeof job->cpus, &job->cpus);
    job->run(job->argument);
    pthread_mutex_lock(&lock);
    if (--job->running == 0)
      pthread_cond_broadcast(&finished);
  }
  pthread_mutex_unlock(&lock);
  return unused;
}

size_t olm_workers_lanes(size_t pieces) {
  cpu_set_t cpus;
  if (pieces < 2 || sched_getaffinity(0, sizeof cpus, &cpus) != 0)
    return 1;
  size_t lanes = (size_t)CPU_COUNT(&cpus);
  if (lanes > OLM_MAX_LANES)
    lanes = OLM_MAX_LANES;
  return lanes < pieces ? lanes : pieces;
}

static void post(job_t *job) {
  pthread_mutex_lock(&lock);
  while (thread_count < job->wanted && olm_thread_start(&threads[thread_count], work, NULL))
    (void)pthread_setname_np(threads[thread_count++], "olmem-transfer");
  job->next = jobs;
  jobs = job;
  pthread_cond_broadcast(&posted);
  pthread_mutex_unlock(&lock);
}

static void withdraw(job_t *job) {
  pthread_mutex_lock(&lock);
  job_t **link = &jobs;
  while (*link != job)
    link = &(*link)->next;
  *link = job->next;
  while (job->running > 0)
    pthread_cond_wait(&finished, &lock);
  pthread_mutex_unlock(&lock);
}

void olm_workers_run(size_t lanes, void (*run)(void *), void *argument) {
  job_t job = {.run = run, .argument = argument, .wanted = lanes - 1};
  if (lanes < 2 || sched_getaffinity(0, sizeof job.cpus, &job.cpus) != 0) {
    run(argument);
    return;
  }
  post(&job);
  run(argument);
  withdraw(&job);
}

void olm_workers_stop(void) {
  pthread_mutex_lock(&lock);
  size_t count = thread_count;
  stopping = true;
  pthread_cond_broadcast(&posted);
  pthread_mutex_unlock(&lock);

  for (size_t i = 0; i < count; i++)
    pthread_join(threads[i], NULL);

  pthread_mutex_lock(&lock);
  thread_count = 0;
  stopping = false;
  pthread_mutex_unlock(&lock);
}
