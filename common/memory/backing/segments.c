#include "memory/backing/segments.h"

size_t olm_segments_largest(const olm_account_t *account) {
  size_t largest = account->device->info.MaxMemAllocSize;
  return account->type != OL_ALLOC_TYPE_HOST && largest ? largest : SIZE_MAX;
}

static ol_plugin_status_t allocate(olm_segments_t *segments, size_t size, size_t unit,
                                   size_t padding, size_t alignment, olm_region_t **region) {
  const olm_account_t *account = segments->regions->account;
  size_t most = olm_min(olm_account_room(account), olm_segments_largest(account));
  size_t needed = size + padding;
  if (needed > most)
    return OL_ERRC_OUT_OF_RESOURCES;
  size_t wanted = olm_min(olm_align_up(size, unit) + padding, most);
  alignment = olm_min(alignment, segments->trusted_alignment);
  ol_plugin_status_t status = olm_regions_acquire(segments->regions, wanted, alignment, 0, region);
  if (status == OL_ERRC_OUT_OF_RESOURCES && wanted > needed)
    status = olm_regions_acquire(segments->regions, needed, alignment, 0, region);
  return status;
}

ol_plugin_status_t olm_segments_allocate(olm_segments_t *segments, size_t size, size_t unit,
                                         size_t alignment, olm_region_t **out) {
  if (alignment <= segments->trusted_alignment) {
    olm_region_t *region = NULL;
    ol_plugin_status_t status = allocate(segments, size, unit, 0, alignment, &region);
    if (status)
      return status;
    uintptr_t base = (uintptr_t)region->extent.base;
    if (base % alignment != 0 && region->extent.size >= OLM_SEGMENT_UNIT)
      segments->trusted_alignment = base & -base;
    if (olm_align_up(base, alignment) + size <= base + region->extent.size) {
      *out = region;
      return 0;
    }
    olm_regions_retire(segments->regions, region);
    olm_regions_release(segments->regions, false);
  }
  return allocate(segments, size, unit, alignment, alignment, out);
}

ol_plugin_status_t olm_segments_allocate_whole(olm_segments_t *segments, size_t size,
                                               size_t alignment, olm_region_t **out) {
  const size_t units[] = {1, OLM_SEGMENT_UNIT};
  for (size_t i = 0; i < sizeof units / sizeof *units && alignment <= OLM_SEGMENT_UNIT; i++) {
    olm_region_t *region = NULL;
    ol_plugin_status_t status = allocate(segments, size, units[i], 0, alignment, &region);
    if (status || (uintptr_t)region->extent.base % alignment == 0) {
      *out = region;
      return status;
    }
    olm_regions_retire(segments->regions, region);
    olm_regions_release(segments->regions, false);
  }
  return allocate(segments, size, 1, alignment, alignment, out);
}
