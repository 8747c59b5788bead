#include "memory/heap/fit.h"

#include "memory/heap/policy.h"

enum { SECOND_CHOICES = 32 };

static olm_timeline_t *user_of(const olm_range_request_t *request) {
  return request->pending ? request->pending->timeline : NULL;
}

/* Takes the first place from `start` on that needs no driver call, trying at most `tries`. */
static olm_range_t *take_if_ready(const olm_range_request_t *request, olm_range_t *range,
                                  uintptr_t start, size_t tries) {
  if (OLM_UNLIKELY(!olm_arena_prepare(request->arena)))
    return NULL;
  uintptr_t obstacle;
  while (OLM_UNLIKELY(
      obstacle = olm_backing_pin(range->region, start, start + request->size, user_of(request)))) {
    start = olm_align_up(olm_max(obstacle, olm_range_base(range)), request->alignment);
    if (--tries == 0 || start + request->size >= olm_range_end(range))
      return NULL;
  }
  olm_range_t *carved = olm_range_carve(request, range, start);
  olm_range_publish(carved);
  return carved;
}

static uintptr_t first_start(const olm_range_request_t *request, const olm_range_t *range) {
  return olm_align_up(olm_range_base(range), request->alignment);
}

static olm_range_t *take_top_if_ready(const olm_range_request_t *request) {
  olm_range_t *top = request->arena->heaps[request->heap].top;
  if (!top)
    return NULL;
  olm_range_t *below = top->below;
  if (below && below->free && below->list == request->pending &&
      olm_range_fits(below, request->size, request->alignment))
    return take_if_ready(request, below, first_start(request, below), 1);
  uintptr_t start = olm_range_top_start(request, 0);
  return start ? take_if_ready(request, top, start, 1) : NULL;
}

/* Tries the fitting ranges in rising size. The ends come before the middle, which would leave
 * two holes. */
static olm_range_t *take_any_ready(const olm_range_request_t *request, const olm_bins_t *bins,
                                   size_t tries) {
  bool is_thorough = tries == SIZE_MAX;
  olm_range_t *carved = NULL;
  for (olm_range_t *range = olm_bins_from(bins, olm_bin_of(request->size)); range && tries-- > 0;
       range = olm_bins_after(bins, range)) {
    if (!olm_range_fits(range, request->size, request->alignment) ||
        (!is_thorough && olm_range_leads_to_top(range)))
      continue;
    uintptr_t last_start = (olm_range_end(range) - request->size) & ~(request->alignment - 1);
    if ((carved = take_if_ready(request, range, first_start(request, range), 1)) ||
        (carved = take_if_ready(request, range, last_start, 1)) ||
        (carved = take_if_ready(request, range, first_start(request, range), SECOND_CHOICES)))
      break;
  }
  return carved;
}

static OLM_NOINLINE olm_range_t *take_elsewhere(const olm_range_request_t *request, size_t tries) {
  olm_range_t *carved = NULL;
  if (request->pending)
    carved = take_any_ready(request, &request->pending->bins[request->heap], tries);
  if (!carved)
    carved = take_any_ready(request, &request->arena->idle.bins[request->heap], tries);
  return carved ? carved : take_top_if_ready(request);
}

__attribute__((flatten)) olm_range_t *olm_fit_ready(const olm_range_request_t *request) {
  if (OLM_UNLIKELY(request->arena->whole))
    return olm_whole_take(request, false);
  olm_range_t *range = olm_range_find(request);
  if (!range)
    return take_top_if_ready(request);
  if (olm_range_is_oversized(range, request->size))
    return NULL;
  olm_range_t *carved = take_if_ready(request, range, first_start(request, range), 1);
  /* A remap costs as much as a thousand allocations, so a worse fit is better. */
  if (!carved && olm_range_leads_to_top(range))
    return NULL;
  return OLM_LIKELY(carved) ? carved : take_elsewhere(request, SECOND_CHOICES);
}

static OLM_NOINLINE olm_range_t *fit_again(olm_arena_t *arena, olm_free_list_t *pending,
                                           size_t size) {
  olm_range_request_t request = olm_usual_request(arena, pending, size);
  return olm_fit_ready(&request);
}

olm_range_t *olm_fit_usual(const olm_range_request_t *request) {
  olm_arena_t *arena = request->arena;
  size_t size = request->size;
  olm_range_t *range = olm_range_find(request);
  if (!range) {
    range = arena->heaps[request->heap].top;
    /* The block may start in a pending range below the top. */
    if (!range || range->size <= size || (request->pending && range->below && range->below->free))
      return fit_again(arena, request->pending, size);
  }
  uintptr_t start = olm_range_base(range);
  if (OLM_UNLIKELY((!range->top && olm_range_is_oversized(range, size)) ||
                   !arena->spare_descriptors ||
                   olm_backing_pin(range->region, start, start + size, user_of(request))))
    return fit_again(arena, request->pending, size);
  olm_range_t *carved = olm_range_carve_front(request, range);
  olm_map_set_range(start, size, carved);
  return carved;
}

olm_range_t *olm_fit_anywhere(const olm_range_request_t *request) {
  if (request->arena->whole)
    return olm_whole_take(request, true);
  olm_range_t *carved = NULL;
  olm_range_request_t attempt = *request;
  for (unsigned i = 0; i < OLM_HEAP_COUNT && !carved; i++) {
    attempt.heap = (request->heap + i) % OLM_HEAP_COUNT;
    if (attempt.pending)
      olm_range_join(&attempt);
    carved = take_elsewhere(&attempt, SIZE_MAX);
  }
  return carved;
}

