/* Deferred frees: memory that waits for the fences of several queues, in batches that share them.
 */
#ifndef OLM_MEMORY_CACHE_DEFERRED_H
#define OLM_MEMORY_CACHE_DEFERRED_H

#include "memory/cache/lookup.h"

#define OLM_BATCH_SLOTS 28

/* Who may have a batch's memory, and when. */
typedef enum olm_reuse {
  OLM_REUSE_WHEN_PASSED, /* anyone, once its fences have passed */
  OLM_REUSE_IN_ORDER,    /* and before that, a queue that is ordered after them */
} olm_reuse_t;

typedef struct olm_batch {
  TAILQ_ENTRY(olm_batch) link;
  olm_fence_set_t fences;
  olm_reuse_t reuse;
  uint32_t slot_count;
  size_t bytes;
  olm_range_t *ranges;
  olm_slot_t slots[OLM_BATCH_SLOTS];
} olm_batch_t;

typedef struct olm_batches {
  TAILQ_HEAD(olm_batch_list, olm_batch) list; /* oldest first */
  _Atomic size_t bytes;                       /* also read without the lock, relaxed */
} olm_batches_t;

typedef struct olm_deferred {
  _Alignas(OLM_CACHE_LINE) olm_lock_t lock; /* guards the rest */
  olm_batches_t behind_queues;
  olm_batches_t behind_graphs; /* apart, as they may hold up the others for good */
} olm_deferred_t;

void olm_deferred_init(olm_deferred_t *deferred);
void olm_deferred_destroy(olm_deferred_t *deferred);

/* Takes a block that has been claimed, and gives its bytes. A slot needs room. */
static inline size_t olm_batch_put(olm_batch_t *batch, const olm_block_t *block) {
  if (block->slab) {
    batch->slots[batch->slot_count++] = olm_block_slot(block);
  } else {
    block->range->next = batch->ranges;
    batch->ranges = block->range;
  }
  batch->bytes += olm_block_extent(block);
  return olm_block_extent(block);
}

void olm_batch_destroy(olm_batch_t *batch);
void olm_deferred_add_batch(olm_deferred_t *deferred, olm_batch_t *batch);
/* Defers a block that has been claimed. False means no host memory. */
bool olm_deferred_add(olm_deferred_t *deferred, const olm_block_t *block,
                      const olm_fence_set_t *fences, olm_reuse_t reuse);

/* Frees the oldest batches, as far as their fences are known to have passed. */
void olm_deferred_collect_oldest(olm_deferred_t *deferred);
static inline void olm_deferred_collect(olm_deferred_t *deferred) {
  if (OLM_UNLIKELY(OLM_LOAD_RELAXED(deferred->behind_queues.bytes)))
    olm_deferred_collect_oldest(deferred);
}

/* Frees every such batch, and hands `taker`, if any, the ranges that its queue may use already. */
void olm_deferred_sweep(olm_deferred_t *deferred, olm_free_list_t *taker);
/* Frees every batch, whatever it waits for. */
void olm_deferred_give_up(olm_deferred_t *deferred);
/* Takes out a range of this size that `user` may use already, or gives null. */
olm_range_t *olm_deferred_take(olm_deferred_t *deferred, size_t size, olm_timeline_t *user);
/* Adds all that batches wait for, as far as host memory allows. */
void olm_deferred_fences(olm_deferred_t *deferred, olm_fence_set_t *fences);

#endif
