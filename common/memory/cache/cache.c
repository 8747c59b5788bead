#include "memory/cache/cache.h"

#include "base/system.h"

#include <string.h>

/* A magazine starts with room for about this many bytes, within the two counts. */
enum { MAGAZINE_BYTES = 128 << 10, FEWEST_SLOTS = 8, MOST_SLOTS = 64 };

static size_t magazine_size(unsigned size_class) {
  return olm_min(olm_max(MAGAZINE_BYTES / olm_class_size(size_class), FEWEST_SLOTS), MOST_SLOTS);
}

static size_t count_of(const olm_magazine_t *magazine) {
  return (size_t)(magazine->top - magazine->bottom);
}

olm_cache_t *olm_cache_create(olm_caches_t *shared, unsigned shard, olm_timeline_t *timeline) {
  olm_cache_t *cache = olm_calloc_lines(sizeof *cache + (timeline ? sizeof(olm_free_list_t) : 0));
  if (!cache)
    return NULL;
  cache->lock.rank = OLM_RANK_CACHE;
  cache->shared = shared;
  cache->arena = shared->slabs->arena;
  cache->shard = shard;
  if (timeline) {
    cache->pending = (olm_free_list_t *)(cache + 1);
    cache->pending->timeline = timeline;
  }
  return cache;
}

void olm_cache_destroy(olm_cache_t *cache) {
  if (!cache)
    return;
  for (unsigned size_class = 0; size_class < OLM_CLASS_COUNT; size_class++)
    olm_free(cache->magazines[size_class].bottom);
  olm_batch_destroy(OLM_LOAD_RELAXED(cache->batch));
  olm_free(cache);
}

static bool enlarge(olm_magazine_t *magazine, unsigned size_class) {
  size_t count = count_of(magazine);
  size_t capacity = olm_max(2 * count, magazine_size(size_class));
  /* Not by realloc: a line shared with another cache's magazine would slow both. */
  olm_slot_t *slots = olm_calloc_lines(capacity * sizeof *slots);
  if (!slots)
    return false;
  if (count > 0)
    memcpy(slots, magazine->bottom, count * sizeof *slots);
  olm_free(magazine->bottom);
  *magazine = (olm_magazine_t){slots + count, slots, slots + capacity};
  return true;
}

static void free_oldest(olm_magazine_t *magazine, size_t count) {
  olm_slots_free(magazine->bottom, count);
  magazine->top -= count;
  memmove(magazine->bottom, magazine->bottom + count, count_of(magazine) * sizeof(olm_slot_t));
}

bool olm_cache_refill(olm_cache_t *cache, unsigned size_class) {
  olm_magazine_t *magazine = &cache->magazines[size_class];
  if (!magazine->bottom && !enlarge(magazine, size_class))
    return false;
  olm_deferred_collect(cache->shared->deferred);
  magazine->top += olm_slabs_take(cache->shared->slabs, size_class, cache->shard, magazine->bottom,
                                  magazine_size(size_class) / 2);
  return magazine->top != magazine->bottom;
}

bool olm_cache_make_room(olm_cache_t *cache, unsigned size_class) {
  olm_magazine_t *magazine = &cache->magazines[size_class];
  if (!magazine->bottom || cache->pending)
    return enlarge(magazine, size_class);
  /* The older half goes, or it would pin its slabs for ever. */
  free_oldest(magazine, count_of(magazine) / 2);
  return true;
}

void olm_cache_flush_slots(olm_cache_t *cache, size_t spared_bytes) {
  uint64_t completed =
      cache->pending ? OLM_LOAD_ACQUIRE(cache->pending->timeline->completed) : UINT64_MAX;
  for (unsigned size_class = 0; size_class < OLM_CLASS_COUNT; size_class++) {
    olm_magazine_t *magazine = &cache->magazines[size_class];
    if (count_of(magazine) * olm_class_size(size_class) <= spared_bytes)
      continue;
    /* Epochs rise towards the top, so a stalled queue's slots are not looked at over and over. */
    size_t passed = 0;
    while (passed < count_of(magazine) && magazine->bottom[passed].epoch <= completed)
      passed++;
    if (passed > 0)
      free_oldest(magazine, passed);
  }
}

