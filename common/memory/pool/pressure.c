#include "memory/pool/pressure.h"

#include "base/settings.h"
#include "base/system.h"

/* The bound on pending frees is a share of the recent peak: a larger one where memory cannot be
 * remapped, and for what lies in other queues' caches, which those take back by themselves. */
#define LEAST_BOUND (64 * OLM_MIB)
enum { VIRTUAL_SHARE = 64, SEGMENT_SHARE = 16, QUEUED_SHARE = 16, SWOLLEN_SHARE = 4 };
/* Past this share of RAM, pending frees are waited for even on a queue that is stalled. */
enum { RAM_SHARE = 4 };
/* A queue that has finished nothing for this long may be waiting for the caller. */
enum { STALL_MILLISECONDS = 1000 };

/* A wait for fences, and for the segments that are on their way to the driver. */
typedef struct wait {
  olm_pool_t *pool;
  olm_asker_t asker;
  olm_fence_set_t fences;
  uint64_t progress; /* rises with any of them */
  int64_t deadline;
} wait_t;

static size_t pending_bytes(const olm_pool_t *pool) {
  size_t withheld = olm_quarantine_hooks ? olm_quarantine_hooks->pending(pool) : 0;
  return OLM_LOAD_RELAXED(pool->deferred.behind_queues.bytes) + olm_reclaim_retired_bytes(pool) +
         withheld;
}

/* Divided ones, with the usual slack. */
static bool is_in_segments(const olm_pool_t *pool) {
  const olm_arena_t *arena = &pool->arenas.first;
  return !olm_backing_remaps(&arena->backing) && !arena->whole && !olm_settings.slack.set;
}

/* Counts the block that is wanted as live. */
static size_t peak_with(olm_pool_t *pool, size_t size) {
  return olm_max(olm_live_recent_peak(&pool->caches.live), olm_pool_live(pool) + size);
}

/* A new segment replaces idle ones, which a busy device releases late. Where the pool would swell
 * meanwhile, they are retired first, and so count as pending. */
static void retire_ahead(const olm_search_t *search) {
  olm_pool_t *pool = search->args.pool;
  if (!is_in_segments(pool))
    return;
  size_t peak = peak_with(pool, search->args.size);
  size_t keep = peak + olm_max(peak / SWOLLEN_SHARE, LEAST_BOUND) - search->args.size;
  if (olm_pool_reserved(pool) > keep)
    olm_reclaim_release(pool, keep, false);
}

static bool is_past_bound(const olm_search_t *search, olm_queued_bytes_t queued) {
  olm_pool_t *pool = search->args.pool;
  size_t pending = pending_bytes(pool);
  /* Even the queue's own frees are of no use to it, if they lie in segments that do not fit. */
  size_t unfit = is_in_segments(pool) ? queued.on_taker : 0;
  if (olm_max(pending + unfit, queued.on_queues) <= LEAST_BOUND)
    return false;
  size_t size = search->args.size;
  size_t live = olm_pool_live(pool) + size;
  size_t peak = peak_with(pool, size);
  bool remaps = olm_backing_remaps(&pool->arenas.first.backing);
  /* The room below the peak costs nothing, unless segments that do not fit have taken it. */
  bool has_room = remaps || olm_pool_reserved(pool) + size <= peak + peak / SWOLLEN_SHARE;
  /* A job with one buffer needs two more in flight to keep the device busy. */
  size_t least =
      olm_max(olm_max(LEAST_BOUND, has_room ? peak - live : 0), size >= peak / 2 ? 2 * size : 0);
  size_t share = remaps || !has_room ? VIRTUAL_SHARE : SEGMENT_SHARE;
  return pending + (has_room ? 0 : unfit) > olm_max(least, peak / share) ||
         queued.on_queues > olm_max(least, peak / QUEUED_SHARE);
}

/* The system gives more RAM than it has, and then ends the process. */
static bool is_ram_short(const olm_pool_t *pool, olm_queued_bytes_t queued) {
  if (!olm_account_is_ram(&pool->account) || pending_bytes(pool) + queued.on_queues <= LEAST_BOUND)
    return false;
  size_t pending = queued.on_queues;
  for (const olm_pool_t *other = NULL; (other = olm_pool_next(other));)
    pending += olm_account_is_ram(&other->account) ? pending_bytes(other) : 0;
  return pending > olm_host_memory_size() / RAM_SHARE;
}

