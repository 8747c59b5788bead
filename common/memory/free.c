/* Freeing: which fences a block must wait for, and where it goes meanwhile. */
#include "base/error.h"
#include "memory/cache.h"
#include "memory/lane.h"
#include "memory/memory.h"
#include "memory/parking.h"
#include "memory/regions.h"
#include "memory/uses.h"

/* Memory that the freeing queue will not take back itself needs an event behind it well before the
 * pool runs dry: one recorded only then would come too late, and the pool would grow every time. */
enum { LEAST_PILE = 256 << 10, PILES_IN_POOL = 32 };

typedef enum manner {
  AFTER_ALL_QUEUES, /* olMemFree */
  AFTER_ONE_QUEUE,  /* olMemFreeAsync */
  AFTER_NOTHING,
} manner_t;

static bool is_direct(const olm_allocation_t *allocation) {
  return allocation->block && allocation->block->direct;
}

static bool claim(uintptr_t address, olm_allocation_t *found) {
  do {
    if (!olm_lookup_start(address, found) &&
        !(olm_lookup_inside(address, found) && found->base == address))
      return false;
  } while (!olm_allocation_claim(found));
  return true;
}

static void give_now(const olm_allocation_t *allocation) {
  olm_pool_t *pool = allocation->pool;
  olm_slot_t slot = olm_allocation_slot(allocation);
  bool direct = is_direct(allocation);
  olm_cache_t *cache = direct ? NULL : olm_cache_lock(pool);
  if (cache) {
    if (allocation->slab)
      olm_cache_put_slot(cache, allocation->slab->size_class, slot);
    else
      olm_cache_put_block(cache, allocation->block);
    olm_tally_add(&cache->tally, -allocation->requested, UINT64_MAX);
    olm_cache_unlock(cache);
    return;
  }
  if (allocation->slab) {
    olm_slabs_give(pool, &slot, 1);
  } else {
    olm_lock(&pool->lock);
    olm_heap_give(allocation->block);
    olm_unlock(&pool->lock);
  }
  olm_tally_add_shared(&pool->tally, -allocation->requested, UINT64_MAX);
  if (direct) {
    olm_parking_harvest(pool);
    olm_regions_release(pool, false);
  }
}

static void pile_up(olm_pool_t *pool, const olm_fence_set_t *fences, size_t bytes) {
  size_t enough = olm_max(OLM_LOAD_RELAXED(pool->reserved) / PILES_IN_POOL, LEAST_PILE);
  for (uint32_t i = 0; i < fences->count; i++)
    olm_fence_pile_up(olm_fence_set_at(fences, i), bytes, enough, &pool->calls);
}

/* A slot that waits for the domain's queues and no others joins this thread's batch. */
static bool park_in_cache(const olm_allocation_t *allocation) {
  olm_pool_t *pool = allocation->pool;
  olm_cache_t *cache = olm_cache_lock(pool);
  if (!cache)
    return false;
  bool parked = olm_cache_park_slot(cache, olm_allocation_slot(allocation));
  if (parked) {
    olm_tally_add(&cache->tally, -allocation->requested, UINT64_MAX);
    cache->parked_bytes += allocation->slab->slot_size;
  }
  size_t pile = cache->parked_bytes >= LEAST_PILE ? cache->parked_bytes : 0;
  cache->parked_bytes -= pile;
  olm_cache_unlock(cache);
  if (pile) {
    olm_fence_set_t fences = {0};
    olm_domain_fences(pool->domain, &fences);
    pile_up(pool, &fences, pile);
    olm_fence_set_clear(&fences);
  }
  return parked;
}

static bool give_to_lane(const olm_allocation_t *allocation, olm_fence_t fence,
                         bool allocated_here) {
  olm_lane_t *lane = olm_lane_of(fence.timeline);
  if (!lane || lane->pool != allocation->pool || is_direct(allocation))
    return false;
  olm_lock(&lane->lock);
  bool put = allocation->slab
                 ? olm_lane_put_slot(lane, allocation->slab->size_class,
                                     olm_allocation_slot(allocation), fence.epoch)
                 : olm_lane_put_block(lane, allocation->block, fence.epoch, allocated_here);
  if (put)
    olm_tally_add(&lane->tally, -allocation->requested, UINT64_MAX);
  olm_unlock(&lane->lock);
  return put;
}

/* The fences of a free, as they are gathered. */
typedef struct wait {
  olm_fence_set_t fences;
  olm_counter_t *calls;
  bool failed; /* for want of host memory */
} wait_t;

static void wait_for_label(wait_t *wait, uint64_t label) {
  wait->failed |= !olm_fence_set_add(&wait->fences, olm_label_fence(label, wait->calls));
}

