/* Freeing: which fences a block must wait for, and where it goes meanwhile. */
#include "base/error.h"
#include "memory/cache/uses.h"
#include "memory/pool/pool.h"

/* Memory that the freeing queue will not take back itself needs an event behind it well before the
 * pool runs dry: one recorded only then would come too late, and the pool would grow every time. */
enum { LEAST_TO_POLL = 256 << 10, POLLS_IN_POOL = 32 };

typedef enum manner {
  AFTER_ALL_QUEUES, /* olMemFree */
  AFTER_ONE_QUEUE,  /* olMemFreeAsync */
  AFTER_NOTHING,
} manner_t;

static bool is_unpooled(const olm_block_t *block) {
  return block->range && block->range->unpooled;
}

static OLM_INLINE bool claim(uintptr_t address, olm_block_t *found) {
  do {
    if (!olm_lookup_start(address, found) &&
        !(olm_lookup_inside(address, found) && found->base == address))
      return false;
  } while (!olm_block_claim(found));
  return true;
}

static void count_out(olm_cache_t *cache, const olm_block_t *block) {
  olm_counters_add(&cache->counters, -block->requested, UINT64_MAX);
}

/* Needs the cache. */
static OLM_INLINE bool put(olm_cache_t *cache, const olm_block_t *block, uint64_t epoch) {
  bool done = block->slab ? olm_cache_put_slot(cache, block->slab->size_class,
                                               (olm_slot_t){block->base, block->state, epoch})
                          : olm_cache_put_range(cache, block->range, epoch);
  if (OLM_LIKELY(done))
    count_out(cache, block);
  return done;
}

static void free_idle(const olm_block_t *block) {
  olm_pool_t *pool = block->pool;
  bool unpooled = is_unpooled(block);
  olm_cache_t *cache = unpooled ? NULL : olm_thread_cache_lock(&pool->caches);
  bool cached = cache && put(cache, block, 0);
  if (cache)
    olm_unlock(&cache->lock);
  if (cached)
    return;
  olm_slot_t slot = olm_block_slot(block);
  if (block->slab)
    olm_slots_free(&slot, 1);
  else
    olm_range_lock_and_free(block->range);
  olm_counters_add_shared(&pool->caches.counters, -block->requested, UINT64_MAX);
  if (unpooled) {
    olm_deferred_collect(&pool->deferred);
    olm_regions_release(&pool->arena.backing.regions, false);
  }
}

static void note_pending(olm_pool_t *pool, const olm_fence_set_t *fences, size_t bytes) {
  size_t enough = olm_max(OLM_LOAD_RELAXED(pool->account.reserved) / POLLS_IN_POOL, LEAST_TO_POLL);
  for (uint32_t i = 0; i < fences->count; i++)
    olm_fence_note_pending(olm_fence_set_at(fences, i), bytes, enough, &pool->account.calls);
}

/* A slot that waits for the pool's queues and no others joins this thread's batch. */
static bool defer_in_cache(const olm_block_t *block) {
  olm_pool_t *pool = block->pool;
  olm_cache_t *cache = olm_thread_cache_lock(&pool->caches);
  if (!cache)
    return false;
  bool deferred = olm_cache_defer_slot(cache, pool->queues, olm_block_slot(block));
  if (deferred) {
    count_out(cache, block);
    cache->unreported_bytes += block->slab->slot_size;
  }
  size_t bytes = cache->unreported_bytes >= LEAST_TO_POLL ? cache->unreported_bytes : 0;
  cache->unreported_bytes -= bytes;
  olm_unlock(&cache->lock);
  if (bytes) {
    olm_fence_set_t fences = {0};
    olm_queue_set_fences(pool->queues, &fences);
    note_pending(pool, &fences, bytes);
    olm_fence_set_clear(&fences);
  }
  return deferred;
}

/* A range from elsewhere skips the cache, and merges only within its epoch: or a consumer would
 * hold back its producer's memory for ever. */
static bool put_foreign_range(olm_cache_t *cache, const olm_block_t *block, uint64_t epoch) {
  olm_range_t *range = block->range;
  uint64_t born = range->epoch;
  range->epoch = epoch;
  olm_lock(&cache->arena->lock);
  bool done = olm_range_free_pending(range, cache->pending, false);
  olm_unlock(&cache->arena->lock);
  if (done)
    count_out(cache, block);
  else
    range->epoch = born;
  return done;
}

static OLM_INLINE bool free_to_queue(const olm_block_t *block, olm_fence_t fence,
                                     bool allocated_here) {
  olm_cache_t *cache = olm_queue_cache(&block->pool->caches, fence.timeline);
  if (!cache || is_unpooled(block))
    return false;
  olm_lock(&cache->lock);
  bool done = block->slab || allocated_here ? put(cache, block, fence.epoch)
                                            : put_foreign_range(cache, block, fence.epoch);
  olm_unlock(&cache->lock);
  return done;
}

