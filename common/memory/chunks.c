#include "memory/chunks.h"

#include "memory/regions.h"

/* Addresses are cheap, and holes and wide alignments need many more of them than there is memory.
 */
#define WANTED_ADDRESSES ((size_t)1 << 40)
#define ADDRESSES_FOR_EACH_BYTE 4

/* Every allocation looks at the aliases of its chunks, so their number is bounded. */
#define MAX_ALIASES 8

static size_t largest_chunk(const olm_pool_t *pool) {
  return olm_max(OLM_LARGEST_CHUNK, (size_t)1 << pool->granule_shift);
}

static ol_plugin_status_t reserve(olm_pool_t *pool, unsigned heap, olm_region_t **region) {
  size_t least = olm_align_up(pool->capacity, largest_chunk(pool)) + 2 * largest_chunk(pool);
  size_t size = 2 * least;
  if (heap == OLM_HEAP_LARGE)
    size = olm_max(ADDRESSES_FOR_EACH_BYTE * least, WANTED_ADDRESSES);
  ol_plugin_status_t status = olm_region_reserve(pool, size, region);
  while (status == OL_ERRC_OUT_OF_RESOURCES && size > least) {
    size = olm_max(olm_align_up(size / 2, largest_chunk(pool)), least);
    status = olm_region_reserve(pool, size, region);
  }
  return status;
}

ol_plugin_status_t olm_chunks_reserve_addresses(olm_pool_t *pool, unsigned heap) {
  olm_heap_t *space = &pool->heaps[heap];
  if (space->mappings)
    return 0;
  olm_region_t *region = NULL;
  ol_plugin_status_t status = reserve(pool, heap, &region);
  if (status)
    return status;
  uintptr_t base = olm_align_up(region->base, largest_chunk(pool));
  size_t size = region->size - largest_chunk(pool);
  size_t table_size = (size >> pool->granule_shift) * sizeof(olm_mapping_t *);
  olm_mapping_t **mappings = olm_table_map(table_size);

  olm_lock(&pool->lock);
  if (mappings && olm_heap_prepare(pool)) {
    space->base = base;
    space->mappings = mappings;
    space->granule_count = size >> pool->granule_shift;
    space->top = olm_heap_add(pool, heap, region, base, size);
  } else {
    olm_region_doom(region);
    status = OLM_NO_HOST_MEMORY;
  }
  olm_unlock(&pool->lock);
  if (status && mappings)
    olm_table_unmap(mappings, table_size);
  return status;
}

static ol_plugin_status_t unmap(olm_pool_t *pool, const olm_mapping_t *mapping) {
  ol_plugin_status_t status =
      OLM_POOL_CALL(pool, Unmap, (void *)olm_mapping_start(mapping), mapping->chunk->size);
  return status == OL_PLUGIN_DEVICE_LOST ? 0 : status;
}

static void free_mapping(olm_mapping_t *mapping) {
  olm_fence_set_clear(&mapping->fences);
  olm_free(mapping);
}

/* Stops at a failure, and leaves the rest on the list. */
static ol_plugin_status_t unmap_list(olm_pool_t *pool, olm_mapping_t **list) {
  while (*list) {
    olm_mapping_t *mapping = *list;
    ol_plugin_status_t status = unmap(pool, mapping);
    if (status)
      return status;
    *list = mapping->next_alias;
    free_mapping(mapping);
  }
  return 0;
}

/* Needs the pool's lock. */
static void relink_list(olm_pool_t *pool, olm_mapping_t *list) {
  while (list) {
    olm_mapping_t *mapping = list;
    list = mapping->next_alias;
    olm_mapping_join_ring(mapping);
    olm_mapping_enter_table(pool, mapping);
  }
}

/* Takes every mapping from an idle chunk. Called with the pool's lock, which it drops meanwhile. */
static ol_plugin_status_t strip(olm_pool_t *pool, olm_chunk_t *chunk) {
  olm_mapping_t *list = NULL;
  while (chunk->alias)
    olm_mapping_unlink(pool, chunk->alias, &list);
  olm_unlock(&pool->lock);
  ol_plugin_status_t status = unmap_list(pool, &list);
  olm_lock(&pool->lock);
  relink_list(pool, list);
  return status;
}

/* Called with the pool's lock, which it drops meanwhile. */
static ol_plugin_status_t release(olm_pool_t *pool, olm_chunk_t **link) {
  olm_chunk_t *chunk = *link;
  ol_plugin_status_t status = strip(pool, chunk);
  if (status)
    return status;
  olm_unlock(&pool->lock);
  status = OLM_POOL_CALL(pool, DestroyChunk, chunk->handle, chunk->size);
  if (!status || status == OL_PLUGIN_DEVICE_LOST) {
    status = 0;
    olm_pool_drop_reserved(pool, chunk->size);
    *link = chunk->next;
    olm_free(chunk);
  }
  olm_lock(&pool->lock);
  return status;
}

