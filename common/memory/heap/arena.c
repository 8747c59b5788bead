#include "memory/heap/arena.h"

#include "base/system.h"
#include "memory/map/address_map.h"

void olm_arena_init(olm_arena_t *arena, unsigned index, olm_pool_t *pool, olm_account_t *account,
                    bool may_remap) {
  arena->lock.rank = OLM_RANK_ARENA;
  arena->idle.arena = arena;
  arena->index = index;
  arena->pool = pool;
  arena->pool_index = account->pool_index;
  arena->queues = account->queues;
  arena->account = account;
  arena->whole = account->flags & OL_MEM_POOL_FLAG_WHOLE_ALLOCATIONS;
  olm_backing_init(&arena->backing, account, &arena->lock, may_remap && !arena->whole);
  arena->backing.chunks.is_main = account->is_default && index == 0;
}

void olm_arena_destroy(olm_arena_t *arena) {
  olm_backing_destroy(&arena->backing);
  while (arena->descriptors) {
    olm_descriptor_group_t *group = arena->descriptors;
    arena->descriptors = group->next;
    for (int i = 0; i < OLM_RANGES_IN_GROUP; i++)
      olm_uses_destroy(group->ranges[i].uses.first);
    olm_free(group);
  }
}

static void drop_descriptor(olm_arena_t *arena, olm_range_t *range) {
  range->size = 0;
  range->next = arena->spare_descriptors;
  arena->spare_descriptors = range;
}

bool olm_arena_prepare(olm_arena_t *arena) {
  OLM_ASSERT_HELD(&arena->lock);
  const olm_range_t *spare = arena->spare_descriptors;
  if (OLM_LIKELY(spare && spare->next && spare->next->next))
    return true;
  olm_descriptor_group_t *group = olm_calloc_lines(sizeof *group);
  if (!group)
    return false;
  group->next = arena->descriptors;
  arena->descriptors = group;
  for (olm_range_t *range = group->ranges + OLM_RANGES_IN_GROUP; range-- > group->ranges;) {
    range->arena = arena;
    range->uses.lock.rank = OLM_RANK_LEAF;
    drop_descriptor(arena, range);
  }
  return true;
}

/* A free range with no neighbours, in no bin. */
static olm_range_t *new_descriptor(olm_arena_t *arena, unsigned heap, olm_region_t *region,
                                   uintptr_t base, size_t size) {
  olm_range_t *range = arena->spare_descriptors;
  arena->spare_descriptors = range->next;
  OLM_STORE_RELEASE(range->base, base);
  range->size = size;
  range->epoch = 0;
  range->list = &arena->idle;
  range->bins = &arena->idle.bins[heap];
  range->heap = (uint8_t)heap;
  range->free = true;
  range->top = range->unpooled = false;
  range->below = range->above = NULL;
  range->region = region;
  return range;
}

static void insert(olm_range_t *range) {
  OLM_ASSERT(range->free);
  if (!range->top)
    olm_bins_insert(range->bins, range);
}

static void take_out(olm_range_t *range) {
  OLM_ASSERT(range->free);
  if (!range->top)
    olm_bins_remove(range->bins, range);
}

olm_range_t *olm_arena_add_region(olm_arena_t *arena, unsigned heap, olm_region_t *region,
                                  bool unpooled) {
  olm_range_t *range = new_descriptor(arena, heap, region, region->start, region->size);
  olm_range_t *top = arena->heaps[heap].top;
  if (unpooled) {
    range->free = false;
    range->unpooled = true;
    olm_region_set_only_range(region, range);
  } else if (!region->mappings) {
    insert(range);
  } else {
    range->top = true;
    arena->heaps[heap].top = range;
    if (top) {
      top->top = false;
      insert(top);
    }
  }
  return range;
}

void olm_range_retire_region(olm_range_t *range) {
  OLM_ASSERT(olm_range_is_whole_region(range));
  olm_regions_retire(&range->arena->backing.regions, range->region);
  drop_descriptor(range->arena, range);
}

void olm_arena_retire_reservations(olm_arena_t *arena) {
  for (unsigned heap = 0; heap < OLM_HEAP_COUNT; heap++) {
    olm_bins_t *bins = &arena->idle.bins[heap];
    for (olm_range_t *range = olm_bins_from(bins, 0), *next; range; range = next) {
      next = olm_bins_after(bins, range);
      if (olm_range_is_whole_region(range) && range->region->mappings) {
        take_out(range);
        olm_range_retire_region(range);
      }
    }
    olm_range_t *top = arena->heaps[heap].top;
    if (top && olm_range_is_whole_region(top)) {
      arena->heaps[heap].top = NULL;
      olm_range_retire_region(top);
    }
  }
  arena->backing.chunks.last_reservation = 0;
}

/* Returns the first `size` bytes as a range of their own. Neither part may be in a bin. */
static olm_range_t *split(olm_range_t *range, size_t size) {
  olm_range_t *low =
      new_descriptor(range->arena, range->heap, range->region, olm_range_base(range), size);
  low->list = range->list;
  low->bins = range->bins;
  low->epoch = range->epoch;
  low->below = range->below;
  low->above = range;
  if (low->below)
    low->below->above = low;
  range->below = low;
  OLM_STORE_RELEASE(range->base, olm_range_base(range) + size);
  range->size -= size;
  return low;
}

