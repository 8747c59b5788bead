#include "threads/pool.h"

#include "base/error.h"
#include "base/lock.h"
#include "base/mode.h"
#include "base/system.h"

#include <semaphore.h>
#include <sys/queue.h>
#include <time.h>

#define IDLE_SECONDS 1

struct olm_thread {
  /* Written by whoever has taken the thread, before posting `wake`. A null `run` ends it. */
  olm_task_t run;
  void *argument;
  sem_t wake;
  pthread_t handle;
  bool is_moved;
  cpu_set_t own_cpus, task_cpus; /* while it is moved */

  /* Under the lock. */
  bool is_idle;
  LIST_ENTRY(olm_thread) link;
};

static olm_mutex_t lock = OLM_MUTEX_INIT(OLM_RANK_THREAD_POOL); /* guards all below */
static pthread_cond_t progress = PTHREAD_COND_INITIALIZER;      /* one is idle, or all have ended */
static LIST_HEAD(, olm_thread) idle_threads; /* the newest first, so that a surplus stays unused */
static size_t thread_count;
/* Each thread that ends joins the one that ended before it, and shutdown joins the last. */
static pthread_t last_ended;
static bool has_last_ended;
static bool is_exiting; /* nobody is left to join, so a thread that ends detaches itself */

/* Takes `thread` if it is idle, or with null any that is. */
static olm_thread_t *take_idle(olm_thread_t *thread) {
  olm_mutex_lock(&lock);
  olm_thread_t *taken = thread ? thread : LIST_FIRST(&idle_threads);
  bool is_idle = taken && taken->is_idle;
  if (is_idle) {
    LIST_REMOVE(taken, link);
    taken->is_idle = false;
  }
  olm_mutex_unlock(&lock);
  return is_idle ? taken : NULL;
}

/* False if the thread should end. */
static bool await_task(olm_thread_t *thread) {
  do {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += IDLE_SECONDS;
    if (sem_timedwait(&thread->wake, &deadline) == 0)
      return thread->run != NULL;
  } while (!take_idle(thread));
  return false;
}

static void destroy(olm_thread_t *thread) {
  sem_destroy(&thread->wake);
  olm_free(thread);
}

static void *run_tasks(void *self) {
  olm_thread_t *thread = self;
  while (await_task(thread)) {
    if (thread->is_moved)
      (void)sched_setaffinity(0, sizeof thread->task_cpus, &thread->task_cpus);
    thread->run(thread, thread->argument);
  }

  olm_mutex_lock(&lock);
  bool has_predecessor = has_last_ended;
  pthread_t predecessor = last_ended;
  has_last_ended = !is_exiting;
  last_ended = pthread_self();
  if (is_exiting)
    pthread_detach(last_ended);
  if (--thread_count == 0)
    pthread_cond_signal(&progress);
  olm_mutex_unlock(&lock);

  destroy(thread);
  if (has_predecessor)
    pthread_join(predecessor, NULL);
  return NULL;
}

void olm_thread_rename(olm_thread_t *thread, const char *name) {
  (void)pthread_setname_np(thread->handle, name ? name : "olmem-worker");
}

static ol_result_t start_thread(olm_thread_t **out) {
  olm_thread_t *thread = olm_calloc(1, sizeof *thread);
  if (!thread)
    return olm_error_no_host_memory();
  sem_init(&thread->wake, 0, 0);
  pthread_t handle;
  if (!olm_thread_start(&handle, run_tasks, thread)) {
    destroy(thread);
    return olm_error(OL_ERRC_OUT_OF_RESOURCES, "a worker thread could not be started");
  }
  thread->handle = handle;
  olm_thread_rename(thread, NULL);
  olm_mutex_lock(&lock);
  thread_count++;
  olm_mutex_unlock(&lock);
  *out = thread;
  return OL_SUCCESS;
}

ol_result_t olm_thread_acquire(olm_thread_t **thread) {
  olm_thread_t *idle = take_idle(NULL);
  if (!idle)
    return start_thread(thread);
  *thread = idle;
  return OL_SUCCESS;
}

static void wake(olm_thread_t *thread, olm_task_t run, void *argument) {
  thread->run = run;
  thread->argument = argument;
  sem_post(&thread->wake);
}

void olm_thread_run(olm_thread_t *thread, olm_task_t run, void *argument) {
  if (thread->is_moved && run)
    (void)pthread_setaffinity_np(thread->handle, sizeof thread->own_cpus, &thread->own_cpus);
  thread->is_moved = false;
  wake(thread, run, argument);
}

/* The caller moves the thread, which might wait long for its own CPU in order to move itself. */
void olm_thread_run_on(olm_thread_t *thread, const cpu_set_t *first, const cpu_set_t *cpus,
                       olm_task_t run, void *argument) {
  if (!thread->is_moved)
    thread->is_moved = pthread_getaffinity_np(thread->handle, sizeof *cpus, &thread->own_cpus) == 0;
  thread->task_cpus = *cpus;
  (void)pthread_setaffinity_np(thread->handle, sizeof *first, first);
  wake(thread, run, argument);
}

void olm_thread_release(olm_thread_t *thread) {
  olm_mutex_lock(&lock);
  OLM_ASSERT(!thread->is_idle);
  thread->is_idle = true;
  LIST_INSERT_HEAD(&idle_threads, thread, link);
  pthread_cond_signal(&progress);
  olm_mutex_unlock(&lock);
}

static void join_last_ended(void) {
  olm_mutex_lock(&lock);
  bool must_join = has_last_ended;
  pthread_t thread = last_ended;
  has_last_ended = false;
  olm_mutex_unlock(&lock);
  if (must_join)
    pthread_join(thread, NULL);
}

/* Or ThreadSanitizer would report leaked threads, in a program that exits without shutting down. */
__attribute__((destructor)) static void join_at_exit(void) {
  if (olm_mode() & (OLM_MODE_FORKED | OLM_MODE_STOPPED))
    return;
  olm_mutex_lock(&lock);
  is_exiting = true;
  olm_mutex_unlock(&lock);
  join_last_ended();
}

/* Null once all have ended. */
static olm_thread_t *await_idle(void) {
  for (;;) {
    olm_mutex_lock(&lock);
    while (thread_count > 0 && LIST_EMPTY(&idle_threads))
      pthread_cond_wait(&progress, &lock.native);
    bool have_ended = thread_count == 0;
    olm_mutex_unlock(&lock);
    olm_thread_t *thread = take_idle(NULL);
    if (thread || have_ended)
      return thread;
  }
}

void olm_threads_shut_down(void) {
  for (olm_thread_t *thread; (thread = await_idle());)
    olm_thread_run(thread, NULL, NULL);
  join_last_ended();
}
