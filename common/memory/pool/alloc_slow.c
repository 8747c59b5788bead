#include "memory/pool/alloc_slow.h"

#include "base/error.h"
#include "memory/heap/policy.h"
#include "memory/pool/reclaim.h"

#include <inttypes.h>
#include <time.h>

/* Other threads may take what recovery frees, and free more into their caches meanwhile. If they
 * take the frees that it waited for, it goes on for the seconds. */
enum { RECOVERY_ROUNDS = 4, CONTEST_SECONDS = 2 };
enum { FIRST_NAP_NANOSECONDS = 10000, LONGEST_NAP_NANOSECONDS = 500000 };

const olm_quarantine_hooks_t *olm_quarantine_hooks;

typedef enum effort {
  READY,    /* only what needs no driver */
  GROWING,  /* remapping and growth too */
  ANYWHERE, /* and then any place at all */
} effort_t;

typedef struct search {
  olm_alloc_args_t args;
  olm_cache_t *queue_cache;
  void **out;
} search_t;

static ol_plugin_status_t fit(const olm_range_request_t *request, effort_t effort,
                              olm_range_t **out) {
  olm_arena_t *arena = request->arena;
  ol_plugin_status_t status = OL_ERRC_OUT_OF_RESOURCES;
  if (effort != READY) {
    olm_mutex_lock(&arena->account->grow);
    status = olm_fit_growing(request, out);
    olm_mutex_unlock(&arena->account->grow);
  }
  if (status != OL_ERRC_OUT_OF_RESOURCES || effort == GROWING)
    return status;
  olm_lock(&arena->lock);
  *out = effort == READY ? olm_fit_ready(request) : olm_fit_anywhere(request);
  olm_unlock(&arena->lock);
  return *out ? 0 : status;
}

static ol_plugin_status_t take_slot(const search_t *search, unsigned size_class, effort_t effort) {
  olm_slabs_t *slabs = &search->args.pool->slabs;
  unsigned shard = search->queue_cache ? search->queue_cache->shard : olm_thread_cache_shard();
  olm_slot_t slot;
  if (!olm_slabs_take(slabs, size_class, effort == ANYWHERE ? OLM_ANY_SHARD : shard, &slot, 1)) {
    olm_range_request_t request = olm_slabs_request(slabs, size_class, shard);
    olm_range_t *range = NULL;
    ol_plugin_status_t status = fit(&request, effort, &range);
    if (status)
      return status;
    if (!olm_slabs_add(slabs, range, size_class, shard, &slot))
      return OLM_NO_HOST_MEMORY;
  }
  void *address = olm_slot_make_live(slot, search->args.size, olm_alloc_queue_id(&search->args));
  if (!address) {
    olm_slots_free(&slot, 1);
    return OLM_NO_HOST_MEMORY;
  }
  *search->out = address;
  return 0;
}

/* Also where the limit has room for the block, but not for what the pool would round it up to. */
static bool is_unpooled(const olm_alloc_args_t *args) {
  olm_pool_t *pool = args->pool;
  size_t range = olm_range_request(&pool->arena, NULL, args->size, 0).size;
  return args->size > pool->unpooled_above ||
         olm_align_up(range, olm_backing_granule(&pool->arena.backing)) >
             OLM_LOAD_RELAXED(pool->account.limit);
}

static ol_plugin_status_t take_unpooled(const olm_alloc_args_t *args, effort_t effort,
                                        olm_range_t **out) {
  if (effort == READY)
    return OL_ERRC_OUT_OF_RESOURCES;
  size_t natural = olm_min(args->size & -args->size, OLM_QUANTUM);
  size_t alignment = olm_max(args->alignment ? args->alignment : natural, OLM_MIN_ALIGNMENT);
  olm_mutex_lock(&args->pool->account.grow);
  ol_plugin_status_t status = olm_fit_unpooled(&args->pool->arena, args->size, alignment, out);
  olm_mutex_unlock(&args->pool->account.grow);
  return status;
}