/* The reverse of split. The upper descriptor survives, so the top stays the top. */
static olm_range_t *absorb_below(olm_arena_t *arena, olm_range_t *range, olm_range_t *low,
                                 bool is_idle) {
  range->size += low->size;
  if (!is_idle)
    range->epoch = olm_max(range->epoch, low->epoch);
  olm_range_t *below = range->below = low->below;
  if (below)
    below->above = range;
  drop_descriptor(arena, low);
  OLM_STORE_RELEASE(range->base, olm_range_base(low));
  return range;
}

static OLM_NOINLINE olm_range_t *find_other(olm_range_t *found, size_t size, size_t alignment) {
  olm_bins_t *bins = found->bins;
  if (!found->previous && !olm_bins_after(bins, found))
    return NULL;
  olm_bins_remove(bins, found);
  olm_range_t *other = olm_bins_find(bins, size, alignment);
  olm_bins_insert(bins, found);
  return other;
}

olm_range_t *olm_range_find(const olm_range_request_t *request) {
  olm_range_t *idle =
      olm_bins_find(&request->arena->idle.bins[request->heap], request->size, request->alignment);
  if (!request->pending)
    return idle;
  olm_range_t *own =
      olm_bins_find(&request->pending->bins[request->heap], request->size, request->alignment);
  /* It is the last resort, as the top is. A job then lies in a queue's order just as it lay in its
   * first pass, when all of that was still the top, and so finds its memory mapped. */
  if (own && OLM_UNLIKELY(olm_range_leads_to_top(own))) {
    olm_range_t *other = find_other(own, request->size, request->alignment);
    own = other || idle ? other : own;
  }
  return own && (!idle || own->size <= idle->size) ? own : idle;
}

uintptr_t olm_range_top_start(const olm_range_request_t *request, uintptr_t floor) {
  const olm_range_t *top = request->arena->heaps[request->heap].top;
  if (!top)
    return 0;
  const olm_range_t *below = top->below;
  uintptr_t start = olm_align_up(olm_max(olm_range_base(top), floor), request->alignment);
  if (!floor && below && below->free && below->list == request->pending &&
      !olm_range_fits(below, request->size, request->alignment))
    start = olm_align_up(olm_range_base(below), request->alignment);
  /* The top never runs out wholly, so it needs no special case when a neighbour is freed. */
  return start < olm_range_end(top) && request->size < olm_range_end(top) - start ? start : 0;
}

/* Moves the top's lower edge up to `end`, to the gain of the free range below, and returns that. */
static olm_range_t *extend_below(olm_range_t *top, uintptr_t end) {
  olm_range_t *below = top->below;
  size_t gain = end - olm_range_base(top);
  take_out(below);
  below->size += gain;
  below->list->bytes += gain;
  top->size -= gain;
  OLM_STORE_RELEASE(top->base, end);
  return below;
}

olm_range_t *olm_range_carve(const olm_range_request_t *request, olm_range_t *range,
                             uintptr_t start) {
  OLM_ASSERT_HELD(&request->arena->lock);
  OLM_ASSERT(start % request->alignment == 0 && start + request->size <= olm_range_end(range));
  if (start < olm_range_base(range))
    range = extend_below(range, start + request->size);
  else
    take_out(range);
  if (start != olm_range_base(range))
    insert(split(range, start - olm_range_base(range)));
  olm_range_t *carved = range;
  if (range->size != request->size) {
    carved = split(range, request->size);
    insert(range);
  }
  carved->free = false;
  carved->list->bytes -= request->size;
  request->arena->heaps[request->heap].used += request->size;
  return carved;
}

olm_range_t *olm_range_carve_front(const olm_range_request_t *request, olm_range_t *range) {
  olm_arena_t *arena = request->arena;
  size_t size = request->size;
  olm_bins_t *bins = range->bins;
  bool is_binned = !range->top;
  if (request->pending)
    range->list->bytes -= size;
  arena->heaps[request->heap].used += size;
  if (is_binned)
    olm_bins_remove(bins, range);
  if (range->size == size) {
    range->free = false;
    return range;
  }
  olm_range_t *carved = arena->spare_descriptors;
  arena->spare_descriptors = carved->next;
  carved->size = size;
  carved->heap = range->heap;
  carved->free = carved->top = carved->unpooled = false;
  carved->region = range->region;
  olm_range_t *below = carved->below = range->below;
  carved->above = range;
  if (below)
    below->above = carved;
  range->below = carved;
  range->size -= size;
  if (is_binned)
    olm_bins_insert(bins, range);
  uintptr_t base = olm_range_base(range);
  OLM_STORE_RELEASE(carved->base, base);
  OLM_STORE_RELEASE(range->base, base + size);
  return carved;
}

void olm_range_take_whole(olm_range_t *range) {
  take_out(range);
  range->free = false;
  range->list->bytes -= range->size;
  range->arena->heaps[range->heap].used += range->size;
}

