#include "memory/cache/queue_caches.h"

#include "base/system.h"

/* A queue that makes the pool grow keeps no larger magazine of finished slots. */
enum { SPARED_BYTES = 512 << 10 };

static olm_mutex_t creation_lock = OLM_MUTEX_INIT(OLM_RANK_CACHE_LISTS);

olm_cache_t *olm_queue_cache_create(olm_caches_t *caches, olm_timeline_t *timeline) {
  uint32_t index = timeline->index;
  olm_mutex_lock(&creation_lock);
  if (!OLM_LOAD_RELAXED(caches->by_queue))
    OLM_STORE_RELEASE(caches->by_queue, olm_table_map(sizeof(olm_queue_table_t)));
  olm_queue_table_t *table = OLM_LOAD_RELAXED(caches->by_queue);
  olm_cache_t *cache = table ? OLM_LOAD_RELAXED(table->caches[index]) : NULL;
  if (table && !cache) {
    /* Shards go downwards from the last, as those of threads go upwards from the first. */
    cache = olm_cache_create(caches, -index % OLM_SHARDS, timeline);
    OLM_STORE_RELEASE(table->caches[index], cache);
    if (index >= OLM_LOAD_RELAXED(table->end))
      OLM_STORE_RELEASE(table->end, index + 1);
  }
  olm_mutex_unlock(&creation_lock);
  return cache;
}

olm_cache_t *olm_queue_caches_next(const olm_caches_t *caches, const olm_cache_t *cache) {
  olm_queue_table_t *table = OLM_LOAD_ACQUIRE(caches->by_queue);
  uint32_t end = table ? OLM_LOAD_ACQUIRE(table->end) : 0;
  olm_cache_t *next = NULL;
  for (uint32_t index = cache ? cache->pending->timeline->index + 1 : 0; index < end && !next;)
    next = OLM_LOAD_ACQUIRE(table->caches[index++]);
  return next;
}

/* A range that moves merges only with ranges outside these bins. */
static void sweep_bins(const olm_bins_t *bins, olm_free_list_t *taker) {
  for (olm_range_t *range = olm_bins_from(bins, 0), *next; range; range = next) {
    next = olm_bins_after(bins, range);
    olm_fence_t fence = {range->list->timeline, range->epoch};
    if (olm_fence_passed(fence))
      olm_range_move(range, &range->arena->idle, 0);
    else if (taker && olm_timeline_happens_after(taker->timeline, fence))
      olm_range_move(range, taker, olm_timeline_latest(taker->timeline));
  }
}

void olm_queue_caches_sweep(olm_caches_t *caches, olm_cache_t *taker) {
  for (olm_cache_t *cache = NULL; (cache = olm_queue_caches_next(caches, cache));) {
    olm_lock(&cache->lock);
    olm_cache_flush_slots(cache, cache == taker ? SPARED_BYTES : 0);
    olm_cache_flush_ranges(cache, cache == taker);
    olm_lock(&cache->arena->lock);
    for (unsigned heap = 0; heap < OLM_HEAP_COUNT && cache != taker; heap++)
      sweep_bins(&cache->pending->bins[heap], taker ? taker->pending : NULL);
    olm_unlock(&cache->arena->lock);
    olm_unlock(&cache->lock);
  }
}

static bool has_ranges(olm_cache_t *cache) {
  olm_lock(&cache->arena->lock);
  bool found = olm_bins_from(&cache->pending->bins[OLM_HEAP_SMALL], 0) ||
               olm_bins_from(&cache->pending->bins[OLM_HEAP_LARGE], 0);
  olm_unlock(&cache->arena->lock);
  return found;
}

void olm_queue_caches_fences(olm_caches_t *caches, bool held_only, olm_fence_set_t *fences) {
  for (olm_cache_t *cache = NULL; (cache = olm_queue_caches_next(caches, cache));) {
    olm_lock(&cache->lock);
    uint64_t epoch = olm_cache_last_epoch(cache);
    if (!held_only || has_ranges(cache))
      epoch = olm_max(epoch, OLM_LOAD_RELAXED(cache->pending->last_epoch));
    olm_unlock(&cache->lock);
    olm_fence_set_add(fences, (olm_fence_t){cache->pending->timeline, epoch});
  }
}

void olm_queue_caches_destroy(olm_caches_t *caches) {
  olm_queue_table_t *table = OLM_LOAD_RELAXED(caches->by_queue);
  if (!table)
    return;
  for (uint32_t index = 0; index < OLM_LOAD_RELAXED(table->end); index++)
    olm_cache_destroy(OLM_LOAD_RELAXED(table->caches[index]));
  olm_table_unmap(table, sizeof *table);
}
