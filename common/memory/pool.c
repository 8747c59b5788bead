/* The life of pools, their sizing policy and their statistics. */
#include "base/error.h"
#include "base/settings.h"
#include "memory/cache.h"
#include "memory/chunks.h"
#include "memory/lane.h"
#include "memory/memory.h"
#include "memory/parking.h"
#include "memory/regions.h"
#include "memory/slab.h"

#include <unistd.h>

/* A driver call costs the same whatever its size, but a chunk cannot be split: so a heap grows in
 * steps that are a small share of it, and a far smaller share of a limit, which chunks that are
 * only partly in use would otherwise fill. */
#define SMALLEST_STEP (2 * OLM_MIB)
#define STEPS_IN_HEAP 32
#define STEPS_IN_LIMIT 1024

/* Segments cannot be remapped, and releasing one is dearer, so they get more slack. */
#define VIRTUAL_SLACK 0.025
#define SEGMENT_SLACK 0.05
/* With less slack than this a small pool would remap without end. */
#define LEAST_SLACK_STEPS 2

/* Written during init and shutdown only. */
static olm_device_t *devices[OLM_MAX_DEVICES];

static size_t amount_of(olm_amount_t amount, size_t whole) {
  double share = amount.share * (double)whole;
  return share < (double)(SIZE_MAX / 2) ? (size_t)share + amount.bytes : SIZE_MAX / 2;
}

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
  pool->direct_above = olm_settings.pool_threshold;
  pool->small_max = olm_min(OLM_SMALL_MAX, pool->direct_above);
  pool->domain = on_device ? device->domain : &olm_all_queues;
  pool->index = device->index * OL_ALLOC_TYPE_LAST + type;
  pool->type = type;
  pool->device = device;
  pool->capacity = capacity_of(device, type);
  /* Drivers align whole megabytes better than they promise to, so try without padding first. */
  pool->trusted_alignment = olm_max(device->info.Alignment, OLM_PAGE_SIZE);
  /* A vendor's sanitizer can divide only a plain allocation into blocks. */
  bool watched = olm_settings.check && device->ops->WatchBlock;
  if (on_device && olm_settings.virtual_memory && !watched &&
      device->info.Flags & OL_PLUGIN_DEVICE_VIRTUAL_MEMORY)
    pool->granule_shift = olm_log2(olm_max(device->info.Granularity, SMALLEST_STEP));
  size_t limit = on_device ? amount_of(olm_settings.limit, pool->capacity) : 0;
  OLM_STORE_RELAXED(pool->limit, limit ? limit : SIZE_MAX);
  pthread_mutex_init(&pool->grow, NULL);
  return pool;
}

ol_result_t olm_memory_attach(olm_device_t *device) {
  olm_caches_start();
  devices[device->index] = device;
  device->domain = olm_calloc_lines(sizeof *device->domain);
  if (!device->domain)
    return olm_error_no_host_memory();
  device->domain->device = device;
  for (ol_alloc_type_t type = 0; type < OL_ALLOC_TYPE_LAST; type++) {
    device->pools[type] = create_pool(device, type);
    if (!device->pools[type])
      return olm_error_no_host_memory();
  }
  return OL_SUCCESS;
}

olm_pool_t *olm_pool_next(const olm_pool_t *pool) {
  for (uint32_t index = pool ? pool->index + 1 : 0; index < OLM_MAX_POOLS; index++) {
    const olm_device_t *device = devices[index / OL_ALLOC_TYPE_LAST];
    if (device && device->pools[index % OL_ALLOC_TYPE_LAST])
      return device->pools[index % OL_ALLOC_TYPE_LAST];
  }
  return NULL;
}

static void destroy_pool(olm_pool_t *pool) {
  olm_lanes_destroy(pool);
  olm_parking_destroy(pool);
  olm_slabs_destroy(pool);
  olm_chunks_destroy(pool);
  olm_regions_destroy(pool);
  olm_heaps_destroy(pool);
  pthread_mutex_destroy(&pool->grow);
  olm_free(pool);
}

