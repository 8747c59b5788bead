#include "memory/backing/mappings.h"

/* Work through the mapping's own addresses is ordered by the ranges' epochs; only the aliases'
 * work is not. */
static bool is_usable(const olm_mapping_t *mapping, olm_timeline_t *user) {
  for (const olm_mapping_t *alias = mapping->next_alias; alias != mapping;
       alias = alias->next_alias)
    if (alias->pins || (alias->fences.count && !olm_fence_set_allows(&alias->fences, user)))
      return false;
  return true;
}

/* The first mapping that overlaps [at, end), or null. */
static olm_mapping_t *first_in(const olm_region_t *region, uintptr_t at, uintptr_t end) {
  while (at < end) {
    olm_mapping_t *mapping = *olm_mapping_at(region, at);
    if (OLM_LIKELY(mapping))
      return mapping;
    at = olm_align_up(at + 1, (size_t)1 << region->granule_shift);
  }
  return NULL;
}

#define FOR_EACH_MAPPING(mapping, region, from, to)                                                \
  for (olm_mapping_t * (mapping) = first_in(region, from, to); (mapping);                          \
       (mapping) = first_in(region, (mapping)->end, to))

/* Gives the end of the obstacle at `at`. */
static OLM_NOINLINE uintptr_t undo_pins(const olm_region_t *region, uintptr_t start, uintptr_t at) {
  FOR_EACH_MAPPING(pinned, region, start, at) {
    pinned->pins--;
  }
  const olm_mapping_t *obstacle = *olm_mapping_at(region, at);
  return obstacle ? obstacle->end : olm_align_up(at + 1, (size_t)1 << region->granule_shift);
}

uintptr_t olm_mappings_pin(const olm_region_t *region, uintptr_t start, uintptr_t end,
                           olm_timeline_t *user) {
  olm_mapping_t *mapping = *olm_mapping_at(region, start);
  /* Pinning as it goes also catches two aliases of one chunk within the range. */
  for (uintptr_t at = start;; mapping = *mapping->following) {
    if (OLM_UNLIKELY(!mapping || (mapping->next_alias != mapping && !is_usable(mapping, user))))
      return undo_pins(region, start, at);
    mapping->pins++;
    at = mapping->end;
    if (at >= end)
      return 0;
  }
}

void olm_mappings_unpin(const olm_range_t *range, uint64_t now) {
  uintptr_t start = olm_range_base(range);
  uintptr_t end = start + range->size;
  for (olm_mapping_t *mapping = *olm_mapping_at(range->region, start);;
       mapping = *mapping->following) {
    OLM_ASSERT(mapping->pins > 0);
    mapping->pins--;
    mapping->last_used = now;
    if (mapping->end >= end)
      return;
  }
}

void olm_mappings_undo_claim(const olm_range_t *range) {
  FOR_EACH_MAPPING(mapping, range->region, olm_range_base(range), olm_range_end(range)) {
    mapping->pins--;
  }
}

bool olm_mappings_add_fence(const olm_range_t *range, olm_fence_t fence) {
  uintptr_t end = olm_range_end(range);
  for (olm_mapping_t *mapping = *olm_mapping_at(range->region, olm_range_base(range));;
       mapping = *mapping->following) {
    if (!olm_fence_set_renew(&mapping->fences, fence))
      return false;
    if (mapping->end >= end)
      return true;
  }
}

uintptr_t olm_mappings_claim(const olm_region_t *region, uintptr_t start, uintptr_t end,
                             olm_timeline_t *user, olm_mapping_t **stale) {
  FOR_EACH_MAPPING(mapping, region, start, end) {
    mapping->stale = !is_usable(mapping, user);
    if (!mapping->stale) {
      mapping->pins++;
    } else if (mapping->pins || !olm_fence_set_allows(&mapping->fences, NULL)) {
      /* Unmapping does not wait for the device, so even the user's own work must have ended. */
      FOR_EACH_MAPPING(seen, region, start, olm_mapping_start(mapping)) {
        seen->pins -= !seen->stale;
      }
      return mapping->end;
    }
  }
  FOR_EACH_MAPPING(mapping, region, start, end) {
    if (mapping->stale)
      olm_mapping_unlink(mapping, stale);
  }
  return 0;
}

size_t olm_mappings_longest_ready(const olm_range_t *range) {
  size_t longest = 0;
  uintptr_t start = olm_range_base(range);
  for (uintptr_t at = start; at < olm_range_end(range);) {
    const olm_mapping_t *mapping = *olm_mapping_at(range->region, at);
    /* The top's addresses run on for terabytes. */
    if (!mapping && range->top)
      break;
    at = mapping ? mapping->end : olm_align_up(at + 1, (size_t)1 << range->region->granule_shift);
    if (mapping && is_usable(mapping, NULL))
      longest = olm_max(longest, olm_min(at, olm_range_end(range)) - start);
    else
      start = at;
  }
  return longest;
}

void olm_mapping_join_ring(olm_mapping_t *mapping) {
  olm_chunk_t *chunk = mapping->chunk;
  if (!chunk->alias)
    chunk->alias = mapping->next_alias = mapping;
  mapping->next_alias = chunk->alias->next_alias;
  chunk->alias->next_alias = mapping;
}

void olm_mapping_leave_ring(olm_mapping_t *mapping) {
  olm_mapping_t *before = mapping;
  while (before->next_alias != mapping)
    before = before->next_alias;
  before->next_alias = mapping->next_alias;
  mapping->chunk->alias = before == mapping ? NULL : before;
}

static void set_table(const olm_mapping_t *mapping, olm_mapping_t *value) {
  olm_mapping_t **entries = olm_mapping_at(mapping->region, olm_mapping_start(mapping));
  for (size_t i = 0; i < mapping->chunk->size >> mapping->region->granule_shift; i++)
    entries[i] = value;
}

void olm_mapping_enter_table(olm_mapping_t *mapping) {
  mapping->following = olm_mapping_at(mapping->region, mapping->end);
  set_table(mapping, mapping);
}

void olm_mapping_unlink(olm_mapping_t *mapping, olm_mapping_t **list) {
  olm_mapping_leave_ring(mapping);
  set_table(mapping, NULL);
  mapping->next_alias = *list;
  *list = mapping;
}