static ol_plugin_status_t attempt(const search_t *search, effort_t effort) {
  const olm_alloc_args_t *args = &search->args;
  size_t slot_size = olm_pool_slot_size(args->pool, args->size, args->alignment);
  bool unpooled = is_unpooled(args);
  if (slot_size <= OLM_SMALL_MAX && !unpooled) {
    ol_plugin_status_t status = take_slot(search, olm_class_of(slot_size), effort);
    /* Where no slab fits, one page may: one that is pending on the block's own queue, too. */
    if (status != OL_ERRC_OUT_OF_RESOURCES || effort != ANYWHERE)
      return status;
  }
  olm_free_list_t *pending = search->queue_cache ? search->queue_cache->pending : NULL;
  olm_range_request_t request =
      olm_range_request(&args->pool->arena, pending, args->size, args->alignment);
  olm_range_t *range = NULL;
  ol_plugin_status_t status =
      unpooled ? take_unpooled(args, effort, &range) : fit(&request, effort, &range);
  if (!status)
    *search->out = olm_alloc_finish(args, pending, range);
  return status;
}

/* Whether another pool's memory could help: only if it is the driver that refuses, not the limit.
 */
static bool could_help(const olm_pool_t *other, const olm_alloc_args_t *args) {
  return other->account.device == args->pool->account.device &&
         olm_account_room(&args->pool->account) / 2 >= args->size + args->alignment;
}

/* Gathers all that is free, then tries. With `may_wait`, releases may wait for the device. */
static ol_plugin_status_t gather_and_attempt(const search_t *search, bool may_wait) {
  olm_pool_t *pool = search->args.pool;
  if (olm_quarantine_hooks && !search->args.no_wait)
    olm_quarantine_hooks->release();
  olm_reclaim_everything(pool, search->queue_cache);
  ol_plugin_status_t status = attempt(search, ANYWHERE);
  if (status != OL_ERRC_OUT_OF_RESOURCES)
    return status;
  /* Idle chunks need no releasing: the attempt has remapped or replaced them. */
  bool own_too = !olm_backing_remaps(&pool->arena.backing) || is_unpooled(&search->args) ||
                 OLM_LOAD_RELAXED(pool->arena.backing.regions.retired_bytes);
  bool released = false;
  for (olm_pool_t *other = NULL; (other = olm_pool_next(other));) {
    if (other == pool ? !own_too : !could_help(other, &search->args))
      continue;
    size_t reserved = OLM_LOAD_RELAXED(other->account.reserved);
    olm_reclaim_trim(other, 0, may_wait);
    released |= OLM_LOAD_RELAXED(other->account.reserved) != reserved;
  }
  return released ? attempt(search, ANYWHERE) : status;
}

