/* The common frees, which go straight to a thread's or a queue's cache. */
#include "memory/pool/free_slow.h"

static OLM_NOINLINE ol_result_t leave_and_free(olm_thread_cache_t *own, void *address,
                                               olm_timeline_t *timeline) {
  olm_thread_cache_leave(own);
  return olm_free_slow(address, timeline);
}

/* A descriptor that a stale entry leads to may be an unpooled block's by now. */
static OLM_INLINE bool claim_pooled(const olm_block_t *block) {
  if (OLM_UNLIKELY(!olm_block_claim(block)))
    return false;
  if (OLM_LIKELY(!block->range || !block->range->unpooled))
    return true;
  olm_block_restore(block);
  return false;
}

/* Any pooled block that no queue has to do with. */
static OLM_INLINE ol_result_t free_found(void *address, const olm_block_t *block) {
  olm_pool_t *pool = block->pool;
  olm_thread_cache_t *own =
      olm_state_is_only_on(block->seen, 0) ? olm_thread_cache_enter(pool->caches.index) : NULL;
  if (OLM_UNLIKELY(!own))
    return olm_free_slow(address, NULL);
  if (!claim_pooled(block))
    return leave_and_free(own, address, NULL);
  bool is_idle = OLM_LOAD_ACQUIRE(pool->queues->busy) == 0;
  if (OLM_UNLIKELY(is_idle ? !olm_cache_put(&own->cache, block, 0)
                           : !olm_thread_cache_defer(own, pool->queues, block))) {
    olm_block_restore(block);
    return leave_and_free(own, address, NULL);
  }
  olm_tally_subtract(&own->tally, block->requested);
  olm_thread_cache_leave(own);
  if (!is_idle && own->unpolled_bytes >= OLM_LEAST_TO_POLL)
    olm_free_poll_if_due(pool, own);
  return OL_SUCCESS;
}

static OLM_NOINLINE ol_result_t free_range(void *address, olm_range_t *range) {
  olm_block_t block;
  return range && olm_range_read(range, &block) && block.base == (uintptr_t)address
             ? free_found(address, &block)
             : olm_free_slow(address, NULL);
}

static OLM_NOINLINE ol_result_t free_slot(void *address, olm_slab_t *slab) {
  olm_block_t block;
  return olm_slot_read(slab, (uintptr_t)address, &block) ? free_found(address, &block)
                                                         : olm_free_slow(address, NULL);
}

ol_result_t olm_memory_free(void *address) {
  uintptr_t entry = olm_map_get((uintptr_t)address);
  if (!(entry & OLM_ENTRY_SLAB))
    return free_range(address, (olm_range_t *)entry);
  olm_slab_t *slab = olm_entry_slab(entry);
  olm_slot_state_t *state = olm_slab_state_at(slab, (uintptr_t)address);
  olm_thread_cache_t *own = NULL;
  if (OLM_LIKELY(state && OLM_LOAD_ACQUIRE(slab->queues->busy) == 0))
    own = olm_thread_cache_enter(slab->pool_index);
  if (OLM_UNLIKELY(!own))
    return free_slot(address, slab);
  uint16_t seen = OLM_LOAD_RELAXED(*state);
  olm_magazine_t *magazine = &own->cache.magazines[slab->size_class];
  olm_slot_t *top = magazine->top;
  if (OLM_UNLIKELY(top == magazine->end || (seen & ~OLM_SLOT_SIZE) != OLM_SLOT_LIVE ||
                   !atomic_compare_exchange_strong(state, &seen, 0))) {
    olm_thread_cache_leave(own);
    return free_slot(address, slab);
  }
  top->address = (uintptr_t)address;
  top->state = state;
  magazine->top = top + 1;
  olm_tally_subtract(&own->tally, olm_slot_requested(seen, slab->slot_size));
  olm_thread_cache_leave(own);
  return OL_SUCCESS;
}

static OLM_NOINLINE ol_result_t tend(olm_queue_cache_t *queue) {
  olm_queue_cache_tend(queue);
  return OL_SUCCESS;
}