uint64_t olm_cache_last_epoch(const olm_cache_t *cache) {
  const olm_range_t *range = OLM_LOAD_RELAXED(cache->last_freed);
  uint64_t epoch = 0;
  for (; range; range = range->next)
    epoch = olm_max(epoch, range->epoch);
  /* Racing frees may be out of order, but a slot that holds up others comes to the bottom. */
  for (const olm_magazine_t *at = cache->magazines; at < cache->magazines + OLM_CLASS_COUNT; at++)
    if (count_of(at) > 0)
      epoch = olm_max(epoch, olm_max(at->bottom->epoch, at->top[-1].epoch));
  return epoch;
}

/* Merging ties a finished free to later work, and under a limit others may be left waiting for it.
 * So there a queue's frees merge only when it allocates again, which needs them merged. */
static bool defers_merging(const olm_cache_t *cache) {
  return cache->pending && OLM_LOAD_RELAXED(cache->arena->account->limit) != SIZE_MAX;
}

/* Needs the arena's lock too. */
static inline bool free_last_freed(olm_cache_t *cache, bool eagerly) {
  for (olm_range_t *range = OLM_LOAD_RELAXED(cache->last_freed), *next; range; range = next) {
    next = range->next;
    if (!cache->pending)
      olm_range_free(range);
    else if (!olm_range_free_pending(range, cache->pending, eagerly))
      return false;
    OLM_STORE_RELAXED(cache->last_freed, next);
  }
  return true;
}

OLM_NOINLINE olm_range_t *olm_cache_take_from_arena(olm_cache_t *cache,
                                                    const olm_range_request_t *request) {
  olm_deferred_collect(cache->shared->deferred);
  olm_lock(&request->arena->lock);
  free_last_freed(cache, true);
  olm_range_t *range = olm_fit_ready(request);
  cache->last_taken = range;
  olm_unlock(&request->arena->lock);
  return range;
}

OLM_NOINLINE bool olm_cache_displace_range(olm_cache_t *cache) {
  if (defers_merging(cache))
    return true;
  olm_lock(&cache->arena->lock);
  bool freed = free_last_freed(cache, true);
  olm_unlock(&cache->arena->lock);
  return freed;
}

static void replace_batch(olm_cache_t *cache, olm_batch_t *fresh) {
  if (OLM_LOAD_RELAXED(cache->batch))
    olm_deferred_add_batch(cache->shared->deferred, OLM_LOAD_RELAXED(cache->batch));
  OLM_STORE_RELAXED(cache->batch, fresh);
}

void olm_cache_flush_ranges(olm_cache_t *cache, bool for_owner) {
  replace_batch(cache, NULL);
  olm_lock(&cache->arena->lock);
  free_last_freed(cache, for_owner || !defers_merging(cache));
  olm_unlock(&cache->arena->lock);
}

bool olm_cache_defer_slot(olm_cache_t *cache, const olm_queue_set_t *queues, olm_slot_t slot) {
  olm_batch_t *batch = OLM_LOAD_RELAXED(cache->batch);
  /* While the version stands no queue has a new epoch, so the batch's fences are still right. */
  uint64_t version = OLM_LOAD_ACQUIRE(queues->version);
  if (!batch || batch->slot_count == OLM_BATCH_SLOTS || cache->batch_version != version) {
    batch = olm_calloc(1, sizeof *batch);
    if (!batch || !olm_queue_set_fences(queues, &batch->fences)) {
      olm_batch_destroy(batch);
      return false;
    }
    replace_batch(cache, batch);
    cache->batch_version = version;
  }
  batch->slots[batch->slot_count++] = slot;
  return true;
}
