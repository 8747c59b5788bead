#include "memory/verify.h"

#include "memory/pool/pool.h"
#include "memory/pool/upkeep.h"

#define REQUIRE(condition, invariant)                                                              \
  do {                                                                                             \
    if (!(condition))                                                                              \
      return invariant;                                                                            \
  } while (0)

#define CHECK(call)                                                                                \
  do {                                                                                             \
    const char *broken = (call);                                                                   \
    REQUIRE(!broken, broken);                                                                      \
  } while (0)

/* What a walk over one pool adds up. */
typedef struct totals {
  uint64_t live_bytes;
  uint64_t live_blocks;
  size_t used[OLM_HEAP_COUNT];
  size_t free_ranges; /* but for the tops */
  size_t binned_ranges;
  size_t pins;
  size_t users;
  size_t reserved;
} totals_t;

static const char *check_links(const olm_range_t *range) {
  const olm_region_t *region = range->region;
  REQUIRE(olm_range_base(range) >= region->start &&
              olm_range_end(range) <= region->start + region->size,
          "a range lies inside its region");
  REQUIRE(!range->below || range->below->above == range, "neighbours point at each other");
  const olm_range_t *above = range->above;
  if (!above)
    return NULL;
  REQUIRE(above->below == range && above->region == region, "neighbours point at each other");
  REQUIRE(olm_range_base(above) == olm_range_end(range), "neighbours touch");
  REQUIRE(!(range->free && above->free && !range->list->timeline && !above->list->timeline),
          "idle neighbours merge");
  return NULL;
}

static const char *check_taken(olm_range_t *range, totals_t *totals) {
  olm_block_t own;
  if (olm_range_read(range, &own)) {
    olm_block_t found;
    REQUIRE(own.requested <= range->size, "a block holds what was asked for");
    REQUIRE(olm_lookup_inside(own.base + own.requested - 1, &found) && found.range == range,
            "a live block is found by its last byte");
    totals->live_bytes += own.requested;
    totals->live_blocks++;
  }
  if (range->unpooled)
    return NULL;
  totals->used[range->heap] += range->size;
  for (uintptr_t at = olm_range_base(range);
       range->region->mappings && at < olm_range_end(range);) {
    const olm_mapping_t *mapping = *olm_mapping_at(range->region, at);
    REQUIRE(mapping && mapping->pins > 0, "a taken range is mapped and pinned");
    totals->pins++;
    at = mapping->end;
  }
  return NULL;
}

static const char *check_blocks(const olm_arena_t *arena, totals_t *totals) {
  for (olm_descriptor_group_t *group = arena->descriptors; group; group = group->next) {
    for (olm_range_t *range = group->ranges; range < group->ranges + OLM_RANGES_IN_GROUP; range++) {
      bool taken = range->size != 0 && !range->free;
      REQUIRE(taken || !(OLM_LOAD_RELAXED(range->state) & OLM_STATE_LIVE),
              "only a taken range is live");
      if (range->size != 0)
        CHECK(check_links(range));
      if (taken)
        CHECK(check_taken(range, totals));
      else if (range->size != 0 && !range->top)
        totals->free_ranges++;
    }
  }
  return NULL;
}

static const char *check_bins(const olm_bins_t *bins, totals_t *totals) {
  for (olm_range_t *range = olm_bins_from(bins, 0); range; range = olm_bins_after(bins, range)) {
    REQUIRE(range->free && range->bins == bins && range->bin == olm_bin_of(range->size),
            "a free range is in the bin for its size and list");
    totals->binned_ranges++;
  }
  return NULL;
}

static const char *check_slab(const olm_slab_t *slab, totals_t *totals) {
  uint32_t free_count = 0;
  for (unsigned index = 0; index < slab->slot_count; index++) {
    uint16_t state = OLM_LOAD_RELAXED(slab->states[index]);
    bool free = slab->free_slots[index / 64] >> index % 64 & 1;
    free_count += free;
    if (!state)
      continue;
    size_t requested =
        state == OLM_SLOT_EXTENDED ? slab->full_states[index] & OLM_STATE_LOW : state;
    REQUIRE(!free && requested <= slab->slot_size, "a live slot is taken, and fits");
    totals->live_bytes += requested;
    totals->live_blocks++;
  }
  REQUIRE(free_count == slab->free_count, "a slab counts its free slots");
  REQUIRE(slab->range ? olm_entry_slab(olm_map_get(olm_range_end(slab->range) - 1)) == slab
                      : free_count == slab->slot_count,
          "a slab is in the address map, or else empty");
  return NULL;
}