static ol_plugin_status_t create(olm_pool_t *pool, size_t size, olm_chunk_t **created) {
  olm_chunk_t *chunk = olm_calloc(1, sizeof *chunk);
  if (!chunk)
    return OLM_NO_HOST_MEMORY;
  ol_plugin_status_t status = OLM_POOL_CALL(pool, CreateChunk, size, &chunk->handle);
  if (status) {
    olm_free(chunk);
    return status;
  }
  olm_pool_add_reserved(pool, size);
  chunk->size = size;
  chunk->next = pool->chunks;
  pool->chunks = chunk;
  *created = chunk;
  return 0;
}

/* What the aliases of a chunk add up to. */
typedef struct survey {
  bool used;
  bool usable; /* by the queue that asks */
  bool idle;   /* for all, so that it may be unmapped */
  unsigned aliases;
  uint64_t last_used;
} survey_t;

static survey_t survey(const olm_chunk_t *chunk, olm_timeline_t *user) {
  survey_t result = {.usable = true, .idle = true};
  const olm_mapping_t *alias = chunk->alias;
  while (alias) {
    if (alias->users)
      return (survey_t){.used = true};
    result.idle = result.idle && olm_fence_set_allows(&alias->fences, NULL);
    result.usable = result.usable && olm_fence_set_allows(&alias->fences, user);
    result.aliases++;
    result.last_used = olm_max(result.last_used, alias->last_used);
    alias = alias->next_alias == chunk->alias ? NULL : alias->next_alias;
  }
  return result;
}

static unsigned alias_limit(const olm_pool_t *pool) {
  return pool->device->info.Flags & OL_PLUGIN_DEVICE_DOUBLE_MAPPING ? MAX_ALIASES : 1;
}

/* Needs the pool's lock. The largest chunk up to `size` that the user could be given now. */
static olm_chunk_t *find_unused(olm_pool_t *pool, size_t size, olm_timeline_t *user) {
  olm_chunk_t *best = NULL;
  survey_t best_state = {0};
  for (olm_chunk_t *chunk = pool->chunks; chunk; chunk = chunk->next) {
    if (chunk->size > size || (best && chunk->size < best->size))
      continue;
    survey_t state = survey(chunk, user);
    if (!(state.aliases < alias_limit(pool) ? state.usable : state.idle))
      continue;
    if (!best || chunk->size > best->size || state.last_used < best_state.last_used) {
      best = chunk;
      best_state = state;
    }
  }
  return best;
}

/* Needs the pool's lock. The link to the next idle chunk from `link` on, or null. */
static olm_chunk_t **next_idle(olm_chunk_t **link) {
  while (*link && !survey(*link, NULL).idle)
    link = &(*link)->next;
  return *link ? link : NULL;
}

/* A hole under a block. */
typedef struct hole {
  olm_pool_t *pool;
  const olm_block_t *block;
  olm_timeline_t *user;
  uintptr_t at;  /* the first granule without a mapping */
  size_t room;   /* the largest chunk that could be mapped over it */
  size_t wanted; /* the size for a new chunk */
} hole_t;

static bool is_unmapped(const olm_pool_t *pool, unsigned heap, uintptr_t start, size_t size) {
  olm_mapping_t *const *entries = olm_mapping_at(pool, heap, start);
  for (size_t i = 0; i < size >> pool->granule_shift; i++)
    if (entries[i])
      return false;
  return true;
}

/* Frees that are pending on a stalled queue do not count as used, but they too make the pool grow.
 * So do the gaps below widely aligned blocks, which larger chunks would only widen. */
static size_t stalled_bytes(const olm_block_t *block) {
  const olm_block_t *below = block->below;
  if (below && below->free && !below->lane)
    return 0;
  size_t reserved = OLM_LOAD_RELAXED(block->pool->reserved);
  return reserved - olm_min(reserved, 2 * block->pool->peak);
}

static void measure(hole_t *hole) {
  const olm_pool_t *pool = hole->pool;
  const olm_block_t *block = hole->block;
  hole->room = largest_chunk(pool);
  while (!is_unmapped(pool, block->heap, hole->at & ~(hole->room - 1), hole->room))
    hole->room /= 2;
  /* A chunk that the block covers wholly wastes nothing now. Under a limit it might later. */
  size_t step = olm_pool_step(pool, block->heap, stalled_bytes(block));
  for (hole->wanted = hole->room; hole->wanted > step; hole->wanted /= 2) {
    uintptr_t start = hole->at & ~(hole->wanted - 1);
    if (OLM_LOAD_RELAXED(pool->limit) == SIZE_MAX && start >= olm_block_base(block) &&
        start + hole->wanted <= olm_block_end(block))
      break;
  }
}

/* Finds a chunk that no block uses and that has room for an alias. Called with the pool's lock,
 * which it may drop meanwhile. In order: grow within the slack, reuse a chunk, release one that is
 * too large to reuse, grow past the slack, and ask for less. */
