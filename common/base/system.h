/* The library's only way to host memory and threads, so that a test can make each of them fail. */
#ifndef OLM_BASE_SYSTEM_H
#define OLM_BASE_SYSTEM_H

#include "base/atomics.h"

#include <pthread.h>
#include <stddef.h>
#include <stdint.h>

/* Zeroed memory, or null. Both kinds go back through olm_free. */
void *olm_calloc(size_t count, size_t size);
void *olm_calloc_lines(size_t size); /* shares no cache line with any other object */
void *olm_realloc(void *memory, size_t size);
void olm_free(void *memory);

/* Zeroed pages that cost nothing until touched, or null. */
void *olm_table_map(size_t size);
void olm_table_unmap(void *table, size_t size);

/* Signals are the program's, so the thread blocks all but those that its own faults raise. */
bool olm_thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

/* By a clock that never goes back. */
int64_t olm_seconds_now(void);
int64_t olm_milliseconds_now(void);

/* Comes between two polls of work that may take long. It yields at first, and then sleeps for up to
 * a millisecond. `round` starts at 0. */
void olm_poll_pause(unsigned *round);

/* The same for polls that are dear. After the yields it sleeps for an eighth of what it has slept
 * so far, up to a bound, so a long wait takes few polls and ends a little late. Start with all
 * zeroes. */
typedef struct olm_nap {
  unsigned yields;
  long nanoseconds;
} olm_nap_t;
void olm_nap(olm_nap_t *nap);

#endif
