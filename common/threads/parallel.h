/* Shares one piece of work, such as a large copy, among the caller and threads of the pool. */
#ifndef OLM_THREADS_PARALLEL_H
#define OLM_THREADS_PARALLEL_H

#include <stddef.h>

#define OLM_MAX_PARALLEL 12

/* How many threads, the caller included, should share `pieces` pieces of work. */
size_t olm_parallel_width(size_t pieces);

/* Calls `run` on this thread and on up to `width - 1` others, and returns when all have returned.
 * There may be no others, so each call must take pieces until none is left. */
void olm_parallel_run(size_t width, void (*run)(void *), void *argument);

#endif