/* Carves the best fit whose memory can all be used or replaced now. Needs the arena's lock. */
static olm_range_t *claim(const olm_range_request_t *request, olm_mapping_t **stale) {
  olm_range_t *set_aside = NULL;
  olm_range_t *range;
  uintptr_t start = 0;
  uintptr_t floor = 0;
  for (;;) {
    range = olm_range_find(request);
    if (!range || olm_range_is_oversized(range, request->size))
      range = request->arena->heaps[request->heap].top;
    if (!range)
      break;
    start = range->top ? olm_range_top_start(request, floor) : first_start(request, range);
    uintptr_t blocked_until = start ? olm_backing_claim(range->region, start, start + request->size,
                                                        user_of(request), stale)
                                    : 0;
    if (!blocked_until)
      break;
    if (range->top) {
      floor = blocked_until;
    } else {
      olm_bins_remove(range->bins, range);
      range->next = set_aside;
      set_aside = range;
    }
  }
  while (set_aside) {
    olm_range_t *restored = set_aside;
    set_aside = restored->next;
    olm_bins_insert(restored->bins, restored);
  }
  return range && start ? olm_range_carve(request, range, start) : NULL;
}

/* Called with the arena's lock. If there is no descriptor for the region, it is retired. */
static olm_range_t *add_region(olm_arena_t *arena, unsigned heap, olm_region_t *region,
                               bool unpooled) {
  if (olm_arena_prepare(arena))
    return olm_arena_add_region(arena, heap, region, unpooled);
  olm_regions_retire(&arena->backing.regions, region);
  return NULL;
}

/* Carves from a new region, first releasing the idle ones that would pass the budget. Called with
 * the arena's lock, which it drops meanwhile. */
static ol_plugin_status_t extend(const olm_range_request_t *request, olm_range_t **carved) {
  olm_arena_t *arena = request->arena;
  olm_growth_t growth = olm_policy_growth(request, NULL);
  olm_unlock(&arena->lock);
  size_t keep = olm_subtract(olm_min(growth.budget, OLM_LOAD_RELAXED(arena->account->limit)),
                             olm_align_up(growth.size, olm_backing_segment_unit(&growth)));
  if (OLM_LOAD_RELAXED(arena->account->reserved) > keep &&
      OLM_LOAD_RELAXED(arena->backing.has_segments)) {
    olm_arena_retire_idle(arena, keep);
    olm_regions_release(&arena->backing.regions, false);
  }
  olm_region_t *region = NULL;
  ol_plugin_status_t status =
      arena->whole
          ? olm_backing_allocate_whole(&arena->backing, request->size, request->alignment, &region)
          : olm_backing_extend(&arena->backing, &growth, &region);
  olm_lock(&arena->lock);
  if (status)
    return status;
  olm_range_t *range = add_region(arena, request->heap, region, false);
  if (!range)
    return OLM_NO_HOST_MEMORY;
  if (arena->whole)
    olm_range_take_whole(range);
  *carved = arena->whole ? range : olm_range_carve(request, range, first_start(request, range));
  return 0;
}

/* Called with the arena's lock, which it drops meanwhile. */
static ol_plugin_status_t grow(const olm_range_request_t *request, olm_range_t **out) {
  olm_arena_t *arena = request->arena;
  if (!olm_arena_prepare(arena))
    return OLM_NO_HOST_MEMORY;
  /* Mapping most of a block only to find that the rest cannot be had is slow. */
  if (olm_arena_used(arena) + request->size > olm_account_ceiling(arena->account))
    return OL_ERRC_OUT_OF_RESOURCES;
  olm_mapping_t *stale = NULL;
  olm_range_t *range = arena->whole ? NULL : claim(request, &stale);
  ol_plugin_status_t status = range ? 0 : extend(request, &range);
  if (status)
    return status;
  olm_growth_t growth = olm_policy_growth(request, range);
  size_t before = OLM_LOAD_RELAXED(arena->account->reserved);
  olm_unlock(&arena->lock);
  status = olm_backing_commit(&arena->backing, range, &growth, stale);
  olm_lock(&arena->lock);
  if (status) {
    olm_range_undo_carve(range);
    return status;
  }
  olm_range_publish(range);
  olm_arena_note_peaks(arena);
  /* Frees that are pending force it too, but those pass. */
  if (OLM_LOAD_RELAXED(arena->account->reserved) > olm_max(before, growth.budget) &&
      olm_backing_is_all_pinned(&arena->backing))
    olm_policy_note_forced(arena);
  *out = range;
  return 0;
}

ol_plugin_status_t olm_fit_growing(const olm_range_request_t *request, olm_range_t **out) {
  OLM_ASSERT_HELD(&request->arena->account->grow);
  olm_lock(&request->arena->lock);
  if (request->pending && !olm_range_find(request))
    olm_range_join(request);
  *out = olm_fit_ready(request);
  ol_plugin_status_t status = *out ? 0 : grow(request, out);
  olm_unlock(&request->arena->lock);
  return status;
}

ol_plugin_status_t olm_fit_unpooled(olm_arena_t *arena, size_t size, size_t alignment,
                                    olm_range_t **out) {
  olm_region_t *region = NULL;
  ol_plugin_status_t status = olm_backing_allocate(&arena->backing, size, alignment, &region);
  if (status)
    return status;
  olm_lock(&arena->lock);
  *out = add_region(arena, OLM_HEAP_LARGE, region, true);
  olm_unlock(&arena->lock);
  return *out ? 0 : OLM_NO_HOST_MEMORY;
}