/* The caller is meant to order a free on another queue after the allocation. Where that cannot be
 * seen to hold, the block waits for its own queue too. */
static bool is_ordered_after_birth(const olm_allocation_t *allocation, olm_timeline_t *timeline) {
  olm_timeline_t *owner = olm_label_timeline(olm_word_label(allocation->seen));
  if (!owner)
    return true;
  /* Its epochs do not count what the caller puts on the stream, so it may only look idle. */
  if (OLM_LOAD_RELAXED(owner->mode) == OLM_TIMELINE_BORROWED)
    return false;
  uint64_t epoch = olm_timeline_latest(owner);
  if (allocation->block)
    epoch = olm_min(epoch, allocation->block->epoch);
  return olm_fence_allows((olm_fence_t){owner, epoch}, timeline);
}

/* Adds the queues that have to do with the allocation, but for the one that frees it. */
static void wait_for_users(wait_t *wait, const olm_allocation_t *allocation, const olm_use_t *uses,
                           olm_timeline_t *timeline) {
  uint64_t owner = olm_word_label(allocation->seen);
  uint64_t freer = timeline ? OLM_LOAD_RELAXED(timeline->label) : 0;
  for (const olm_use_t *use = uses; use; use = use->next)
    if (use->label != freer && use->label != owner)
      wait_for_label(wait, use->label);
  if (owner != freer && (!timeline || uses || !is_ordered_after_birth(allocation, timeline)))
    wait_for_label(wait, owner);
}

static bool give_after(const olm_allocation_t *allocation, const olm_fence_set_t *fences,
                       olm_reuse_t reuse) {
  if (fences->count == 0 && reuse != OLM_REUSE_ON_DEMAND)
    give_now(allocation);
  else if (olm_parking_park(allocation, fences, reuse))
    olm_tally_add_shared(&allocation->pool->tally, -allocation->requested, UINT64_MAX);
  else
    return false;
  return true;
}

/* False means no host memory, and that nothing has changed. */
static bool dispose(const olm_allocation_t *allocation, const olm_use_t *uses, manner_t manner,
                    olm_timeline_t *timeline) {
  olm_pool_t *pool = allocation->pool;
  uint64_t owner = olm_word_label(allocation->seen);
  wait_t wait = {.calls = &pool->calls};
  if (manner == AFTER_ALL_QUEUES && OLM_LOAD_ACQUIRE(pool->domain->busy) != 0) {
    if (allocation->slab && !owner && !uses && park_in_cache(allocation))
      return true;
    wait.failed = !olm_domain_fences(pool->domain, &wait.fences);
  }
  wait_for_users(&wait, allocation, uses, timeline);

  bool captured = timeline && olm_timeline_capturing(timeline);
  bool allocated_here = timeline && owner == OLM_LOAD_RELAXED(timeline->label);
  bool in_lane = false;
  olm_reuse_t reuse = OLM_REUSE_WHEN_PASSED;
  if (timeline) {
    reuse = captured ? OLM_REUSE_ON_DEMAND : OLM_REUSE_IN_ORDER;
    wait_for_label(&wait, OLM_LOAD_RELAXED(timeline->label));
    in_lane = !wait.failed && !captured && olm_fence_set_allows(&wait.fences, timeline) &&
              give_to_lane(allocation, (olm_fence_t){timeline, olm_timeline_latest(timeline)},
                           allocated_here);
  }
  bool done = in_lane || (!wait.failed && give_after(allocation, &wait.fences, reuse));
  if (done && !captured && !(in_lane && allocated_here))
    pile_up(pool, &wait.fences, olm_align_up(allocation->requested, OLM_MIN_ALIGNMENT));
  olm_fence_set_clear(&wait.fences);
  return done;
}

ol_result_t olm_memory_refuse_free(void) {
  return olm_error(OL_ERRC_INVALID_ARGUMENT,
                   "the address is not the start of a live allocation: it was freed already, "
                   "lies inside one, or was never allocated by olmem");
}

static __attribute__((noinline)) ol_result_t free_general(void *address, manner_t manner,
                                                          olm_timeline_t *timeline) {
  olm_allocation_t found;
  if (!claim((uintptr_t)address, &found))
    return olm_memory_refuse_free();
  olm_use_t *uses = found.seen & OLM_WORD_USED_ELSEWHERE ? olm_uses_detach(&found) : NULL;
  if (dispose(&found, uses, manner, timeline)) {
    olm_uses_destroy(uses);
    return OL_SUCCESS;
  }
  olm_uses_reattach(&found, uses);
  olm_allocation_restore(&found);
  return olm_error_no_host_memory();
}

