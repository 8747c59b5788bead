#include "memory/heap/arenas.h"

#include "base/system.h"

void olm_arenas_init(olm_arenas_t *arenas, olm_pool_t *pool, olm_account_t *account,
                     bool may_remap) {
  olm_arena_init(&arenas->first, 0, pool, account, may_remap);
  OLM_STORE_RELEASE(arenas->by_index[0], &arenas->first);
}

void olm_arenas_destroy(olm_arenas_t *arenas) {
  for (unsigned index = 1; index < OLM_MAX_ARENAS; index++) {
    olm_arena_t *arena = OLM_LOAD_RELAXED(arenas->by_index[index]);
    if (arena)
      olm_arena_destroy(arena);
    olm_free(arena);
  }
  olm_arena_destroy(&arenas->first);
}

olm_arena_t *olm_arenas_pick(olm_arenas_t *arenas) {
  unsigned index =
      (atomic_fetch_add_explicit(&arenas->turns, 1, memory_order_relaxed) + 1) % OLM_MAX_ARENAS;
  olm_arena_t *arena = OLM_LOAD_ACQUIRE(arenas->by_index[index]);
  olm_arena_t *fresh = arena ? NULL : olm_calloc_lines(sizeof *fresh);
  if (!fresh)
    return arena;
  const olm_arena_t *first = &arenas->first;
  olm_arena_init(fresh, index, first->pool, first->account, olm_backing_remaps(&first->backing));
  if (atomic_compare_exchange_strong(&arenas->by_index[index], &arena, fresh))
    return fresh;
  olm_free(fresh);
  return arena;
}

olm_arena_t *olm_arenas_next(const olm_arenas_t *arenas, const olm_arena_t *arena) {
  unsigned end = olm_arenas_are_several(arenas) ? OLM_MAX_ARENAS : 1;
  olm_arena_t *next = NULL;
  for (unsigned index = arena ? arena->index + 1 : 0; index < end && !next; index++)
    next = OLM_LOAD_ACQUIRE(arenas->by_index[index]);
  return next;
}
