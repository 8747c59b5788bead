/* From an address to the live allocation that holds it. */
#ifndef OLM_MEMORY_LOOKUP_H
#define OLM_MEMORY_LOOKUP_H

#include "memory/slab.h"

typedef struct olm_allocation {
  olm_pool_t *pool;
  olm_slab_t *slab; /* one of these two is null */
  olm_block_t *block;
  olm_state_t *state; /* a slot's */
  uint64_t seen;      /* the block's word, or the slot's tag with its state in the low bits */
  uintptr_t base;
  size_t requested;
} olm_allocation_t;

/* Fills `found` if the block is live, without a lock. */
static inline bool olm_block_read(olm_block_t *block, olm_allocation_t *found) {
  uint64_t seen = OLM_LOAD_ACQUIRE(block->word);
  while (seen & OLM_WORD_LIVE) {
    *found = (olm_allocation_t){.pool = block->pool,
                                .block = block,

                                .seen = seen,
                                .base = OLM_LOAD_ACQUIRE(block->base),
                                .requested = OLM_LOAD_ACQUIRE(block->requested)};
    seen = OLM_LOAD_ACQUIRE(block->word);
    if (OLM_LIKELY(seen == found->seen))
      return true;
  }
  return false;
}

/* The pooled allocation that starts at the address. */
static inline bool olm_lookup_start(uintptr_t address, olm_allocation_t *found) {
  uintptr_t entry = olm_map_get(address);
  if (!(entry & OLM_ENTRY_SLAB))
    return entry && olm_block_read((olm_block_t *)entry, found) && found->base == address;
  olm_slab_t *slab = olm_entry_slab(entry);
  olm_state_t *state = olm_slab_state_at(slab, address);
  if (!state)
    return false;
  uint16_t seen = OLM_LOAD_ACQUIRE(*state);
  uint64_t tag = olm_word_live(0);
  if (seen & OLM_STATE_TAGGED)
    tag = OLM_LOAD_RELAXED(OLM_LOAD_ACQUIRE(slab->tags)[state - slab->states]);
  *found = (olm_allocation_t){.pool = slab->pool,
                              .slab = slab,
                              .state = state,
                              .seen = tag | seen,
                              .base = address,
                              .requested = olm_state_requested(seen, slab->slot_size)};
  return seen & OLM_STATE_LIVE;
}

/* Ends its life, unless it has changed since it was found. */
static inline bool olm_allocation_claim(const olm_allocation_t *allocation) {
  uint64_t word = allocation->seen;
  uint16_t state = (uint16_t)word;
  if (allocation->slab)
    return atomic_compare_exchange_strong(allocation->state, &state, 0);
  return atomic_compare_exchange_strong(&allocation->block->word, &word, word & OLM_WORD_LOW);
}

/* Undoes that, for a free that fails. */
static inline void olm_allocation_restore(const olm_allocation_t *allocation) {
  if (allocation->slab)
    OLM_STORE_RELEASE(*allocation->state, (uint16_t)allocation->seen);
  else
    OLM_STORE_RELEASE(allocation->block->word, allocation->seen);
}

static inline olm_slot_t olm_allocation_slot(const olm_allocation_t *allocation) {
  return (olm_slot_t){allocation->base, allocation->state};
}

/* Any allocation, by any address below its requested size. */
bool olm_lookup_inside(uintptr_t address, olm_allocation_t *found);

#endif
