#include "memory/backing/chunks.h"

#include "base/system.h"
#include "memory/map/address_map.h"

/* Addresses are cheap, and holes and wide alignments need many more than there is memory. */
#define WANTED_ADDRESSES ((size_t)1 << 40)
#define ADDRESSES_FOR_EACH_BYTE 4
/* But thousands of pools may be made, so theirs start small and grow fast. */
#define FIRST_ADDRESSES (256 * OLM_MIB)
#define ADDRESS_GROWTH 4

/* Every allocation looks at the aliases of its chunks, so their number is bounded. */
#define MAX_ALIASES 8

static size_t largest_chunk(const olm_chunks_t *chunks) {
  return olm_max(OLM_LARGEST_CHUNK, (size_t)1 << chunks->granule_shift);
}

ol_plugin_status_t olm_chunks_reserve_addresses(olm_chunks_t *chunks, olm_regions_t *regions,
                                                const olm_growth_t *growth, olm_region_t **out) {
  size_t unit = largest_chunk(chunks);
  size_t least = olm_align_up(growth->size + growth->alignment, unit) + 2 * unit;
  size_t whole = olm_align_up(chunks->account->capacity, unit) + 2 * unit;
  size_t size =
      growth->small ? 2 * whole : olm_max(ADDRESSES_FOR_EACH_BYTE * whole, WANTED_ADDRESSES);
  if (!chunks->is_main)
    size = olm_min(
        size, olm_max(ADDRESS_GROWTH * olm_max(least, chunks->last_reservation), FIRST_ADDRESSES));
  olm_region_t *region = NULL;
  ol_plugin_status_t status;
  while ((status = olm_regions_acquire(regions, olm_max(size, least), 0, chunks->granule_shift,
                                       &region)) == OL_ERRC_OUT_OF_RESOURCES &&
         size > least)
    size = olm_align_up(size / 2, unit);
  if (status)
    return status;
  chunks->last_reservation = region->extent.size;
  region->start = olm_align_up((uintptr_t)region->extent.base, unit);
  region->size = region->extent.size - unit;
  region->mappings = olm_table_map(olm_region_table_size(region));
  if (!region->mappings) {
    olm_regions_retire(regions, region);
    return OLM_NO_HOST_MEMORY;
  }
  *out = region;
  return 0;
}

static ol_plugin_status_t unmap(olm_chunks_t *chunks, const olm_mapping_t *mapping) {
  OLM_ASSERT(mapping->pins == 0 && olm_fence_set_allows(&mapping->fences, NULL));
  ol_plugin_status_t status = OLM_DRIVER_CALL(
      chunks->account, Unmap, (void *)olm_mapping_start(mapping), mapping->chunk->size);
  return status == OL_PLUGIN_DEVICE_LOST ? 0 : status;
}

static void free_mapping(olm_mapping_t *mapping) {
  olm_fence_set_clear(&mapping->fences);
  olm_free(mapping);
}

/* Stops at a failure, and leaves the rest on the list. */
static ol_plugin_status_t unmap_list(olm_chunks_t *chunks, olm_mapping_t **list) {
  while (*list) {
    olm_mapping_t *mapping = *list;
    ol_plugin_status_t status = unmap(chunks, mapping);
    if (status)
      return status;
    *list = mapping->next_alias;
    free_mapping(mapping);
  }
  return 0;
}

/* Needs the mappings' lock. */
static void relink_list(olm_mapping_t *list) {
  while (list) {
    olm_mapping_t *mapping = list;
    list = mapping->next_alias;
    olm_mapping_join_ring(mapping);
    olm_mapping_enter_table(mapping);
  }
}

/* Takes every mapping from an idle chunk. Called with the mappings' lock, which it drops meanwhile.
 */
static ol_plugin_status_t strip(olm_chunks_t *chunks, olm_chunk_t *chunk) {
  olm_mapping_t *list = NULL;
  while (chunk->alias)
    olm_mapping_unlink(chunk->alias, &list);
  olm_unlock(chunks->mappings_lock);
  ol_plugin_status_t status = unmap_list(chunks, &list);
  olm_lock(chunks->mappings_lock);
  relink_list(list);
  return status;
}

/* Called with the mappings' lock, which it drops meanwhile. */
static ol_plugin_status_t release(olm_chunks_t *chunks, olm_chunk_t **link) {
  olm_chunk_t *chunk = *link;
  ol_plugin_status_t status = strip(chunks, chunk);
  if (status)
    return status;
  olm_unlock(chunks->mappings_lock);
  status = OLM_DRIVER_CALL(chunks->account, DestroyChunk, chunk->handle, chunk->size);
  if (!status || status == OL_PLUGIN_DEVICE_LOST) {
    status = 0;
    olm_account_credit(chunks->account, chunk->size);
    chunks->bytes -= chunk->size;
    *link = chunk->next;
    olm_free(chunk);
  }
  olm_lock(chunks->mappings_lock);
  return status;
}

