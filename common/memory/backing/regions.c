#include "memory/backing/regions.h"

#include "base/system.h"

enum { CLASH_RETRIES = 50 };

static olm_lock_t index_lock = OLM_LOCK_INIT(OLM_RANK_LEAF);
static olm_interval_index_t all_regions; /* under index_lock */
static atomic_bool any_only_range;       /* set before such a range is handed out; relaxed */

const olm_page_source_t *olm_shareable_pages;

static bool enter_index(olm_region_t *region) {
  olm_lock(&index_lock);
  bool clash = olm_interval_find(&all_regions, region->extent.base, region->extent.size);
  if (!clash)
    olm_interval_insert(&all_regions, &region->extent);
  region->indexed = !clash;
  olm_unlock(&index_lock);
  return !clash;
}

static void leave_index(olm_region_t *region) {
  olm_lock(&index_lock);
  if (region->indexed)
    olm_interval_remove(&all_regions, &region->extent);
  region->indexed = false;
  olm_unlock(&index_lock);
}

static size_t memory_of(const olm_region_t *region) {
  return region->granule_shift ? 0 : region->extent.size;
}

static bool has_shareable_pages(const olm_account_t *account) {
  return account->flags & OL_MEM_POOL_FLAG_SHAREABLE && olm_account_is_ram(account);
}

static ol_plugin_status_t allocate(olm_account_t *account, size_t size, size_t alignment,
                                   void **address) {
  if (!has_shareable_pages(account))
    return OLM_DRIVER_CALL(account, Allocate, account->type, size, alignment, address);
  olm_count(&account->calls, 1);
  return olm_shareable_pages->allocate(account->device, size, alignment, address);
}

static ol_plugin_status_t release(olm_account_t *account, void *address, size_t size) {
  if (!has_shareable_pages(account))
    return OLM_DRIVER_CALL(account, Release, account->type, address, size);
  olm_count(&account->calls, 1);
  return olm_shareable_pages->release(account->device, address, size);
}

static ol_plugin_status_t acquire_once(olm_regions_t *regions, size_t size, size_t alignment,
                                       unsigned granule_shift, olm_region_t **out) {
  olm_account_t *account = regions->account;
  olm_region_t *region = olm_calloc(1, sizeof *region);
  if (!region)
    return OLM_NO_HOST_MEMORY;
  void *address = NULL;
  ol_plugin_status_t status = granule_shift
                                  ? OLM_DRIVER_CALL(account, ReserveAddresses, size, &address)
                                  : allocate(account, size, alignment, &address);
  if (status || !address) {
    olm_free(region);
    return status ? status : OL_ERRC_OUT_OF_RESOURCES;
  }
  region->extent = (olm_interval_t){.base = address, .size = size};
  region->granule_shift = granule_shift;
  olm_account_charge(account, memory_of(region));
  olm_lock(&regions->lock);
  LIST_INSERT_HEAD(&regions->in_use, region, link);
  regions->bytes += memory_of(region);
  olm_unlock(&regions->lock);
  if (!enter_index(region)) {
    /* It is held for now, so that the driver must come up with other addresses. */
    olm_regions_retire(regions, region);
    return OLM_ADDRESS_CLASH;
  }
  *out = region;
  return 0;
}

/* A segment that the driver would not take back serves again, or the pool would grow for as long as
 * the driver refuses. */
static olm_region_t *take_refused(olm_regions_t *regions, size_t size, size_t alignment) {
  olm_lock(&regions->lock);
  olm_region_t *region = LIST_FIRST(&regions->retired);
  while (region && !(region->was_refused && memory_of(region) == size &&
                     (uintptr_t)region->extent.base % alignment == 0))
    region = LIST_NEXT(region, link);
  if (region) {
    LIST_REMOVE(region, link);
    LIST_INSERT_HEAD(&regions->in_use, region, link);
    regions->retired_bytes -= size;
    region->was_refused = false;
  }
  olm_unlock(&regions->lock);
  if (!region || enter_index(region))
    return region;
  olm_regions_retire(regions, region);
  return NULL;
}

ol_plugin_status_t olm_regions_acquire(olm_regions_t *regions, size_t size, size_t alignment,
                                       unsigned granule_shift, olm_region_t **region) {
  olm_region_t *refused = granule_shift ? NULL : take_refused(regions, size, alignment);
  if (refused) {
    *region = refused;
    return 0;
  }
  ol_plugin_status_t status = OLM_ADDRESS_CLASH;
  int tries = 0;
  while (status == OLM_ADDRESS_CLASH && tries++ <= CLASH_RETRIES)
    status = acquire_once(regions, size, alignment, granule_shift, region);
  if (!status && tries > 1)
    olm_regions_release(regions, false);
  return status;
}

void olm_regions_retire(olm_regions_t *regions, olm_region_t *region) {
  OLM_STORE_RELEASE(region->only_range, NULL);
  olm_lock(&regions->lock);
  LIST_REMOVE(region, link);
  LIST_INSERT_HEAD(&regions->retired, region, link);
  regions->retired_bytes += memory_of(region);
  olm_unlock(&regions->lock);
}

