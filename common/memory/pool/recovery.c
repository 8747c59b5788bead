#include "memory/pool/recovery.h"

#include "base/error.h"
#include "base/system.h"
#include "memory/heap/policy.h"
#include "memory/pool/headroom.h"
#include "memory/pool/reclaim.h"

#include <stdio.h>

/* Other threads may take what recovery frees, and free more into their caches meanwhile. If they
 * take the frees that it waited for, it goes on for the seconds. */
enum { RECOVERY_ROUNDS = 4, CONTEST_SECONDS = 2 };

static olm_asker_t asker_of(const olm_search_t *search) {
  return (olm_asker_t){search->args.no_wait ? OLM_TOUCH_ROUTINE : OLM_TOUCH_URGENT,
                       search->args.timeline, search->queue, NULL};
}

/* Whether another pool's memory could help: only if it is the driver that refuses, not the limit.
 */
static bool could_help(const olm_pool_t *other, const olm_alloc_args_t *args) {
  const olm_account_t *account = &args->pool->account;
  bool competes = other->account.device == account->device ||
                  (olm_account_is_ram(account) && olm_account_is_ram(&other->account));
  return competes && olm_pool_reserved(other) > 0 &&
         olm_account_room(account) / 2 >= args->size + args->alignment;
}

/* Idle chunks of the block's own arena need no releasing: an attempt remaps or replaces them. */
static bool could_help_itself(const olm_search_t *search) {
  const olm_pool_t *pool = search->args.pool;
  return OLM_LOAD_RELAXED(pool->arenas.first.backing.has_segments) ||
         olm_arenas_are_several(&pool->arenas) || olm_search_is_unpooled(search) ||
         olm_reclaim_retired_bytes(pool) > 0;
}

/* Gathers all that is free, then tries. With `may_wait`, releases may wait for the device. */
static ol_plugin_status_t gather_and_attempt(const olm_search_t *search, bool may_wait) {
  olm_pool_t *pool = search->args.pool;
  if (olm_quarantine_hooks && !search->args.no_wait)
    olm_quarantine_hooks->release();
  if (!search->args.no_wait)
    olm_sharing_hooks->catch_up(OLM_TOUCH_URGENT, may_wait);
  olm_reclaim_everything(pool, asker_of(search));
  ol_plugin_status_t status = olm_search_attempt(search, OLM_EFFORT_ANYWHERE);
  if (status != OL_ERRC_OUT_OF_RESOURCES)
    return status;
  bool released = may_wait;
  for (olm_pool_t *other = NULL; (other = olm_pool_next(other));) {
    if (other == pool ? !could_help_itself(search) : !could_help(other, &search->args))
      continue;
    size_t reserved = olm_pool_reserved(other);
    olm_reclaim_trim(other, 0, asker_of(search).touch, may_wait);
    released |= olm_pool_reserved(other) != reserved;
  }
  return released ? olm_search_attempt(search, OLM_EFFORT_ANYWHERE) : status;
}

/* Has the block's queue wait for other queues, one at a time, so that the caller need not. */
static ol_plugin_status_t chain_queues(const olm_search_t *search, const olm_fence_set_t *fences) {
  olm_timeline_t *timeline = search->queue->cache.timeline;
  ol_plugin_status_t status = OL_ERRC_OUT_OF_RESOURCES;
  for (uint32_t i = 0; i < fences->count && status == OL_ERRC_OUT_OF_RESOURCES; i++) {
    olm_fence_t fence = olm_fence_set_at(fences, i);
    if (!olm_fence_allows(fence, timeline) &&
        olm_timeline_wait_for(timeline, fence, &search->args.pool->account.calls))
      status = gather_and_attempt(search, false);
  }
  return status;
}

/* Polls rather than waits, since whichever queue moves first may be the one that helps, and the
 * others may be held by the caller itself. */
static ol_plugin_status_t wait_pending(const olm_search_t *search, const olm_fence_set_t *fences) {
  for (olm_nap_t nap = {0};; olm_nap(&nap)) {
    bool pending = olm_reclaim_poll(search->args.pool, fences, asker_of(search));
    ol_plugin_status_t status = gather_and_attempt(search, false);
    if (status != OL_ERRC_OUT_OF_RESOURCES || !pending)
      return status;
  }
}

/* What no wait would bring back. */
static size_t bytes_in_use(olm_pool_t *pool) {
  size_t freed = olm_quarantine_hooks ? olm_quarantine_hooks->withheld(pool, NULL) : 0;
  return olm_subtract(olm_pool_live(pool), freed) + OLM_LOAD_RELAXED(pool->withheld) +
         OLM_LOAD_RELAXED(pool->deferred.behind_graphs.bytes) +
         olm_queue_caches_sweep(&pool->caches, NULL, NULL, true).in_graphs;
}

/* Whether the block would fit if all pending frees had finished. */
static bool could_fit(const olm_alloc_args_t *args) {
  if (bytes_in_use(args->pool) + args->size > olm_account_ceiling(&args->pool->account))
    return false;
  size_t available;
  if (!olm_headroom_ask(args->pool, &available))
    return true;
  for (olm_pool_t *other = NULL; (other = olm_pool_next(other));)
    if (other->account.device == args->pool->account.device &&
        other->account.type != OL_ALLOC_TYPE_HOST && olm_pool_reserved(other) > 0)
      available += olm_subtract(olm_pool_reserved(other), bytes_in_use(other));
  return available >= args->size;
}

