/* A pool: memory of one kind on one device. Only this folder sees it whole.
 *
 * A free block moves from one part to the next with the outer one's lock held, so recovery, which
 * visits them in the order of their locks, cannot miss it. */
#ifndef OLM_MEMORY_POOL_POOL_H
#define OLM_MEMORY_POOL_POOL_H

#include "memory/cache/queue_caches.h"
#include "memory/cache/thread_caches.h"
#include "memory/memory.h"

struct ol_mem_pool_impl_t {
  /* Constant. */
  size_t small_max;        /* the largest request that slabs serve */
  size_t unpooled_above;   /* larger requests go straight to the driver */
  olm_queue_set_t *queues; /* the account's, on the line that a free reads */

  _Atomic size_t pooled_max; /* the least of the above and the ceiling; written under `grow` */

  olm_caches_t caches;
  olm_deferred_t deferred;
  olm_slabs_t slabs;
  olm_arena_t arena;
  olm_account_t account;
};

/* The size whose class serves a request and has its alignment, or more than any class holds. */
static inline size_t olm_pool_slot_size(const olm_pool_t *pool, size_t size, size_t alignment) {
  if (size > pool->small_max || alignment > OLM_MAX_SLOT_ALIGNMENT)
    return SIZE_MAX;
  return alignment ? olm_align_up(size, alignment) : size;
}

/* Visits every pool: start with null. */
olm_pool_t *olm_pool_next(const olm_pool_t *pool);

#endif
