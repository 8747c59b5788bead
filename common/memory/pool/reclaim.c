#include "memory/pool/reclaim.h"

#include "base/error.h"
#include "memory/heap/policy.h"

void olm_reclaim_fences(olm_pool_t *pool, olm_fence_set_t *fences) {
  olm_queue_caches_fences(&pool->caches, true, fences);
  olm_deferred_fences(&pool->deferred, fences);
}

bool olm_reclaim_poll(olm_pool_t *pool, const olm_fence_set_t *fences) {
  bool pending = false;
  for (uint32_t i = 0; i < fences->count; i++)
    pending |= olm_fence_progress(olm_fence_set_at(fences, i), &pool->account.calls) ==
               OLM_PROGRESS_PENDING;
  return pending;
}

static void collect(olm_pool_t *pool, olm_cache_t *taker, bool everything) {
  olm_thread_caches_drain(&pool->caches, everything);
  olm_fence_set_t fences = {0};
  olm_queue_caches_fences(&pool->caches, false, &fences);
  olm_deferred_fences(&pool->deferred, &fences);
  olm_reclaim_poll(pool, &fences);
  olm_fence_set_clear(&fences);
  /* The taker gives up its own finished memory only where that could help: a segment must be idle
   * to be released, and a slab needs an idle range. */
  if (taker && (everything || !olm_backing_remaps(&pool->arena.backing)))
    olm_queue_caches_sweep(&pool->caches, NULL);
  olm_queue_caches_sweep(&pool->caches, taker);
  olm_deferred_sweep(&pool->deferred, taker ? taker->pending : NULL, everything);
}

void olm_reclaim_finished(olm_pool_t *pool, olm_cache_t *taker) {
  collect(pool, taker, false);
}

void olm_reclaim_everything(olm_pool_t *pool, olm_cache_t *taker) {
  collect(pool, taker, true);
  olm_slabs_trim(&pool->slabs);
}

ol_plugin_status_t olm_reclaim_release(olm_pool_t *pool, size_t keep, bool may_wait) {
  olm_backing_t *backing = &pool->arena.backing;
  olm_mutex_lock(&pool->account.grow);
  if (may_wait || olm_backing_remaps(backing) || !olm_regions_release_would_wait(&backing->regions))
    olm_arena_retire_idle(&pool->arena, keep);
  ol_plugin_status_t status = olm_backing_trim(backing, keep);
  olm_mutex_unlock(&pool->account.grow);
  /* Without the lock, as other threads must be able to grow while this one waits. */
  return status || !may_wait ? status : olm_regions_release(&backing->regions, true);
}

ol_plugin_status_t olm_reclaim_trim(olm_pool_t *pool, size_t keep, bool may_wait) {
  olm_reclaim_everything(pool, NULL);
  return olm_reclaim_release(pool, keep, may_wait);
}

ol_result_t olm_pool_trim(olm_pool_t *pool, size_t keep) {
  ol_result_t result = olm_plugin_result(olm_reclaim_trim(pool, keep, true));
  olm_arena_lower_peaks(&pool->arena, keep);
  return result;
}

ol_result_t olm_pool_set_limit(olm_pool_t *pool, size_t bytes) {
  size_t limit = bytes ? bytes : SIZE_MAX;
  /* Under the lock, so that no growth which saw the old limit is still to come. */
  olm_mutex_lock(&pool->account.grow);
  OLM_STORE_RELAXED(pool->account.limit, limit);
  OLM_STORE_RELAXED(pool->pooled_max,
                    olm_min(pool->unpooled_above, olm_account_ceiling(&pool->account)));
  olm_mutex_unlock(&pool->account.grow);
  /* The limit holds for growth in any case, so what cannot be released now is no failure. */
  if (OLM_LOAD_RELAXED(pool->account.reserved) > limit)
    olm_reclaim_trim(pool, limit, false);
  return OL_SUCCESS;
}
