/* Freed memory that waits for the fences of several queues, in batches that share them. */
#ifndef OLM_MEMORY_PARKING_H
#define OLM_MEMORY_PARKING_H

#include "memory/lookup.h"

#define OLM_BATCH_SLOTS 32

/* Who may have a batch's memory, and when. */
typedef enum olm_reuse {
  OLM_REUSE_WHEN_PASSED, /* anyone, once its fences have passed */
  OLM_REUSE_IN_ORDER,    /* and before that, a queue that is ordered after them */
  /* Freed during a capture. The graph may yet be replayed, so only trim and recovery take it. */
  OLM_REUSE_ON_DEMAND,
} olm_reuse_t;

typedef struct olm_batch {
  struct olm_batch *next;
  olm_fence_set_t fences;
  olm_reuse_t reuse;
  uint32_t slot_count;
  olm_block_t *blocks;
  olm_slot_t slots[OLM_BATCH_SLOTS];
} olm_batch_t;

void olm_batch_free(olm_batch_t *batch);

void olm_parking_add(olm_pool_t *pool, olm_batch_t *batch);
/* Parks an allocation that has been claimed. False means no host memory. */
bool olm_parking_park(const olm_allocation_t *allocation, const olm_fence_set_t *fences,
                      olm_reuse_t reuse);

/* Frees the oldest batches, as far as their fences are known to have passed. */
void olm_parking_harvest_oldest(olm_pool_t *pool);
static inline void olm_parking_harvest(olm_pool_t *pool) {
  if (OLM_UNLIKELY(OLM_LOAD_RELAXED(pool->parking.oldest)))
    olm_parking_harvest_oldest(pool);
}

/* Frees every such batch, and hands `lane` the blocks that its queue may use already. */
void olm_parking_sweep(olm_pool_t *pool, olm_lane_t *lane, bool captured_too);
/* Takes out a block of this size that `user` may use already, or gives null. */
olm_block_t *olm_parking_take(olm_pool_t *pool, size_t size, olm_timeline_t *user);
/* Adds all that batches wait for, as far as host memory allows. */
void olm_parking_fences(olm_pool_t *pool, olm_fence_set_t *fences);

void olm_parking_destroy(olm_pool_t *pool);

#endif