static ol_plugin_status_t create(olm_chunks_t *chunks, size_t size, olm_chunk_t **created) {
  olm_chunk_t *chunk = olm_calloc(1, sizeof *chunk);
  if (!chunk)
    return OLM_NO_HOST_MEMORY;
  ol_plugin_status_t status = OLM_DRIVER_CALL(chunks->account, CreateChunk, size, &chunk->handle);
  if (status) {
    olm_free(chunk);
    return status;
  }
  olm_account_charge(chunks->account, size);
  chunks->bytes += size;
  chunk->size = size;
  chunk->next = chunks->first;
  chunks->first = chunk;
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
    if (alias->pins)
      return (survey_t){.used = true};
    result.idle = result.idle && olm_fence_set_allows(&alias->fences, NULL);
    result.usable = result.usable && olm_fence_set_allows(&alias->fences, user);
    result.aliases++;
    result.last_used = olm_max(result.last_used, alias->last_used);
    alias = alias->next_alias == chunk->alias ? NULL : alias->next_alias;
  }
  return result;
}

/* A pool that has to grow is full of chunks that are plainly in use. */
static bool is_plainly_used(const olm_chunk_t *chunk) {
  return chunk->alias && chunk->alias->pins;
}

static unsigned alias_limit(const olm_chunks_t *chunks) {
  return chunks->account->device->info.Flags & OL_PLUGIN_DEVICE_DOUBLE_MAPPING ? MAX_ALIASES : 1;
}

/* Needs the mappings' lock. The largest chunk up to `size` that the user could be given now. */
static olm_chunk_t *find_unused(olm_chunks_t *chunks, size_t size, olm_timeline_t *user) {
  olm_chunk_t *best = NULL;
  survey_t best_state = {0};
  for (olm_chunk_t *chunk = chunks->first; chunk; chunk = chunk->next) {
    if (is_plainly_used(chunk) || chunk->size > size || (best && chunk->size < best->size))
      continue;
    survey_t state = survey(chunk, user);
    if (!(state.aliases < alias_limit(chunks) ? state.usable : state.idle))
      continue;
    if (!best || chunk->size > best->size || state.last_used < best_state.last_used) {
      best = chunk;
      best_state = state;
    }
  }
  return best;
}

/* Needs the mappings' lock. The link to the next idle chunk from `link` on, or null. */
static olm_chunk_t **next_idle(olm_chunk_t **link) {
  while (*link && (is_plainly_used(*link) || !survey(*link, NULL).idle))
    link = &(*link)->next;
  return *link ? link : NULL;
}

/* A hole under a range. */
typedef struct hole {
  const olm_range_t *range;
  const olm_growth_t *growth;
  uintptr_t at;  /* the first granule without a mapping */
  size_t wanted; /* the size of the chunk to map there */
} hole_t;

static bool is_unmapped(const olm_region_t *region, uintptr_t start, size_t size) {
  olm_mapping_t *const *entries = olm_mapping_at(region, start);
  for (size_t i = 0; i < size >> region->granule_shift; i++)
    if (entries[i])
      return false;
  return true;
}

static void measure(const olm_chunks_t *chunks, hole_t *hole) {
  const olm_range_t *range = hole->range;
  size_t room = largest_chunk(chunks);
  while (!is_unmapped(range->region, hole->at & ~(room - 1), room))
    room /= 2;
  /* A chunk that the range covers wholly wastes nothing now. Under a limit it might later. */
  for (hole->wanted = room; hole->wanted > hole->growth->step; hole->wanted /= 2) {
    uintptr_t start = hole->at & ~(hole->wanted - 1);
    if (!olm_account_is_limited(chunks->account) && start >= olm_range_base(range) &&
        start + hole->wanted <= olm_range_end(range))
      break;
  }
}

static bool passes_slack(const olm_chunks_t *chunks, const hole_t *hole) {
  return OLM_LOAD_RELAXED(chunks->account->reserved) + hole->wanted > hole->growth->budget;
}

/* Whether the range has no use for one half of the chunk that is wanted. */
static bool half_would_do(const olm_chunks_t *chunks, const hole_t *hole) {
  uintptr_t middle = (hole->at & ~(hole->wanted - 1)) + hole->wanted / 2;
  return !hole->growth->is_stalled && hole->wanted >> chunks->granule_shift > 1 &&
         (middle >= olm_range_end(hole->range) || middle <= hole->at);
}

/* Finds a chunk that no range pins and that has room for an alias. Called with the mappings' lock,
 * which it may drop meanwhile. In order: grow within the slack, reuse a chunk, release one that is
 * too large to reuse, grow past the slack by no more than is needed, and ask for less. */
