/* Segments: ordinary driver allocations. */
#ifndef OLM_MEMORY_BACKING_SEGMENTS_H
#define OLM_MEMORY_BACKING_SEGMENTS_H

#include "memory/backing/regions.h"

#define OLM_SEGMENT_UNIT (2 * OLM_MIB)

typedef struct olm_segments {
  olm_regions_t *regions;   /* constant */
  size_t trusted_alignment; /* what the driver has met so far; under `grow` */
} olm_segments_t;

/* The most that the driver gives in one allocation. */
size_t olm_segments_largest(const olm_account_t *account);

/* A segment that holds `size` bytes at the alignment, whatever the driver does with the wish. It
 * is rounded up to `unit` if there is room for that. Needs `grow`. */
ol_plugin_status_t olm_segments_allocate(olm_segments_t *segments, size_t size, size_t unit,
                                         size_t alignment, olm_region_t **out);

/* One that starts at the alignment, if the driver gives such a one at this size or at a whole
 * number of units. Otherwise as above. */
ol_plugin_status_t olm_segments_allocate_whole(olm_segments_t *segments, size_t size,
                                               size_t alignment, olm_region_t **out);

#endif
