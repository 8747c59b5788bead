#include "memory/parking.h"

#include "memory/lane.h"

void olm_batch_free(olm_batch_t *batch) {
  if (batch)
    olm_fence_set_clear(&batch->fences);
  olm_free(batch);
}

static void append(olm_parking_t *parking, olm_batch_t *batch) {
  batch->next = NULL;
  if (parking->newest)
    parking->newest->next = batch;
  else
    OLM_STORE_RELAXED(parking->oldest, batch);
  parking->newest = batch;
}

static void remove_batch(olm_parking_t *parking, olm_batch_t *before, olm_batch_t *batch) {
  if (before)
    before->next = batch->next;
  else
    OLM_STORE_RELAXED(parking->oldest, batch->next);
  if (parking->newest == batch)
    parking->newest = before;
}

void olm_parking_add(olm_pool_t *pool, olm_batch_t *batch) {
  olm_lock(&pool->parking.lock);
  append(&pool->parking, batch);
  olm_unlock(&pool->parking.lock);
}

static olm_batch_t *batch_for(olm_parking_t *parking, const olm_fence_set_t *fences,
                              olm_reuse_t reuse) {
  olm_batch_t *batch = parking->newest;
  if (batch && batch->slot_count < OLM_BATCH_SLOTS && batch->reuse == reuse &&
      olm_fence_set_equals(&batch->fences, fences))
    return batch;
  batch = olm_calloc(1, sizeof *batch);
  if (!batch || !olm_fence_set_add_all(&batch->fences, fences)) {
    olm_batch_free(batch);
    return NULL;
  }
  batch->reuse = reuse;
  append(parking, batch);
  return batch;
}

bool olm_parking_park(const olm_allocation_t *allocation, const olm_fence_set_t *fences,
                      olm_reuse_t reuse) {
  olm_parking_t *parking = &allocation->pool->parking;
  olm_lock(&parking->lock);
  olm_batch_t *batch = batch_for(parking, fences, reuse);
  if (batch && allocation->slab) {
    batch->slots[batch->slot_count++] = olm_allocation_slot(allocation);
  } else if (batch) {
    allocation->block->next = batch->blocks;
    batch->blocks = allocation->block;
  }
  olm_unlock(&parking->lock);
  return batch != NULL;
}

static void free_contents(olm_pool_t *pool, olm_batch_t *batch) {
  olm_slabs_give(pool, batch->slots, batch->slot_count);
  if (!batch->blocks)
    return;
  olm_lock(&pool->lock);
  for (olm_block_t *block = batch->blocks, *next; block; block = next) {
    next = block->next;
    olm_heap_give(block);
  }
  olm_unlock(&pool->lock);
}

void olm_parking_harvest_oldest(olm_pool_t *pool) {
  olm_parking_t *parking = &pool->parking;
  olm_lock(&parking->lock);
  olm_batch_t *batch;
  while ((batch = OLM_LOAD_RELAXED(parking->oldest)) && batch->reuse != OLM_REUSE_ON_DEMAND &&
         olm_fence_set_allows(&batch->fences, NULL)) {
    free_contents(pool, batch);
    remove_batch(parking, NULL, batch);
    olm_batch_free(batch);
  }
  olm_unlock(&parking->lock);
}

static void hand_blocks_to(olm_pool_t *pool, olm_batch_t *batch, olm_lane_t *lane) {
  olm_lock(&pool->lock);
  for (olm_block_t **link = &batch->blocks; *link;) {
    olm_block_t *block = *link;
    olm_block_t *next = block->next;
    block->epoch = olm_timeline_latest(lane->timeline);
    if (!block->direct && olm_heap_give_pending(block, lane, true))
      *link = next;
    else
      link = &block->next;
  }
  olm_unlock(&pool->lock);
}

void olm_parking_sweep(olm_pool_t *pool, olm_lane_t *lane, bool captured_too) {
  olm_parking_t *parking = &pool->parking;
  olm_batch_t *before = NULL;
  olm_lock(&parking->lock);
  for (olm_batch_t *batch = OLM_LOAD_RELAXED(parking->oldest), *next; batch; batch = next) {
    next = batch->next;
    bool eligible = captured_too || batch->reuse != OLM_REUSE_ON_DEMAND;
    bool done = eligible && olm_fence_set_allows(&batch->fences, NULL);
    if (done)
      free_contents(pool, batch);
    else if (eligible && lane && batch->reuse != OLM_REUSE_WHEN_PASSED && batch->blocks &&
             olm_fence_set_allows(&batch->fences, lane->timeline))
      hand_blocks_to(pool, batch, lane);
    if (done || (!batch->blocks && batch->slot_count == 0)) {
      remove_batch(parking, before, batch);
      olm_batch_free(batch);
    } else {
      before = batch;
    }
  }
  olm_unlock(&parking->lock);
}

static olm_block_t *take_from(olm_batch_t *batch, size_t size) {
  for (olm_block_t **link = &batch->blocks; *link; link = &(*link)->next) {
    olm_block_t *block = *link;
    if (block->size == size && olm_block_base(block) % OLM_QUANTUM == 0) {
      *link = block->next;
      return block;
    }
  }
  return NULL;
}

olm_block_t *olm_parking_take(olm_pool_t *pool, size_t size, olm_timeline_t *user) {
  olm_parking_t *parking = &pool->parking;
  olm_block_t *block = NULL;
  olm_batch_t *before = NULL;
  olm_lock(&parking->lock);
  for (olm_batch_t *batch = OLM_LOAD_RELAXED(parking->oldest); batch;
       before = batch, batch = batch->next) {
    if (batch->reuse != OLM_REUSE_IN_ORDER || !olm_fence_set_allows(&batch->fences, user) ||
        !(block = take_from(batch, size)))
      continue;
    if (!batch->blocks && batch->slot_count == 0) {
      remove_batch(parking, before, batch);
      olm_batch_free(batch);
    }
    break;
  }
  olm_unlock(&parking->lock);
  return block;
}

void olm_parking_fences(olm_pool_t *pool, olm_fence_set_t *fences) {
  olm_lock(&pool->parking.lock);
  for (const olm_batch_t *batch = OLM_LOAD_RELAXED(pool->parking.oldest); batch;
       batch = batch->next)
    olm_fence_set_add_all(fences, &batch->fences);
  olm_unlock(&pool->parking.lock);
}

void olm_parking_destroy(olm_pool_t *pool) {
  for (olm_batch_t *batch = OLM_LOAD_RELAXED(pool->parking.oldest), *next; batch; batch = next) {
    next = batch->next;
    olm_batch_free(batch);
  }
}
