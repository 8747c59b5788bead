/* The life of pools, and their statistics. */
#include "memory/pool/pool.h"

#include "base/error.h"
#include "base/settings.h"
#include "base/system.h"
#include "memory/cache/uses.h"

#include <unistd.h>

/* By index. Written during init and shutdown only. */
static olm_pool_t *pools[OLM_MAX_POOLS];
static uint32_t pool_count;

static size_t capacity_of(const olm_device_t *device, ol_alloc_type_t type) {
  size_t host = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
  size_t own = olm_min(device->info.GlobalMemSize, SIZE_MAX / 64);
  if (type == OL_ALLOC_TYPE_DEVICE)
    return own;
  return type == OL_ALLOC_TYPE_HOST ? host : host + own;
}

static olm_pool_t *create_pool(olm_device_t *device, ol_alloc_type_t type) {
  olm_pool_t *pool = olm_calloc_lines(sizeof *pool);
  if (!pool)
    return NULL;
  bool on_device = type == OL_ALLOC_TYPE_DEVICE;
  size_t capacity = capacity_of(device, type);
  size_t limit = on_device ? olm_amount_of(olm_settings.limit, capacity) : 0;
  pool->unpooled_above = olm_settings.pool_threshold;
  pool->small_max = olm_min(OLM_SMALL_MAX, pool->unpooled_above);
  pool->queues = olm_queue_set_of(on_device ? device : NULL);
  pool->account = (olm_account_t){.device = device,
                                  .type = type,
                                  .capacity = capacity,
                                  .queues = pool->queues,
                                  .grow = OLM_MUTEX_INIT(OLM_RANK_GROW),
                                  .limit = limit ? limit : SIZE_MAX};
  pool->pooled_max = olm_min(pool->unpooled_above, olm_account_ceiling(&pool->account));
  /* A vendor's sanitizer can divide only a segment into blocks. */
  bool watched = olm_settings.check && device->ops->WatchBlock;
  olm_arena_init(&pool->arena, pool, &pool->account, olm_settings.virtual_memory && !watched);
  olm_slabs_init(&pool->slabs, &pool->arena);
  olm_deferred_init(&pool->deferred);
  pool->caches =
      (olm_caches_t){.index = pool_count, .slabs = &pool->slabs, .deferred = &pool->deferred};
  pools[pool_count++] = pool;
  return pool;
}

ol_result_t olm_memory_attach(olm_device_t *device) {
  olm_thread_caches_start();
  for (ol_alloc_type_t type = 0; type < OL_ALLOC_TYPE_LAST; type++)
    if (!(device->pools[type] = create_pool(device, type)))
      return olm_error_no_host_memory();
  return OL_SUCCESS;
}

void olm_memory_shut_down(void) {
  olm_thread_caches_shut_down();
  while (pool_count > 0) {
    olm_pool_t *pool = pools[--pool_count];
    olm_queue_caches_destroy(&pool->caches);
    olm_deferred_destroy(&pool->deferred);
    olm_slabs_destroy(&pool->slabs);
    olm_arena_destroy(&pool->arena);
    olm_free(pool);
  }
  olm_map_shut_down();
}

void olm_memory_abandon(void) {
  olm_thread_caches_abandon();
}

olm_pool_t *olm_pool_next(const olm_pool_t *pool) {
  uint32_t index = pool ? pool->caches.index + 1 : 0;
  return index < pool_count ? pools[index] : NULL;
}

uint32_t olm_pool_index(const olm_pool_t *pool) {
  return pool->caches.index;
}

olm_device_t *olm_pool_device(const olm_pool_t *pool) {
  return pool->account.device;
}

ol_alloc_type_t olm_pool_type(const olm_pool_t *pool) {
  return pool->account.type;
}

/* With calls in flight a free may be seen without its allocation. */
static uint64_t at_least_zero(uint64_t sum) {
  return (int64_t)sum < 0 ? 0 : sum;
}

void olm_pool_get_stats(olm_pool_t *pool, ol_mem_stats_t *stats) {
  olm_counters_t live = {0};
  olm_thread_caches_sum(&pool->caches, &live);
  for (olm_cache_t *cache = NULL; (cache = olm_queue_caches_next(&pool->caches, cache));)
    olm_counters_add(&live, OLM_LOAD_RELAXED(cache->counters.bytes),
                     OLM_LOAD_RELAXED(cache->counters.blocks));
  stats->LiveBytes = at_least_zero(live.bytes);
  stats->LiveBlocks = at_least_zero(live.blocks);
  stats->ReservedBytes = OLM_LOAD_RELAXED(pool->account.reserved);
  stats->PeakReservedBytes = OLM_LOAD_RELAXED(pool->account.peak_reserved);
  stats->DriverCalls = OLM_LOAD_RELAXED(pool->account.calls);
  if (pool->account.type == OL_ALLOC_TYPE_DEVICE)
    stats->DriverCalls += OLM_LOAD_RELAXED(pool->queues->calls);
}

bool olm_memory_find(const void *address, olm_block_info_t *info) {
  olm_block_t block;
  if (!olm_lookup_inside((uintptr_t)address, &block))
    return false;
  *info = (olm_block_info_t){.base = (void *)block.base,
                             .size = block.requested,
                             .pool = block.pool,
                             .device = block.pool->account.device,
                             .type = block.pool->account.type,
                             .queue = olm_queue_id_queue(olm_state_queue_id(block.seen))};
  return true;
}

bool (*olm_find_callers_block)(const void *address, olm_block_info_t *info) = olm_memory_find;

ol_result_t olm_memory_record_use(const void *address, olm_timeline_t *timeline) {
  return olm_uses_record((uintptr_t)address, OLM_LOAD_ACQUIRE(timeline->queue_id), false);
}

ol_result_t olm_memory_set_queue(const void *address, olm_timeline_t *timeline) {
  return olm_uses_record((uintptr_t)address, timeline ? OLM_LOAD_ACQUIRE(timeline->queue_id) : 0,
                         true);
}
