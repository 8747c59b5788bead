#include "memory/segments.h"

#include "memory/regions.h"

#define SEGMENT_UNIT (2 * OLM_MIB)

size_t olm_segments_largest(const olm_pool_t *pool) {
  size_t largest = pool->device->info.MaxMemAllocSize;
  return pool->type != OL_ALLOC_TYPE_HOST && largest ? largest : SIZE_MAX;
}

static void discard(olm_region_t *region) {
  olm_pool_t *pool = region->pool;
  olm_lock(&pool->lock);
  olm_region_doom(region);
  olm_unlock(&pool->lock);
  olm_regions_release(pool, false);
}

/* Asks for `size` rounded up to `unit`, or for no more than it if that fails; then the padding. */
static ol_plugin_status_t allocate(olm_pool_t *pool, size_t size, size_t unit, size_t padding,
                                   size_t alignment, olm_region_t **region) {
  size_t most = olm_min(olm_pool_room(pool), olm_segments_largest(pool));
  size_t needed = size + padding;
  if (needed > most)
    return OL_ERRC_OUT_OF_RESOURCES;
  size_t wanted = olm_min(olm_align_up(size, unit) + padding, most);
  alignment = olm_min(alignment, pool->trusted_alignment);
  ol_plugin_status_t status = olm_region_allocate(pool, wanted, alignment, region);
  if (status == OL_ERRC_OUT_OF_RESOURCES && wanted > needed)
    status = olm_region_allocate(pool, needed, alignment, region);
  return status;
}

/* A region that holds `size` bytes at the alignment, whatever the driver does with the wish. */
static ol_plugin_status_t allocate_aligned(olm_pool_t *pool, size_t size, size_t unit,
                                           size_t alignment, olm_region_t **out) {
  if (alignment <= pool->trusted_alignment) {
    olm_region_t *region = NULL;
    ol_plugin_status_t status = allocate(pool, size, unit, 0, alignment, &region);
    if (status)
      return status;
    if (region->base % alignment != 0 && region->size >= SEGMENT_UNIT)
      pool->trusted_alignment = region->base & -region->base;
    if (olm_align_up(region->base, alignment) + size <= region->base + region->size) {
      *out = region;
      return 0;
    }
    discard(region);
  }
  return allocate(pool, size, unit, alignment, alignment, out);
}

static size_t doomed_bytes(const olm_pool_t *pool) {
  size_t bytes = 0;
  for (const olm_region_t *region = OLM_LOAD_RELAXED(pool->doomed); region; region = region->next)
    bytes += region->reservation ? 0 : region->size;
  return bytes;
}

/* Takes the idle segments out of their bins, and lists them from the largest down. */
static olm_block_t *take_idle(olm_pool_t *pool) {
  olm_block_t *list = NULL;
  for (olm_heap_t *heap = pool->heaps; heap < pool->heaps + OLM_HEAP_COUNT; heap++) {
    for (olm_block_t *range = olm_bins_from(&heap->idle, 0), *next; range; range = next) {
      next = olm_bins_after(&heap->idle, range);
      if (range->below || range->above)
        continue;
      olm_bins_remove(&heap->idle, range);
      range->next = list;
      list = range;
    }
  }
  return list;
}

void olm_segments_doom_idle(olm_pool_t *pool, size_t keep) {
  olm_lock(&pool->lock);
  size_t reserved = OLM_LOAD_RELAXED(pool->reserved);
  size_t staying = reserved - olm_min(reserved, doomed_bytes(pool));
  for (olm_block_t *range = take_idle(pool), *next; range; range = next) {
    next = range->next;
    /* A segment stays if a smaller one would clear the excess by itself. */
    if (staying <= keep || (next && next->size >= staying - keep)) {
      olm_bins_insert(olm_heap_bins(range), range);
      continue;
    }
    staying -= olm_min(staying, range->region->size);
    olm_region_doom(range->region);
    olm_heap_drop(range);
  }
  olm_unlock(&pool->lock);
}

ol_plugin_status_t olm_segments_grow(const olm_request_t *request, olm_block_t **block) {
  olm_pool_t *pool = request->pool;
  olm_lock(&pool->lock);
  size_t step = olm_pool_step(pool, request->heap, 0);
  size_t budget = olm_min(olm_pool_budget(pool, request->size), OLM_LOAD_RELAXED(pool->limit));
  olm_unlock(&pool->lock);
  size_t unit = request->heap == OLM_HEAP_FINE ? step : SEGMENT_UNIT;
  size_t keep = budget - olm_min(budget, olm_align_up(request->size, unit));
  if (OLM_LOAD_RELAXED(pool->reserved) > keep && !olm_regions_release_would_wait(pool)) {
    olm_segments_doom_idle(pool, keep);
    olm_regions_release(pool, false);
  }

  olm_region_t *region = NULL;
  ol_plugin_status_t status =
      allocate_aligned(pool, request->size, unit, request->alignment, &region);
  if (status)
    return status;
  uintptr_t base = olm_align_up(region->base, OLM_QUANTUM);
  size_t size = (region->base + region->size - base) / OLM_QUANTUM * OLM_QUANTUM;
  bool prepared = olm_map_prepare(base, size);
  olm_lock(&pool->lock);
  prepared = prepared && olm_heap_prepare(pool);
  if (prepared) {
    olm_block_t *range = olm_heap_add(pool, request->heap, region, base, size);
    olm_bins_insert(olm_heap_bins(range), range);
    *block = olm_heap_carve(request, range, olm_align_up(base, request->alignment));
    olm_heap_commit(*block);
  }
  olm_unlock(&pool->lock);
  if (!prepared)
    discard(region);
  return prepared ? 0 : OLM_NO_HOST_MEMORY;
}

ol_plugin_status_t olm_segments_take_direct(olm_pool_t *pool, size_t size, size_t alignment,
                                            olm_block_t **out) {
  olm_regions_release(pool, false);
  olm_region_t *region = NULL;
  ol_plugin_status_t status = allocate_aligned(pool, size, 1, alignment, &region);
  if (status)
    return status;
  olm_block_t *block = NULL;
  olm_lock(&pool->lock);
  if (olm_heap_prepare(pool)) {
    block = olm_heap_add(pool, OLM_HEAP_LARGE, region, olm_align_up(region->base, alignment), size);
    block->free = false;
    block->direct = true;
    olm_region_set_direct(region, block);
  }
  olm_unlock(&pool->lock);
  if (!block) {
    discard(region);
    return OLM_NO_HOST_MEMORY;
  }
  *out = block;
  return 0;
}
