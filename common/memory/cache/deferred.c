#include "memory/cache/deferred.h"

#include "base/system.h"

void olm_deferred_init(olm_deferred_t *deferred) {
  deferred->lock.rank = OLM_RANK_DEFERRED;
  TAILQ_INIT(&deferred->batches);
}

void olm_batch_destroy(olm_batch_t *batch) {
  if (batch)
    olm_fence_set_clear(&batch->fences);
  olm_free(batch);
}

static void append(olm_deferred_t *deferred, olm_batch_t *batch) {
  TAILQ_INSERT_TAIL(&deferred->batches, batch, link);
  OLM_STORE_RELAXED(deferred->count, OLM_LOAD_RELAXED(deferred->count) + 1);
}

static void drop(olm_deferred_t *deferred, olm_batch_t *batch) {
  TAILQ_REMOVE(&deferred->batches, batch, link);
  OLM_STORE_RELAXED(deferred->count, OLM_LOAD_RELAXED(deferred->count) - 1);
  olm_batch_destroy(batch);
}

void olm_deferred_destroy(olm_deferred_t *deferred) {
  while (!TAILQ_EMPTY(&deferred->batches))
    drop(deferred, TAILQ_FIRST(&deferred->batches));
}

void olm_deferred_add_batch(olm_deferred_t *deferred, olm_batch_t *batch) {
  olm_lock(&deferred->lock);
  append(deferred, batch);
  olm_unlock(&deferred->lock);
}

static olm_batch_t *batch_for(olm_deferred_t *deferred, const olm_fence_set_t *fences,
                              olm_reuse_t reuse) {
  olm_batch_t *batch = TAILQ_LAST(&deferred->batches, olm_batch_list);
  if (batch && batch->slot_count < OLM_BATCH_SLOTS && batch->reuse == reuse &&
      olm_fence_set_equals(&batch->fences, fences))
    return batch;
  batch = olm_calloc(1, sizeof *batch);
  if (!batch || !olm_fence_set_add_all(&batch->fences, fences)) {
    olm_batch_destroy(batch);
    return NULL;
  }
  batch->reuse = reuse;
  append(deferred, batch);
  return batch;
}

bool olm_deferred_add(olm_deferred_t *deferred, const olm_block_t *block,
                      const olm_fence_set_t *fences, olm_reuse_t reuse) {
  olm_lock(&deferred->lock);
  olm_batch_t *batch = batch_for(deferred, fences, reuse);
  if (batch && block->slab) {
    batch->slots[batch->slot_count++] = olm_block_slot(block);
  } else if (batch) {
    block->range->next = batch->ranges;
    batch->ranges = block->range;
  }
  olm_unlock(&deferred->lock);
  return batch != NULL;
}

static void free_contents(olm_batch_t *batch) {
  OLM_ASSERT(olm_fence_set_allows(&batch->fences, NULL));
  olm_slots_free(batch->slots, batch->slot_count);
  for (olm_range_t *range = batch->ranges, *next; range; range = next) {
    next = range->next;
    olm_range_lock_and_free(range);
  }
}

void olm_deferred_collect_oldest(olm_deferred_t *deferred) {
  olm_lock(&deferred->lock);
  olm_batch_t *batch;
  while ((batch = TAILQ_FIRST(&deferred->batches)) && batch->reuse != OLM_REUSE_ON_DEMAND &&
         olm_fence_set_allows(&batch->fences, NULL)) {
    free_contents(batch);
    drop(deferred, batch);
  }
  olm_unlock(&deferred->lock);
}

static void hand_ranges_to(olm_batch_t *batch, olm_free_list_t *taker) {
  for (olm_range_t **link = &batch->ranges; *link;) {
    olm_range_t *range = *link;
    olm_range_t *next = range->next;
    olm_arena_t *arena = range->arena;
    olm_lock(&arena->lock);
    range->epoch = olm_timeline_latest(taker->timeline);
    if (!range->unpooled && olm_range_free_pending(range, taker, true))
      *link = next;
    else
      link = &range->next;
    olm_unlock(&arena->lock);
  }
}

static bool is_empty(const olm_batch_t *batch) {
  return !batch->ranges && batch->slot_count == 0;
}

void olm_deferred_sweep(olm_deferred_t *deferred, olm_free_list_t *taker, bool captured_too) {
  olm_lock(&deferred->lock);
  for (olm_batch_t *batch = TAILQ_FIRST(&deferred->batches), *next; batch; batch = next) {
    next = TAILQ_NEXT(batch, link);
    bool eligible = captured_too || batch->reuse != OLM_REUSE_ON_DEMAND;
    bool done = eligible && olm_fence_set_allows(&batch->fences, NULL);
    if (done)
      free_contents(batch);
    else if (eligible && taker && batch->reuse != OLM_REUSE_WHEN_PASSED &&
             olm_fence_set_allows(&batch->fences, taker->timeline))
      hand_ranges_to(batch, taker);
    if (done || is_empty(batch))
      drop(deferred, batch);
  }
  olm_unlock(&deferred->lock);
}

static olm_range_t *take_from(olm_batch_t *batch, size_t size) {
  for (olm_range_t **link = &batch->ranges; *link; link = &(*link)->next) {
    olm_range_t *range = *link;
    if (range->size == size && olm_range_base(range) % OLM_QUANTUM == 0) {
      *link = range->next;
      return range;
    }
  }
  return NULL;
}

olm_range_t *olm_deferred_take(olm_deferred_t *deferred, size_t size, olm_timeline_t *user) {
  olm_range_t *range = NULL;
  olm_batch_t *batch;
  olm_lock(&deferred->lock);
  TAILQ_FOREACH(batch, &deferred->batches, link) {
    if (batch->reuse == OLM_REUSE_IN_ORDER && olm_fence_set_allows(&batch->fences, user) &&
        (range = take_from(batch, size)))
      break;
  }
  if (range && is_empty(batch))
    drop(deferred, batch);
  olm_unlock(&deferred->lock);
  return range;
}

void olm_deferred_fences(olm_deferred_t *deferred, olm_fence_set_t *fences) {
  olm_batch_t *batch;
  olm_lock(&deferred->lock);
  TAILQ_FOREACH(batch, &deferred->batches, link) {
    olm_fence_set_add_all(fences, &batch->fences);
  }
  olm_unlock(&deferred->lock);
}
