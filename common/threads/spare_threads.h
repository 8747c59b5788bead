/* Threads that all workers share. There are as many as were recently busy at once: one is started
 * when none is spare, and ends when it has been spare for a second. */
#ifndef OLM_THREADS_SPARE_THREADS_H
#define OLM_THREADS_SPARE_THREADS_H

#include <olmem/OffloadAPI.h>

typedef struct olm_thread olm_thread_t;

/* It gives its own thread back once it will wait for nothing more. */
typedef void (*olm_errand_t)(olm_thread_t *thread, void *argument);

/* Exactly one of the next two calls must follow a success. Neither can fail. */
ol_result_t olm_thread_take(olm_thread_t **thread);
void olm_thread_run(olm_thread_t *thread, olm_errand_t run, void *argument);
void olm_thread_give_back(olm_thread_t *thread);

/* Ends every thread. All must have been given back. */
void olm_spare_threads_shut_down(void);

#endif
