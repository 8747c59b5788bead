/* The registry of pools, and what each tells about itself. */
#include "memory/pool/pool.h"

#include "base/error.h"
#include "base/mode.h"
#include "base/settings.h"
#include "base/system.h"

#include <unistd.h>

static olm_mutex_t lock = OLM_MUTEX_INIT(OLM_RANK_POOLS); /* guards the next three */
static olm_pool_t *pools[OLM_MAX_POOLS];                  /* by index */
static _Atomic uint32_t pool_count; /* release, so the pools below it are read without the lock */
static uint32_t spare_count;

const olm_quarantine_hooks_t *olm_quarantine_hooks;
const olm_sharing_hooks_t *olm_sharing_hooks;

size_t olm_host_memory_size(void) {
  static _Atomic size_t size; /* relaxed */
  if (!OLM_LOAD_RELAXED(size))
    OLM_STORE_RELAXED(size, (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE));
  return OLM_LOAD_RELAXED(size);
}

static size_t capacity_of(const olm_device_t *device, ol_alloc_type_t type) {
  size_t own = olm_min(device->info.GlobalMemSize, SIZE_MAX / 64);
  if (type == OL_ALLOC_TYPE_DEVICE)
    return own;
  return olm_host_memory_size() + (type == OL_ALLOC_TYPE_HOST ? 0 : own);
}

static olm_pool_t *create(olm_device_t *device, ol_alloc_type_t type, uint32_t flags,
                          bool is_default) {
  olm_pool_t *pool = olm_calloc_lines(sizeof *pool);
  if (!pool)
    return NULL;
  uint32_t index = OLM_LOAD_RELAXED(pool_count);
  pool->unpooled_above = is_default ? olm_settings.pool_threshold : SIZE_MAX;
  bool has_slabs = !(flags & OL_MEM_POOL_FLAG_WHOLE_ALLOCATIONS);
  pool->queues = olm_queue_set_of(type == OL_ALLOC_TYPE_DEVICE ? device : NULL);
  pool->account = (olm_account_t){.pool_index = index,
                                  .device = device,
                                  .type = type,
                                  .flags = flags,
                                  .is_default = is_default,
                                  .capacity = capacity_of(device, type),
                                  .queues = pool->queues,
                                  .grow = OLM_MUTEX_INIT(OLM_RANK_GROW),
                                  .limit = SIZE_MAX,
                                  .fair_share = SIZE_MAX};
  /* A vendor's sanitizer can divide only a segment into blocks. */
  bool watched = olm_settings.check && device->ops->WatchBlock;
  olm_arenas_init(&pool->arenas, pool, &pool->account, olm_settings.virtual_memory && !watched);
  olm_slabs_init(&pool->slabs, &pool->arenas.first);
  olm_deferred_init(&pool->deferred);
  pool->caches =
      (olm_caches_t){.index = index,
                     .small_max = has_slabs ? olm_min(OLM_SMALL_MAX, pool->unpooled_above) : 0,
                     .slabs = &pool->slabs,
                     .arenas = &pool->arenas,
                     .deferred = &pool->deferred,
                     .live.lock.rank = OLM_RANK_LEAF};
  pools[index] = pool;
  OLM_STORE_RELEASE(pool_count, index + 1);
  return pool;
}

static olm_pool_t *take_spare(const olm_device_t *device, ol_alloc_type_t type, uint32_t flags) {
  for (olm_pool_t *pool = NULL; spare_count > 0 && (pool = olm_pool_next(pool));) {
    const olm_account_t *account = &pool->account;
    if (pool->state == OLM_POOL_SPARE && account->device == device && account->type == type &&
        account->flags == flags) {
      pool->state = OLM_POOL_OPEN;
      spare_count--;
      return pool;
    }
  }
  return NULL;
}

ol_result_t olm_pool_open(olm_device_t *device, ol_alloc_type_t type, uint32_t flags,
                          bool is_default, olm_pool_t **opened) {
  if (type == OL_ALLOC_TYPE_MANAGED && device->info.Flags & OL_PLUGIN_DEVICE_WHOLE_MANAGED)
    flags |= OL_MEM_POOL_FLAG_WHOLE_ALLOCATIONS;
  if (!olm_settings.queue_waits)
    flags |= OL_MEM_POOL_FLAG_NO_QUEUE_WAITS;
  olm_mutex_lock(&lock);
  bool is_full = OLM_LOAD_RELAXED(pool_count) == OLM_MAX_POOLS;
  olm_pool_t *pool = take_spare(device, type, flags);
  if (!pool && !is_full)
    pool = create(device, type, flags, is_default);
  olm_mutex_unlock(&lock);
  if (!pool)
    return is_full ? olm_error(OL_ERRC_OUT_OF_RESOURCES,
                               "%d pools exist already, or wait to be reused", OLM_MAX_POOLS)
                   : olm_error_no_host_memory();

  OLM_STORE_RELAXED(pool->account.calls, 0);
  OLM_STORE_RELAXED(pool->account.fair_share, SIZE_MAX);
  olm_pool_store_limit(pool, 0);
  olm_pool_reset_peaks(pool);
  olm_live_age(&pool->caches.live, true);
  olm_thread_caches_divert(&pool->caches, false);
  *opened = pool;
  return OL_SUCCESS;
}

