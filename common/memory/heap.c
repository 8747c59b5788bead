#include "memory/heap.h"

#include "memory/lane.h"
#include "memory/mappings.h"
#include "memory/regions.h"
#include "memory/uses.h"

bool olm_heap_prepare(olm_pool_t *pool) {
  const olm_block_t *spare = pool->spare_blocks;
  if (OLM_LIKELY(spare && spare->next && spare->next->next))
    return true;
  olm_block_arena_t *arena = olm_calloc_lines(sizeof *arena);
  if (!arena)
    return false;
  arena->next = pool->arenas;
  pool->arenas = arena;
  for (int i = OLM_BLOCKS_IN_ARENA - 1; i >= 0; i--) {
    arena->blocks[i].pool = pool;
    olm_heap_drop(&arena->blocks[i]);
  }
  return true;
}

olm_block_t *olm_heap_add(olm_pool_t *pool, unsigned heap, olm_region_t *region, uintptr_t base,
                          size_t size) {
  olm_block_t *range = pool->spare_blocks;
  pool->spare_blocks = range->next;
  OLM_STORE_RELEASE(range->base, base);
  range->size = size;
  range->epoch = 0;
  range->lane = NULL;
  range->heap = (uint8_t)heap;
  range->free = true;
  range->direct = false;
  range->below = range->above = NULL;
  range->region = region;
  return range;
}

void olm_heap_drop(olm_block_t *range) {
  range->size = 0;
  range->next = range->pool->spare_blocks;
  range->pool->spare_blocks = range;
}

olm_bins_t *olm_heap_bins(const olm_block_t *range) {
  return range->lane ? &range->lane->pending[range->heap] : &range->pool->heaps[range->heap].idle;
}

static bool is_top(const olm_block_t *range) {
  return range == range->pool->heaps[range->heap].top;
}

static void enlist(olm_block_t *range) {
  if (!is_top(range))
    olm_bins_insert(olm_heap_bins(range), range);
}

static void delist(olm_block_t *range) {
  if (!is_top(range))
    olm_bins_remove(olm_heap_bins(range), range);
}

/* Returns the first `size` bytes as a range of their own. Neither part may be in a bin. */
static olm_block_t *split(olm_block_t *range, size_t size) {
  olm_block_t *low =
      olm_heap_add(range->pool, range->heap, range->region, olm_block_base(range), size);
  low->lane = range->lane;
  low->epoch = range->epoch;
  low->below = range->below;
  low->above = range;
  if (low->below)
    low->below->above = low;
  range->below = low;
  OLM_STORE_RELEASE(range->base, olm_block_base(range) + size);
  range->size -= size;
  return low;
}

/* The reverse of split. The upper descriptor survives, so the top stays the top. */
static olm_block_t *absorb_below(olm_block_t *range) {
  olm_block_t *low = range->below;
  OLM_STORE_RELEASE(range->base, olm_block_base(low));
  range->size += low->size;
  range->epoch = olm_max(range->epoch, low->epoch);
  range->below = low->below;
  if (range->below)
    range->below->above = range;
  olm_heap_drop(low);
  return range;
}

olm_block_t *olm_heap_find(const olm_request_t *request) {
  olm_block_t *idle =
      olm_bins_find(&request->pool->heaps[request->heap].idle, request->size, request->alignment);
  if (!request->lane)
    return idle;
  olm_block_t *own =
      olm_bins_find(&request->lane->pending[request->heap], request->size, request->alignment);
  return own && (!idle || own->size <= idle->size) ? own : idle;
}

uintptr_t olm_heap_top_start(const olm_request_t *request, uintptr_t floor) {
  const olm_block_t *top = request->pool->heaps[request->heap].top;
  if (!top)
    return 0;
  const olm_block_t *below = top->below;
  uintptr_t start = olm_align_up(olm_max(olm_block_base(top), floor), request->alignment);
  if (!floor && below && below->free && below->lane == request->lane &&
      !olm_range_fits(below, request->size, request->alignment))
    start = olm_align_up(olm_block_base(below), request->alignment);
  /* The top never runs out wholly, so it needs no special case when a neighbour is freed. */
  return start < olm_block_end(top) && request->size < olm_block_end(top) - start ? start : 0;
}

/* Moves the top's lower edge up to `end`, to the gain of the free range below, and returns that. */
static olm_block_t *extend_below(olm_block_t *top, uintptr_t end) {
  olm_block_t *below = top->below;
  size_t gain = end - olm_block_base(top);
  delist(below);
  below->size += gain;
  top->size -= gain;
  OLM_STORE_RELEASE(top->base, end);
  return below;
}

