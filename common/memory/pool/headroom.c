#include "memory/pool/headroom.h"

#define LARGEST_HEADROOM (1024 * OLM_MIB)
enum { HEADROOMS_IN_DEVICE = 32, ALLOWANCES_IN_HEADROOM = 8 };

static size_t headroom_of(const olm_pool_t *pool) {
  return olm_min(pool->account.capacity / HEADROOMS_IN_DEVICE, LARGEST_HEADROOM);
}

size_t olm_headroom_idle_allowance(const olm_pool_t *pool) {
  return headroom_of(pool) / ALLOWANCES_IN_HEADROOM;
}

/* It keeps count for all of the device's. */
static olm_pool_t *default_of(const olm_pool_t *pool) {
  return pool->account.device->pools[OL_ALLOC_TYPE_DEVICE];
}

static bool ask(const olm_pool_t *pool, olm_counter_t *calls, size_t *available) {
  const olm_device_t *device = pool->account.device;
  if (olm_account_is_ram(&pool->account) || !device->ops->GetMemoryInfo)
    return false;
  uint64_t bytes = 0;
  olm_count(calls, 1);
  if (device->ops->GetMemoryInfo(device->handle, &bytes))
    return false;
  *available = olm_min(bytes, pool->account.capacity);
  return true;
}

bool olm_headroom_ask(olm_pool_t *pool, size_t *available) {
  return ask(pool, &pool->account.calls, available);
}

void olm_headroom_update_diversion(olm_pool_t *pool) {
  bool diverted = pool->state != OLM_POOL_OPEN ||
                  olm_pool_reserved(pool) > OLM_LOAD_RELAXED(pool->account.fair_share);
  if (diverted != OLM_LOAD_RELAXED(pool->caches.diverted))
    olm_thread_caches_divert(&pool->caches, diverted);
}

static bool measure(olm_pool_t *pool, olm_counter_t *calls) {
  size_t available = pool->account.capacity;
  ask(pool, calls, &available);
  size_t headroom = headroom_of(pool);
  olm_pool_t *keeper = default_of(pool);
  /* Half, since other processes grow too. Asking costs as much as growing. */
  OLM_STORE_RELAXED(keeper->growth_to_measure, (int64_t)(olm_subtract(available, headroom) / 2));
  bool is_near = available < 2 * headroom;
  if (!is_near && OLM_LOAD_RELAXED(keeper->account.fair_share) == SIZE_MAX)
    return false;
  for (olm_pool_t *other = NULL; (other = olm_pool_next(other));) {
    if (other->queues != pool->queues)
      continue;
    size_t share = olm_subtract(olm_pool_reserved(other) + available, headroom);
    OLM_STORE_RELAXED(other->account.fair_share, is_near ? share : SIZE_MAX);
    olm_headroom_update_diversion(other);
  }
  return available < headroom;
}

bool olm_headroom_measure(olm_pool_t *pool) {
  return measure(pool, &pool->account.calls);
}

void olm_headroom_watch(olm_pool_t *pool) {
  measure(pool, NULL);
}

bool olm_headroom_note_growth(olm_pool_t *pool, size_t bytes) {
  return !olm_account_is_ram(&pool->account) &&
         atomic_fetch_sub_explicit(&default_of(pool)->growth_to_measure, (int64_t)bytes,
                                   memory_order_relaxed) < (int64_t)bytes &&
         olm_headroom_measure(pool);
}
