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
    uintptr_t start = address - (uint32_t)(address - base) % slab->slot_size;
    return olm_lookup_start(start, found) && address - start < found->requested;
  }
  search_t search = {address, found};
  if (olm_map_search(address, holds, &search))
    return true;
  olm_range_t *unpooled = olm_regions_find_only_range(address);
  return unpooled && holds(unpooled, &search);
}

bool olm_lookup_ranges(olm_arena_t *arena, olm_block_visitor_t visit, void *context) {
  olm_lock(&arena->lock);
  olm_descriptor_group_t *group = arena->descriptors;
  olm_unlock(&arena->lock);
  olm_block_t found;
  for (; group; group = group->next)
    for (olm_range_t *range = group->ranges; range < group->ranges + OLM_RANGES_IN_GROUP; range++)
      if (olm_range_read(range, &found) && !visit(&found, context))
        return false;
  return true;
}

static bool visit_slab(const olm_slab_t *slab, olm_block_visitor_t visit, void *context) {
  olm_block_t found;
  for (size_t index = 0; index < slab->slot_count; index++)
    if (olm_lookup_start(OLM_LOAD_ACQUIRE(slab->base) + index * slab->slot_size, &found) &&
        found.slab == slab && !visit(&found, context))
      return false;
  return true;
}

bool olm_lookup_slots(olm_slabs_t *slabs, olm_block_visitor_t visit, void *context) {
  for (unsigned size_class = 0; size_class < OLM_CLASS_COUNT; size_class++) {
    olm_lock(&slabs->classes[size_class].lock);
    const olm_slab_t *slab = slabs->classes[size_class].all;
    olm_unlock(&slabs->classes[size_class].lock);
    for (; slab; slab = slab->next_of_all)
      if (!visit_slab(slab, visit, context))
        return false;
  }
  return true;
}
