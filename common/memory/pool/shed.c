#include "memory/pool/shed.h"

#include "memory/heap/policy.h"
#include "memory/pool/headroom.h"
#include "memory/pool/reclaim.h"

/* A peak has fallen, or a working pool is too large, only by more than this share. */
enum { TOLERANCE_SHARE = 8 };

/* Waiting for the whole device spoils no capture if the program gives notice of them all. */
static olm_touch_t touch_for(const olm_pool_t *pool) {
  return pool->account.type == OL_ALLOC_TYPE_DEVICE && olm_captures_announced(pool->account.device)
             ? OLM_TOUCH_URGENT
             : OLM_TOUCH_ROUTINE;
}

static bool shed_closed(olm_pool_t *pool) {
  olm_reclaim_trim(pool, 0, touch_for(pool), false);
  olm_reclaim_addresses(pool, false);
  olm_reclaim_lower_peaks(pool, 0);
  olm_pool_recycle(pool);
  return pool->state == OLM_POOL_CLOSED;
}

static bool shed_past_share(olm_pool_t *pool) {
  size_t reserved = olm_pool_reserved(pool);
  size_t keep = olm_max(OLM_LOAD_RELAXED(pool->account.fair_share),
                        olm_pool_live(pool) + olm_headroom_idle_allowance(pool));
  if (reserved > keep)
    olm_reclaim_trim(pool, keep, OLM_TOUCH_ROUTINE, false);
  if (olm_pool_reserved(pool) < reserved)
    olm_headroom_measure(pool);
  return olm_pool_reserved(pool) > OLM_LOAD_RELAXED(pool->account.fair_share);
}

static bool shed_leftovers(olm_pool_t *pool) {
  olm_reclaim_finished(pool, (olm_asker_t){.touch = OLM_TOUCH_ROUTINE});
  olm_reclaim_retired(pool, false);
  if (OLM_LOAD_RELAXED(pool->deferred.behind_queues.bytes) == 0)
    return false;
  OLM_STORE_RELAXED(pool->has_leftovers, true);
  return true;
}

bool olm_shed(olm_pool_t *pool) {
  olm_pool_state_t state = pool->state;
  if (state == OLM_POOL_SPARE)
    return false;
  bool more = state == OLM_POOL_CLOSED ? shed_closed(pool) : shed_past_share(pool);
  if (atomic_exchange_explicit(&pool->has_leftovers, false, memory_order_relaxed))
    more |= shed_leftovers(pool);
  else if (olm_reclaim_retired_bytes(pool) > 0)
    olm_reclaim_retired(pool, false);
  olm_headroom_update_diversion(pool);
  return more;
}

void olm_shed_all_like(const olm_pool_t *pool) {
  for (olm_pool_t *other = NULL; (other = olm_pool_next(other));)
    if (other->queues == pool->queues)
      olm_shed(other);
}

static size_t budget_for(olm_pool_t *pool, size_t peak) {
  olm_arena_t *arena = &pool->arenas.first;
  olm_lock(&arena->lock);
  size_t budget = peak ? olm_policy_budget(arena, peak) : 0;
  olm_unlock(&arena->lock);
  return budget;
}

void olm_shed_decayed(olm_pool_t *pool) {
  olm_live_age(&pool->caches.live, false);
  size_t peak = olm_live_recent_peak(&pool->caches.live);
  size_t last_peak = pool->last_recent_peak;
  pool->last_recent_peak = peak;
  size_t reserved = olm_pool_reserved(pool);
  if (olm_subtract(reserved, olm_pool_live(pool)) > olm_headroom_idle_allowance(pool) &&
      !olm_account_is_ram(&pool->account))
    olm_headroom_watch(pool);

  /* A job whose blocks always take more than the budget loses its idle memory only now and then. */
  size_t budget = budget_for(pool, peak);
  bool has_fallen = peak < last_peak - last_peak / TOLERANCE_SHARE;
  bool is_over = reserved > budget + (peak > olm_pool_live(pool) ? budget / TOLERANCE_SHARE : 0);
  pool->periods_over_budget = is_over ? pool->periods_over_budget + 1 : 0;
  if (!has_fallen && pool->periods_over_budget <= OLM_RECENT_PERIODS)
    return;
  pool->periods_over_budget = 0;
  olm_reclaim_everything(pool, (olm_asker_t){.touch = touch_for(pool)});
  olm_reclaim_lower_peaks(pool, peak);
  olm_reclaim_release(pool, budget_for(pool, peak), false);
}
