#include "timeline/fence_set.h"

#include "base/system.h"

#include <string.h>

static olm_fence_t *members_of(olm_fence_set_t *set) {
  return set->spill ? set->spill : set->first;
}

static bool is_full(const olm_fence_set_t *set) {
  return set->count == (set->spill ? set->spill_capacity : sizeof set->first / sizeof *set->first);
}

/* Whether the timeline has a member. `index` gets where that is, or where it would go. */
static bool find(const olm_fence_set_t *set, const olm_timeline_t *timeline, uint32_t *index) {
  uint32_t low = 0;
  for (uint32_t high = set->count; low < high;) {
    uint32_t middle = low + (high - low) / 2;
    if ((uintptr_t)olm_fence_set_at(set, middle).timeline < (uintptr_t)timeline)
      low = middle + 1;
    else
      high = middle;
  }
  *index = low;
  return low < set->count && olm_fence_set_at(set, low).timeline == timeline;
}

static void drop_passed(olm_fence_set_t *set) {
  olm_fence_t *members = members_of(set);
  uint32_t kept = 0;
  for (uint32_t i = 0; i < set->count; i++)
    if (!olm_fence_passed(members[i]))
      members[kept++] = members[i];
  set->count = kept;
}

static bool make_room(olm_fence_set_t *set) {
  if (!set->spill || is_full(set))
    drop_passed(set);
  if (!is_full(set))
    return true;
  uint32_t capacity = 4 * set->count;
  olm_fence_t *spill = olm_realloc(set->spill, capacity * sizeof *spill);
  if (!spill)
    return false;
  if (!set->spill)
    memcpy(spill, set->first, sizeof set->first);
  set->spill = spill;
  set->spill_capacity = capacity;
  return true;
}

OLM_NOINLINE bool olm_fence_set_add(olm_fence_set_t *set, olm_fence_t fence) {
  if (olm_fence_passed(fence))
    return true;
  uint32_t index;
  if (find(set, fence.timeline, &index)) {
    olm_fence_t *member = &members_of(set)[index];
    if (member->epoch < fence.epoch)
      member->epoch = fence.epoch;
    return true;
  }
  if (!make_room(set))
    return false;
  find(set, fence.timeline, &index);
  olm_fence_t *place = &members_of(set)[index];
  if (index < set->count)
    memmove(place + 1, place, (set->count - index) * sizeof *place);
  *place = fence;
  set->count++;
  return true;
}

bool olm_fence_set_add_all(olm_fence_set_t *set, const olm_fence_set_t *more) {
  for (uint32_t i = 0; i < more->count; i++)
    if (!olm_fence_set_add(set, olm_fence_set_at(more, i)))
      return false;
  return true;
}

void olm_fence_set_clear(olm_fence_set_t *set) {
  olm_free(set->spill);
  *set = (olm_fence_set_t){0};
}

bool olm_fence_set_covers(const olm_fence_set_t *set, olm_fence_t fence) {
  uint32_t index;
  return find(set, fence.timeline, &index) && olm_fence_set_at(set, index).epoch >= fence.epoch;
}

bool olm_fence_set_has_graph(const olm_fence_set_t *set) {
  for (uint32_t i = 0; i < set->count; i++)
    if (olm_timeline_is(olm_fence_set_at(set, i).timeline, OLM_TIMELINE_GRAPH))
      return true;
  return false;
}

bool olm_fence_set_equals(const olm_fence_set_t *a, const olm_fence_set_t *b) {
  if (a->count != b->count)
    return false;
  for (uint32_t i = 0; i < a->count; i++) {
    olm_fence_t x = olm_fence_set_at(a, i);
    olm_fence_t y = olm_fence_set_at(b, i);
    if (x.timeline != y.timeline || x.epoch != y.epoch)
      return false;
  }
  return true;
}

bool olm_timeline_happens_after(olm_timeline_t *timeline, olm_fence_t fence) {
  olm_lock(&timeline->waited_lock);
  bool waited = olm_fence_set_covers(&timeline->waited, fence);
  olm_unlock(&timeline->waited_lock);
  return waited;
}

OLM_NOINLINE bool olm_fence_set_allows(const olm_fence_set_t *set, olm_timeline_t *user) {
  for (uint32_t i = 0; i < set->count; i++)
    if (!olm_fence_allows(olm_fence_set_at(set, i), user))
      return false;
  return true;
}
