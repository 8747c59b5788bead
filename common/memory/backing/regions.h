/* Regions: the address ranges that plugins have given out. A segment comes with memory, and a
 * reservation without. One process-wide index keeps them from overlapping, so a bare pointer has
 * one owner even when two vendors' drivers return the same address. */
#ifndef OLM_MEMORY_BACKING_REGIONS_H
#define OLM_MEMORY_BACKING_REGIONS_H

#include "base/interval_index.h"
#include "memory/backing/account.h"
#include "memory/map/range.h"
#include "timeline/releaser.h"

typedef struct olm_region {
  /* Constant. */
  uintptr_t start; /* the part that a heap may use */
  size_t size;
  struct olm_mapping **mappings; /* of each granule from `start` on; null in a segment */
  unsigned granule_shift;        /* 0 in a segment */
  olm_interval_t extent;         /* as the driver gave it */

  bool indexed;                      /* under the index's lock */
  _Atomic(olm_range_t *) only_range; /* if the address map does not lead to it; release */
  bool was_refused;                  /* its release has failed; under its owner's lock */
  LIST_ENTRY(olm_region) link;       /* under its owner's lock */
} olm_region_t;

typedef struct olm_regions {
  olm_account_t *account; /* constant */
  olm_lock_t lock;        /* guards the rest */
  LIST_HEAD(, olm_region) in_use;
  LIST_HEAD(, olm_region) retired; /* to be released when that is possible */
  LIST_HEAD(, olm_region) leaving; /* being released now */
  /* These are also read without the lock; sequentially consistent. */
  _Atomic size_t bytes;         /* of memory */
  _Atomic size_t retired_bytes; /* of that, in the last two lists */
  _Atomic uint64_t releases;    /* how many there have been */

  olm_releaser_t releaser;
} olm_regions_t;

/* Where a shareable pool's host memory comes from, in place of Allocate and Release. */
typedef struct olm_page_source {
  ol_plugin_status_t (*allocate)(olm_device_t *device, size_t size, size_t alignment,
                                 void **address);
  ol_plugin_status_t (*release)(olm_device_t *device, void *address, size_t size);
} olm_page_source_t;
/* Init sets it. */
extern const olm_page_source_t *olm_shareable_pages;

static inline size_t olm_region_table_size(const olm_region_t *region) {
  return (region->size >> region->granule_shift) * sizeof(struct olm_mapping *);
}

/* Gets a segment, or with a `granule_shift` a reservation. Needs `grow`. */
ol_plugin_status_t olm_regions_acquire(olm_regions_t *regions, size_t size, size_t alignment,
                                       unsigned granule_shift, olm_region_t **region);
void olm_regions_retire(olm_regions_t *regions, olm_region_t *region);
/* Releases the retired ones. Where that would wait for the device, another thread does it, unless
 * `may_wait`. Those that fail stay retired. */
ol_plugin_status_t olm_regions_release(olm_regions_t *regions, bool may_wait);
bool olm_regions_are_gone(olm_regions_t *regions);
void olm_regions_destroy(olm_regions_t *regions);

void olm_region_set_only_range(olm_region_t *region, olm_range_t *range);
/* The one that holds an address of a live block. */
olm_region_t *olm_regions_find(uintptr_t address);
/* That of the region which holds the address, or null. */
olm_range_t *olm_regions_find_only_range(uintptr_t address);

#endif
