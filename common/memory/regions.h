/* The address ranges that plugins have given out: segments, reservations and unpooled blocks.
 * One process-wide tree keeps them from overlapping, so a bare pointer has one owner even when two
 * vendors' drivers return the same address. */
#ifndef OLM_MEMORY_REGIONS_H
#define OLM_MEMORY_REGIONS_H

#include "memory/pool.h"

typedef struct olm_region {
  /* Constant. */
  uintptr_t base;
  size_t size;
  olm_pool_t *pool;
  bool reservation; /* addresses only, rather than memory */

  bool in_tree;                  /* under the tree's lock */
  _Atomic(olm_block_t *) direct; /* its one unpooled block; release */
  struct olm_region *previous;   /* under the pool's lock */
  struct olm_region *next;
} olm_region_t;

/* Both need `grow`. */
ol_plugin_status_t olm_region_allocate(olm_pool_t *pool, size_t size, size_t alignment,
                                       olm_region_t **region);
ol_plugin_status_t olm_region_reserve(olm_pool_t *pool, size_t size, olm_region_t **region);

/* Queues a region for release. Needs the pool's lock. */
void olm_region_doom(olm_region_t *region);
/* Whether releasing would keep the caller waiting for the device. */
bool olm_regions_release_would_wait(olm_pool_t *pool);
/* Releases the doomed regions, if that need not wait or `may_wait`. Those that fail stay doomed. */
ol_plugin_status_t olm_regions_release(olm_pool_t *pool, bool may_wait);

void olm_region_set_direct(olm_region_t *region, olm_block_t *block);
/* The unpooled block whose region holds the address, or null. */
olm_block_t *olm_regions_find_direct(uintptr_t address);

void olm_regions_destroy(olm_pool_t *pool);

#endif