olm_block_t *olm_heap_carve(const olm_request_t *request, olm_block_t *range, uintptr_t start) {
  if (start < olm_block_base(range))
    range = extend_below(range, start + request->size);
  else
    delist(range);
  if (start != olm_block_base(range))
    enlist(split(range, start - olm_block_base(range)));
  olm_block_t *block = range;
  if (range->size != request->size) {
    block = split(range, request->size);
    enlist(range);
  }
  block->free = false;
  request->pool->heaps[request->heap].used += request->size;
  return block;
}

void olm_heap_commit(olm_block_t *block) {
  olm_pool_t *pool = block->pool;
  olm_heap_t *heap = &pool->heaps[block->heap];
  heap->peak = olm_max(heap->peak, heap->used);
  pool->peak = olm_max(pool->peak, olm_pool_used(pool));
  olm_map_set_block(olm_block_base(block), block->size, block);
}

static bool merges(const olm_block_t *range, const olm_block_t *neighbour, bool eagerly) {
  return neighbour && neighbour->free && neighbour->lane == range->lane &&
         (eagerly || neighbour->epoch == range->epoch);
}

static void settle(olm_block_t *range, olm_lane_t *lane, uint64_t epoch, bool eagerly) {
  range->free = true;
  range->lane = lane;
  range->epoch = epoch;
  if (merges(range, range->below, eagerly)) {
    delist(range->below);
    absorb_below(range);
  }
  if (merges(range, range->above, eagerly)) {
    delist(range->above);
    range = absorb_below(range->above);
  }
  if (lane && epoch > OLM_LOAD_RELAXED(lane->last_range_epoch))
    OLM_STORE_RELAXED(lane->last_range_epoch, epoch);
  enlist(range);
}

void olm_heap_undo_carve(olm_block_t *block, olm_lane_t *lane, uint64_t epoch) {
  block->pool->heaps[block->heap].used -= block->size;
  settle(block, lane, epoch, true);
}

static void give(olm_block_t *block, olm_lane_t *lane, uint64_t epoch, bool eagerly) {
  olm_pool_t *pool = block->pool;
  if (olm_pool_is_virtual(pool))
    olm_mappings_unpin(pool, block->heap, olm_block_base(block), olm_block_end(block));
  pool->heaps[block->heap].used -= block->size;
  settle(block, lane, epoch, eagerly);
}

__attribute__((flatten)) void olm_heap_give(olm_block_t *block) {
  if (OLM_UNLIKELY(block->direct)) {
    olm_region_doom(block->region);
    olm_heap_drop(block);
    return;
  }
  give(block, NULL, 0, true);
}

__attribute__((flatten)) bool olm_heap_give_pending(olm_block_t *block, olm_lane_t *lane,
                                                    bool eagerly) {
  olm_fence_t fence = {lane->timeline, block->epoch};
  if (olm_pool_is_virtual(block->pool) && !olm_fence_passed(fence) &&
      !olm_mappings_add_fence(block, fence))
    return false;
  give(block, lane, block->epoch, eagerly);
  return true;
}

void olm_heap_move(olm_block_t *range, olm_lane_t *lane, uint64_t epoch) {
  delist(range);
  settle(range, lane, epoch, true);
}

static bool is_usable(const olm_block_t *range, const olm_lane_t *lane) {
  return range && range->free && !is_top(range) && (!range->lane || range->lane == lane);
}

/* The first range of the run that `range` is the lane's lowest member of, or null. */
static olm_block_t *start_of_run(olm_block_t *range) {
  olm_block_t *first = range;
  if (is_usable(first->below, NULL))
    first = first->below;
  return is_usable(first->below, range->lane) ? NULL : first;
}

void olm_heap_join(const olm_request_t *request) {
  const olm_bins_t *bins = &request->lane->pending[request->heap];
  for (olm_block_t *own = olm_bins_from(bins, 0); own; own = olm_bins_after(bins, own)) {
    olm_block_t *first = start_of_run(own);
    if (!first)
      continue;
    uintptr_t end = olm_align_up(olm_block_base(first), request->alignment) + request->size;
    olm_block_t *last = first;
    while (olm_block_end(last) < end && is_usable(last->above, request->lane))
      last = last->above;
    if (olm_block_end(last) < end || last == first)
      continue;
    uintptr_t base = olm_block_base(first);
    delist(last);
    while (olm_block_base(last) != base) {
      delist(last->below);
      absorb_below(last);
    }
    last->lane = request->lane;
    enlist(last);
    return;
  }
}

void olm_heaps_destroy(olm_pool_t *pool) {
  while (pool->arenas) {
    olm_block_arena_t *arena = pool->arenas;
    pool->arenas = arena->next;
    for (int i = 0; i < OLM_BLOCKS_IN_ARENA; i++)
      olm_uses_destroy(arena->blocks[i].uses);
    olm_free(arena);
  }
}