static __attribute__((noinline)) ol_result_t free_large(void *address, olm_block_t *block) {
  olm_allocation_t found;
  if (!block || !olm_block_read(block, &found) || found.base != (uintptr_t)address ||
      !olm_word_is_plain(found.seen, 0) || OLM_LOAD_ACQUIRE(found.pool->domain->busy) != 0)
    return free_general(address, AFTER_ALL_QUEUES, NULL);
  olm_cache_t *cache = olm_cache_enter(found.pool);
  if (OLM_UNLIKELY(!cache))
    return free_general(address, AFTER_ALL_QUEUES, NULL);
  bool claimed = olm_allocation_claim(&found);
  /* A descriptor that a stale entry leads to may be an unpooled block's by now. */
  if (OLM_LIKELY(claimed) && OLM_UNLIKELY(block->direct)) {
    olm_allocation_restore(&found);
    claimed = false;
  }
  if (OLM_LIKELY(claimed)) {
    olm_tally_add(&cache->tally, -found.requested, UINT64_MAX);
    olm_cache_put_block(cache, block);
  }
  olm_cache_leave(cache);
  return claimed ? OL_SUCCESS : free_general(address, AFTER_ALL_QUEUES, NULL);
}

ol_result_t olm_memory_free(void *address) {
  uintptr_t entry = olm_map_get((uintptr_t)address);
  if (!(entry & OLM_ENTRY_SLAB))
    return free_large(address, (olm_block_t *)entry);
  olm_slab_t *slab = olm_entry_slab(entry);
  olm_state_t *state = olm_slab_state_at(slab, (uintptr_t)address);
  olm_cache_t *cache = NULL;
  if (OLM_LIKELY(state && OLM_LOAD_ACQUIRE(slab->pool->domain->busy) == 0))
    cache = olm_cache_enter(slab->pool);
  if (OLM_UNLIKELY(!cache))
    return free_general(address, AFTER_ALL_QUEUES, NULL);
  uint16_t seen = OLM_LOAD_RELAXED(*state);
  olm_shelf_t *shelf = &cache->shelves[slab->size_class];
  if (OLM_UNLIKELY(shelf->top == shelf->end || (seen & ~OLM_STATE_SIZE) != OLM_STATE_LIVE ||
                   !atomic_compare_exchange_strong(state, &seen, 0))) {
    olm_cache_leave(cache);
    return free_general(address, AFTER_ALL_QUEUES, NULL);
  }
  *shelf->top++ = (olm_slot_t){(uintptr_t)address, state};
  olm_tally_add(&cache->tally, -olm_state_requested(seen, slab->slot_size), UINT64_MAX);
  olm_cache_leave(cache);
  return OL_SUCCESS;
}

ol_result_t olm_memory_free_async(olm_timeline_t *timeline, void *address) {
  olm_allocation_t found;
  if (OLM_UNLIKELY(OLM_LOAD_RELAXED(timeline->mode) == OLM_TIMELINE_BORROWED ||
                   !olm_lookup_start((uintptr_t)address, &found) ||
                   !olm_word_is_plain(found.seen, OLM_LOAD_RELAXED(timeline->label)) ||
                   found.pool->type != OL_ALLOC_TYPE_DEVICE || olm_timeline_capturing(timeline) ||
                   !olm_allocation_claim(&found)))
    return free_general(address, AFTER_ONE_QUEUE, timeline);
  if (OLM_LIKELY(give_to_lane(&found, olm_timeline_want(timeline), true)))
    return OL_SUCCESS;
  olm_allocation_restore(&found);
  return free_general(address, AFTER_ONE_QUEUE, timeline);
}

void olm_memory_free_unused(void *address) {
  free_general(address, AFTER_NOTHING, NULL);
}

ol_result_t olm_memory_disown(void *address, olm_timeline_t *timeline, olm_fence_set_t *fences) {
  olm_allocation_t found;
  if (!claim((uintptr_t)address, &found))
    return olm_memory_refuse_free();
  olm_use_t *uses = olm_uses_detach(&found);
  wait_t wait = {.calls = &found.pool->calls};
  if (timeline)
    wait_for_label(&wait, OLM_LOAD_RELAXED(timeline->label));
  else
    wait.failed = !olm_domain_fences(found.pool->domain, &wait.fences);
  wait_for_users(&wait, &found, uses, timeline);
  if (wait.failed) {
    olm_fence_set_clear(&wait.fences);
    olm_uses_reattach(&found, uses);
    olm_allocation_restore(&found);
    return olm_error_no_host_memory();
  }
  olm_uses_destroy(uses);
  found.seen =
      found.slab ? olm_state_live(found.requested) : olm_word_live(0) | (found.seen & OLM_WORD_LOW);
  olm_allocation_restore(&found);
  *fences = wait.fences;
  return OL_SUCCESS;
}
