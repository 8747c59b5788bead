/* Deferred frees: memory that waits for the fences of several queues, in batches that share them.
 */
#ifndef OLM_MEMORY_CACHE_DEFERRED_H
#define OLM_MEMORY_CACHE_DEFERRED_H

#include "memory/cache/lookup.h"

#define OLM_BATCH_SLOTS 32

/* Who may have a batch's memory, and when. */
typedef enum olm_reuse {
  OLM_REUSE_WHEN_PASSED, /* anyone, once its fences have passed */
  OLM_REUSE_IN_ORDER,    /* and before that, a queue that is ordered after them */
  /* Freed during a capture. The graph may yet be replayed, so only trim and recovery take it. */
  OLM_REUSE_ON_DEMAND,
} olm_reuse_t;

typedef struct olm_batch {
  TAILQ_ENTRY(olm_batch) link;
  olm_fence_set_t fences;
  olm_reuse_t reuse;
  uint32_t slot_count;
  olm_range_t *ranges;
  olm_slot_t slots[OLM_BATCH_SLOTS];
} olm_batch_t;

typedef struct olm_deferred {
  _Alignas(OLM_CACHE_LINE) olm_lock_t lock; /* guards the rest */
  _Atomic size_t count;                     /* of batches; also read without the lock, relaxed */
  TAILQ_HEAD(olm_batch_list, olm_batch) batches; /* oldest first */
} olm_deferred_t;

void olm_deferred_init(olm_deferred_t *deferred);
void olm_deferred_destroy(olm_deferred_t *deferred);

void olm_batch_destroy(olm_batch_t *batch);
void olm_deferred_add_batch(olm_deferred_t *deferred, olm_batch_t *batch);
/* Defers a block that has been claimed. False means no host memory. */
bool olm_deferred_add(olm_deferred_t *deferred, const olm_block_t *block,
                      const olm_fence_set_t *fences, olm_reuse_t reuse);

/* Frees the oldest batches, as far as their fences are known to have passed. */
void olm_deferred_collect_oldest(olm_deferred_t *deferred);
static inline void olm_deferred_collect(olm_deferred_t *deferred) {
  if (OLM_UNLIKELY(OLM_LOAD_RELAXED(deferred->count)))
    olm_deferred_collect_oldest(deferred);
}

/* Frees every such batch, and hands `taker`, if any, the ranges that its queue may use already. */
void olm_deferred_sweep(olm_deferred_t *deferred, olm_free_list_t *taker, bool captured_too);
/* Takes out a range of this size that `user` may use already, or gives null. */
olm_range_t *olm_deferred_take(olm_deferred_t *deferred, size_t size, olm_timeline_t *user);
/* Adds all that batches wait for, as far as host memory allows. */
void olm_deferred_fences(olm_deferred_t *deferred, olm_fence_set_t *fences);

#endif
