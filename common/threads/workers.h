/* A few threads that help with large copies and with touching pages. They start on first use. */
#ifndef OLM_THREADS_WORKERS_H
#define OLM_THREADS_WORKERS_H

#include <stddef.h>

#define OLM_MAX_LANES 12

/* How many threads, the caller included, should share `pieces` pieces of work. */
size_t olm_workers_lanes(size_t pieces);

/* Calls `run` on this thread and on up to `lanes - 1` others, and returns when all have returned.
 * Nobody else may turn up, so each call must take pieces until none is left. */
void olm_workers_run(size_t lanes, void (*run)(void *), void *argument);

void olm_workers_stop(void);

#endif
