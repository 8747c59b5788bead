/* Backing by plain driver allocations. Everything here needs `grow`, and takes the pool's lock by
 * itself. */
#ifndef OLM_MEMORY_SEGMENTS_H
#define OLM_MEMORY_SEGMENTS_H

#include "memory/heap.h"

/* Whether the block should not go in this idle segment. It would keep all of it from being
 * released, which matters if the rest is larger than the block, or a good part of the slack. */
static inline bool olm_segment_is_too_good(const olm_block_t *range, size_t size) {
  if (range->below || range->above || range->size <= 32 * OLM_MIB)
    return false;
  return range->size - size > olm_min(size, olm_max(range->pool->peak / 128, 32 * OLM_MIB));
}

/* The most that the driver gives in one allocation. It needs no lock. */
size_t olm_segments_largest(const olm_pool_t *pool);

/* Serves a request from a new segment, first releasing idle ones that would pass the slack. */
ol_plugin_status_t olm_segments_grow(const olm_request_t *request, olm_block_t **block);

/* An unpooled block. */
ol_plugin_status_t olm_segments_take_direct(olm_pool_t *pool, size_t size, size_t alignment,
                                            olm_block_t **out);

/* Dooms idle segments until no more than `keep` bytes would stay reserved. */
void olm_segments_doom_idle(olm_pool_t *pool, size_t keep);

#endif
