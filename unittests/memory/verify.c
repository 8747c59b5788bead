#include "memory/verify.h"

#include "memory/chunks.h"
#include "memory/lane.h"
#include "memory/lookup.h"
#include "memory/memory.h"
#include "memory/regions.h"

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

static const char *check_links(const olm_block_t *block) {
  const olm_region_t *region = block->region;
  REQUIRE(olm_block_base(block) >= region->base &&
              olm_block_end(block) <= region->base + region->size,
          "a range lies inside its region");
  REQUIRE(!block->below || block->below->above == block, "neighbours point at each other");
  const olm_block_t *above = block->above;
  if (!above)
    return NULL;
  REQUIRE(above->below == block && above->region == region, "neighbours point at each other");
  REQUIRE(olm_block_base(above) == olm_block_end(block), "neighbours touch");
  REQUIRE(!(block->free && above->free && !block->lane && !above->lane), "idle neighbours merge");
  return NULL;
}

static const char *check_taken(olm_block_t *block, totals_t *totals) {
  const olm_pool_t *pool = block->pool;
  olm_allocation_t own;
  if (olm_block_read(block, &own)) {
    olm_allocation_t found;
    REQUIRE(own.requested <= block->size, "a block holds what was asked for");
    REQUIRE(olm_lookup_inside(own.base + own.requested - 1, &found) && found.block == block,
            "a live block is found by its last byte");
    totals->live_bytes += own.requested;
    totals->live_blocks++;
  }
  if (block->direct)
    return NULL;
  totals->used[block->heap] += block->size;
  for (uintptr_t at = olm_block_base(block);
       olm_pool_is_virtual(pool) && at < olm_block_end(block);) {
    const olm_mapping_t *mapping = *olm_mapping_at(pool, block->heap, at);
    REQUIRE(mapping && mapping->users > 0, "a taken range is mapped and pinned");
    totals->pins++;
    at = mapping->end;
  }
  return NULL;
}

static const char *check_blocks(const olm_pool_t *pool, totals_t *totals) {
  for (olm_block_arena_t *arena = pool->arenas; arena; arena = arena->next) {
    for (olm_block_t *block = arena->blocks; block < arena->blocks + OLM_BLOCKS_IN_ARENA; block++) {
      bool taken = block->size != 0 && !block->free;
      REQUIRE(taken || !(OLM_LOAD_RELAXED(block->word) & OLM_WORD_LIVE),
              "only a taken range is live");
      if (block->size != 0)
        CHECK(check_links(block));
      if (taken)
        CHECK(check_taken(block, totals));
      else if (block->size != 0 && block != pool->heaps[block->heap].top)
        totals->free_ranges++;
    }
  }
  return NULL;
}

static const char *check_bins(const olm_bins_t *bins, totals_t *totals) {
  for (olm_block_t *range = olm_bins_from(bins, 0); range; range = olm_bins_after(bins, range)) {
    REQUIRE(range->free && olm_heap_bins(range) == bins && range->bin == olm_bin_of(range->size),
            "a free range is in the bin for its size and lane");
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
    if (!(state & OLM_STATE_LIVE))
      continue;
    size_t requested = olm_state_requested(state, slab->slot_size);
    REQUIRE(!free && requested <= slab->slot_size, "a live slot is taken, and fits");
    totals->live_bytes += requested;
    totals->live_blocks++;
  }
  REQUIRE(free_count == slab->free_count, "a slab counts its free slots");
  REQUIRE(slab->block ? olm_entry_slab(olm_map_get(olm_block_end(slab->block) - 1)) == slab
                      : free_count == slab->slot_count,
          "a slab is in the address map, or else empty");
  return NULL;
}

static const char *check_chunk(const olm_pool_t *pool, const olm_chunk_t *chunk, totals_t *totals) {
  totals->reserved += chunk->size;
  unsigned in_use = 0;
  for (const olm_mapping_t *alias = chunk->alias; alias;
       alias = alias->next_alias == chunk->alias ? NULL : alias->next_alias) {
    REQUIRE(alias->chunk == chunk && *olm_mapping_at(pool, alias->heap, alias->end - 1) == alias,
            "a mapping is in its heap's table");
    totals->users += alias->users;
    in_use += alias->users > 0;
  }
  REQUIRE(in_use <= 1, "a chunk is used through one address at a time");
  return NULL;
}

static size_t bytes_in(const olm_region_t *regions) {
  size_t bytes = 0;
  for (; regions; regions = regions->next)
    bytes += regions->reservation ? 0 : regions->size;
  return bytes;
}

static const char *check_pool(olm_pool_t *pool) {
  totals_t totals = {.reserved =
                         bytes_in(pool->regions) + bytes_in(OLM_LOAD_RELAXED(pool->doomed))};
  CHECK(check_blocks(pool, &totals));
  for (unsigned heap = 0; heap < OLM_HEAP_COUNT; heap++) {
    REQUIRE(totals.used[heap] == pool->heaps[heap].used, "a heap counts its used bytes");
    CHECK(check_bins(&pool->heaps[heap].idle, &totals));
    for (const olm_lane_t *lane = OLM_LOAD_RELAXED(pool->lanes); lane; lane = lane->next)
      CHECK(check_bins(&lane->pending[heap], &totals));
  }
  for (unsigned size_class = 0; size_class < OLM_CLASS_COUNT; size_class++)
    for (const olm_slab_t *slab = pool->classes[size_class].all; slab; slab = slab->next_of_all)
      CHECK(check_slab(slab, &totals));
  for (const olm_chunk_t *chunk = pool->chunks; chunk; chunk = chunk->next)
    CHECK(check_chunk(pool, chunk, &totals));

  ol_mem_stats_t stats;
  olm_memory_get_stats(pool->device, pool->type, &stats);
  REQUIRE(totals.free_ranges == totals.binned_ranges, "every free range is in a bin");
  REQUIRE(totals.pins == totals.users, "a mapping counts the ranges that use it");
  REQUIRE(totals.reserved == stats.ReservedBytes,
          "reserved bytes are those of chunks and segments");
  REQUIRE(totals.live_bytes == stats.LiveBytes && totals.live_blocks == stats.LiveBlocks,
          "the tallies add up to what is live");
  return NULL;
}

const char *olm_memory_verify(void) {
  for (olm_pool_t *pool = olm_pool_next(NULL); pool; pool = olm_pool_next(pool))
    CHECK(check_pool(pool));
  return NULL;
}