void olm_arena_note_peaks(olm_arena_t *arena) {
  for (olm_heap_t *heap = arena->heaps; heap < arena->heaps + OLM_HEAP_COUNT; heap++)
    heap->peak = olm_max(heap->peak, heap->used);
  arena->peak = olm_max(arena->peak, olm_arena_used(arena));
}

void olm_range_publish(olm_range_t *range) {
  if (OLM_LIKELY(range->size >= OLM_PAGE_SIZE))
    olm_map_set_range(olm_range_base(range), range->size, range);
  else
    olm_region_set_only_range(range->region, range);
}

static bool merges(const olm_range_t *range, const olm_range_t *neighbour,
                   const olm_free_list_t *list, bool eagerly) {
  return neighbour && neighbour->free && neighbour->list == list &&
         (eagerly || neighbour->epoch == range->epoch);
}

static OLM_INLINE void merge_and_insert(olm_arena_t *arena, olm_range_t *range,
                                        olm_free_list_t *list, uint64_t epoch, bool eagerly) {
  OLM_ASSERT_HELD(&arena->lock);
  bool is_idle = __builtin_constant_p(epoch) && epoch == 0 && list == &arena->idle;
  range->list = list;
  range->bins = &list->bins[range->heap];
  range->epoch = epoch;
  range->free = true;
  if (!is_idle) {
    list->bytes += range->size;
    list->last_epoch = olm_max(list->last_epoch, epoch);
  }
  olm_range_t *below = range->below;
  if (merges(range, below, list, eagerly)) {
    olm_bins_remove(below->bins, below);
    absorb_below(arena, range, below, is_idle);
  }
  olm_range_t *above = range->above;
  if (merges(range, above, list, eagerly)) {
    take_out(above);
    range = absorb_below(arena, above, range, is_idle);
  }
  insert(range);
}

void olm_range_undo_carve(olm_range_t *range) {
  range->arena->heaps[range->heap].used -= range->size;
  merge_and_insert(range->arena, range, range->list, range->epoch, true);
}

static OLM_INLINE void free_to(olm_arena_t *arena, olm_range_t *range, olm_free_list_t *list,
                               uint64_t epoch, bool eagerly) {
  OLM_ASSERT(!range->free && !(OLM_LOAD_RELAXED(range->state) & OLM_STATE_LIVE));
  olm_backing_unpin(range, ++arena->clock);
  arena->heaps[range->heap].used -= range->size;
  merge_and_insert(arena, range, list, epoch, eagerly);
}

__attribute__((flatten)) void olm_range_free_pooled(olm_arena_t *arena, olm_range_t *range) {
  free_to(arena, range, &arena->idle, 0, true);
}

void olm_range_free(olm_range_t *range) {
  if (OLM_UNLIKELY(range->unpooled))
    olm_range_retire_region(range);
  else
    olm_range_free_pooled(range->arena, range);
}

void olm_range_lock_and_free(olm_range_t *range) {
  olm_arena_t *arena = range->arena;
  olm_lock(&arena->lock);
  olm_range_free(range);
  olm_unlock(&arena->lock);
}

__attribute__((flatten)) bool olm_range_free_pending(olm_range_t *range, olm_free_list_t *list,
                                                     bool eagerly) {
  if (!olm_backing_add_fence(range, (olm_fence_t){list->timeline, range->epoch}))
    return false;
  free_to(range->arena, range, list, range->epoch, eagerly);
  return true;
}

void olm_range_move(olm_range_t *range, olm_free_list_t *list, uint64_t epoch) {
  take_out(range);
  range->list->bytes -= range->size;
  merge_and_insert(range->arena, range, list, epoch, true);
}

static bool is_usable(const olm_range_t *range, const olm_free_list_t *list) {
  return range && range->free && !range->top && (!range->list->timeline || range->list == list);
}

/* The first range of the run that `range` is its list's lowest member of, or null. */
static olm_range_t *start_of_run(olm_range_t *range) {
  olm_range_t *first = range;
  if (is_usable(first->below, NULL))
    first = first->below;
  return is_usable(first->below, range->list) ? NULL : first;
}

void olm_range_join(const olm_range_request_t *request) {
  const olm_bins_t *bins = &request->pending->bins[request->heap];
  for (olm_range_t *own = olm_bins_from(bins, 0); own; own = olm_bins_after(bins, own)) {
    olm_range_t *first = start_of_run(own);
    if (!first)
      continue;
    uintptr_t end = olm_align_up(olm_range_base(first), request->alignment) + request->size;
    olm_range_t *last = first;
    while (olm_range_end(last) < end && is_usable(last->above, request->pending))
      last = last->above;
    if (olm_range_end(last) < end || last == first)
      continue;
    uintptr_t base = olm_range_base(first);
    take_out(last);
    last->list->bytes -= last->size;
    while (olm_range_base(last) != base) {
      take_out(last->below);
      last->below->list->bytes -= last->below->size;
      absorb_below(request->arena, last, last->below, false);
    }
    last->list = request->pending;
    last->bins = &request->pending->bins[request->heap];
    last->list->bytes += last->size;
    insert(last);
    return;
  }
}
