#include "memory/heap/policy.h"

#include "base/settings.h"

/* A driver call costs the same whatever its size, but a chunk cannot be split: so a heap grows in
 * steps that are a small share of it, and a far smaller share of a limit, which chunks that are
 * only partly in use would otherwise fill. */
#define SMALLEST_STEP (2 * OLM_MIB)
#define STEPS_IN_HEAP 64
#define STEPS_IN_LIMIT 1024

/* Segments cannot be remapped, and releasing one is dearer, so they get more slack. */
#define VIRTUAL_SLACK 0.017
/* But blocks of random sizes and lives force a pool well past that, and it would then remap without
 * end to stay a little below where they take it in any case. */
#define SCATTERED_FROM 0.06
#define SCATTERED_SLACK 0.105
#define SEGMENT_SLACK 0.05
/* A whole allocation serves only blocks of about its size. */
#define WHOLE_SLACK 0.35
/* With less slack than this a small pool would remap without end. */
#define LEAST_SLACK (2 * SMALLEST_STEP)

/* Both count `extra` more bytes as used. */
static size_t step_of(const olm_arena_t *arena, unsigned heap, size_t extra) {
  size_t peak = olm_max(arena->heaps[heap].peak, arena->heaps[heap].used + extra);
  size_t step =
      olm_min(peak / STEPS_IN_HEAP, OLM_LOAD_RELAXED(arena->account->limit) / STEPS_IN_LIMIT);
  step = olm_max(olm_min(step, OLM_LARGEST_CHUNK), SMALLEST_STEP);
  return olm_max((size_t)1 << olm_log2(step), olm_backing_granule(&arena->backing));
}

static double usual_slack(const olm_arena_t *arena, size_t peak) {
  if (!olm_backing_remaps(&arena->backing))
    return arena->whole ? WHOLE_SLACK : SEGMENT_SLACK;
  return peak <= arena->scattered_up_to ? SCATTERED_SLACK : VIRTUAL_SLACK;
}

/* A peak that is much higher comes from other blocks, which get their own chance. */
void olm_policy_note_forced(olm_arena_t *arena) {
  size_t excess = olm_subtract(olm_backing_bytes(&arena->backing), arena->peak);
  bool is_scattered = (double)excess > SCATTERED_FROM * (double)arena->peak;
  arena->scattered_up_to = is_scattered ? arena->peak + 2 * excess : 0;
}

size_t olm_policy_budget(const olm_arena_t *arena, size_t peak) {
  olm_amount_t usual = {.share = usual_slack(arena, peak)};
  size_t slack = olm_amount_of(olm_settings.slack.set ? olm_settings.slack : usual, peak);
  size_t least = olm_max(step_of(arena, OLM_HEAP_LARGE, 0), LEAST_SLACK);
  if (arena->was_contended)
    least = olm_max(least, olm_min(peak, OLM_CONTENDED_SLACK));
  return olm_min(peak + olm_min(olm_max(slack, least), SIZE_MAX / 2),
                 olm_max(OLM_LOAD_RELAXED(arena->account->fair_share), peak));
}

/* Frees that are pending on a stalled queue do not count as used, but they too make the pool grow.
 * So do the gaps below widely aligned blocks, which larger steps would only widen. */
static size_t stalled_bytes(const olm_range_t *carved) {
  const olm_arena_t *arena = carved->arena;
  if (carved->below && carved->below->free && carved->below->list == &arena->idle)
    return 0;
  return olm_subtract(olm_backing_bytes(&arena->backing), 2 * arena->peak);
}

olm_growth_t olm_policy_growth(const olm_range_request_t *request, const olm_range_t *carved) {
  const olm_arena_t *arena = request->arena;
  OLM_ASSERT_HELD(&arena->lock);
  size_t used = olm_arena_used(arena) + (carved ? 0 : request->size);
  size_t in_others =
      olm_subtract(OLM_LOAD_RELAXED(arena->account->reserved), olm_backing_bytes(&arena->backing));
  size_t stalled = carved ? stalled_bytes(carved) : 0;
  return (olm_growth_t){.size = request->size,
                        .alignment = request->alignment,
                        .user = request->pending ? request->pending->timeline : NULL,
                        .small = request->heap == OLM_HEAP_SMALL,
                        .step = step_of(arena, request->heap, stalled),
                        .is_stalled = stalled > 0,
                        .budget = olm_policy_budget(arena, olm_max(arena->peak, used)) + in_others};
}

/* Takes the idle segments out of their bins, and lists them from the largest down. */
static olm_range_t *take_idle_segments(olm_arena_t *arena) {
  olm_range_t *list = NULL;
  for (olm_bins_t *bins = arena->idle.bins; bins < arena->idle.bins + OLM_HEAP_COUNT; bins++) {
    for (olm_range_t *range = olm_bins_from(bins, 0), *next; range; range = next) {
      next = olm_bins_after(bins, range);
      if (!olm_range_is_whole_region(range) || range->region->mappings)
        continue;
      olm_bins_remove(bins, range);
      range->next = list;
      list = range;
    }
  }
  return list;
}

void olm_arena_retire_idle(olm_arena_t *arena, size_t keep) {
  olm_lock(&arena->lock);
  size_t staying = olm_subtract(OLM_LOAD_RELAXED(arena->account->reserved),
                                OLM_LOAD_RELAXED(arena->backing.regions.retired_bytes));
  for (olm_range_t *range = take_idle_segments(arena), *next; range; range = next) {
    next = range->next;
    /* A segment stays if a smaller one would clear the excess by itself. */
    if (staying <= keep || (next && next->size >= staying - keep)) {
      olm_bins_insert(range->bins, range);
      continue;
    }
    staying = olm_subtract(staying, range->region->extent.size);
    olm_range_retire_region(range);
  }
  olm_unlock(&arena->lock);
}

void olm_arena_lower_peaks(olm_arena_t *arena, size_t most) {
  olm_lock(&arena->lock);
  arena->scattered_up_to = 0;
  arena->peak = olm_max(olm_min(arena->peak, most), olm_arena_used(arena));
  for (olm_heap_t *heap = arena->heaps; heap < arena->heaps + OLM_HEAP_COUNT; heap++)
    heap->peak = olm_max(olm_min(heap->peak, most), heap->used);
  olm_unlock(&arena->lock);
}

void olm_arena_note_contention(olm_arena_t *arena) {
  olm_lock(&arena->lock);
  arena->was_contended = true;
  arena->peak = 0;
  olm_unlock(&arena->lock);
}

size_t olm_arena_excess(olm_arena_t *arena) {
  olm_lock(&arena->lock);
  size_t budget = olm_policy_budget(arena, olm_max(arena->peak, olm_arena_used(arena)));
  olm_unlock(&arena->lock);
  return olm_subtract(olm_backing_bytes(&arena->backing), budget);
}

size_t olm_arena_largest_free(olm_arena_t *arena) {
  olm_lock(&arena->lock);
  size_t largest = olm_backing_movable_bytes(&arena->backing);
  for (unsigned heap = 0; heap < OLM_HEAP_COUNT; heap++) {
    const olm_bins_t *bins = &arena->idle.bins[heap];
    for (olm_range_t *range = olm_bins_from(bins, 0); range; range = olm_bins_after(bins, range))
      largest = olm_max(largest, olm_backing_longest_ready(range));
    if (arena->heaps[heap].top)
      largest = olm_max(largest, olm_backing_longest_ready(arena->heaps[heap].top));
  }
  olm_unlock(&arena->lock);
  return largest;
}
