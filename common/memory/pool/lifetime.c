/* Making and ending pools: at init and shutdown, at the program's call, and with their device. */
#include "base/error.h"
#include "base/settings.h"
#include "memory/pool/pressure.h"
#include "memory/pool/shed.h"
#include "memory/pool/upkeep.h"
#include "timeline/settle.h"

#define KNOWN_FLAGS                                                                                \
  (OL_MEM_POOL_FLAG_WHOLE_ALLOCATIONS | OL_MEM_POOL_FLAG_SHAREABLE |                               \
   OL_MEM_POOL_FLAG_NO_QUEUE_WAITS)

ol_result_t olm_memory_attach(olm_device_t *device) {
  olm_thread_caches_start();
  olm_upkeep_allow();
  uint32_t flags = olm_settings.whole_allocations ? OL_MEM_POOL_FLAG_WHOLE_ALLOCATIONS : 0;
  for (ol_alloc_type_t type = 0; type < OL_ALLOC_TYPE_LAST; type++) {
    ol_result_t error = olm_pool_open(device, type, flags, true, &device->pools[type]);
    if (error)
      return error;
  }
  olm_pool_t *pool = device->pools[OL_ALLOC_TYPE_DEVICE];
  olm_pool_store_limit(pool, olm_amount_of(olm_settings.limit, pool->account.capacity));
  return OL_SUCCESS;
}

static void dismiss_releasers(olm_pool_t *pool) {
  for (olm_arena_t *arena = NULL; (arena = olm_arenas_next(&pool->arenas, arena));)
    olm_releaser_dismiss(&arena->backing.regions.releaser);
}

void olm_memory_stop_threads(void) {
  olm_upkeep_stop();
  for (olm_pool_t *pool = NULL; (pool = olm_pool_next(pool));) {
    dismiss_releasers(pool);
    /* A thread may exit at any moment, and would then look at the fences of its open batch. */
    olm_thread_caches_drain(&pool->caches, false);
  }
}

void olm_memory_shut_down(void) {
  olm_thread_caches_shut_down();
  olm_pools_shut_down();
  olm_map_shut_down();
}

void olm_memory_abandon(void) {
  olm_thread_caches_abandon();
}

ol_result_t olm_pool_create(olm_device_t *device, const ol_mem_pool_desc_t *description,
                            olm_pool_t **created) {
  if (description->Flags & ~(uint32_t)KNOWN_FLAGS)
    return olm_error(OL_ERRC_INVALID_ENUMERATION, "%#x has unknown pool flags", description->Flags);
  if (description->Flags & OL_MEM_POOL_FLAG_SHAREABLE && description->Type == OL_ALLOC_TYPE_MANAGED)
    return olm_error(OL_ERRC_UNSUPPORTED, "managed memory cannot be shared between processes");
  ol_result_t error = olm_pool_open(device, description->Type, description->Flags, false, created);
  if (!error)
    olm_pool_store_limit(*created, description->Limit);
  return error;
}

ol_result_t olm_pool_destroy(olm_pool_t *pool) {
  if (pool->account.is_default)
    return olm_error(OL_ERRC_INVALID_ARGUMENT, "a default pool cannot be destroyed");
  if (!olm_pool_close(pool))
    return olm_pool_check_open(pool);
  olm_thread_caches_divert(&pool->caches, true);
  if (olm_shed(pool))
    olm_upkeep_request(true);
  return OL_SUCCESS;
}

typedef struct ending {
  void (*report)(const olm_block_info_t *block);
} ending_t;

static bool end_block(const olm_block_info_t *block, void *context) {
  const ending_t *ending = context;
  if (ending->report)
    ending->report(block);
  olm_memory_free_unused(block->base);
  return true;
}

static ol_plugin_status_t empty(olm_pool_t *pool) {
  /* Other devices' queues may be using host memory. It goes with the context in any case. */
  olm_pressure_drain(pool);
  olm_deferred_give_up(&pool->deferred);
  ol_plugin_status_t status = olm_reclaim_trim(pool, 0, OLM_TOUCH_NONE, true);
  olm_reclaim_addresses(pool, true);
  dismiss_releasers(pool);
  olm_reclaim_lower_peaks(pool, 0);
  olm_live_age(&pool->caches.live, true);
  OLM_STORE_RELAXED(pool->account.fair_share, SIZE_MAX);
  OLM_STORE_RELAXED(pool->growth_to_measure, 0);
  olm_shed(pool);
  return status;
}

ol_result_t olm_memory_reset(olm_device_t *device, void (*report)(const olm_block_info_t *block)) {
  ol_result_t error = OL_SUCCESS;
  for (olm_pool_t *pool = NULL; (pool = olm_pool_next(pool));) {
    if (pool->account.device != device || pool->state == OLM_POOL_SPARE)
      continue;
    olm_pool_iterate(pool, end_block, &(ending_t){report});
    ol_plugin_status_t status = empty(pool);
    if (!error)
      error = olm_plugin_result(status);
  }
  /* A visit that began before now might yet ask the driver about the device, or settle it. */
  olm_upkeep_pause();
  olm_upkeep_resume();
  olm_settle_wait(device, INT64_MAX);
  return error;
}
