/* A pool: memory of one kind on one device. Only this folder sees it whole.
 *
 * A free block moves from one part to the next with the outer one's lock held, so recovery, which
 * visits them in the order of their locks, cannot miss it. The struct lives until shutdown, since
 * readers without a lock may still reach it: a destroyed pool is reused for another like it. */
#ifndef OLM_MEMORY_POOL_POOL_H
#define OLM_MEMORY_POOL_POOL_H

#include "memory/cache/queue_caches.h"
#include "memory/memory.h"

typedef enum olm_pool_state {
  OLM_POOL_OPEN,
  OLM_POOL_CLOSED, /* destroyed, but it still has memory */
  OLM_POOL_SPARE,
} olm_pool_state_t;

struct ol_mem_pool_impl_t {
  /* Constant. */
  size_t unpooled_above;   /* larger requests go straight to the driver */
  olm_queue_set_t *queues; /* the account's, on the line that a free reads */

  /* Written under `grow`; relaxed. */
  _Atomic size_t pooled_max;  /* the least of `unpooled_above` and the ceiling */
  _Atomic size_t divided_max; /* the largest request that is sure to be cut from a heap */

  _Atomic olm_pool_state_t state; /* written under the registry's lock; sequentially consistent */

  olm_caches_t caches;
  olm_deferred_t deferred;
  olm_slabs_t slabs;
  olm_arenas_t arenas;
  olm_account_t account;

  /* Relaxed. */
  _Atomic uint64_t release_stalled_at; /* the release that an allocation gave up waiting for */
  _Atomic int64_t growth_to_measure;   /* before headroom.c asks the driver again */
  _Atomic size_t withheld;             /* the bytes of freed blocks whose hooks have their tokens */
  atomic_uint losses_checked;          /* see olm_pool_check_device */
  atomic_bool has_leftovers;           /* freed memory that must go back to the driver */

  /* Under the upkeep's lock. */
  size_t last_recent_peak;
  unsigned periods_over_budget;
};

/* The size whose class serves a request and has its alignment, or more than any class holds. */
static inline size_t olm_pool_slot_size(const olm_pool_t *pool, size_t size, size_t alignment) {
  if (size > pool->caches.small_max || alignment > OLM_SMALL_MAX)
    return SIZE_MAX;
  return alignment ? olm_align_up(size, alignment) : size;
}

/* Whether a queue may take back at once what it has freed. The CPU and other devices may use the
 * other kinds straight away, so those must have no work pending. */
static inline bool olm_pool_follows(const olm_pool_t *pool, const olm_timeline_t *timeline) {
  return pool->queues == olm_queue_set_of(olm_timeline_device(timeline));
}

static inline size_t olm_pool_reserved(const olm_pool_t *pool) {
  return OLM_LOAD_RELAXED(pool->account.reserved);
}

static inline size_t olm_pool_live(const olm_pool_t *pool) {
  return olm_live_sum(&pool->caches.live).bytes;
}

/* How many bytes may come to wait for queues before those are asked how far they are. Fewer than
 * half of what makes an allocation wait, so that the device has work left when one does. */
static inline size_t olm_pool_poll_bytes(const olm_pool_t *pool) {
  return olm_max(olm_pool_reserved(pool) / 128, 32 * OLM_MIB);
}
/* Short of that, they are asked once in this many frees for each busy queue. */
#define OLM_FREES_TO_POLL 16

size_t olm_host_memory_size(void);

/* A new or spare pool, which is open. */
ol_result_t olm_pool_open(olm_device_t *device, ol_alloc_type_t type, uint32_t flags,
                          bool is_default, olm_pool_t **opened);
void olm_pool_store_limit(olm_pool_t *pool, size_t bytes);
/* False if it was not open. */
bool olm_pool_close(olm_pool_t *pool);
/* Makes a closed pool spare, if it holds nothing more. */
void olm_pool_recycle(olm_pool_t *pool);
void olm_pools_shut_down(void);

/* Visits every pool, spare ones too: start with null. */
olm_pool_t *olm_pool_next(const olm_pool_t *pool);

#endif
