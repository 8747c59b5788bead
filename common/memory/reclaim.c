#include "memory/reclaim.h"

#include "base/error.h"
#include "memory/cache.h"
#include "memory/chunks.h"
#include "memory/lane.h"
#include "memory/memory.h"
#include "memory/parking.h"
#include "memory/regions.h"
#include "memory/segments.h"

void olm_reclaim_fences(olm_pool_t *pool, olm_fence_set_t *fences) {
  olm_lanes_fences(pool, true, fences);
  olm_parking_fences(pool, fences);
}

bool olm_reclaim_poll(olm_pool_t *pool, const olm_fence_set_t *fences) {
  bool pending = false;
  for (uint32_t i = 0; i < fences->count; i++)
    pending |=
        olm_fence_progress(olm_fence_set_at(fences, i), &pool->calls) == OLM_PROGRESS_PENDING;
  return pending;
}

static void collect(olm_pool_t *pool, olm_lane_t *taker, bool everything) {
  olm_caches_drain(pool, everything);
  olm_fence_set_t fences = {0};
  olm_lanes_fences(pool, false, &fences);
  olm_parking_fences(pool, &fences);
  olm_reclaim_poll(pool, &fences);
  olm_fence_set_clear(&fences);
  /* The taker gives up its own finished memory only where that could help: a segment must be idle
   * to be released, and a slab needs an idle range. */
  if (taker && (everything || !olm_pool_is_virtual(pool)))
    olm_lanes_sweep(pool, NULL);
  olm_lanes_sweep(pool, taker);
  olm_parking_sweep(pool, taker, everything);
}

void olm_reclaim_finished(olm_pool_t *pool, olm_lane_t *taker) {
  collect(pool, taker, false);
}

void olm_reclaim_everything(olm_pool_t *pool, olm_lane_t *taker) {
  collect(pool, taker, true);
  olm_slabs_trim(pool);
}

ol_plugin_status_t olm_reclaim_release(olm_pool_t *pool, size_t keep, bool may_wait) {
  ol_plugin_status_t status = 0;
  pthread_mutex_lock(&pool->grow);
  if (olm_pool_is_virtual(pool))
    status = olm_chunks_trim(pool, keep);
  else if (may_wait || !olm_regions_release_would_wait(pool))
    olm_segments_doom_idle(pool, keep);
  if (!status)
    status = olm_regions_release(pool, false);
  pthread_mutex_unlock(&pool->grow);
  /* Without the lock, as other threads must be able to grow while this one waits. */
  return status || !may_wait ? status : olm_regions_release(pool, true);
}

ol_plugin_status_t olm_reclaim_trim(olm_pool_t *pool, size_t keep, bool may_wait) {
  olm_reclaim_everything(pool, NULL);
  return olm_reclaim_release(pool, keep, may_wait);
}

size_t olm_reclaim_largest_free(olm_pool_t *pool) {
  size_t largest = 0;
  olm_lock(&pool->lock);
  for (const olm_heap_t *heap = pool->heaps; heap < pool->heaps + OLM_HEAP_COUNT; heap++) {
    const olm_bins_t *bins = &heap->idle;
    for (olm_block_t *range = olm_bins_from(bins, 0); range; range = olm_bins_after(bins, range))
      largest = olm_max(largest, range->size);
    if (heap->top)
      largest = olm_max(largest, heap->top->size);
  }
  /* A range of virtual addresses need not have memory under it. */
  size_t reserved = OLM_LOAD_RELAXED(pool->reserved);
  largest = olm_min(largest, reserved - olm_min(reserved, olm_pool_used(pool)));
  olm_unlock(&pool->lock);
  return largest;
}

ol_result_t olm_memory_trim(olm_device_t *device, ol_alloc_type_t type, size_t keep) {
  olm_pool_t *pool = device->pools[type];
  ol_result_t result = olm_plugin_result(olm_reclaim_trim(pool, keep, true));
  /* A trim ends a phase of the program: the slack of the next is measured from its own peak. */
  olm_lock(&pool->lock);
  pool->peak = olm_max(olm_min(pool->peak, keep), olm_pool_used(pool));
  for (olm_heap_t *heap = pool->heaps; heap < pool->heaps + OLM_HEAP_COUNT; heap++)
    heap->peak = olm_max(olm_min(heap->peak, keep), heap->used);
  olm_unlock(&pool->lock);
  return result;
}

ol_result_t olm_memory_set_limit(olm_device_t *device, ol_alloc_type_t type, size_t bytes) {
  olm_pool_t *pool = device->pools[type];
  size_t limit = bytes ? bytes : SIZE_MAX;
  /* Under the lock, so that no growth which saw the old limit is still to come. */
  pthread_mutex_lock(&pool->grow);
  OLM_STORE_RELAXED(pool->limit, limit);
  pthread_mutex_unlock(&pool->grow);
  /* The limit holds for growth in any case, so what cannot be released now is no failure. */
  if (OLM_LOAD_RELAXED(pool->reserved) > limit)
    olm_reclaim_trim(pool, limit, false);
  return OL_SUCCESS;
}
