/* The common frees, which go straight to a thread's or a queue's cache. */
#include "memory/pool/free_slow.h"

static OLM_NOINLINE ol_result_t leave_and_free(void *address, olm_timeline_t *timeline) {
  olm_resident_leave(olm_resident);
  return olm_free_slow(address, timeline);
}

/* Ends the life of the pooled range that starts at the address, if that queue alone has to do with
 * it, and gives the state that it had. Otherwise 0. */
static OLM_INLINE uint64_t claim_range(olm_range_t *range, uintptr_t address, uint64_t queue_id) {
  uint64_t seen = OLM_LOAD_ACQUIRE(range->state);
  /* The base belongs to this state if the exchange succeeds, since a state never repeats. */
  if (OLM_UNLIKELY(!olm_state_is_only_on(seen, queue_id) ||
                   OLM_LOAD_ACQUIRE(range->base) != address ||
                   !atomic_compare_exchange_strong(&range->state, &seen, seen & OLM_STATE_LOW)))
    return 0;
  if (OLM_LIKELY(!range->unpooled))
    return seen;
  /* A descriptor that a stale entry leads to may be an unpooled block's by now. */
  OLM_STORE_RELEASE(range->state, seen);
  return 0;
}

/* ---- olMemFree ---- */

/* Inside, for any pooled block that no queue has to do with. */
static OLM_INLINE ol_result_t free_found(olm_thread_cache_t *own, const olm_block_t *block) {
  olm_pool_t *pool = block->pool;
  if (!olm_state_is_only_on(block->seen, 0) || !olm_block_claim(block))
    return leave_and_free((void *)block->base, NULL);
  bool is_idle = olm_is_zero(&pool->queues->busy);
  if ((block->range && block->range->unpooled) ||
      !(is_idle ? olm_cache_put(&own->cache, block, 0)
                : olm_thread_cache_defer(own, pool->queues, block))) {
    olm_block_restore(block);
    return leave_and_free((void *)block->base, NULL);
  }
  olm_tally_subtract(&own->tally, block->requested);
  olm_resident_leave(own->resident);
  if (!is_idle && own->unpolled_bytes >= OLM_LEAST_TO_POLL)
    olm_free_poll_if_due(pool, own);
  return OL_SUCCESS;
}

static OLM_NOINLINE ol_result_t free_slot_general(void *address, olm_thread_cache_t *own,
                                                  olm_slab_t *slab) {
  olm_block_t block;
  return olm_slot_read(slab, (uintptr_t)address, &block) ? free_found(own, &block)
                                                         : leave_and_free(address, NULL);
}

static OLM_NOINLINE ol_result_t free_range_general(void *address, olm_thread_cache_t *own,
                                                   olm_range_t *range) {
  olm_block_t block;
  return own && olm_range_read(range, &block) && block.base == (uintptr_t)address
             ? free_found(own, &block)
             : leave_and_free(address, NULL);
}

static OLM_NOINLINE ol_result_t free_displacing(olm_thread_cache_t *own, olm_range_t *range) {
  olm_cache_put_range(&own->cache, range, 0);
  olm_resident_leave(own->resident);
  return OL_SUCCESS;
}

static OLM_INLINE ol_result_t free_range(void *address, olm_range_t *range) {
  if (OLM_UNLIKELY(!range))
    return olm_free_slow(address, NULL);
  olm_resident_t *self = olm_resident;
  olm_thread_cache_t *own = olm_resident_enter(self, range->arena->pool_index);
  if (OLM_UNLIKELY(!own || !olm_is_zero(&range->arena->queues->busy) ||
                   !claim_range(range, (uintptr_t)address, 0)))
    return free_range_general(address, own, range);
  olm_tally_subtract(&own->tally, OLM_LOAD_RELAXED(range->requested));
  if (!olm_cache_keep_range(&own->cache, range, 0))
    return free_displacing(own, range);
  olm_resident_leave(self);
  return OL_SUCCESS;
}

ol_result_t olm_memory_free(void *address) {
  uintptr_t entry = olm_map_get((uintptr_t)address);
  if (!(entry & OLM_ENTRY_SLAB))
    return free_range(address, (olm_range_t *)entry);
  olm_slab_t *slab = olm_entry_slab(entry);
  olm_resident_t *self = olm_resident;
  olm_thread_cache_t *own = olm_resident_enter(self, slab->pool_index);
  size_t index = olm_slab_index(slab, (uintptr_t)address);
  if (OLM_UNLIKELY(!own || index >= slab->slot_count))
    return leave_and_free(address, NULL);
  if (OLM_UNLIKELY(!olm_is_zero(&slab->queues->busy)))
    return free_slot_general(address, own, slab);
  olm_magazine_t *magazine = olm_cache_magazine(&own->cache, slab);
  olm_slot_t *top = magazine->top;
  if (OLM_UNLIKELY(top == magazine->end))
    return free_slot_general(address, own, slab);
  olm_slot_state_t *state = &slab->states[index];
  size_t requested = atomic_exchange(state, 0);
  if (OLM_UNLIKELY(requested - 1 >= OLM_SMALL_MAX)) {
    if (requested)
      OLM_STORE_RELEASE(*state, OLM_SLOT_EXTENDED);
    return leave_and_free(address, NULL);
  }
  top->address = (uintptr_t)address;
  top->state = state;
  magazine->top = top + 1;
  olm_tally_subtract(&own->tally, requested);
  olm_resident_leave(self);
  return OL_SUCCESS;
}

