#include "memory/heap/whole.h"

#include "memory/map/size_class.h"

/* Sixteen classes to each doubling, and a range may serve a block that is a fifth smaller. */
enum { CLASS_BITS = 4, SPARE_SHARE = 4, SEARCH_DEPTH = 32 };

size_t olm_default_alignment(size_t size) {
  return olm_max(olm_min(size & -size, OLM_QUANTUM), OLM_MIN_ALIGNMENT);
}

olm_range_request_t olm_whole_request(olm_arena_t *arena, olm_free_list_t *pending, size_t size,
                                      size_t alignment) {
  size_t least = olm_align_up(size, OLM_QUANTUM);
  size_t rounded = olm_align_up(least, (size_t)1 << (olm_log2(least) - CLASS_BITS));
  rounded = olm_align_up(rounded, OLM_QUANTUM);
  /* Rounding must not be what makes a large block fail. */
  size_t most = olm_min(olm_account_ceiling(arena->account), olm_segments_largest(arena->account));
  return (olm_range_request_t){
      .arena = arena,
      .pending = pending,
      .size = rounded > most / 2 ? least : rounded,
      .alignment = alignment ? olm_max(alignment, OLM_MIN_ALIGNMENT) : olm_default_alignment(size),
      .heap = OLM_HEAP_LARGE,
  };
}

static olm_range_t *find(const olm_range_request_t *request, const olm_free_list_t *list,
                         bool any_size) {
  const olm_bins_t *bins = &list->bins[request->heap];
  size_t most = any_size ? SIZE_MAX : request->size + request->size / SPARE_SHARE;
  size_t tries = any_size ? SIZE_MAX : SEARCH_DEPTH;
  for (olm_range_t *range = olm_bins_from(bins, olm_bin_of(request->size));
       range && range->size <= most && tries-- > 0; range = olm_bins_after(bins, range))
    if (range->size >= request->size && olm_range_base(range) % request->alignment == 0)
      return range;
  return NULL;
}

OLM_NOINLINE olm_range_t *olm_whole_take(const olm_range_request_t *request, bool any_size) {
  olm_range_t *range = request->pending ? find(request, request->pending, any_size) : NULL;
  olm_range_t *idle = find(request, &request->arena->idle, any_size);
  if (!range || (idle && idle->size < range->size))
    range = idle;
  if (range) {
    olm_range_take_whole(range);
    olm_range_publish(range);
  }
  return range;
}