/* `contested` is set if frees have come back, so that another thread must have taken them. */
static ol_plugin_status_t recover_once(const olm_search_t *search, bool *contested) {
  olm_pool_t *pool = search->args.pool;
  ol_plugin_status_t status = gather_and_attempt(search, false);
  if (status != OL_ERRC_OUT_OF_RESOURCES || search->args.no_wait || !could_fit(&search->args))
    return status;
  /* Only what is pending now is waited for, so that a busy program cannot keep us here. */
  olm_fence_set_t fences = {0};
  olm_reclaim_fences(pool, &fences);
  if (search->queue && !olm_quarantine_hooks &&
      !(pool->account.flags & OL_MEM_POOL_FLAG_NO_QUEUE_WAITS))
    status = chain_queues(search, &fences);
  bool quarantined = olm_quarantine_hooks && olm_quarantine_hooks->withheld(pool, NULL) > 0;
  for (olm_pool_t *other = NULL; (other = olm_pool_next(other));)
    if (could_help(other, &search->args))
      olm_reclaim_fences(other, &fences);
  if (status == OL_ERRC_OUT_OF_RESOURCES)
    status = wait_pending(search, &fences);
  *contested = (fences.count > 0 || quarantined) && olm_fence_set_allows(&fences, NULL);
  olm_fence_set_clear(&fences);
  return status == OL_ERRC_OUT_OF_RESOURCES ? gather_and_attempt(search, true) : status;
}

ol_plugin_status_t olm_recover(const olm_search_t *search) {
  int64_t deadline = olm_seconds_now() + CONTEST_SECONDS;
  for (int rounds = 0; rounds < RECOVERY_ROUNDS;) {
    bool contested = false;
    ol_plugin_status_t status = recover_once(search, &contested);
    if (status != OL_ERRC_OUT_OF_RESOURCES)
      return status;
    rounds = contested && olm_seconds_now() <= deadline ? 0 : rounds + 1;
  }
  return OL_ERRC_OUT_OF_RESOURCES;
}

static size_t largest_block(const olm_alloc_args_t *args) {
  return olm_backing_largest(&args->pool->arenas.first.backing,
                             args->size > args->pool->unpooled_above);
}

bool olm_is_too_large(const olm_alloc_args_t *args) {
  return args->size > olm_min(olm_account_ceiling(&args->pool->account), largest_block(args));
}

static size_t largest_free(olm_pool_t *pool) {
  size_t largest = 0;
  olm_mutex_lock(&pool->account.grow);
  for (olm_arena_t *arena = NULL; (arena = olm_arenas_next(&pool->arenas, arena));)
    largest = olm_max(largest, olm_arena_largest_free(arena));
  olm_mutex_unlock(&pool->account.grow);
  return largest;
}

static const char *advice_for(const olm_alloc_args_t *args) {
  olm_pool_t *pool = args->pool;
  if (args->size > largest_block(args) && largest_block(args) < pool->account.capacity)
    return "; the device allows no single allocation this large";
  if (olm_is_too_large(args))
    return "";
  if (OLM_LOAD_RELAXED(pool->withheld) > 0)
    return "; importers still have blocks that were freed here";
  olm_fence_set_t fences = {0};
  olm_queue_caches_fences(&pool->caches, NULL, true, &fences);
  olm_deferred_fences(&pool->deferred, &fences);
  const char *advice =
      olm_fence_set_has_graph(&fences) ? "; graphs hold freed memory until they are destroyed" : "";
  for (uint32_t i = 0; i < fences.count; i++) {
    olm_fence_t fence = olm_fence_set_at(&fences, i);
    if (!olm_timeline_is(fence.timeline, OLM_TIMELINE_GRAPH) &&
        olm_reclaim_poll_one(pool, fence,
                             (olm_asker_t){OLM_TOUCH_ROUTINE, args->timeline, NULL, NULL}) ==
            OLM_PROGRESS_UNKNOWN)
      advice =
          "; freed memory waits for a stream that olmem may not touch now: call olSyncQueue on "
          "it outside a capture, or olSyncDevice, or olAnnounceCaptures";
  }
  olm_fence_set_clear(&fences);
  return advice;
}

ol_result_t olm_out_of_memory(const olm_alloc_args_t *args, const char *reason) {
  olm_pool_t *pool = args->pool;
  const olm_account_t *account = &pool->account;
  char free_bytes[48] = "";
  size_t available;
  if (!olm_is_too_large(args) && olm_headroom_ask(pool, &available))
    (void)snprintf(free_bytes, sizeof free_bytes, ", which has %zu bytes free", available);
  return olm_error(
      OL_ERRC_OUT_OF_RESOURCES,
      "out of memory: requested %zu bytes, live %zu, reserved %zu, limit %zu%s, largest "
      "free %zu, on device %u (%.40s)%s%s%s%s",
      args->size, olm_pool_live(pool), olm_pool_reserved(pool), olm_account_ceiling(account),
      OLM_LOAD_RELAXED(account->limit) > account->capacity ? " (the capacity)" : "",
      largest_free(pool), account->device->index, account->device->info.Name, free_bytes,
      advice_for(args), *reason ? "; the driver said: " : "", reason);
}
