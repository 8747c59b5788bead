/* The library's one pool of threads. There are as many as were recently busy at once: one is
 * started when none is idle, and ends when it has been idle for a second. */
#ifndef OLM_THREADS_POOL_H
#define OLM_THREADS_POOL_H

#include <olmem/OffloadAPI.h>

#include <sched.h>

typedef struct olm_thread olm_thread_t;

/* It releases its own thread once it will wait for nothing more. */
typedef void (*olm_task_t)(olm_thread_t *thread, void *argument);

/* Exactly one of the next three calls must follow a success. None can fail. */
ol_result_t olm_thread_acquire(olm_thread_t **thread);
void olm_thread_run(olm_thread_t *thread, olm_task_t run, void *argument);
/* The thread wakes on one of `first`, and may then move among `cpus`. */
void olm_thread_run_on(olm_thread_t *thread, const cpu_set_t *first, const cpu_set_t *cpus,
                       olm_task_t run, void *argument);
void olm_thread_release(olm_thread_t *thread);

/* For a long task, to show in debuggers. Null restores the usual name. */
void olm_thread_rename(olm_thread_t *thread, const char *name);

/* Ends every thread, once it has been released. */
void olm_threads_shut_down(void);

#endif
