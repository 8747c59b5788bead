/* Which physical chunk lies under which addresses. Everything here needs the pool's lock.
 *
 * A chunk may keep several mappings, its aliases, but blocks use only one of them at a time. Going
 * from one to another needs no driver call, so a job that repeats finds its addresses ready. */
#ifndef OLM_MEMORY_MAPPINGS_H
#define OLM_MEMORY_MAPPINGS_H

#include "memory/pool.h"

/* Its size is a power of two, and its offset from the heap's base a multiple of that. */
typedef struct olm_mapping {
  uintptr_t end;
  uint32_t users; /* blocks that overlap it and are not free */
  uint8_t heap;
  bool stale;                     /* scratch for olm_mappings_claim */
  struct olm_mapping *next_alias; /* a ring, of one if the chunk has no other */
  uint64_t last_used;             /* by the pool's clock */
  struct olm_chunk *chunk;
  olm_fence_set_t fences; /* until which queues use freed blocks through these addresses */
} olm_mapping_t;

/* The list is under `grow`. */
typedef struct olm_chunk {
  uint64_t handle;
  size_t size;
  olm_mapping_t *alias; /* any one, or null */
  struct olm_chunk *next;
} olm_chunk_t;

static inline olm_mapping_t **olm_mapping_at(const olm_pool_t *pool, unsigned heap,
                                             uintptr_t address) {
  const olm_heap_t *space = &pool->heaps[heap];
  return &space->mappings[(address - space->base) >> pool->granule_shift];
}

static inline uintptr_t olm_mapping_start(const olm_mapping_t *mapping) {
  return mapping->end - mapping->chunk->size;
}

/* Adds a user to each mapping in the range if `user` may use them all at once; null is anyone.
 * Returns 0, or else changes nothing and returns the end of the first hole or mapping in the way.
 */
uintptr_t olm_mappings_pin(olm_pool_t *pool, unsigned heap, uintptr_t start, uintptr_t end,
                           olm_timeline_t *user);
/* Takes a user from each mapping in the range. Holes are passed over. */
void olm_mappings_unpin(olm_pool_t *pool, unsigned heap, uintptr_t start, uintptr_t end);
bool olm_mappings_add_fence(const olm_block_t *block, olm_fence_t fence);

/* Pins what `user` may use in the range, and unlinks the other mappings onto *stale, through
 * next_alias, for the caller to unmap. If one of those cannot be unmapped yet, it changes nothing
 * and returns that mapping's end; otherwise 0. Needs `grow` too. */
uintptr_t olm_mappings_claim(olm_pool_t *pool, unsigned heap, uintptr_t start, uintptr_t end,
                             olm_timeline_t *user, olm_mapping_t **stale);

/* Joining the ring claims the chunk; entering the table lets blocks find the mapping. */
void olm_mapping_join_ring(olm_mapping_t *mapping);
void olm_mapping_leave_ring(olm_mapping_t *mapping);
void olm_mapping_enter_table(olm_pool_t *pool, olm_mapping_t *mapping);
/* Leaves both, and is pushed on a list through next_alias. */
void olm_mapping_unlink(olm_pool_t *pool, olm_mapping_t *mapping, olm_mapping_t **list);

#endif