/* The fences of a free, as they are gathered. */
typedef struct wait {
  olm_fence_set_t fences;
  olm_counter_t *calls;
  bool failed; /* for want of host memory */
} wait_t;

static void wait_for_queue(wait_t *wait, uint64_t queue_id) {
  wait->failed |= !olm_fence_set_add(&wait->fences, olm_queue_id_fence(queue_id, wait->calls));
}

/* The caller is meant to order a free on another queue after the block. Where that cannot be
 * seen to hold, the block waits for its own queue too. */
static bool is_ordered_after_allocation(const olm_block_t *block, olm_timeline_t *timeline) {
  olm_timeline_t *owner = olm_queue_id_timeline(olm_state_queue_id(block->seen));
  if (!owner)
    return true;
  /* Its epochs do not count what the caller puts on the stream, so it may only look idle. */
  if (OLM_LOAD_RELAXED(owner->mode) == OLM_TIMELINE_BORROWED)
    return false;
  uint64_t epoch = olm_timeline_latest(owner);
  if (block->range)
    epoch = olm_min(epoch, block->range->epoch);
  return olm_fence_allows((olm_fence_t){owner, epoch}, timeline);
}

/* Adds the queues that have to do with the block, but for the one that frees it. */
static void wait_for_users(wait_t *wait, const olm_block_t *block, const olm_use_t *uses,
                           olm_timeline_t *timeline) {
  uint64_t owner = olm_state_queue_id(block->seen);
  uint64_t freer = timeline ? OLM_LOAD_RELAXED(timeline->queue_id) : 0;
  for (const olm_use_t *use = uses; use; use = use->next)
    if (use->queue_id != freer && use->queue_id != owner)
      wait_for_queue(wait, use->queue_id);
  if (owner != freer && (!timeline || uses || !is_ordered_after_allocation(block, timeline)))
    wait_for_queue(wait, owner);
}

static bool free_after(const olm_block_t *block, const olm_fence_set_t *fences, olm_reuse_t reuse) {
  if (fences->count == 0 && reuse != OLM_REUSE_ON_DEMAND)
    free_idle(block);
  else if (olm_deferred_add(&block->pool->deferred, block, fences, reuse))
    olm_counters_add_shared(&block->pool->caches.counters, -block->requested, UINT64_MAX);
  else
    return false;
  return true;
}

/* False means no host memory, and that nothing has changed. */
static bool dispose(const olm_block_t *block, const olm_use_t *uses, manner_t manner,
                    olm_timeline_t *timeline) {
  olm_pool_t *pool = block->pool;
  uint64_t owner = olm_state_queue_id(block->seen);
  wait_t wait = {.calls = &pool->account.calls};
  if (manner == AFTER_ALL_QUEUES && OLM_LOAD_ACQUIRE(pool->queues->busy) != 0) {
    if (block->slab && !owner && !uses && defer_in_cache(block))
      return true;
    wait.failed = !olm_queue_set_fences(pool->queues, &wait.fences);
  }
  wait_for_users(&wait, block, uses, timeline);

  bool captured = timeline && olm_timeline_capturing(timeline);
  bool allocated_here = timeline && owner == OLM_LOAD_RELAXED(timeline->queue_id);
  bool cached = false;
  olm_reuse_t reuse = OLM_REUSE_WHEN_PASSED;
  if (timeline) {
    reuse = captured ? OLM_REUSE_ON_DEMAND : OLM_REUSE_IN_ORDER;
    wait_for_queue(&wait, OLM_LOAD_RELAXED(timeline->queue_id));
    cached = !wait.failed && !captured && pool->queues == olm_queue_set_of(timeline->device) &&
             olm_fence_set_allows(&wait.fences, timeline) &&
             free_to_queue(block, (olm_fence_t){timeline, olm_timeline_latest(timeline)},
                           allocated_here);
  }
  bool done = cached || (!wait.failed && free_after(block, &wait.fences, reuse));
  if (done && !captured && !(cached && allocated_here))
    note_pending(pool, &wait.fences, olm_align_up(block->requested, OLM_MIN_ALIGNMENT));
  olm_fence_set_clear(&wait.fences);
  return done;
}

ol_result_t olm_memory_refuse_free(void) {
  return olm_error(OL_ERRC_INVALID_ARGUMENT,
                   "the address is not the start of a live allocation: it was freed already, "
                   "lies inside one, or was never allocated by olmem");
}

static OLM_NOINLINE ol_result_t free_general(void *address, manner_t manner,
                                             olm_timeline_t *timeline) {
  olm_block_t found;
  if (!claim((uintptr_t)address, &found))
    return olm_memory_refuse_free();
  olm_use_t *uses = found.seen & OLM_STATE_HAS_USES ? olm_uses_detach(&found) : NULL;
  if (dispose(&found, uses, manner, timeline)) {
    olm_uses_destroy(uses);
    return OL_SUCCESS;
  }
  olm_uses_reattach(&found, uses);
  olm_block_restore(&found);
  return olm_error_no_host_memory();
}

