/* A pool's arenas. There is one until threads contend for its lock, as in glibc's malloc, so a job
 * that allocates on one thread at a time has all of its blocks in one heap. */
#ifndef OLM_MEMORY_HEAP_ARENAS_H
#define OLM_MEMORY_HEAP_ARENAS_H

#include "memory/heap/arena.h"

#define OLM_MAX_ARENAS 16

typedef struct olm_arenas {
  _Atomic(olm_arena_t *) by_index[OLM_MAX_ARENAS]; /* each is set once; release */
  atomic_uint turns;                               /* relaxed */
  olm_arena_t first;
} olm_arenas_t;

/* The struct is all zeroes. */
void olm_arenas_init(olm_arenas_t *arenas, olm_pool_t *pool, olm_account_t *account,
                     bool may_remap);
void olm_arenas_destroy(olm_arenas_t *arenas);

/* The next in turn, made if need be. Null means no host memory. */
olm_arena_t *olm_arenas_pick(olm_arenas_t *arenas);

/* Visits them all: start with null. */
olm_arena_t *olm_arenas_next(const olm_arenas_t *arenas, const olm_arena_t *arena);
static inline bool olm_arenas_are_several(const olm_arenas_t *arenas) {
  return OLM_LOAD_RELAXED(arenas->turns) > 0;
}

#endif
