#include "threads/spare_threads.h"

#include "base/error.h"
#include "base/mode.h"
#include "base/system.h"

#include <semaphore.h>
#include <sys/queue.h>
#include <time.h>

#define SPARE_SECONDS 1

struct olm_thread {
  /* Written by whoever has taken the thread, before posting `wake`. A null `run` ends it. */
  olm_errand_t run;
  void *argument;
  sem_t wake;

  /* Under the lock. */
  bool is_spare;
  LIST_ENTRY(olm_thread) link;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* a leaf; guards all below */
static pthread_cond_t all_ended = PTHREAD_COND_INITIALIZER;
static LIST_HEAD(, olm_thread) spares; /* the newest first, so that a surplus stays unused */
static size_t thread_count;
/* Each thread that ends joins the one that ended before it, and shutdown joins the last. */
static pthread_t last_ended;
static bool has_last_ended;
static bool is_exiting; /* nobody is left to join, so a thread that ends detaches itself */

/* Takes `thread` if it is spare, or with null any that is. */
static olm_thread_t *take_spare(olm_thread_t *thread) {
  pthread_mutex_lock(&lock);
  olm_thread_t *taken = thread ? thread : LIST_FIRST(&spares);
  bool is_spare = taken && taken->is_spare;
  if (is_spare) {
    LIST_REMOVE(taken, link);
    taken->is_spare = false;
  }
  pthread_mutex_unlock(&lock);
  return is_spare ? taken : NULL;
}

/* False if the thread should end. */
static bool await_errand(olm_thread_t *thread) {
  do {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += SPARE_SECONDS;
    if (sem_timedwait(&thread->wake, &deadline) == 0)
      return thread->run != NULL;
  } while (!take_spare(thread));
  return false;
}

static void dispose(olm_thread_t *thread) {
  sem_destroy(&thread->wake);
  olm_free(thread);
}

static void *live(void *self) {
  olm_thread_t *thread = self;
  while (await_errand(thread))
    thread->run(thread, thread->argument);

  pthread_mutex_lock(&lock);
  bool has_predecessor = has_last_ended;
  pthread_t predecessor = last_ended;
  has_last_ended = !is_exiting;
  last_ended = pthread_self();
  if (is_exiting)
    pthread_detach(last_ended);
  if (--thread_count == 0)
    pthread_cond_signal(&all_ended);
  pthread_mutex_unlock(&lock);

  dispose(thread);
  if (has_predecessor)
    pthread_join(predecessor, NULL);
  return NULL;
}

static ol_result_t start_thread(olm_thread_t **out) {
  olm_thread_t *thread = olm_calloc(1, sizeof *thread);
  if (!thread)
    return olm_error_no_host_memory();
  sem_init(&thread->wake, 0, 0);
  pthread_t handle;
  if (!olm_thread_start(&handle, live, thread)) {
    dispose(thread);
    return olm_error(OL_ERRC_OUT_OF_RESOURCES, "a thread for the queue could not be started");
  }
  (void)pthread_setname_np(handle, "olmem-queue");
  pthread_mutex_lock(&lock);
  thread_count++;
  pthread_mutex_unlock(&lock);
  *out = thread;
  return OL_SUCCESS;
}

ol_result_t olm_thread_take(olm_thread_t **thread) {
  olm_thread_t *spare = take_spare(NULL);
  if (!spare)
    return start_thread(thread);
  *thread = spare;
  return OL_SUCCESS;
}

void olm_thread_run(olm_thread_t *thread, olm_errand_t run, void *argument) {
  thread->run = run;
  thread->argument = argument;
  sem_post(&thread->wake);
}

void olm_thread_give_back(olm_thread_t *thread) {
  pthread_mutex_lock(&lock);
  thread->is_spare = true;
  LIST_INSERT_HEAD(&spares, thread, link);
  pthread_mutex_unlock(&lock);
}

static void join_last_ended(void) {
  pthread_mutex_lock(&lock);
  bool must_join = has_last_ended;
  pthread_t thread = last_ended;
  has_last_ended = false;
  pthread_mutex_unlock(&lock);
  if (must_join)
    pthread_join(thread, NULL);
}

/* Or ThreadSanitizer would report leaked threads, in a program that exits without shutting down. */
__attribute__((destructor)) static void join_at_exit(void) {
  if (olm_mode() & (OLM_MODE_FORKED | OLM_MODE_STOPPED))
    return;
  pthread_mutex_lock(&lock);
  is_exiting = true;
  pthread_mutex_unlock(&lock);
  join_last_ended();
}

void olm_spare_threads_shut_down(void) {
  for (olm_thread_t *thread = take_spare(NULL); thread; thread = take_spare(NULL))
    olm_thread_run(thread, NULL, NULL);
  pthread_mutex_lock(&lock);
  while (thread_count > 0)
    pthread_cond_wait(&all_ended, &lock);
  pthread_mutex_unlock(&lock);
  join_last_ended();
}
