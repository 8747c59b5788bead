/* From an address to the live block that holds it. */
#ifndef OLM_MEMORY_CACHE_LOOKUP_H
#define OLM_MEMORY_CACHE_LOOKUP_H

#include "memory/slab/slab.h"

/* A live block, as it was found. */
typedef struct olm_block {
  olm_pool_t *pool;
  olm_slab_t *slab; /* one of these two is null */
  olm_range_t *range;
  olm_slot_state_t *state; /* a slot's */
  uint16_t slot_state;     /* what that held */
  uint64_t seen;           /* its full state */
  uintptr_t base;
  size_t requested;
} olm_block_t;

/* Fills `found` if the block is live, without a lock. */
static inline bool olm_range_read(olm_range_t *range, olm_block_t *found) {
  uint64_t seen = OLM_LOAD_ACQUIRE(range->state);
  while (seen & OLM_STATE_LIVE) {
    *found = (olm_block_t){.pool = range->arena->pool,
                           .range = range,
                           .seen = seen,
                           .base = OLM_LOAD_ACQUIRE(range->base),
                           .requested = OLM_LOAD_ACQUIRE(range->requested)};
    seen = OLM_LOAD_ACQUIRE(range->state);
    if (OLM_LIKELY(seen == found->seen))
      return true;
  }
  return false;
}

/* Likewise, for the slot that starts at the address. */
static OLM_INLINE bool olm_slot_read(olm_slab_t *slab, uintptr_t address, olm_block_t *found) {
  size_t index = olm_slab_index(slab, address);
  if (index >= slab->slot_count)
    return false;
  uint16_t state = OLM_LOAD_ACQUIRE(slab->states[index]);
  uint64_t seen = state == OLM_SLOT_EXTENDED
                      ? OLM_LOAD_RELAXED(OLM_LOAD_ACQUIRE(slab->full_states)[index])
                      : olm_state_live(0) | state;
  *found = (olm_block_t){.pool = slab->pool,
                         .slab = slab,
                         .state = &slab->states[index],
                         .slot_state = state,
                         .seen = seen,
                         .base = address,
                         .requested = seen & OLM_STATE_LOW};
  return state != 0;
}

/* The pooled block that starts at the address. */
static OLM_INLINE bool olm_lookup_start(uintptr_t address, olm_block_t *found) {
  uintptr_t entry = olm_map_get(address);
  if (entry & OLM_ENTRY_SLAB)
    return olm_slot_read(olm_entry_slab(entry), address, found);
  return entry && olm_range_read((olm_range_t *)entry, found) && found->base == address;
}

/* Ends its life, unless it has changed since it was found. */
static inline bool olm_block_claim(const olm_block_t *block) {
  uint64_t expected = block->seen;
  uint16_t state = block->slot_state;
  if (block->slab)
    return atomic_compare_exchange_strong(block->state, &state, 0);
  return atomic_compare_exchange_strong(&block->range->state, &expected, expected & OLM_STATE_LOW);
}

/* Undoes that, for a free that fails. */
static inline void olm_block_restore(const olm_block_t *block) {
  if (block->slab)
    OLM_STORE_RELEASE(*block->state, block->slot_state);
  else
    OLM_STORE_RELEASE(block->range->state, block->seen);
}

static inline olm_slot_t olm_block_slot(const olm_block_t *block) {
  return (olm_slot_t){.address = block->base, .state = block->state};
}

/* What it takes up. It must have been claimed. */
static inline size_t olm_block_extent(const olm_block_t *block) {
  return block->slab ? block->slab->slot_size : block->range->size;
}

/* Any block, by any address below its requested size. */
bool olm_lookup_inside(uintptr_t address, olm_block_t *found);

/* These visit live blocks with no lock held, until `visit` gives false, and then give that too. */
typedef bool (*olm_block_visitor_t)(const olm_block_t *block, void *context);
bool olm_lookup_ranges(olm_arena_t *arena, olm_block_visitor_t visit, void *context);
bool olm_lookup_slots(olm_slabs_t *slabs, olm_block_visitor_t visit, void *context);

#endif
