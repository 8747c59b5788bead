/* A cache's contents. threads.c has its life, and how other threads get at it. */
#include "memory/cache.h"

#include "memory/parking.h"
#include "memory/slab.h"

#include <string.h>

static size_t half_of(const olm_shelf_t *shelf) {
  return (size_t)(shelf->end - shelf->bottom) / 2;
}

bool olm_cache_take_slot(olm_cache_t *cache, unsigned size_class, olm_slot_t *slot) {
  olm_shelf_t *shelf = &cache->shelves[size_class];
  if (shelf->top == shelf->bottom)
    shelf->top +=
        olm_slabs_take(cache->pool, size_class, cache->home, shelf->bottom, half_of(shelf));
  if (shelf->top == shelf->bottom)
    return false;
  *slot = *--shelf->top;
  return true;
}

void olm_cache_put_slot(olm_cache_t *cache, unsigned size_class, olm_slot_t slot) {
  olm_shelf_t *shelf = &cache->shelves[size_class];
  if (shelf->top == shelf->end) {
    /* The older half goes, or it would pin its slabs for ever. */
    size_t half = half_of(shelf);
    olm_slabs_give(cache->pool, shelf->bottom, half);
    shelf->top -= half;
    memmove(shelf->bottom, shelf->bottom + half,
            (size_t)(shelf->top - shelf->bottom) * sizeof slot);
  }
  *shelf->top++ = slot;
}

void olm_cache_put_block(olm_cache_t *cache, olm_block_t *block) {
  olm_block_t *displaced = OLM_LOAD_RELAXED(cache->hot);
  OLM_STORE_RELAXED(cache->hot, block);
  if (!displaced)
    return;
  olm_lock(&cache->pool->lock);
  olm_heap_give(displaced);
  olm_unlock(&cache->pool->lock);
}

bool olm_cache_park_slot(olm_cache_t *cache, olm_slot_t slot) {
  olm_domain_t *domain = cache->pool->domain;
  olm_batch_t *batch = OLM_LOAD_RELAXED(cache->parked);
  /* While the version stands no queue has a new epoch, so the batch's fences are still right. */
  uint64_t version = OLM_LOAD_ACQUIRE(domain->version);
  if (!batch || batch->slot_count == OLM_BATCH_SLOTS || cache->parked_version != version) {
    olm_batch_t *fresh = olm_calloc(1, sizeof *fresh);
    if (!fresh || !olm_domain_fences(domain, &fresh->fences)) {
      olm_batch_free(fresh);
      return false;
    }
    if (batch)
      olm_parking_add(cache->pool, batch);
    batch = fresh;
    OLM_STORE_RELAXED(cache->parked, batch);
    cache->parked_version = version;
  }
  batch->slots[batch->slot_count++] = slot;
  return true;
}
