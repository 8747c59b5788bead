/* Arenas of whole allocations: each range is one plain driver allocation, and is never split. */
#ifndef OLM_MEMORY_HEAP_WHOLE_H
#define OLM_MEMORY_HEAP_WHOLE_H

#include "memory/heap/arena.h"

/* What olMemAlloc promises: the largest power of two that divides the size, within two bounds. */
size_t olm_default_alignment(size_t size);

/* Its size is that of a class, so that sizes which drift meet again. It may be under a page, and
 * its alignment under a quantum. */
olm_range_request_t olm_whole_request(olm_arena_t *arena, olm_free_list_t *pending, size_t size,
                                      size_t alignment);
/* Needs the arena's lock. A free range that is a little larger at most, unless `any_size`. */
olm_range_t *olm_whole_take(const olm_range_request_t *request, bool any_size);

#endif
