/* Chooses where a range goes, and sees that memory lies under it. */
#ifndef OLM_MEMORY_HEAP_FIT_H
#define OLM_MEMORY_HEAP_FIT_H

#include "memory/heap/whole.h"
#include "memory/map/address_map.h"

static inline olm_range_request_t olm_range_request(olm_arena_t *arena, olm_free_list_t *pending,
                                                    size_t size, size_t alignment) {
  if (OLM_UNLIKELY(arena->whole))
    return olm_whole_request(arena, pending, size, alignment);
  size = olm_max(olm_align_up(size, OLM_QUANTUM), OLM_PAGE_SIZE);
  return (olm_range_request_t){
      .arena = arena,
      .pending = pending,
      .size = size,
      .alignment = olm_max(alignment, OLM_QUANTUM),
      .heap = (size | alignment) < OLM_MIB ? OLM_HEAP_SMALL : OLM_HEAP_LARGE,
  };
}

/* That of nearly every large block. `size` is rounded already, and the arena is not of whole ones.
 */
static inline olm_range_request_t olm_usual_request(olm_arena_t *arena, olm_free_list_t *pending,
                                                    size_t size) {
  return (olm_range_request_t){arena, pending, size, OLM_QUANTUM,
                               size < OLM_MIB ? OLM_HEAP_SMALL : OLM_HEAP_LARGE};
}

/* olm_fit_ready, for such a request. */
olm_range_t *olm_fit_usual(const olm_range_request_t *request);

/* These two need the arena's lock and call no driver. The first gives a good fit, and the second
 * any place at all, in either heap. Null if there is none. */
olm_range_t *olm_fit_ready(const olm_range_request_t *request);
olm_range_t *olm_fit_anywhere(const olm_range_request_t *request);

/* These two need `grow`. The first remaps or grows as needed. */
ol_plugin_status_t olm_fit_growing(const olm_range_request_t *request, olm_range_t **out);
ol_plugin_status_t olm_fit_unpooled(olm_arena_t *arena, size_t size, size_t alignment,
                                    olm_range_t **out);

#endif