/* Counts those that have ended. `running` is set if another is under way. */
static uint64_t count_releases(const olm_pool_t *pool, bool *running) {
  uint64_t count = 0;
  for (const olm_arena_t *arena = NULL; (arena = olm_arenas_next(&pool->arenas, arena));) {
    *running |= olm_releaser_is_running(&arena->backing.regions.releaser);
    count += arena->backing.regions.releases;
  }
  return count;
}

/* So that later allocations do not wait for them again, until they have moved. */
static void mark_stalled(const wait_t *wait, uint64_t releases) {
  OLM_STORE_RELAXED(wait->pool->release_stalled_at, releases + 1);
  for (uint32_t i = 0; i < wait->fences.count; i++) {
    olm_fence_t fence = olm_fence_set_at(&wait->fences, i);
    if (!olm_fence_passed(fence))
      OLM_STORE_RELAXED(fence.timeline->stalled_at,
                        OLM_LOAD_RELAXED(fence.timeline->completed) + 1);
  }
}

/* Returns when something has come back, or with false when nothing is worth waiting for. It polls,
 * since whichever queue moves first may be the one that helps. */
static bool await_progress(wait_t *wait, bool is_patient) {
  for (olm_nap_t nap = {0};; olm_nap(&nap)) {
    bool is_releasing = false;
    uint64_t releases = count_releases(wait->pool, &is_releasing);
    bool is_worth_it =
        is_releasing &&
        (is_patient || OLM_LOAD_RELAXED(wait->pool->release_stalled_at) != releases + 1);
    uint64_t progress = 1 + releases;
    for (uint32_t i = 0; i < wait->fences.count; i++) {
      olm_fence_t fence = olm_fence_set_at(&wait->fences, i);
      if (is_patient || !olm_timeline_is_stalled(fence.timeline))
        is_worth_it |= olm_reclaim_poll_one(wait->pool, fence, wait->asker) == OLM_PROGRESS_PENDING;
      progress += olm_min(OLM_LOAD_RELAXED(fence.timeline->completed), fence.epoch);
    }
    int64_t now = olm_milliseconds_now();
    if (progress != wait->progress) {
      wait->progress = progress;
      wait->deadline = now + STALL_MILLISECONDS;
      return true;
    }
    if (is_worth_it && !is_patient && now > wait->deadline)
      mark_stalled(wait, releases);
    if (!is_worth_it)
      return false;
  }
}

ol_plugin_status_t olm_pressure_relieve(const olm_search_t *search, olm_queued_bytes_t queued) {
  olm_pool_t *pool = search->args.pool;
  ol_plugin_status_t status = OL_ERRC_OUT_OF_RESOURCES;
  if (search->args.no_wait)
    return status;
  retire_ahead(search);
  if (!is_past_bound(search, queued) && !is_ram_short(pool, queued))
    return status;
  /* Only what is pending now is waited for, so that other threads cannot keep us here. */
  wait_t wait = {.pool = pool, .asker = {OLM_TOUCH_URGENT, search->args.timeline, NULL, NULL}};
  olm_reclaim_fences(pool, &wait.fences);
  while (await_progress(&wait, is_ram_short(pool, queued))) {
    if (olm_quarantine_hooks)
      olm_quarantine_hooks->release();
    queued = olm_reclaim_finished(pool, (olm_asker_t){.taker = search->queue});
    olm_reclaim_retired(pool, false);
    status = olm_search_attempt(search, OLM_EFFORT_READY);
    if (status != OL_ERRC_OUT_OF_RESOURCES)
      break;
    retire_ahead(search);
    if (!is_past_bound(search, queued) && !is_ram_short(pool, queued))
      break;
  }
  olm_fence_set_clear(&wait.fences);
  return status;
}

void olm_pressure_drain(olm_pool_t *pool) {
  wait_t wait = {.pool = pool, .asker.touch = OLM_TOUCH_URGENT};
  olm_thread_caches_drain(&pool->caches, true);
  olm_reclaim_fences(pool, &wait.fences);
  while (await_progress(&wait, false)) {
  }
  olm_fence_set_clear(&wait.fences);
}
