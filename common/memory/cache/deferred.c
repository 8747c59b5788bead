#include "memory/cache/deferred.h"

#include "base/system.h"

void olm_deferred_init(olm_deferred_t *deferred) {
  deferred->lock.rank = OLM_RANK_DEFERRED;
  TAILQ_INIT(&deferred->behind_queues.list);
  TAILQ_INIT(&deferred->behind_graphs.list);
}

void olm_batch_destroy(olm_batch_t *batch) {
  if (batch)
    olm_fence_set_clear(&batch->fences);
  olm_free(batch);
}

/* Pass a negated amount to subtract. */
static void count(olm_batches_t *batches, size_t bytes) {
  OLM_STORE_RELAXED(batches->bytes, OLM_LOAD_RELAXED(batches->bytes) + bytes);
}

static void drop(olm_batches_t *batches, olm_batch_t *batch) {
  TAILQ_REMOVE(&batches->list, batch, link);
  count(batches, -batch->bytes);
  olm_batch_destroy(batch);
}

static void drop_all(olm_batches_t *batches) {
  while (!TAILQ_EMPTY(&batches->list))
    drop(batches, TAILQ_FIRST(&batches->list));
}

void olm_deferred_destroy(olm_deferred_t *deferred) {
  drop_all(&deferred->behind_queues);
  drop_all(&deferred->behind_graphs);
}

static olm_batches_t *batches_for(olm_deferred_t *deferred, const olm_fence_set_t *fences) {
  return olm_fence_set_has_graph(fences) ? &deferred->behind_graphs : &deferred->behind_queues;
}

void olm_deferred_add_batch(olm_deferred_t *deferred, olm_batch_t *batch) {
  olm_batches_t *batches = batches_for(deferred, &batch->fences);
  olm_lock(&deferred->lock);
  TAILQ_INSERT_TAIL(&batches->list, batch, link);
  count(batches, batch->bytes);
  olm_unlock(&deferred->lock);
}

static olm_batch_t *batch_for(olm_batches_t *batches, const olm_fence_set_t *fences,
                              olm_reuse_t reuse) {
  olm_batch_t *batch = TAILQ_LAST(&batches->list, olm_batch_list);
  if (batch && batch->slot_count < OLM_BATCH_SLOTS && batch->reuse == reuse &&
      olm_fence_set_equals(&batch->fences, fences))
    return batch;
  batch = olm_calloc(1, sizeof *batch);
  if (!batch || !olm_fence_set_add_all(&batch->fences, fences)) {
    olm_batch_destroy(batch);
    return NULL;
  }
  batch->reuse = reuse;
  TAILQ_INSERT_TAIL(&batches->list, batch, link);
  return batch;
}

bool olm_deferred_add(olm_deferred_t *deferred, const olm_block_t *block,
                      const olm_fence_set_t *fences, olm_reuse_t reuse) {
  olm_batches_t *batches = batches_for(deferred, fences);
  olm_lock(&deferred->lock);
  olm_batch_t *batch = batch_for(batches, fences, reuse);
  if (batch)
    count(batches, olm_batch_put(batch, block));
  olm_unlock(&deferred->lock);
  return batch != NULL;
}

static void free_batch(olm_batches_t *batches, olm_batch_t *batch) {
  olm_slots_free(batch->slots, batch->slot_count);
  for (olm_range_t *range = batch->ranges; range;) {
    olm_arena_t *arena = range->arena;
    olm_lock(&arena->lock);
    for (olm_range_t *next; range && range->arena == arena; range = next) {
      next = range->next;
      olm_range_free(range);
    }
    olm_unlock(&arena->lock);
  }
  drop(batches, batch);
}

OLM_NOINLINE void olm_deferred_collect_oldest(olm_deferred_t *deferred) {
  olm_batches_t *batches = &deferred->behind_queues;
  olm_lock(&deferred->lock);
  olm_batch_t *batch;
  while ((batch = TAILQ_FIRST(&batches->list)) && olm_fence_set_allows(&batch->fences, NULL))
    free_batch(batches, batch);
  olm_unlock(&deferred->lock);
}

/* Notes that a range has left the batch, and drops that if it was the last. */
static void note_taken(olm_batches_t *batches, olm_batch_t *batch, size_t bytes) {
  batch->bytes -= bytes;
  count(batches, -bytes);
  if (batch->bytes == 0)
    drop(batches, batch);
}

/* Gives their bytes. */
static size_t hand_ranges_to(olm_batch_t *batch, olm_free_list_t *taker) {
  size_t bytes = 0;
  olm_lock(&taker->arena->lock);
  for (olm_range_t **link = &batch->ranges, *range; (range = *link);) {
    olm_range_t *next = range->next;
    size_t size = range->size;
    range->epoch = olm_timeline_free_fence(taker->timeline).epoch;
    if (range->arena == taker->arena && !range->unpooled &&
        olm_range_free_pending(range, taker, true)) {
      *link = next;
      bytes += size;
    } else {
      link = &range->next;
    }
  }
  olm_unlock(&taker->arena->lock);
  return bytes;
}

static void sweep(olm_batches_t *batches, olm_free_list_t *taker, bool regardless) {
  for (olm_batch_t *batch = TAILQ_FIRST(&batches->list), *next; batch; batch = next) {
    next = TAILQ_NEXT(batch, link);
    if (regardless || olm_fence_set_allows(&batch->fences, NULL))
      free_batch(batches, batch);
    else if (taker && batch->reuse == OLM_REUSE_IN_ORDER &&
             olm_fence_set_allows(&batch->fences, taker->timeline))
      note_taken(batches, batch, hand_ranges_to(batch, taker));
  }
}

static void sweep_both(olm_deferred_t *deferred, olm_free_list_t *taker, bool regardless) {
  olm_lock(&deferred->lock);
  sweep(&deferred->behind_queues, taker, regardless);
  sweep(&deferred->behind_graphs, NULL, regardless);
  olm_unlock(&deferred->lock);
}

void olm_deferred_sweep(olm_deferred_t *deferred, olm_free_list_t *taker) {
  sweep_both(deferred, taker, false);
}

void olm_deferred_give_up(olm_deferred_t *deferred) {
  sweep_both(deferred, NULL, true);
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
  TAILQ_FOREACH(batch, &deferred->behind_queues.list, link) {
    if (batch->reuse == OLM_REUSE_IN_ORDER && olm_fence_set_allows(&batch->fences, user) &&
        (range = take_from(batch, size)))
      break;
  }
  if (range)
    note_taken(&deferred->behind_queues, batch, size);
  olm_unlock(&deferred->lock);
  return range;
}

static void add_fences(const olm_batches_t *batches, olm_fence_set_t *fences) {
  const olm_batch_t *batch;
  TAILQ_FOREACH(batch, &batches->list, link) {
    olm_fence_set_add_all(fences, &batch->fences);
  }
}

void olm_deferred_fences(olm_deferred_t *deferred, olm_fence_set_t *fences) {
  olm_lock(&deferred->lock);
  add_fences(&deferred->behind_queues, fences);
  add_fences(&deferred->behind_graphs, fences);
  olm_unlock(&deferred->lock);
}
