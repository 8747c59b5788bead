/* A set of fences, with the latest one of each timeline. All zeroes is the empty set. */
#ifndef OLM_TIMELINE_FENCE_SET_H
#define OLM_TIMELINE_FENCE_SET_H

#include "timeline/timeline.h"

#define OLM_FENCE_SET_INLINE 2

typedef struct olm_fence_set {
  uint32_t count;
  uint32_t spill_capacity;
  /* The members are sorted by timeline, as there may be thousands of busy queues. */
  olm_fence_t first[OLM_FENCE_SET_INLINE];
  olm_fence_t *spill; /* takes the place of `first` once that is too small */
} olm_fence_set_t;

static inline olm_fence_t olm_fence_set_at(const olm_fence_set_t *set, uint32_t index) {
  return set->spill ? set->spill[index] : set->first[index];
}

/* Fences that have passed are left out, and dropped in time. False means no host memory. */
bool olm_fence_set_add(olm_fence_set_t *set, olm_fence_t fence);
bool olm_fence_set_add_all(olm_fence_set_t *set, const olm_fence_set_t *more);
void olm_fence_set_clear(olm_fence_set_t *set);

bool olm_fence_set_covers(const olm_fence_set_t *set, olm_fence_t fence);
bool olm_fence_set_equals(const olm_fence_set_t *a, const olm_fence_set_t *b);
/* Whether olm_fence_allows holds for every member. */
bool olm_fence_set_allows(const olm_fence_set_t *set, olm_timeline_t *user);

#endif