void olm_pool_store_limit(olm_pool_t *pool, size_t bytes) {
  /* Under the lock, so that no growth which saw the old limit is still to come. */
  olm_mutex_lock(&pool->account.grow);
  OLM_STORE_RELAXED(pool->account.limit, bytes ? bytes : SIZE_MAX);
  OLM_STORE_RELAXED(pool->pooled_max,
                    olm_min(pool->unpooled_above, olm_account_ceiling(&pool->account)));
  const olm_arena_t *arena = &pool->arenas.first;
  size_t unit = olm_max(olm_backing_granule(&arena->backing), OLM_QUANTUM);
  size_t divided_max = olm_min(OLM_LOAD_RELAXED(pool->pooled_max),
                               OLM_LOAD_RELAXED(pool->account.limit) / unit * unit);
  OLM_STORE_RELAXED(pool->divided_max, arena->whole ? 0 : divided_max);
  olm_mutex_unlock(&pool->account.grow);
}

bool olm_pool_close(olm_pool_t *pool) {
  olm_mutex_lock(&lock);
  bool was_open = pool->state == OLM_POOL_OPEN;
  if (was_open)
    pool->state = OLM_POOL_CLOSED;
  olm_mutex_unlock(&lock);
  return was_open;
}

void olm_pool_recycle(olm_pool_t *pool) {
  olm_mutex_lock(&lock);
  bool is_empty = pool->state == OLM_POOL_CLOSED;
  for (olm_arena_t *arena = NULL; is_empty && (arena = olm_arenas_next(&pool->arenas, arena));)
    is_empty = olm_regions_are_gone(&arena->backing.regions);
  if (is_empty) {
    pool->state = OLM_POOL_SPARE;
    spare_count++;
  }
  olm_mutex_unlock(&lock);
}

void olm_pools_shut_down(void) {
  for (spare_count = 0; pool_count > 0;) {
    olm_pool_t *pool = pools[--pool_count];
    olm_queue_caches_destroy(&pool->caches);
    olm_deferred_destroy(&pool->deferred);
    olm_slabs_destroy(&pool->slabs);
    olm_arenas_destroy(&pool->arenas);
    olm_free(pool);
  }
}

olm_pool_t *olm_pool_next(const olm_pool_t *pool) {
  uint32_t index = pool ? pool->caches.index + 1 : 0;
  return index < OLM_LOAD_ACQUIRE(pool_count) ? pools[index] : NULL;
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

uint32_t olm_pool_flags(const olm_pool_t *pool) {
  return pool->account.flags;
}

ol_result_t olm_pool_check_open(const olm_pool_t *pool) {
  static const ol_error_struct_t destroyed = {OL_ERRC_INVALID_ARGUMENT,
                                              "the pool has been destroyed"};
  return pool->state == OLM_POOL_OPEN ? OL_SUCCESS : &destroyed;
}

ol_result_t olm_pool_check_device(olm_pool_t *pool) {
  olm_account_t *account = &pool->account;
  unsigned losses = olm_mode_word.losses;
  if (!account->device->ops->GetMemoryInfo || OLM_LOAD_RELAXED(pool->losses_checked) == losses)
    return OL_SUCCESS;
  uint64_t available;
  if (OLM_DRIVER_CALL(account, GetMemoryInfo, &available) == OL_PLUGIN_DEVICE_LOST)
    return olm_plugin_error(OL_PLUGIN_DEVICE_LOST);
  OLM_STORE_RELAXED(pool->losses_checked, losses);
  return OL_SUCCESS;
}

void olm_pool_get_stats(olm_pool_t *pool, ol_mem_stats_t *stats) {
  olm_live_sum_t live = olm_live_sum(&pool->caches.live);
  stats->LiveBytes = live.bytes;
  stats->LiveBlocks = live.blocks;
  stats->ReservedBytes = olm_pool_reserved(pool);
  stats->PeakReservedBytes = OLM_LOAD_RELAXED(pool->account.peak_reserved);
  /* A sum that was taken with calls in flight may have been too high. */
  stats->PeakLiveBytes =
      olm_max(olm_min(olm_live_peak(&pool->caches.live), stats->PeakReservedBytes), live.bytes);
  stats->WithheldBytes = OLM_LOAD_RELAXED(pool->withheld);
  stats->DriverCalls = OLM_LOAD_RELAXED(pool->account.calls);
  if (pool->account.type == OL_ALLOC_TYPE_DEVICE && pool->account.is_default)
    stats->DriverCalls += OLM_LOAD_RELAXED(pool->queues->calls);
}

void olm_pool_reset_peaks(olm_pool_t *pool) {
  olm_live_reset_peak(&pool->caches.live);
  olm_mutex_lock(&pool->account.grow);
  OLM_STORE_RELAXED(pool->account.peak_reserved, olm_pool_reserved(pool));
  olm_mutex_unlock(&pool->account.grow);
}
