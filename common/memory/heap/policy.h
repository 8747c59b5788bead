/* How far an arena grows, in which steps, and which idle memory it gives up. */
#ifndef OLM_MEMORY_HEAP_POLICY_H
#define OLM_MEMORY_HEAP_POLICY_H

#include "memory/heap/arena.h"

/* Threads remap one at a time, so the arenas that they have spread over keep up to this much idle.
 */
#define OLM_CONTENDED_SLACK (64 * OLM_MIB)

/* Whether a block should stay out of this idle segment. It would keep all of it from being
 * released, which matters if the rest is larger than the block, or a good part of the slack. */
static inline bool olm_range_is_oversized(const olm_range_t *range, size_t size) {
  if (!olm_range_is_whole_region(range) || range->size <= 32 * OLM_MIB)
    return false;
  return range->size - size > olm_min(size, olm_max(range->arena->peak / 128, 32 * OLM_MIB));
}

/* `carved` is the request's range, if it has one yet. Needs the arena's lock. */
olm_growth_t olm_policy_growth(const olm_range_request_t *request, const olm_range_t *carved);

/* How much the arena may hold for blocks that add up to `peak`. Needs the arena's lock. */
size_t olm_policy_budget(const olm_arena_t *arena, size_t peak);

/* Live blocks alone have made it grow past that. Needs `grow` too. */
void olm_policy_note_forced(olm_arena_t *arena);

/* These take the arena's lock by themselves. */

/* Retires idle segments until no more than `keep` bytes would stay reserved. */
void olm_arena_retire_idle(olm_arena_t *arena, size_t keep);
/* Ends a phase of the program: the slack of the next is measured from its own peak. */
void olm_arena_lower_peaks(olm_arena_t *arena, size_t most);
/* A cache has left it or come to it, so its peak is void, and remapping would hold up others. */
void olm_arena_note_contention(olm_arena_t *arena);
/* What it holds beyond its budget. Needs `grow`. */
size_t olm_arena_excess(olm_arena_t *arena);
/* For error details: the most that one more block could take without growth. Needs `grow`. */
size_t olm_arena_largest_free(olm_arena_t *arena);

#endif
