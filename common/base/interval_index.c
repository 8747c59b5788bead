#include "base/interval_index.h"

#include "base/arithmetic.h"
#include "base/assertions.h"

/* No child has a higher priority than its parent, and hashing makes the priorities look random. */
static uint64_t priority_of(const olm_interval_t *interval) {
  return olm_hash((uintptr_t)interval->base);
}

static bool is_above(const olm_interval_t *a, const olm_interval_t *b) {
  return (uintptr_t)a->base > (uintptr_t)b->base;
}

olm_interval_t *olm_interval_find(const olm_interval_index_t *index, const void *address,
                                  size_t size) {
  olm_interval_t *next = NULL;
  for (olm_interval_t *node = index->root; node;) {
    if (olm_interval_offset(node, address) < node->size)
      return node;
    bool starts_below = (uintptr_t)node->base < (uintptr_t)address;
    next = starts_below ? next : node;
    node = node->children[starts_below];
  }
  return next && (uintptr_t)next->base - (uintptr_t)address < size ? next : NULL;
}

void olm_interval_insert(olm_interval_index_t *index, olm_interval_t *interval) {
  OLM_ASSERT(interval->size > 0 && !olm_interval_find(index, interval->base, interval->size));
  olm_interval_t **link = &index->root;
  while (*link && priority_of(*link) > priority_of(interval))
    link = &(*link)->children[is_above(interval, *link)];

  /* The subtree that it displaces is split into its two children. */
  olm_interval_t **ends[2] = {&interval->children[0], &interval->children[1]};
  for (olm_interval_t *node = *link; node;) {
    bool side = is_above(node, interval);
    *ends[side] = node;
    ends[side] = &node->children[!side];
    node = *ends[side];
  }
  *ends[0] = *ends[1] = NULL;
  *link = interval;
}

void olm_interval_remove(olm_interval_index_t *index, olm_interval_t *interval) {
  OLM_ASSERT(olm_interval_find(index, interval->base, 1) == interval);
  olm_interval_t **link = &index->root;
  while (*link != interval)
    link = &(*link)->children[is_above(interval, *link)];

  /* Its two children are merged in its place. */
  olm_interval_t **rest = interval->children;
  while (rest[0] && rest[1]) {
    bool side = priority_of(rest[1]) > priority_of(rest[0]);
    *link = rest[side];
    link = &rest[side]->children[!side];
    rest[side] = *link;
  }
  *link = rest[0] ? rest[0] : rest[1];
}
