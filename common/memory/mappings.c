#include "memory/mappings.h"

/* Work through the mapping's own addresses is ordered by the ranges' epochs; only the aliases'
 * work is not. */
static bool is_usable(const olm_mapping_t *mapping, olm_timeline_t *user) {
  for (const olm_mapping_t *alias = mapping->next_alias; alias != mapping;
       alias = alias->next_alias)
    if (alias->users || (alias->fences.count && !olm_fence_set_allows(&alias->fences, user)))
      return false;
  return true;
}

/* The first mapping that overlaps [at, end), or null. */
static olm_mapping_t *first_in(const olm_pool_t *pool, unsigned heap, uintptr_t at, uintptr_t end) {
  while (at < end) {
    olm_mapping_t *mapping = *olm_mapping_at(pool, heap, at);
    if (OLM_LIKELY(mapping))
      return mapping;
    at = olm_align_up(at + 1, (size_t)1 << pool->granule_shift);
  }
  return NULL;
}

#define FOR_EACH_MAPPING(mapping, pool, heap, from, to)                                            \
  for (olm_mapping_t * (mapping) = first_in(pool, heap, from, to); (mapping);                      \
       (mapping) = first_in(pool, heap, (mapping)->end, to))

uintptr_t olm_mappings_pin(olm_pool_t *pool, unsigned heap, uintptr_t start, uintptr_t end,
                           olm_timeline_t *user) {
  /* Pinning as it goes also catches two aliases of one chunk within the range. */
  for (uintptr_t at = start; at < end;) {
    olm_mapping_t *mapping = *olm_mapping_at(pool, heap, at);
    if (OLM_UNLIKELY(!mapping || !is_usable(mapping, user))) {
      FOR_EACH_MAPPING(pinned, pool, heap, start, at) {
        pinned->users--;
      }
      return mapping ? mapping->end : olm_align_up(at + 1, (size_t)1 << pool->granule_shift);
    }
    mapping->users++;
    at = mapping->end;
  }
  return 0;
}

void olm_mappings_unpin(olm_pool_t *pool, unsigned heap, uintptr_t start, uintptr_t end) {
  uint64_t now = ++pool->clock;
  FOR_EACH_MAPPING(mapping, pool, heap, start, end) {
    mapping->users--;
    mapping->last_used = now;
  }
}

bool olm_mappings_add_fence(const olm_block_t *block, olm_fence_t fence) {
  FOR_EACH_MAPPING(mapping, block->pool, block->heap, olm_block_base(block), olm_block_end(block)) {
    if (!olm_fence_set_add(&mapping->fences, fence))
      return false;
  }
  return true;
}

uintptr_t olm_mappings_claim(olm_pool_t *pool, unsigned heap, uintptr_t start, uintptr_t end,
                             olm_timeline_t *user, olm_mapping_t **stale) {
  FOR_EACH_MAPPING(mapping, pool, heap, start, end) {
    mapping->stale = !is_usable(mapping, user);
    if (!mapping->stale) {
      mapping->users++;
    } else if (mapping->users || !olm_fence_set_allows(&mapping->fences, NULL)) {
      /* Unmapping does not wait for the device, so even the user's own work must have ended. */
      FOR_EACH_MAPPING(seen, pool, heap, start, olm_mapping_start(mapping)) {
        seen->users -= !seen->stale;
      }
      return mapping->end;
    }
  }
  FOR_EACH_MAPPING(mapping, pool, heap, start, end) {
    if (mapping->stale)
      olm_mapping_unlink(pool, mapping, stale);
  }
  return 0;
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

static void set_table(olm_pool_t *pool, const olm_mapping_t *mapping, olm_mapping_t *value) {
  olm_mapping_t **entries = olm_mapping_at(pool, mapping->heap, olm_mapping_start(mapping));
  for (size_t i = 0; i < mapping->chunk->size >> pool->granule_shift; i++)
    entries[i] = value;
}

void olm_mapping_enter_table(olm_pool_t *pool, olm_mapping_t *mapping) {
  set_table(pool, mapping, mapping);
}

void olm_mapping_unlink(olm_pool_t *pool, olm_mapping_t *mapping, olm_mapping_t **list) {
  olm_mapping_leave_ring(mapping);
  set_table(pool, mapping, NULL);
  mapping->next_alias = *list;
  *list = mapping;
}
