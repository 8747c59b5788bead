#include "memory/place.h"

#include "memory/chunks.h"
#include "memory/lane.h"
#include "memory/segments.h"

enum { SECOND_CHOICES = 32 };

static olm_timeline_t *user_of(const olm_request_t *request) {
  return request->lane ? request->lane->timeline : NULL;
}

/* Takes the first place from `start` on that needs no driver call, trying at most `tries`. */
static olm_block_t *take_if_ready(const olm_request_t *request, olm_block_t *range, uintptr_t start,
                                  size_t tries) {
  olm_pool_t *pool = request->pool;
  if (OLM_UNLIKELY(!olm_heap_prepare(pool)))
    return NULL;
  while (olm_pool_is_virtual(pool)) {
    uintptr_t obstacle =
        olm_mappings_pin(pool, request->heap, start, start + request->size, user_of(request));
    if (OLM_LIKELY(!obstacle))
      break;
    start = olm_align_up(olm_max(obstacle, olm_block_base(range)), request->alignment);
    if (--tries == 0 || start + request->size >= olm_block_end(range))
      return NULL;
  }
  olm_block_t *block = olm_heap_carve(request, range, start);
  olm_heap_commit(block);
  return block;
}

static olm_block_t *take_top_if_ready(const olm_request_t *request) {
  uintptr_t start = olm_heap_top_start(request, 0);
  olm_block_t *top = request->pool->heaps[request->heap].top;
  return start ? take_if_ready(request, top, start, 1) : NULL;
}

static uintptr_t first_start(const olm_request_t *request, const olm_block_t *range) {
  return olm_align_up(olm_block_base(range), request->alignment);
}

/* Tries the fitting ranges in rising size. The ends come before the middle, which would leave
 * two holes. */
static olm_block_t *take_any_ready(const olm_request_t *request, const olm_bins_t *bins,
                                   size_t tries) {
  olm_block_t *block = NULL;
  for (olm_block_t *range = olm_bins_from(bins, olm_bin_of(request->size)); range && tries-- > 0;
       range = olm_bins_after(bins, range)) {
    if (!olm_range_fits(range, request->size, request->alignment))
      continue;
    uintptr_t last_start = (olm_block_end(range) - request->size) & ~(request->alignment - 1);
    if ((block = take_if_ready(request, range, first_start(request, range), 1)) ||
        (block = take_if_ready(request, range, last_start, 1)) ||
        (block = take_if_ready(request, range, first_start(request, range), SECOND_CHOICES)))
      break;
  }
  return block;
}

static __attribute__((noinline)) olm_block_t *take_elsewhere(const olm_request_t *request,
                                                             size_t tries) {
  olm_block_t *block = NULL;
  if (request->lane)
    block = take_any_ready(request, &request->lane->pending[request->heap], tries);
  if (!block)
    block = take_any_ready(request, &request->pool->heaps[request->heap].idle, tries);
  return block ? block : take_top_if_ready(request);
}

__attribute__((flatten)) olm_block_t *olm_place_ready(const olm_request_t *request) {
  olm_block_t *range = olm_heap_find(request);
  if (!range)
    return take_top_if_ready(request);
  if (olm_segment_is_too_good(range, request->size))
    return NULL;
  olm_block_t *block = take_if_ready(
      request, range, first_start(request, range),
      1); /* A remap costs as much as a thousand allocations, so a worse fit is better. */
  return OLM_LIKELY(block) ? block : take_elsewhere(request, SECOND_CHOICES);
}

olm_block_t *olm_place_anywhere(const olm_request_t *request) {
  olm_block_t *block = NULL;
  olm_request_t attempt = *request;
  for (unsigned i = 0; i < OLM_HEAP_COUNT && !block; i++) {
    attempt.heap = (request->heap + i) % OLM_HEAP_COUNT;
    if (attempt.lane)
      olm_heap_join(&attempt);
    block = take_elsewhere(&attempt, SIZE_MAX);
  }
  return block;
}

/* Carves the best fit whose mappings can all be used or replaced now. Needs the pool's lock. */
static olm_block_t *claim(const olm_request_t *request, olm_mapping_t **stale) {
  olm_pool_t *pool = request->pool;
  olm_block_t *set_aside = NULL;
  olm_block_t *range;
  uintptr_t start;
  uintptr_t floor = 0;
  for (;;) {
    range = olm_heap_find(request);
    start = range ? first_start(request, range) : olm_heap_top_start(request, floor);
    uintptr_t blocked_until =
        start ? olm_mappings_claim(pool, request->heap, start, start + request->size,
                                   user_of(request), stale)
              : 0;
    if (!blocked_until)
      break;
    if (range) {
      olm_bins_remove(olm_heap_bins(range), range);
      range->next = set_aside;
      set_aside = range;
    } else {
      floor = blocked_until;
    }
  }
  while (set_aside) {
    olm_block_t *restored = set_aside;
    set_aside = restored->next;
    olm_bins_insert(olm_heap_bins(restored), restored);
  }
  if (!start)
    return NULL;
  return olm_heap_carve(request, range ? range : pool->heaps[request->heap].top, start);
}

static ol_plugin_status_t place_virtual(const olm_request_t *request, olm_block_t **out) {
  olm_pool_t *pool = request->pool;
  ol_plugin_status_t status = olm_chunks_reserve_addresses(pool, request->heap);
  if (status)
    return status;
  olm_mapping_t *stale = NULL;
  olm_lock(&pool->lock);
  bool prepared = olm_heap_prepare(pool);
  /* Mapping most of a block only to find that the rest cannot be had is slow. */
  bool hopeless =
      olm_pool_used(pool) + request->size > olm_min(OLM_LOAD_RELAXED(pool->limit), pool->capacity);
  olm_block_t *block = prepared && !hopeless ? claim(request, &stale) : NULL;
  olm_unlock(&pool->lock);
  if (!block)
    return prepared ? OL_ERRC_OUT_OF_RESOURCES : OLM_NO_HOST_MEMORY;

  status = olm_chunks_back(block, user_of(request), stale);
  olm_lock(&pool->lock);
  if (status) {
    olm_heap_undo_carve(block, block->lane, block->epoch);
  } else {
    olm_heap_commit(block);
    *out = block;
  }
  olm_unlock(&pool->lock);
  return status;
}

ol_plugin_status_t olm_place_growing(const olm_request_t *request, olm_block_t **out) {
  olm_pool_t *pool = request->pool;
  olm_lock(&pool->lock);
  if (request->lane && !olm_heap_find(request))
    olm_heap_join(request);
  olm_block_t *block = olm_place_ready(request);
  olm_unlock(&pool->lock);
  if (block) {
    *out = block;
    return 0;
  }
  if (olm_pool_is_virtual(pool))
    return place_virtual(request, out);
  return olm_segments_grow(request, out);
}
