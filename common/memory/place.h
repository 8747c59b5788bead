/* Chooses where a range goes, and sees that memory lies under it. */
#ifndef OLM_MEMORY_PLACE_H
#define OLM_MEMORY_PLACE_H

#include "memory/heap.h"

static inline olm_request_t olm_request_for(olm_pool_t *pool, olm_lane_t *lane, size_t size,
                                            size_t alignment) {
  size = olm_max(olm_align_up(size, OLM_QUANTUM), OLM_PAGE_SIZE);
  return (olm_request_t){
      .pool = pool,
      .lane = lane,
      .size = size,
      .alignment = olm_max(alignment, OLM_QUANTUM),
      .heap = (size | alignment) < OLM_MIB ? OLM_HEAP_FINE : OLM_HEAP_LARGE,
  };
}

/* Whether to serve a request with the block that its caller freed last, and skip the heap. That is
 * right if the heap chose the block for the caller's last request, as it would choose it again. Any
 * other might be better merged, unless asking means queueing for the lock. */
static inline bool olm_request_takes_hot(const olm_request_t *request, const olm_block_t *hot,
                                         const olm_block_t *last_taken) {
  return hot && hot->size == request->size &&
         (olm_block_base(hot) & (request->alignment - 1)) == 0 &&
         (hot == last_taken || OLM_LOAD_RELAXED(request->pool->lock.held));
}

/* A good fit that needs no driver call, or else null. Needs the pool's lock. */
olm_block_t *olm_place_ready(const olm_request_t *request);
/* Anywhere at all that needs no driver call, in either heap. Needs the pool's lock. */
olm_block_t *olm_place_anywhere(const olm_request_t *request);
/* Remaps or grows as needed. Needs `grow`. */
ol_plugin_status_t olm_place_growing(const olm_request_t *request, olm_block_t **out);

#endif