void olm_memory_shut_down(void) {
  olm_caches_shut_down();
  olm_timelines_shut_down();
  for (uint32_t index = 0; index < OLM_MAX_DEVICES; index++) {
    olm_device_t *device = devices[index];
    if (!device)
      continue;
    for (ol_alloc_type_t type = 0; type < OL_ALLOC_TYPE_LAST; type++) {
      if (device->pools[type])
        destroy_pool(device->pools[type]);
      device->pools[type] = NULL;
    }
    olm_free(device->domain);
    device->domain = NULL;
    devices[index] = NULL;
  }
  olm_map_shut_down();
}

void olm_pool_add_reserved(olm_pool_t *pool, size_t size) {
  size_t reserved = atomic_fetch_add_explicit(&pool->reserved, size, memory_order_relaxed) + size;
  OLM_STORE_RELAXED(pool->peak_reserved, olm_max(OLM_LOAD_RELAXED(pool->peak_reserved), reserved));
}

void olm_pool_drop_reserved(olm_pool_t *pool, size_t size) {
  atomic_fetch_sub_explicit(&pool->reserved, size, memory_order_relaxed);
}

size_t olm_pool_step(const olm_pool_t *pool, unsigned heap, size_t extra) {
  size_t peak = olm_max(pool->heaps[heap].peak, pool->heaps[heap].used + extra);
  size_t step = olm_min(peak / STEPS_IN_HEAP, OLM_LOAD_RELAXED(pool->limit) / STEPS_IN_LIMIT);
  step = olm_max(olm_min(step, OLM_LARGEST_CHUNK), SMALLEST_STEP);
  return (size_t)1 << olm_max(olm_log2(step), pool->granule_shift);
}

size_t olm_pool_budget(const olm_pool_t *pool, size_t extra) {
  size_t peak = olm_max(pool->peak, olm_pool_used(pool) + extra);
  olm_amount_t usual = {.share = olm_pool_is_virtual(pool) ? VIRTUAL_SLACK : SEGMENT_SLACK};
  size_t slack = amount_of(olm_settings.slack.set ? olm_settings.slack : usual, peak);
  size_t least = LEAST_SLACK_STEPS * olm_pool_step(pool, OLM_HEAP_LARGE, extra);
  return peak + olm_min(olm_max(slack, least), SIZE_MAX / 2);
}

void olm_memory_get_stats(olm_device_t *device, ol_alloc_type_t type, ol_mem_stats_t *stats) {
  olm_pool_t *pool = device->pools[type];
  olm_tally_t live = {0};
  olm_caches_sum(pool, &live);
  for (olm_lane_t *lane = OLM_LOAD_ACQUIRE(pool->lanes); lane; lane = lane->next)
    olm_tally_add(&live, OLM_LOAD_RELAXED(lane->tally.bytes), OLM_LOAD_RELAXED(lane->tally.blocks));
  /* With calls in flight a free may be seen without its allocation. */
  stats->LiveBytes = (int64_t)OLM_LOAD_RELAXED(live.bytes) < 0 ? 0 : OLM_LOAD_RELAXED(live.bytes);
  stats->LiveBlocks =
      (int64_t)OLM_LOAD_RELAXED(live.blocks) < 0 ? 0 : OLM_LOAD_RELAXED(live.blocks);
  stats->ReservedBytes = OLM_LOAD_RELAXED(pool->reserved);
  stats->PeakReservedBytes = OLM_LOAD_RELAXED(pool->peak_reserved);
  stats->DriverCalls = OLM_LOAD_RELAXED(pool->calls);
  if (type == OL_ALLOC_TYPE_DEVICE)
    stats->DriverCalls += OLM_LOAD_RELAXED(device->domain->calls);
}