static const char *check_chunk(const olm_chunk_t *chunk, totals_t *totals) {
  totals->reserved += chunk->size;
  unsigned in_use = 0;
  for (const olm_mapping_t *alias = chunk->alias; alias;
       alias = alias->next_alias == chunk->alias ? NULL : alias->next_alias) {
    REQUIRE(alias->chunk == chunk && *olm_mapping_at(alias->region, alias->end - 1) == alias,
            "a mapping is in its region's table");
    totals->users += alias->pins;
    in_use += alias->pins > 0;
  }
  REQUIRE(in_use <= 1, "a chunk is used through one address at a time");
  return NULL;
}

static size_t bytes_in(const olm_region_t *regions) {
  size_t bytes = 0;
  for (; regions; regions = LIST_NEXT(regions, link))
    bytes += regions->granule_shift ? 0 : regions->extent.size;
  return bytes;
}

static const char *check_list(const olm_free_list_t *list, totals_t *totals) {
  size_t bytes = 0;
  for (const olm_bins_t *bins = list->bins; bins < list->bins + OLM_HEAP_COUNT; bins++) {
    CHECK(check_bins(bins, totals));
    for (olm_range_t *range = olm_bins_from(bins, 0); range; range = olm_bins_after(bins, range))
      bytes += range->size;
  }
  REQUIRE(!list->timeline || list->bytes == bytes, "a queue's list counts its bytes");
  return NULL;
}

static const char *check_arena(const olm_pool_t *pool, olm_arena_t *arena, totals_t *totals) {
  olm_regions_t *regions = &arena->backing.regions;
  olm_releaser_dismiss(&regions->releaser);
  totals->reserved +=
      bytes_in(LIST_FIRST(&regions->in_use)) + bytes_in(LIST_FIRST(&regions->retired));
  totals->used[OLM_HEAP_SMALL] = totals->used[OLM_HEAP_LARGE] = 0;
  CHECK(check_blocks(arena, totals));
  for (unsigned heap = 0; heap < OLM_HEAP_COUNT; heap++)
    REQUIRE(totals->used[heap] == arena->heaps[heap].used, "a heap counts its used bytes");
  CHECK(check_list(&arena->idle, totals));
  for (olm_queue_cache_t *queue = NULL; (queue = olm_queue_caches_next(&pool->caches, queue));)
    if (olm_cache_list(&queue->cache, arena))
      CHECK(check_list(olm_cache_list(&queue->cache, arena), totals));
  for (const olm_chunk_t *chunk = arena->backing.chunks.first; chunk; chunk = chunk->next)
    CHECK(check_chunk(chunk, totals));
  return NULL;
}

static const char *check_pool(olm_pool_t *pool) {
  totals_t totals = {0};
  for (olm_arena_t *arena = NULL; (arena = olm_arenas_next(&pool->arenas, arena));)
    CHECK(check_arena(pool, arena, &totals));
  for (unsigned size_class = 0; size_class < OLM_CLASS_COUNT; size_class++)
    for (const olm_slab_t *slab = pool->slabs.classes[size_class].all; slab;
         slab = slab->next_of_all)
      CHECK(check_slab(slab, &totals));

  ol_mem_stats_t stats;
  olm_pool_get_stats(pool, &stats);
  REQUIRE(totals.free_ranges == totals.binned_ranges, "every free range is in a bin");
  REQUIRE(totals.pins == totals.users, "a mapping counts the ranges that use it");
  REQUIRE(totals.reserved == stats.ReservedBytes,
          "reserved bytes are those of chunks and segments");
  REQUIRE(totals.live_bytes == stats.LiveBytes && totals.live_blocks == stats.LiveBlocks,
          "the counters add up to what is live");
  return NULL;
}

const char *olm_memory_verify(void) {
  const char *broken = NULL;
  olm_upkeep_pause();
  for (olm_pool_t *pool = NULL; !broken && (pool = olm_pool_next(pool));)
    broken = check_pool(pool);
  olm_upkeep_resume();
  return broken;
}
