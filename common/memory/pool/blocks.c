/* Questions and notes about live blocks. */
#include "base/error.h"
#include "memory/cache/uses.h"
#include "memory/pool/pool.h"

static olm_block_info_t describe(const olm_block_t *block) {
  return (olm_block_info_t){.base = (void *)block->base,
                            .size = block->requested,
                            .pool = block->pool,
                            .device = block->pool->account.device,
                            .type = block->pool->account.type,
                            .queue = olm_queue_id_queue(olm_state_queue_id(block->seen))};
}

bool olm_memory_find(const void *address, olm_block_info_t *info) {
  olm_block_t block;
  if (!olm_lookup_inside((uintptr_t)address, &block))
    return false;
  *info = describe(&block);
  return true;
}

bool (*olm_find_callers_block)(const void *address, olm_block_info_t *info) = olm_memory_find;

static ol_result_t record(const void *address, const olm_timeline_t *timeline, bool as_owner) {
  uint64_t queue_id = timeline ? OLM_LOAD_ACQUIRE(timeline->queue_id) : 0;
  olm_block_t block;
  if (!olm_lookup_inside((uintptr_t)address, &block))
    return olm_sharing_hooks->record_use(address, timeline, as_owner);
  return olm_uses_record((uintptr_t)address, olm_use_create(queue_id, NULL), as_owner);
}

ol_result_t olm_memory_record_use(const void *address, olm_timeline_t *timeline) {
  olm_timeline_t *graph;
  ol_result_t error = olm_timeline_name_graph(timeline, &graph);
  if (!error)
    error = record(address, timeline, false);
  return error || !graph ? error : record(address, graph, false);
}

ol_result_t olm_memory_set_queue(const void *address, olm_timeline_t *timeline) {
  return record(address, timeline, true);
}

ol_result_t olm_memory_set_free_hook(void *address, olm_free_hook_t hook) {
  return olm_uses_record((uintptr_t)address, olm_use_create(0, hook), false);
}

typedef struct visitor {
  bool (*visit)(const olm_block_info_t *block, void *context);
  void *context;
} visitor_t;

static bool visit_block(const olm_block_t *block, void *context) {
  const visitor_t *visitor = context;
  olm_block_info_t info = describe(block);
  return visitor->visit(&info, visitor->context);
}

void olm_pool_iterate(olm_pool_t *pool, bool (*visit)(const olm_block_info_t *block, void *context),
                      void *context) {
  visitor_t visitor = {visit, context};
  bool goes_on = olm_lookup_slots(&pool->slabs, visit_block, &visitor);
  for (olm_arena_t *arena = NULL; goes_on && (arena = olm_arenas_next(&pool->arenas, arena));)
    goes_on = olm_lookup_ranges(arena, visit_block, &visitor);
}

/* Needs the arena's lock. Gives how many there are, and stores them unless `extents` is null. */
static size_t list_extents(const olm_region_t *region, uintptr_t at, uintptr_t end,
                           olm_extent_t *extents) {
  size_t count = 0;
  for (; at < end; count++) {
    const olm_mapping_t *mapping = region->mappings ? *olm_mapping_at(region, at) : NULL;
    olm_extent_t extent = {(uintptr_t)region->extent.base, region->extent.size, false, 0};
    if (mapping)
      extent = (olm_extent_t){olm_mapping_start(mapping), mapping->chunk->size, true,
                              mapping->chunk->handle};
    if (extents)
      extents[count] = extent;
    at = extent.start + extent.size;
  }
  return count;
}

ol_result_t olm_memory_list_extents(const void *address, size_t size, olm_extent_t **extents,
                                    size_t *count) {
  uintptr_t start = (uintptr_t)address;
  olm_block_t block;
  if (!olm_lookup_inside(start, &block) || size > block.base + block.requested - start)
    return olm_error(OL_ERRC_NOT_FOUND, "the address is in no live allocation");
  const olm_region_t *region = olm_regions_find(start);
  olm_arena_t *arena = block.range ? block.range->arena : block.pool->slabs.arena;
  olm_lock(&arena->lock);
  *count = list_extents(region, start, start + size, NULL);
  *extents = olm_calloc(*count + 1, sizeof **extents);
  if (*extents)
    list_extents(region, start, start + size, *extents);
  olm_unlock(&arena->lock);
  return *extents ? OL_SUCCESS : olm_error_no_host_memory();
}
