#include "memory/backing/backing.h"

#include "memory/map/address_map.h"

void olm_backing_init(olm_backing_t *backing, olm_account_t *account, olm_lock_t *lock,
                      bool may_remap) {
  const ol_plugin_device_info_t *info = &account->device->info;
  backing->regions = (olm_regions_t){.account = account, .lock.rank = OLM_RANK_LEAF};
  backing->chunks = (olm_chunks_t){.account = account, .mappings_lock = lock};
  /* Drivers align whole megabytes better than they promise to, so try without padding first. */
  backing->segments = (olm_segments_t){&backing->regions, olm_max(info->Alignment, OLM_PAGE_SIZE)};
  if (may_remap && account->type == OL_ALLOC_TYPE_DEVICE &&
      info->Flags & OL_PLUGIN_DEVICE_VIRTUAL_MEMORY)
    backing->chunks.granule_shift = olm_log2(olm_max(info->Granularity, OLM_SEGMENT_UNIT));
}

void olm_backing_destroy(olm_backing_t *backing) {
  olm_chunks_destroy(&backing->chunks);
  olm_regions_destroy(&backing->regions);
}

size_t olm_backing_largest(const olm_backing_t *backing, bool unpooled) {
  return olm_backing_remaps(backing) && !unpooled ? SIZE_MAX
                                                  : olm_segments_largest(backing->regions.account);
}

static size_t bytes_from(const olm_region_t *region, uintptr_t start) {
  return (uintptr_t)region->extent.base + region->extent.size - start;
}

ol_plugin_status_t olm_backing_extend(olm_backing_t *backing, const olm_growth_t *growth,
                                      olm_region_t **out) {
  if (olm_backing_remaps(backing)) {
    ol_plugin_status_t status =
        olm_chunks_reserve_addresses(&backing->chunks, &backing->regions, growth, out);
    /* A process may have room for memory, but not for the spare addresses of a reservation. */
    if (status != OL_ERRC_OUT_OF_RESOURCES)
      return status;
  }
  OLM_STORE_RELAXED(backing->has_segments, true);
  size_t unit = olm_backing_segment_unit(growth);
  olm_region_t *region = NULL;
  ol_plugin_status_t status =
      olm_segments_allocate(&backing->segments, growth->size, unit, growth->alignment, &region);
  if (status)
    return status;
  region->start = olm_align_up((uintptr_t)region->extent.base, OLM_QUANTUM);
  region->size = bytes_from(region, region->start) / OLM_QUANTUM * OLM_QUANTUM;
  if (!olm_map_prepare(region->start, region->size)) {
    olm_regions_retire(&backing->regions, region);
    return OLM_NO_HOST_MEMORY;
  }
  *out = region;
  return 0;
}

ol_plugin_status_t olm_backing_allocate(olm_backing_t *backing, size_t size, size_t alignment,
                                        olm_region_t **out) {
  olm_regions_release(&backing->regions, false);
  ol_plugin_status_t status = olm_segments_allocate(&backing->segments, size, 1, alignment, out);
  if (!status) {
    (*out)->start = olm_align_up((uintptr_t)(*out)->extent.base, alignment);
    (*out)->size = size;
  }
  return status;
}

ol_plugin_status_t olm_backing_allocate_whole(olm_backing_t *backing, size_t size, size_t alignment,
                                              olm_region_t **out) {
  OLM_STORE_RELAXED(backing->has_segments, true);
  olm_region_t *region = NULL;
  ol_plugin_status_t status =
      olm_segments_allocate_whole(&backing->segments, size, alignment, &region);
  if (status)
    return status;
  region->start = olm_align_up((uintptr_t)region->extent.base, alignment);
  /* It may be far larger, for its alignment. Blocks of this size must still find it. */
  region->size = size;
  if (!olm_map_prepare(region->start, region->size)) {
    olm_regions_retire(&backing->regions, region);
    return OLM_NO_HOST_MEMORY;
  }
  *out = region;
  return 0;
}

size_t olm_backing_longest_ready(const olm_range_t *range) {
  return range->region->mappings ? olm_mappings_longest_ready(range) : range->size;
}

size_t olm_backing_movable_bytes(const olm_backing_t *backing) {
  return olm_chunks_idle_bytes(&backing->chunks);
}

ol_plugin_status_t olm_backing_commit(olm_backing_t *backing, const olm_range_t *range,
                                      const olm_growth_t *growth, olm_mapping_t *stale) {
  return range->region->mappings ? olm_chunks_commit(&backing->chunks, range, growth, stale) : 0;
}