static ol_plugin_status_t obtain(olm_chunks_t *chunks, hole_t *hole, olm_chunk_t **chunk) {
  bool refused = false; /* by the driver, at the size now wanted */
  for (;;) {
    bool may_grow = !refused && hole->wanted <= olm_account_room(chunks->account);
    bool is_past_slack = passes_slack(chunks, hole);
    if (!may_grow || is_past_slack) {
      *chunk = find_unused(chunks, hole->wanted, hole->growth->user);
      if (*chunk)
        return survey(*chunk, NULL).aliases < alias_limit(chunks) ? 0 : strip(chunks, *chunk);
      olm_chunk_t **idle = next_idle(&chunks->first);
      if (idle) {
        ol_plugin_status_t status = release(chunks, idle);
        if (status)
          return status;
        refused = false;
        continue;
      }
    }
    while (may_grow && is_past_slack && half_would_do(chunks, hole)) {
      hole->wanted /= 2;
      is_past_slack = passes_slack(chunks, hole);
    }
    if (may_grow) {
      olm_unlock(chunks->mappings_lock);
      ol_plugin_status_t status = create(chunks, hole->wanted, chunk);
      olm_lock(chunks->mappings_lock);
      if (status != OL_ERRC_OUT_OF_RESOURCES)
        return status;
      refused = true;
    } else if (hole->wanted >> chunks->granule_shift > 1) {
      hole->wanted /= 2;
      refused = false;
    } else {
      return OL_ERRC_OUT_OF_RESOURCES;
    }
  }
}

/* Called with the mappings' lock, which it drops meanwhile. */
static ol_plugin_status_t fill(olm_chunks_t *chunks, hole_t *hole) {
  olm_chunk_t *chunk = NULL;
  measure(chunks, hole);
  ol_plugin_status_t status = obtain(chunks, hole, &chunk);
  if (status)
    return status;
  olm_mapping_t *mapping = olm_calloc(1, sizeof *mapping);
  if (!mapping)
    return OLM_NO_HOST_MEMORY;
  uintptr_t start = hole->at & ~(chunk->size - 1);
  *mapping = (olm_mapping_t){
      .end = start + chunk->size, .pins = 1, .region = hole->range->region, .chunk = chunk};
  olm_mapping_join_ring(mapping);

  olm_unlock(chunks->mappings_lock);
  status = olm_map_prepare(start, chunk->size)
               ? OLM_DRIVER_CALL(chunks->account, Map, (void *)start, chunk->size, chunk->handle)
               : OLM_NO_HOST_MEMORY;
  olm_lock(chunks->mappings_lock);
  if (status) {
    olm_mapping_leave_ring(mapping);
    olm_free(mapping);
    return status;
  }
  olm_mapping_enter_table(mapping);
  return 0;
}

ol_plugin_status_t olm_chunks_commit(olm_chunks_t *chunks, const olm_range_t *range,
                                     const olm_growth_t *growth, olm_mapping_t *stale) {
  OLM_ASSERT_HELD(&chunks->account->grow);
  ol_plugin_status_t status = unmap_list(chunks, &stale);
  hole_t hole = {.range = range, .growth = growth};
  hole.at = olm_range_base(range) >> chunks->granule_shift << chunks->granule_shift;
  olm_lock(chunks->mappings_lock);
  while (!status && hole.at < olm_range_end(range)) {
    const olm_mapping_t *mapping = *olm_mapping_at(range->region, hole.at);
    if (mapping)
      hole.at = mapping->end;
    else
      status = fill(chunks, &hole);
  }
  if (status) {
    olm_mappings_undo_claim(range);
    relink_list(stale);
  }
  olm_unlock(chunks->mappings_lock);
  return status;
}

ol_plugin_status_t olm_chunks_trim(olm_chunks_t *chunks, size_t keep) {
  ol_plugin_status_t status = 0;
  olm_chunk_t **link = &chunks->first;
  olm_lock(chunks->mappings_lock);
  while (!status && OLM_LOAD_RELAXED(chunks->account->reserved) > keep && (link = next_idle(link)))
    status = release(chunks, link);
  olm_unlock(chunks->mappings_lock);
  return status;
}

size_t olm_chunks_idle_bytes(const olm_chunks_t *chunks) {
  size_t bytes = 0;
  for (const olm_chunk_t *chunk = chunks->first; chunk; chunk = chunk->next)
    bytes += survey(chunk, NULL).idle ? chunk->size : 0;
  return bytes;
}

bool olm_chunks_are_all_pinned(const olm_chunks_t *chunks) {
  const olm_chunk_t *chunk = chunks->first;
  while (chunk && (is_plainly_used(chunk) || survey(chunk, NULL).used))
    chunk = chunk->next;
  return !chunk;
}

void olm_chunks_destroy(olm_chunks_t *chunks) {
  while (chunks->first) {
    olm_chunk_t *chunk = chunks->first;
    chunks->first = chunk->next;
    while (chunk->alias) {
      olm_mapping_t *mapping = chunk->alias;
      olm_mapping_leave_ring(mapping);
      OLM_LAST_TRY(
          OLM_DRIVER_CALL(chunks->account, Unmap, (void *)olm_mapping_start(mapping), chunk->size));
      free_mapping(mapping);
    }
    OLM_LAST_TRY(OLM_DRIVER_CALL(chunks->account, DestroyChunk, chunk->handle, chunk->size));
    olm_free(chunk);
  }
}