/* Counts a block out, and leaves the cache. */
static OLM_INLINE ol_result_t finish_queued(olm_thread_cache_t *own, olm_queue_cache_t *queue,
                                            size_t requested, size_t extent) {
  olm_tally_subtract(&own->tally, requested);
  bool is_due = olm_queue_cache_note_free(queue, extent);
  olm_thread_cache_leave(own);
  return is_due ? tend(queue) : OL_SUCCESS;
}

static OLM_NOINLINE ol_result_t free_range_queued(olm_timeline_t *timeline, void *address,
                                                  olm_range_t *range) {
  olm_block_t block;
  olm_thread_cache_t *own = NULL;
  if (OLM_LIKELY(range && olm_range_read(range, &block) && block.base == (uintptr_t)address &&
                 olm_state_is_only_on(block.seen, OLM_LOAD_RELAXED(timeline->queue_id))))
    own = olm_thread_cache_enter(block.pool->caches.index);
  if (OLM_UNLIKELY(!own))
    return olm_free_slow(address, timeline);
  olm_queue_cache_t *queue = olm_queue_cache_enter(own, &block.pool->caches, timeline);
  if (OLM_UNLIKELY(!queue || !claim_pooled(&block)))
    return leave_and_free(own, address, timeline);
  size_t extent = range->size;
  if (OLM_LIKELY(
          olm_cache_put_range(&queue->cache, range, olm_timeline_free_fence(timeline).epoch)))
    return finish_queued(own, queue, block.requested, extent);
  olm_block_restore(&block);
  return leave_and_free(own, address, timeline);
}

static OLM_INLINE ol_result_t free_queued(olm_timeline_t *timeline, void *address) {
  uintptr_t entry = olm_map_get((uintptr_t)address);
  if (!(entry & OLM_ENTRY_SLAB))
    return free_range_queued(timeline, address, (olm_range_t *)entry);
  olm_slab_t *slab = olm_entry_slab(entry);
  olm_slot_state_t *state = olm_slab_state_at(slab, (uintptr_t)address);
  uint16_t seen = state ? OLM_LOAD_ACQUIRE(*state) : 0;
  if (OLM_UNLIKELY(!(seen & OLM_SLOT_EXTENDED)))
    return olm_free_slow(address, timeline);
  olm_state_t *full = &OLM_LOAD_RELAXED(slab->full_states)[state - slab->states];
  olm_thread_cache_t *own = NULL;
  if (OLM_LIKELY(OLM_LOAD_RELAXED(*full) == olm_state_live(OLM_LOAD_RELAXED(timeline->queue_id))))
    own = olm_thread_cache_enter(slab->pool_index);
  if (OLM_UNLIKELY(!own))
    return olm_free_slow(address, timeline);
  olm_queue_cache_t *queue = olm_queue_cache_enter(own, &slab->pool->caches, timeline);
  olm_magazine_t *magazine = queue ? &queue->cache.magazines[slab->size_class] : NULL;
  if (OLM_UNLIKELY(!magazine || magazine->top == magazine->end ||
                   !atomic_compare_exchange_strong(state, &seen, 0)))
    return leave_and_free(own, address, timeline);
  *magazine->top++ =
      (olm_slot_t){(uintptr_t)address, state, full, olm_timeline_free_fence(timeline).epoch};
  return finish_queued(own, queue, olm_slot_requested(seen, slab->slot_size), slab->slot_size);
}

static OLM_NOINLINE ol_result_t free_with_duties(olm_timeline_t *timeline, void *address) {
  return OLM_UNLIKELY(olm_timeline_name(timeline)) ? olm_free_slow(address, timeline)
                                                   : free_queued(timeline, address);
}

ol_result_t olm_memory_free_async(olm_timeline_t *timeline, void *address) {
  return olm_timeline_has_duties(timeline) ? free_with_duties(timeline, address)
                                           : free_queued(timeline, address);
}
