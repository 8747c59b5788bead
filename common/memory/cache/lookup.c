#include "memory/cache/lookup.h"

typedef struct search {
  uintptr_t address;
  olm_block_t *found;
} search_t;

static bool holds(void *range, void *context) {
  const search_t *search = context;
  return olm_range_read(range, search->found) &&
         search->address - search->found->base < search->found->requested;
}

bool olm_lookup_inside(uintptr_t address, olm_block_t *found) {
  uintptr_t entry = olm_map_get(address);
  if (entry & OLM_ENTRY_SLAB) {
    const olm_slab_t *slab = olm_entry_slab(entry);
    uintptr_t base = OLM_LOAD_ACQUIRE(slab->base);
    uintptr_t start = base + olm_slab_index(slab, address - base) * slab->slot_size;
    return olm_lookup_start(start, found) && address - start < found->requested;
  }
  search_t search = {address, found};
  if (olm_map_search(address, holds, &search))
    return true;
  olm_range_t *unpooled = olm_regions_find_only_range(address);
  return unpooled && holds(unpooled, &search);
}
