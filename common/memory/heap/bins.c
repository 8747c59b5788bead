#include "memory/heap/bins.h"

/* How many ranges of one bin are looked at. Each look is a cache miss, so for the sizes that have a
 * bin each, the first that fits will do. */
enum { SEARCH_DEPTH = 4, COMPARED_FROM = OLM_QUANTUM << (OLM_BIN_STEP_BITS + 1) };

static olm_range_t *best_of_bin(olm_range_t *range, size_t size, size_t alignment) {
  olm_range_t *best = NULL;
  for (int depth = 0; range && depth < SEARCH_DEPTH; range = range->next, depth++) {
    if (!olm_range_fits(range, size, alignment))
      continue;
    if (size < COMPARED_FROM)
      return range;
    /* Among equals the lowest, which keeps live blocks together and the top of the heap free. */
    if (!best || range->size < best->size ||
        (range->size == best->size && olm_range_base(range) < olm_range_base(best)))
      best = range;
  }
  return best;
}

olm_range_t *olm_bins_find(const olm_bins_t *bins, size_t size, size_t alignment) {
  olm_range_t *first = olm_bins_from(bins, olm_bin_of(size));
  if (!first)
    return NULL;
  olm_range_t *best = best_of_bin(first, size, alignment);
  if (best)
    return best;
  /* From here on every range fits, however it is aligned. */
  size_t sure = olm_bin_of(size + alignment - OLM_QUANTUM) + 1;
  return best_of_bin(olm_bins_from(bins, sure), size, alignment);
}