static OLM_NOINLINE ol_result_t free_large(void *address, olm_range_t *range) {
  olm_block_t found;
  if (!range || !olm_range_read(range, &found) || found.base != (uintptr_t)address ||
      !olm_state_is_only_on(found.seen, 0) || OLM_LOAD_ACQUIRE(found.pool->queues->busy) != 0)
    return free_general(address, AFTER_ALL_QUEUES, NULL);
  olm_cache_t *cache = olm_thread_cache_enter(&found.pool->caches);
  if (OLM_UNLIKELY(!cache))
    return free_general(address, AFTER_ALL_QUEUES, NULL);
  bool claimed = olm_block_claim(&found);
  /* A descriptor that a stale entry leads to may be an unpooled block's by now. */
  if (OLM_LIKELY(claimed) && OLM_UNLIKELY(range->unpooled)) {
    olm_block_restore(&found);
    claimed = false;
  }
  if (OLM_LIKELY(claimed)) {
    put(cache, &found, 0);
  }
  olm_thread_cache_leave(cache);
  return claimed ? OL_SUCCESS : free_general(address, AFTER_ALL_QUEUES, NULL);
}

ol_result_t olm_memory_free(void *address) {
  uintptr_t entry = olm_map_get((uintptr_t)address);
  if (!(entry & OLM_ENTRY_SLAB))
    return free_large(address, (olm_range_t *)entry);
  olm_slab_t *slab = olm_entry_slab(entry);
  olm_slot_state_t *state = olm_slab_state_at(slab, (uintptr_t)address);
  olm_cache_t *cache = NULL;
  if (OLM_LIKELY(state && OLM_LOAD_ACQUIRE(slab->pool->queues->busy) == 0))
    cache = olm_thread_cache_enter(&slab->pool->caches);
  if (OLM_UNLIKELY(!cache))
    return free_general(address, AFTER_ALL_QUEUES, NULL);
  uint16_t seen = OLM_LOAD_RELAXED(*state);
  olm_magazine_t *magazine = &cache->magazines[slab->size_class];
  if (OLM_UNLIKELY(magazine->top == magazine->end || (seen & ~OLM_SLOT_SIZE) != OLM_SLOT_LIVE ||
                   !atomic_compare_exchange_strong(state, &seen, 0))) {
    olm_thread_cache_leave(cache);
    return free_general(address, AFTER_ALL_QUEUES, NULL);
  }
  magazine->top->address = (uintptr_t)address;
  magazine->top++->state = state;
  olm_counters_add(&cache->counters, -olm_slot_requested(seen, slab->slot_size), UINT64_MAX);
  olm_thread_cache_leave(cache);
  return OL_SUCCESS;
}

ol_result_t olm_memory_free_async(olm_timeline_t *timeline, void *address) {
  olm_block_t found;
  if (OLM_UNLIKELY(OLM_LOAD_RELAXED(timeline->mode) == OLM_TIMELINE_BORROWED ||
                   !olm_lookup_start((uintptr_t)address, &found) ||
                   !olm_state_is_only_on(found.seen, OLM_LOAD_RELAXED(timeline->queue_id)) ||
                   found.pool->account.type != OL_ALLOC_TYPE_DEVICE ||
                   olm_timeline_capturing(timeline) || !olm_block_claim(&found)))
    return free_general(address, AFTER_ONE_QUEUE, timeline);
  if (OLM_LIKELY(free_to_queue(&found, olm_timeline_free_fence(timeline), true)))
    return OL_SUCCESS;
  olm_block_restore(&found);
  return free_general(address, AFTER_ONE_QUEUE, timeline);
}

void olm_memory_free_unused(void *address) {
  free_general(address, AFTER_NOTHING, NULL);
}

ol_result_t olm_memory_disown(void *address, olm_timeline_t *timeline, olm_fence_set_t *fences) {
  olm_block_t found;
  if (!claim((uintptr_t)address, &found))
    return olm_memory_refuse_free();
  olm_use_t *uses = olm_uses_detach(&found);
  wait_t wait = {.calls = &found.pool->account.calls};
  if (timeline)
    wait_for_queue(&wait, OLM_LOAD_RELAXED(timeline->queue_id));
  else
    wait.failed = !olm_queue_set_fences(found.pool->queues, &wait.fences);
  wait_for_users(&wait, &found, uses, timeline);
  if (wait.failed) {
    olm_fence_set_clear(&wait.fences);
    olm_uses_reattach(&found, uses);
    olm_block_restore(&found);
    return olm_error_no_host_memory();
  }
  olm_uses_destroy(uses);
  found.seen = found.slab ? olm_slot_state_live(found.requested)
                          : olm_state_live(0) | (found.seen & OLM_STATE_LOW);
  olm_block_restore(&found);
  *fences = wait.fences;
  return OL_SUCCESS;
}