static ol_plugin_status_t obtain(hole_t *hole, olm_chunk_t **chunk) {
  olm_pool_t *pool = hole->pool;
  bool refused = false; /* by the driver, at the size now wanted */
  for (;;) {
    bool may_grow = !refused && hole->wanted <= olm_pool_room(pool);
    if (!may_grow || OLM_LOAD_RELAXED(pool->reserved) + hole->wanted > olm_pool_budget(pool, 0)) {
      *chunk = find_unused(pool, hole->room, hole->user);
      if (*chunk)
        return survey(*chunk, NULL).aliases < alias_limit(pool) ? 0 : strip(pool, *chunk);
      olm_chunk_t **idle = next_idle(&pool->chunks);
      if (idle) {
        ol_plugin_status_t status = release(pool, idle);
        if (status)
          return status;
        refused = false;
        continue;
      }
    }
    if (may_grow) {
      olm_unlock(&pool->lock);
      ol_plugin_status_t status = create(pool, hole->wanted, chunk);
      olm_lock(&pool->lock);
      if (status != OL_ERRC_OUT_OF_RESOURCES)
        return status;
      refused = true;
    } else if (hole->wanted >> pool->granule_shift > 1) {
      hole->wanted /= 2;
      refused = false;
    } else {
      return OL_ERRC_OUT_OF_RESOURCES;
    }
  }
}

/* Called with the pool's lock, which it drops meanwhile. */
static ol_plugin_status_t fill(hole_t *hole) {
  olm_pool_t *pool = hole->pool;
  olm_chunk_t *chunk = NULL;
  measure(hole);
  ol_plugin_status_t status = obtain(hole, &chunk);
  if (status)
    return status;
  olm_mapping_t *mapping = olm_calloc(1, sizeof *mapping);
  if (!mapping)
    return OLM_NO_HOST_MEMORY;
  uintptr_t start = hole->at & ~(chunk->size - 1);
  *mapping = (olm_mapping_t){
      .end = start + chunk->size, .users = 1, .heap = hole->block->heap, .chunk = chunk};
  olm_mapping_join_ring(mapping);

  olm_unlock(&pool->lock);
  status = olm_map_prepare(start, chunk->size)
               ? OLM_POOL_CALL(pool, Map, (void *)start, chunk->size, chunk->handle)
               : OLM_NO_HOST_MEMORY;
  olm_lock(&pool->lock);
  if (status) {
    olm_mapping_leave_ring(mapping);
    olm_free(mapping);
    return status;
  }
  olm_mapping_enter_table(pool, mapping);
  return 0;
}

ol_plugin_status_t olm_chunks_back(const olm_block_t *block, olm_timeline_t *user,
                                   olm_mapping_t *stale) {
  olm_pool_t *pool = block->pool;
  ol_plugin_status_t status = unmap_list(pool, &stale);
  hole_t hole = {.pool = pool, .block = block, .user = user};
  hole.at = olm_block_base(block) >> pool->granule_shift << pool->granule_shift;
  olm_lock(&pool->lock);
  while (!status && hole.at < olm_block_end(block)) {
    const olm_mapping_t *mapping = *olm_mapping_at(pool, block->heap, hole.at);
    if (mapping)
      hole.at = mapping->end;
    else
      status = fill(&hole);
  }
  if (status) {
    olm_mappings_unpin(pool, block->heap, olm_block_base(block), olm_block_end(block));
    relink_list(pool, stale);
  }
  olm_unlock(&pool->lock);
  return status;
}

ol_plugin_status_t olm_chunks_trim(olm_pool_t *pool, size_t keep) {
  ol_plugin_status_t status = 0;
  olm_chunk_t **link = &pool->chunks;
  olm_lock(&pool->lock);
  while (!status && OLM_LOAD_RELAXED(pool->reserved) > keep && (link = next_idle(link)))
    status = release(pool, link);
  olm_unlock(&pool->lock);
  return status;
}

void olm_chunks_destroy(olm_pool_t *pool) {
  while (pool->chunks) {
    olm_chunk_t *chunk = pool->chunks;
    pool->chunks = chunk->next;
    while (chunk->alias) {
      olm_mapping_t *mapping = chunk->alias;
      olm_mapping_leave_ring(mapping);
      OLM_LAST_TRY(unmap(pool, mapping));
      free_mapping(mapping);
    }
    OLM_LAST_TRY(OLM_POOL_CALL(pool, DestroyChunk, chunk->handle, chunk->size));
    olm_free(chunk);
  }
  for (olm_heap_t *heap = pool->heaps; heap < pool->heaps + OLM_HEAP_COUNT; heap++)
    if (heap->mappings)
      olm_table_unmap(heap->mappings, heap->granule_count * sizeof(olm_mapping_t *));
}