/* ---- olMemFreeAsync ---- */

static OLM_NOINLINE ol_result_t leave_and_tend(olm_resident_t *self, olm_queue_cache_t *queue) {
  bool is_due = olm_queue_cache_is_due(queue);
  olm_resident_leave(self);
  if (OLM_UNLIKELY(is_due))
    olm_queue_cache_tend(queue);
  return OL_SUCCESS;
}

/* Leaves the cache. */
static OLM_INLINE ol_result_t finish_queued(olm_resident_t *self, olm_queue_cache_t *queue,
                                            size_t extent) {
  if (OLM_UNLIKELY(olm_queue_cache_note_free(queue, extent)))
    return leave_and_tend(self, queue);
  olm_resident_leave(self);
  return OL_SUCCESS;
}

static OLM_NOINLINE ol_result_t free_displacing_queued(olm_thread_cache_t *own,
                                                       olm_queue_cache_t *queue, olm_range_t *range,
                                                       uint64_t seen) {
  olm_timeline_t *timeline = queue->cache.timeline;
  size_t extent = range->size;
  size_t requested = OLM_LOAD_RELAXED(range->requested);
  if (!olm_cache_put_range(&queue->cache, range, olm_timeline_free_fence(timeline).epoch)) {
    OLM_STORE_RELEASE(range->state, seen);
    return leave_and_free((void *)olm_range_base(range), timeline);
  }
  olm_tally_subtract(&own->tally, requested);
  return finish_queued(own->resident, queue, extent);
}

static OLM_NOINLINE ol_result_t free_range_queued(olm_timeline_t *timeline, void *address,
                                                  olm_range_t *range) {
  if (OLM_UNLIKELY(!range))
    return olm_free_slow(address, timeline);
  olm_resident_t *self = olm_resident;
  olm_thread_cache_t *own = olm_resident_enter(self, range->arena->pool_index);
  olm_queue_cache_t *queue = OLM_LIKELY(own) ? olm_queue_cache_enter(own, timeline) : NULL;
  uint64_t seen = OLM_LIKELY(queue)
                      ? claim_range(range, (uintptr_t)address, OLM_LOAD_RELAXED(timeline->queue_id))
                      : 0;
  if (OLM_UNLIKELY(!seen))
    return leave_and_free(address, timeline);
  if (OLM_UNLIKELY(
          !olm_cache_keep_range(&queue->cache, range, olm_timeline_free_fence(timeline).epoch)))
    return free_displacing_queued(own, queue, range, seen);
  olm_tally_subtract(&own->tally, OLM_LOAD_RELAXED(range->requested));
  return finish_queued(self, queue, range->size);
}

static OLM_INLINE ol_result_t free_queued(olm_timeline_t *timeline, void *address) {
  uintptr_t entry = olm_map_get((uintptr_t)address);
  if (!(entry & OLM_ENTRY_SLAB))
    return free_range_queued(timeline, address, (olm_range_t *)entry);
  olm_slab_t *slab = olm_entry_slab(entry);
  olm_resident_t *self = olm_resident;
  olm_thread_cache_t *own = olm_resident_enter(self, slab->pool_index);
  size_t index = olm_slab_index(slab, (uintptr_t)address);
  olm_queue_cache_t *queue = OLM_LIKELY(own) ? olm_queue_cache_enter(own, timeline) : NULL;
  if (OLM_UNLIKELY(!queue || index >= slab->slot_count))
    return leave_and_free(address, timeline);
  olm_magazine_t *magazine = olm_cache_magazine(&queue->cache, slab);
  olm_slot_t *top = magazine->top;
  olm_slot_state_t *state = &slab->states[index];
  uint16_t seen = OLM_LOAD_ACQUIRE(*state);
  if (OLM_UNLIKELY(seen != OLM_SLOT_EXTENDED || top == magazine->end))
    return leave_and_free(address, timeline);
  /* The place is filled before it is known to be needed, which frees the registers. */
  olm_state_t *full = &OLM_LOAD_RELAXED(slab->full_states)[index];
  top->address = (uintptr_t)address;
  top->state = state;
  top->full_state = full;
  size_t requested = OLM_LOAD_RELAXED(*full) - olm_state_live(OLM_LOAD_RELAXED(timeline->queue_id));
  if (OLM_UNLIKELY(requested > OLM_SMALL_MAX || !atomic_compare_exchange_strong(state, &seen, 0)))
    return leave_and_free((void *)top->address, timeline);
  magazine->top = top + 1;
  olm_tally_subtract(&own->tally, requested);
  top->epoch = olm_timeline_free_fence(timeline).epoch;
  return finish_queued(self, queue, slab->slot_size);
}

static OLM_NOINLINE OLM_FLATTEN ol_result_t free_with_duties(olm_timeline_t *timeline,
                                                             void *address) {
  return OLM_UNLIKELY(olm_timeline_name(timeline)) ? olm_free_slow(address, timeline)
                                                   : free_queued(timeline, address);
}

ol_result_t olm_memory_free_async(olm_timeline_t *timeline, void *address) {
  return olm_timeline_has_duties(timeline) ? free_with_duties(timeline, address)
                                           : free_queued(timeline, address);
}
