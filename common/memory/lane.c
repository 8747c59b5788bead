#include "memory/lane.h"

#include "memory/place.h"
#include "memory/slab.h"

enum { REFILL_BYTES = 64 << 10, REFILL_SLOTS = 16 };
/* A queue that makes the pool grow keeps no larger stack of finished slots. */
enum { HOARD_BYTES = 512 << 10 };

olm_lane_t *olm_lane_create(olm_timeline_t *timeline) {
  olm_pool_t *pool = timeline->device->pools[OL_ALLOC_TYPE_DEVICE];
  olm_lane_t *fresh = olm_calloc_lines(sizeof *fresh);
  if (!fresh)
    return NULL;
  olm_lock(&pool->lock);
  olm_lane_t *lane = OLM_LOAD_RELAXED(timeline->lane);
  if (!lane) {
    lane = fresh;
    fresh = NULL;
    lane->timeline = timeline;
    lane->pool = pool;
    lane->next = OLM_LOAD_RELAXED(pool->lanes);
    /* Downwards from the last, as threads count upwards from the first. */
    lane->home = ((lane->next ? lane->next->home : 0) + OLM_HOMES - 1) % OLM_HOMES;
    OLM_STORE_RELEASE(pool->lanes, lane);
    OLM_STORE_RELEASE(timeline->lane, lane);
  }
  olm_unlock(&pool->lock);
  olm_free(fresh);
  return lane;
}

static bool enlarge(olm_slot_stack_t *stack) {
  if (stack->capacity > UINT32_MAX / 2)
    return false;
  uint32_t capacity = stack->capacity ? 2 * stack->capacity : REFILL_SLOTS;
  /* Not by realloc: a line shared with another lane's stack would slow both queues. */
  olm_pending_slot_t *entries = olm_calloc_lines(capacity * sizeof *entries);
  if (!entries)
    return false;
  for (uint32_t i = 0; i < stack->count; i++)
    entries[i] = stack->entries[i];
  olm_free(stack->entries);
  stack->entries = entries;
  stack->capacity = capacity;
  return true;
}

static bool refill(olm_lane_t *lane, unsigned size_class) {
  olm_slot_stack_t *stack = &lane->stacks[size_class];
  if (stack->capacity == 0 && !enlarge(stack))
    return false;
  olm_slot_t slots[REFILL_SLOTS];
  size_t wanted = olm_min(REFILL_BYTES / olm_class_size(size_class), REFILL_SLOTS);
  size_t count = olm_slabs_take(lane->pool, size_class, lane->home, slots, wanted);
  for (size_t i = 0; i < count; i++)
    stack->entries[stack->count++] = (olm_pending_slot_t){.slot = slots[i]};
  lane->slot_count += count;
  return count > 0;
}

void *olm_lane_take_slot(olm_lane_t *lane, unsigned size_class, size_t requested, uint64_t label) {
  olm_slot_stack_t *stack = &lane->stacks[size_class];
  if (OLM_UNLIKELY(stack->count == 0) && !refill(lane, size_class))
    return NULL;
  void *address = olm_slot_make_live(stack->entries[stack->count - 1].slot, requested, label);
  if (OLM_LIKELY(address)) {
    stack->count--;
    lane->slot_count--;
  }
  return address;
}

bool olm_lane_put_slot(olm_lane_t *lane, unsigned size_class, olm_slot_t slot, uint64_t epoch) {
  olm_slot_stack_t *stack = &lane->stacks[size_class];
  if (OLM_UNLIKELY(stack->count == stack->capacity) && !enlarge(stack))
    return false;
  stack->entries[stack->count++] = (olm_pending_slot_t){slot, epoch};
  lane->slot_count++;
  lane->last_epoch = olm_max(lane->last_epoch, epoch);
  return true;
}

/* Merging ties a finished free to later work, and under a limit others may be left waiting for it.
 * So there a lane's frees merge only when its queue allocates again, which needs them merged. */
static bool defers_merging(const olm_lane_t *lane) {
  return OLM_LOAD_RELAXED(lane->pool->limit) != SIZE_MAX;
}

/* Needs the pool's lock too. */
static bool give_hot(olm_lane_t *lane, bool eagerly) {
  while (lane->hot) {
    olm_block_t *next = lane->hot->next;
    if (!olm_heap_give_pending(lane->hot, lane, eagerly))
      return false;
    lane->hot = next;
  }
  return true;
}

olm_block_t *olm_lane_take_block(olm_lane_t *lane, const olm_request_t *request) {
  olm_block_t *block = lane->hot;
  if (olm_request_takes_hot(request, block, lane->last_taken)) {
    lane->hot = block->next;
    return block;
  }
  olm_lock(&lane->pool->lock);
  give_hot(lane, true);
  block = olm_place_ready(request);
  olm_unlock(&lane->pool->lock);
  lane->last_taken = block;
  return block;
}