static olm_region_t *take_retired(olm_regions_t *regions, bool segments_too) {
  olm_lock(&regions->lock);
  olm_region_t *region = LIST_FIRST(&regions->retired);
  while (region && !segments_too && !region->granule_shift)
    region = LIST_NEXT(region, link);
  if (region) {
    LIST_REMOVE(region, link);
    LIST_INSERT_HEAD(&regions->leaving, region, link);
  }
  olm_unlock(&regions->lock);
  return region;
}

static ol_plugin_status_t give_to_driver(olm_account_t *account, olm_region_t *region) {
  /* First, as the driver may give these addresses to another thread at once. */
  leave_index(region);
  olm_interval_t extent = region->extent;
  ol_plugin_status_t status =
      region->granule_shift ? OLM_DRIVER_CALL(account, FreeAddresses, extent.base, extent.size)
                            : release(account, extent.base, extent.size);
  return status == OL_PLUGIN_DEVICE_LOST ? 0 : status;
}

/* Ends a release: the region is forgotten if it is `gone`, and else retired again. */
static void end_leaving(olm_regions_t *regions, olm_region_t *region, bool gone) {
  olm_lock(&regions->lock);
  LIST_REMOVE(region, link);
  if (gone) {
    olm_account_credit(regions->account, memory_of(region));
    regions->bytes -= memory_of(region);
    regions->retired_bytes -= memory_of(region);
    regions->releases++;
  } else {
    region->was_refused = true;
    LIST_INSERT_HEAD(&regions->retired, region, link);
  }
  olm_unlock(&regions->lock);
  if (!gone)
    return;
  if (region->mappings)
    olm_table_unmap(region->mappings, olm_region_table_size(region));
  olm_free(region);
}

static ol_plugin_status_t release_retired(olm_regions_t *regions, bool segments_too) {
  ol_plugin_status_t status = 0;
  for (olm_region_t *region; !status && (region = take_retired(regions, segments_too));) {
    status = give_to_driver(regions->account, region);
    end_leaving(regions, region, !status);
  }
  return status;
}

static void release_in_background(olm_releaser_t *releaser) {
  release_retired(OLM_CONTAINER_OF(releaser, olm_regions_t, releaser), true);
}

static bool is_leaving(olm_regions_t *regions) {
  olm_lock(&regions->lock);
  bool leaving = !LIST_EMPTY(&regions->leaving);
  olm_unlock(&regions->lock);
  return leaving;
}

ol_plugin_status_t olm_regions_release(olm_regions_t *regions, bool may_wait) {
  olm_account_t *account = regions->account;
  bool must_not_wait = !may_wait && account->device->info.Flags & OL_PLUGIN_DEVICE_RELEASE_WAITS;
  bool put_off = must_not_wait && (!regions->retired_bytes ||
                                   olm_device_may_be_busy(account->device, &account->calls) ||
                                   !olm_waiting_calls_begin(account->device, false));
  ol_plugin_status_t status = release_retired(regions, !put_off);
  if (must_not_wait && !put_off)
    olm_waiting_calls_end(account->device, false);
  if (put_off && regions->retired_bytes)
    olm_releaser_start(&regions->releaser, regions->account->device, false, release_in_background);
  for (unsigned round = 0; may_wait && is_leaving(regions);)
    olm_poll_pause(&round);
  return status;
}

bool olm_regions_are_gone(olm_regions_t *regions) {
  olm_lock(&regions->lock);
  bool gone = LIST_EMPTY(&regions->in_use) && LIST_EMPTY(&regions->retired) &&
              LIST_EMPTY(&regions->leaving);
  olm_unlock(&regions->lock);
  return gone;
}

void olm_regions_destroy(olm_regions_t *regions) {
  while (!LIST_EMPTY(&regions->in_use))
    olm_regions_retire(regions, LIST_FIRST(&regions->in_use));
  for (olm_region_t *region; (region = take_retired(regions, true));) {
    OLM_LAST_TRY(give_to_driver(regions->account, region));
    end_leaving(regions, region, true);
  }
}

void olm_region_set_only_range(olm_region_t *region, olm_range_t *range) {
  OLM_STORE_RELAXED(any_only_range, true);
  OLM_STORE_RELEASE(region->only_range, range);
}

olm_region_t *olm_regions_find(uintptr_t address) {
  olm_lock(&index_lock);
  olm_interval_t *found = olm_interval_find(&all_regions, (void *)address, 1);
  olm_unlock(&index_lock);
  return OLM_CONTAINER_OF(found, olm_region_t, extent);
}

olm_range_t *olm_regions_find_only_range(uintptr_t address) {
  if (OLM_LIKELY(!OLM_LOAD_RELAXED(any_only_range)))
    return NULL;
  olm_lock(&index_lock);
  olm_interval_t *found = olm_interval_find(&all_regions, (void *)address, 1);
  olm_range_t *range =
      found ? OLM_LOAD_ACQUIRE(OLM_CONTAINER_OF(found, olm_region_t, extent)->only_range) : NULL;
  olm_unlock(&index_lock);
  return range;
}
