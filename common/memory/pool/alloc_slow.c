#include "memory/pool/alloc_slow.h"

#include "base/error.h"
#include "memory/heap/policy.h"
#include "memory/pool/headroom.h"
#include "memory/pool/pressure.h"
#include "memory/pool/recovery.h"
#include "memory/pool/shed.h"
#include "memory/pool/upkeep.h"

/* A small pool grows until it holds the frees between two polls, or each allocation would poll. */
static olm_touch_t touch_for(const olm_search_t *search) {
  olm_pool_t *pool = search->args.pool;
  olm_thread_cache_t *own = search->own;
  if (!own)
    return OLM_TOUCH_ROUTINE;
  own->unpolled_bytes += search->args.size;
  if (own->unpolled_frees > 0 && own->unpolled_frees < OLM_FREES_TO_POLL && !search->queue &&
      own->unpolled_bytes + olm_pool_reserved(pool) < olm_pool_poll_bytes(pool) &&
      !olm_account_is_limited(&pool->account) && !OLM_LOAD_RELAXED(pool->caches.diverted))
    return OLM_TOUCH_NONE;
  own->unpolled_bytes = own->unpolled_frees = 0;
  return OLM_TOUCH_ROUTINE;
}

static bool is_bloated(olm_pool_t *pool) {
  size_t allowed = 2 * olm_live_recent_peak(&pool->caches.live);
  for (olm_arena_t *arena = NULL; (arena = olm_arenas_next(&pool->arenas, arena));)
    allowed += OLM_CONTENDED_SLACK;
  return olm_pool_reserved(pool) > allowed;
}

/* Each arena keeps its own peak, so threads that take turns could multiply the pool. */
static bool should_borrow(olm_pool_t *pool) {
  if (!olm_arenas_are_several(&pool->arenas))
    return false;
  if (olm_pool_reserved(pool) / 3 * 2 > olm_live_recent_peak(&pool->caches.live))
    olm_reclaim_excess(pool);
  return is_bloated(pool);
}

static ol_plugin_status_t find_memory(const olm_search_t *search) {
  olm_pool_t *pool = search->args.pool;
  ol_plugin_status_t status = olm_search_attempt(search, OLM_EFFORT_READY);
  if (status != OL_ERRC_OUT_OF_RESOURCES)
    return status;
  bool borrows = should_borrow(pool);
  bool stays_home = !borrows && search->args.size > OLM_SMALL_MAX;
  olm_queued_bytes_t queued = olm_reclaim_finished(
      pool, (olm_asker_t){touch_for(search), search->args.timeline, search->queue,
                          stays_home ? olm_search_home(search) : NULL});
  status = olm_search_attempt(search, borrows ? OLM_EFFORT_BORROWING : OLM_EFFORT_READY);
  if (status == OL_ERRC_OUT_OF_RESOURCES &&
      olm_pool_live(pool) + search->args.size <= olm_account_ceiling(&pool->account))
    status = olm_pressure_relieve(search, queued);
  if (status == OL_ERRC_OUT_OF_RESOURCES)
    status = olm_search_attempt(search, OLM_EFFORT_GROWING);
  if (status != OL_ERRC_OUT_OF_RESOURCES)
    return status;
  olm_plugin_take_reason(status, NULL, 0); /* it may be that of an older call */
  return olm_recover(search);
}

static void note_growth(const olm_search_t *search, size_t bytes) {
  olm_pool_t *pool = search->args.pool;
  if (search->queue)
    olm_queue_cache_note_growth(search->queue, bytes);
  if (bytes == 0)
    return;
  bool is_short = olm_headroom_note_growth(pool, bytes);
  if (is_short && !search->args.no_wait)
    olm_shed_all_like(pool);
  olm_upkeep_request(is_short);
}

static ol_result_t error_of(ol_plugin_status_t status) {
  if (status == OLM_ADDRESS_CLASH)
    return olm_error(OL_ERRC_BACKEND_FAILURE,
                     "the driver keeps returning addresses that another allocation has");
  return status == OLM_NO_HOST_MEMORY ? olm_error_no_host_memory() : olm_plugin_error(status);
}

ol_result_t olm_alloc_slow(const olm_search_t *search) {
  const olm_alloc_args_t *args = &search->args;
  olm_pool_t *pool = args->pool;
  if (args->alignment > OLM_MAX_ALIGNMENT)
    return olm_error(OL_ERRC_UNSUPPORTED, "the largest alignment is 1 GiB");
  if (olm_is_too_large(args))
    return olm_out_of_memory(args, "");

  size_t reserved = olm_pool_reserved(pool);
  ol_plugin_status_t status = find_memory(search);
  if (!status) {
    olm_live_add(&pool->caches.live, olm_thread_cache_tally(search->own), args->size);
    note_growth(search, olm_subtract(olm_pool_reserved(pool), reserved));
    return OL_SUCCESS;
  }
  /* The plugin's reason must be read before another call replaces it. */
  char reason[OLM_ERROR_TEXT_SIZE / 4] = "";
  ol_result_t error = status == OL_ERRC_OUT_OF_RESOURCES ? NULL : error_of(status);
  olm_plugin_take_reason(status, reason, sizeof reason);
  /* What was mapped for part of the block would be lost to the device's other users. */
  olm_reclaim_release(pool, reserved, false);
  note_growth(search, 0);
  return error ? error : olm_out_of_memory(args, reason);
}