bool olm_lane_put_block(olm_lane_t *lane, olm_block_t *block, uint64_t epoch, bool allocated_here) {
  uint64_t born = block->epoch;
  block->epoch = epoch;
  bool put = true;
  if (!allocated_here || (lane->hot && !defers_merging(lane))) {
    olm_lock(&lane->pool->lock);
    put = allocated_here ? give_hot(lane, true) : olm_heap_give_pending(block, lane, false);
    olm_unlock(&lane->pool->lock);
  }
  if (!put) {
    block->epoch = born;
  } else if (allocated_here) {
    block->next = lane->hot;
    lane->hot = block;
    lane->last_epoch = olm_max(lane->last_epoch, epoch);
  }
  return put;
}

static void sweep_slots(olm_lane_t *lane, size_t spared_bytes) {
  uint64_t completed = OLM_LOAD_ACQUIRE(lane->timeline->completed);
  for (olm_slot_stack_t *stack = lane->stacks; stack < lane->stacks + OLM_CLASS_COUNT; stack++) {
    if (stack->count * olm_class_size((unsigned)(stack - lane->stacks)) <= spared_bytes)
      continue;
    /* Epochs rise towards the top, so a stalled queue's slots are not looked at over and over. */
    uint32_t passed = 0;
    while (passed < stack->count && stack->entries[passed].epoch <= completed)
      olm_slabs_give(lane->pool, &stack->entries[passed++].slot, 1);
    if (passed == 0)
      continue;
    stack->count -= passed;
    lane->slot_count -= passed;
    for (uint32_t i = 0; i < stack->count; i++)
      stack->entries[i] = stack->entries[i + passed];
  }
}

/* Needs the pool's lock. A range that moves merges only with ranges outside these bins. */
static void sweep_ranges(olm_lane_t *lane, const olm_bins_t *bins, olm_lane_t *taker) {
  for (olm_block_t *range = olm_bins_from(bins, 0), *next; range; range = next) {
    next = olm_bins_after(bins, range);
    olm_fence_t fence = {lane->timeline, range->epoch};
    if (olm_fence_passed(fence))
      olm_heap_move(range, NULL, 0);
    else if (taker && olm_timeline_follows(taker->timeline, fence))
      olm_heap_move(range, taker, olm_timeline_latest(taker->timeline));
  }
}

void olm_lanes_sweep(olm_pool_t *pool, olm_lane_t *taker) {
  for (olm_lane_t *lane = OLM_LOAD_ACQUIRE(pool->lanes); lane; lane = lane->next) {
    olm_lock(&lane->lock);
    if (lane->slot_count > 0)
      sweep_slots(lane, lane == taker ? HOARD_BYTES : 0);
    olm_lock(&pool->lock);
    give_hot(lane, lane == taker || !defers_merging(lane));
    for (unsigned heap = 0; heap < OLM_HEAP_COUNT && lane != taker; heap++)
      sweep_ranges(lane, &lane->pending[heap], taker);
    olm_unlock(&pool->lock);
    olm_unlock(&lane->lock);
  }
}

static bool has_ranges(olm_lane_t *lane) {
  olm_lock(&lane->pool->lock);
  bool found = olm_bins_from(&lane->pending[OLM_HEAP_FINE], 0) ||
               olm_bins_from(&lane->pending[OLM_HEAP_LARGE], 0);
  olm_unlock(&lane->pool->lock);
  return found;
}

void olm_lanes_fences(olm_pool_t *pool, bool held_only, olm_fence_set_t *fences) {
  for (olm_lane_t *lane = OLM_LOAD_ACQUIRE(pool->lanes); lane; lane = lane->next) {
    olm_lock(&lane->lock);
    uint64_t epoch = lane->hot || lane->slot_count > 0 ? lane->last_epoch : 0;
    if (!held_only || has_ranges(lane))
      epoch = olm_max(epoch, OLM_LOAD_RELAXED(lane->last_range_epoch));
    olm_unlock(&lane->lock);
    olm_fence_set_add(fences, (olm_fence_t){lane->timeline, epoch});
  }
}

void olm_lanes_destroy(olm_pool_t *pool) {
  for (olm_lane_t *lane = OLM_LOAD_RELAXED(pool->lanes), *next; lane; lane = next) {
    next = lane->next;
    for (unsigned size_class = 0; size_class < OLM_CLASS_COUNT; size_class++)
      olm_free(lane->stacks[size_class].entries);
    olm_free(lane);
  }
}