/* Has the block's queue wait for other queues, one at a time, so that the caller need not. */
static ol_plugin_status_t chain_queues(const search_t *search, const olm_fence_set_t *fences) {
  olm_timeline_t *timeline = search->args.timeline;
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
static ol_plugin_status_t wait_pending(const search_t *search, const olm_fence_set_t *fences) {
  struct timespec nap = {.tv_nsec = FIRST_NAP_NANOSECONDS};
  for (;;) {
    bool pending = olm_reclaim_poll(search->args.pool, fences);
    ol_plugin_status_t status = gather_and_attempt(search, false);
    if (status != OL_ERRC_OUT_OF_RESOURCES || !pending)
      return status;
    nanosleep(&nap, NULL);
    if (nap.tv_nsec < LONGEST_NAP_NANOSECONDS)
      nap.tv_nsec += nap.tv_nsec / 2;
  }
}

/* `contested` is set if frees have come back, so that another thread must have taken them. */
static ol_plugin_status_t recover_once(const search_t *search, bool *contested) {
  olm_pool_t *pool = search->args.pool;
  ol_plugin_status_t status = gather_and_attempt(search, false);
  if (status != OL_ERRC_OUT_OF_RESOURCES || search->args.no_wait)
    return status;
  /* Only what is pending now is waited for, so that a busy program cannot keep us here. */
  olm_fence_set_t fences = {0};
  olm_reclaim_fences(pool, &fences);
  if (search->queue_cache)
    status = chain_queues(search, &fences);
  bool quarantined = olm_quarantine_hooks && olm_quarantine_hooks->withheld(pool, &fences) > 0;
  for (olm_pool_t *other = NULL; (other = olm_pool_next(other));)
    if (could_help(other, &search->args))
      olm_reclaim_fences(other, &fences);
  if (status == OL_ERRC_OUT_OF_RESOURCES)
    status = wait_pending(search, &fences);
  *contested = (fences.count > 0 || quarantined) && olm_fence_set_allows(&fences, NULL);
  olm_fence_set_clear(&fences);
  return status == OL_ERRC_OUT_OF_RESOURCES ? gather_and_attempt(search, true) : status;
}

static bool fits_beside_live_blocks(const olm_alloc_args_t *args) {
  ol_mem_stats_t stats;
  olm_pool_get_stats(args->pool, &stats);
  size_t freed = olm_quarantine_hooks ? olm_quarantine_hooks->withheld(args->pool, NULL) : 0;
  return olm_subtract(stats.LiveBytes, freed) + args->size <=
         olm_account_ceiling(&args->pool->account);
}

static ol_plugin_status_t recover(const search_t *search) {
  int64_t deadline = olm_seconds_now() + CONTEST_SECONDS;
  for (int rounds = 0; rounds < RECOVERY_ROUNDS;) {
    bool contested = false;
    ol_plugin_status_t status = recover_once(search, &contested);
    if (status != OL_ERRC_OUT_OF_RESOURCES)
      return status;
    bool again =
        contested && fits_beside_live_blocks(&search->args) && olm_seconds_now() <= deadline;
    rounds = again ? 0 : rounds + 1;
  }
  return OL_ERRC_OUT_OF_RESOURCES;
}

static size_t largest_block(const olm_alloc_args_t *args) {
  return olm_backing_largest(&args->pool->arena.backing, args->size > args->pool->unpooled_above);
}

static ol_result_t out_of_memory(const olm_alloc_args_t *args) {
  const olm_account_t *account = &args->pool->account;
  ol_mem_stats_t stats;
  olm_pool_get_stats(args->pool, &stats);
  bool past_largest = args->size > largest_block(args) && largest_block(args) < account->capacity;
  return olm_error(OL_ERRC_OUT_OF_RESOURCES,
                   "out of memory: requested %zu bytes, live %" PRIu64 ", reserved %" PRIu64
                   ", limit %zu%s, largest free %zu%s",
                   args->size, stats.LiveBytes, stats.ReservedBytes, olm_account_ceiling(account),
                   OLM_LOAD_RELAXED(account->limit) > account->capacity ? " (the capacity)" : "",
                   olm_arena_largest_free(&args->pool->arena),
                   past_largest ? "; the device allows no single allocation this large" : "");
}

static ol_result_t error_of(ol_plugin_status_t status) {
  if (status == OLM_ADDRESS_CLASH)
    return olm_error(OL_ERRC_BACKEND_FAILURE,
                     "the driver keeps returning addresses that another allocation has");
  return status == OLM_NO_HOST_MEMORY ? olm_error_no_host_memory() : olm_plugin_error(status);
}

ol_result_t olm_alloc_slow(olm_alloc_args_t args, olm_cache_t *queue_cache, void **out) {
  olm_pool_t *pool = args.pool;
  if (args.alignment > OLM_MAX_ALIGNMENT)
    return olm_error(OL_ERRC_UNSUPPORTED, "the largest alignment is 1 GiB");
  if (args.size > olm_min(olm_account_ceiling(&pool->account), largest_block(&args)))
    return out_of_memory(&args);

  search_t search = {args, queue_cache, out};
  size_t reserved = OLM_LOAD_RELAXED(pool->account.reserved);
  ol_plugin_status_t status = attempt(&search, READY);
  if (status == OL_ERRC_OUT_OF_RESOURCES) {
    olm_reclaim_finished(pool, queue_cache);
    status = attempt(&search, GROWING);
  }
  if (status == OL_ERRC_OUT_OF_RESOURCES)
    status = recover(&search);
  if (!status) {
    olm_counters_add_shared(&pool->caches.counters, args.size, 1);
    return OL_SUCCESS;
  }
  /* The plugin's reason must be read before another call replaces it. */
  ol_result_t error = status == OL_ERRC_OUT_OF_RESOURCES ? NULL : error_of(status);
  /* What was mapped for part of the block would be lost to the device's other users. */
  olm_reclaim_release(pool, reserved, false);
  return error ? error : out_of_memory(&args);
}
