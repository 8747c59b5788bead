#include "memory/pool/reclaim.h"

#include "base/error.h"
#include "memory/heap/policy.h"
#include "timeline/settle.h"

/* An idle device settles well within this, and a trim is not meant to wait for a busy one. */
enum { SETTLE_MILLISECONDS = 250 };

void olm_reclaim_fences(olm_pool_t *pool, olm_fence_set_t *fences) {
  olm_queue_caches_fences(&pool->caches, NULL, true, fences);
  olm_deferred_fences(&pool->deferred, fences);
  if (olm_quarantine_hooks)
    olm_quarantine_hooks->withheld(pool, fences);
}

olm_progress_t olm_reclaim_poll_one(olm_pool_t *pool, olm_fence_t fence, olm_asker_t asker) {
  return olm_fence_progress(fence, fence.timeline == asker.named ? OLM_TOUCH_NAMED : asker.touch,
                            &pool->account.calls);
}

bool olm_reclaim_poll(olm_pool_t *pool, const olm_fence_set_t *fences, olm_asker_t asker) {
  bool pending = false;
  for (uint32_t i = 0; i < fences->count; i++)
    pending |=
        olm_reclaim_poll_one(pool, olm_fence_set_at(fences, i), asker) == OLM_PROGRESS_PENDING;
  return pending;
}

static olm_queued_bytes_t collect(olm_pool_t *pool, olm_asker_t asker, bool everything) {
  olm_thread_caches_drain(&pool->caches, everything);
  if (asker.touch != OLM_TOUCH_NONE) {
    olm_fence_set_t fences = {0};
    olm_queue_caches_fences(&pool->caches, asker.only, false, &fences);
    olm_deferred_fences(&pool->deferred, &fences);
    olm_reclaim_poll(pool, &fences, asker);
    olm_fence_set_clear(&fences);
  }
  olm_queue_cache_t *taker = asker.taker;
  olm_deferred_sweep(&pool->deferred,
                     taker ? olm_cache_list(&taker->cache, OLM_LOAD_ACQUIRE(taker->cache.arena))
                           : NULL);
  /* The taker gives up its own finished memory only where that could help: a segment must be idle
   * to be released, and a slab needs an idle range. */
  if (taker && (everything || !olm_backing_remaps(&pool->arenas.first.backing)))
    olm_queue_cache_give_up_finished(taker);
  return olm_queue_caches_sweep(&pool->caches, taker, asker.only, everything);
}

olm_queued_bytes_t olm_reclaim_finished(olm_pool_t *pool, olm_asker_t asker) {
  return collect(pool, asker, false);
}

olm_queued_bytes_t olm_reclaim_everything(olm_pool_t *pool, olm_asker_t asker) {
  olm_queued_bytes_t left = collect(pool, asker, true);
  olm_slabs_trim(&pool->slabs);
  return left;
}

size_t olm_reclaim_retired_bytes(const olm_pool_t *pool) {
  size_t bytes = 0;
  for (const olm_arena_t *arena = NULL; (arena = olm_arenas_next(&pool->arenas, arena));)
    bytes += arena->backing.regions.retired_bytes;
  return bytes;
}

ol_plugin_status_t olm_reclaim_retired(olm_pool_t *pool, bool may_wait) {
  ol_plugin_status_t status = 0;
  for (olm_arena_t *arena = NULL; !status && (arena = olm_arenas_next(&pool->arenas, arena));)
    status = olm_regions_release(&arena->backing.regions, may_wait);
  return status;
}

ol_plugin_status_t olm_reclaim_release(olm_pool_t *pool, size_t keep, bool may_wait) {
  ol_plugin_status_t status = 0;
  olm_mutex_lock(&pool->account.grow);
  for (olm_arena_t *arena = NULL; !status && (arena = olm_arenas_next(&pool->arenas, arena));) {
    olm_arena_retire_idle(arena, keep);
    status = olm_backing_trim(&arena->backing, keep);
  }
  olm_mutex_unlock(&pool->account.grow);
  /* Without the lock, as other threads must be able to grow while this one waits. */
  return status ? status : olm_reclaim_retired(pool, may_wait);
}

ol_plugin_status_t olm_reclaim_trim(olm_pool_t *pool, size_t keep, olm_touch_t touch,
                                    bool may_wait) {
  olm_reclaim_everything(pool, (olm_asker_t){.touch = touch});
  return olm_reclaim_release(pool, keep, may_wait);
}

void olm_reclaim_excess(olm_pool_t *pool) {
  olm_mutex_lock(&pool->account.grow);
  for (olm_arena_t *arena = NULL; (arena = olm_arenas_next(&pool->arenas, arena));) {
    size_t keep = olm_subtract(olm_pool_reserved(pool), olm_arena_excess(arena));
    olm_arena_retire_idle(arena, keep);
    olm_backing_trim(&arena->backing, keep);
  }
  olm_mutex_unlock(&pool->account.grow);
  olm_reclaim_retired(pool, false);
}

void olm_reclaim_addresses(olm_pool_t *pool, bool may_wait) {
  olm_mutex_lock(&pool->account.grow);
  for (olm_arena_t *arena = NULL; (arena = olm_arenas_next(&pool->arenas, arena));) {
    olm_lock(&arena->lock);
    if (arena->backing.chunks.bytes == 0)
      olm_arena_retire_reservations(arena);
    olm_unlock(&arena->lock);
  }
  olm_mutex_unlock(&pool->account.grow);
  olm_reclaim_retired(pool, may_wait);
}

void olm_reclaim_lower_peaks(olm_pool_t *pool, size_t most) {
  for (olm_arena_t *arena = NULL; (arena = olm_arenas_next(&pool->arenas, arena));)
    olm_arena_lower_peaks(arena, most);
}

ol_result_t olm_pool_trim(olm_pool_t *pool, size_t keep) {
  olm_sharing_hooks->catch_up(olm_pool_reserved(pool) > keep ? OLM_TOUCH_URGENT : OLM_TOUCH_ROUTINE,
                              true);
  /* The second round takes what a wait for the device, which the first may start, has passed. */
  if (olm_pool_reserved(pool) > keep && OLM_LOAD_RELAXED(pool->queues->has_borrowed)) {
    olm_reclaim_finished(pool, (olm_asker_t){.touch = OLM_TOUCH_URGENT});
    for (uint32_t i = 0; i < olm_device_count; i++)
      olm_settle_wait(olm_devices[i], SETTLE_MILLISECONDS);
    olm_sharing_hooks->catch_up(OLM_TOUCH_ROUTINE, true);
  }
  olm_touch_t touch = olm_pool_reserved(pool) > keep ? OLM_TOUCH_URGENT : OLM_TOUCH_NONE;
  ol_result_t result = olm_plugin_result(olm_reclaim_trim(pool, keep, touch, true));
  olm_reclaim_lower_peaks(pool, keep);
  olm_live_age(&pool->caches.live, true);
  return result;
}

void olm_pool_set_limit(olm_pool_t *pool, size_t bytes) {
  olm_pool_store_limit(pool, bytes);
  /* The limit holds for growth in any case, so what cannot be released now is no failure. */
  if (bytes && olm_pool_reserved(pool) > bytes)
    olm_reclaim_trim(pool, bytes, OLM_TOUCH_URGENT, false);
}
