/* Sets of fences, and whether a queue's work happens after a fence. */
#ifndef OLM_TIMELINE_FENCE_SET_H
#define OLM_TIMELINE_FENCE_SET_H

#include "timeline/state.h"

static inline olm_fence_t olm_fence_set_at(const olm_fence_set_t *set, uint32_t index) {
  return set->spill ? set->spill[index] : set->first[index];
}

/* Fences that have passed are left out, and dropped in time. False means no host memory. */
bool olm_fence_set_add(olm_fence_set_t *set, olm_fence_t fence);
/* The same, and quick where the set has an earlier fence of that timeline first. */
static inline bool olm_fence_set_renew(olm_fence_set_t *set, olm_fence_t fence) {
  if (OLM_UNLIKELY(set->count == 0 || set->spill || set->first[0].timeline != fence.timeline))
    return olm_fence_set_add(set, fence);
  if (set->first[0].epoch < fence.epoch)
    set->first[0].epoch = fence.epoch;
  return true;
}
bool olm_fence_set_add_all(olm_fence_set_t *set, const olm_fence_set_t *more);
void olm_fence_set_clear(olm_fence_set_t *set);

bool olm_fence_set_covers(const olm_fence_set_t *set, olm_fence_t fence);
/* Whether it waits for a graph to go, which may never happen. */
bool olm_fence_set_has_graph(const olm_fence_set_t *set);
bool olm_fence_set_equals(const olm_fence_set_t *a, const olm_fence_set_t *b);

/* Whether the queue was made to wait for the fence. */
bool olm_timeline_happens_after(olm_timeline_t *timeline, olm_fence_t fence);

/* Whether work enqueued on `user` from now on comes after the fence. Null stands for anyone. */
static inline bool olm_fence_allows(olm_fence_t fence, olm_timeline_t *user) {
  return fence.timeline == user || olm_fence_passed(fence) ||
         (user && olm_timeline_happens_after(user, fence));
}

bool olm_fence_set_allows(const olm_fence_set_t *set, olm_timeline_t *user);

#endif
