/* An index of address ranges that do not overlap: a treap (Seidel and Aragon, "Randomized Search
 * Trees", 1996). Each operation takes O(log n) steps and allocates nothing. The caller locks. */
#ifndef OLM_BASE_INTERVAL_INDEX_H
#define OLM_BASE_INTERVAL_INDEX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Its owner embeds it, and leaves `base` and `size` alone while it is in an index. */
typedef struct olm_interval {
  char *base;
  size_t size;
  struct olm_interval *children[2]; /* lower, higher */
} olm_interval_t;

/* All zeros is an empty index. */
typedef struct olm_interval_index {
  olm_interval_t *root;
} olm_interval_index_t;

static inline size_t olm_interval_offset(const olm_interval_t *interval, const void *address) {
  return (uintptr_t)address - (uintptr_t)interval->base;
}

static inline bool olm_interval_holds(const olm_interval_t *interval, const void *address,
                                      size_t size) {
  size_t offset = olm_interval_offset(interval, address);
  return offset < interval->size && size <= interval->size - offset;
}

/* The lowest interval that overlaps the given range, or null. */
olm_interval_t *olm_interval_find(const olm_interval_index_t *index, const void *address,
                                  size_t size);

/* The interval is not empty, and overlaps none in the index. */
void olm_interval_insert(olm_interval_index_t *index, olm_interval_t *interval);
void olm_interval_remove(olm_interval_index_t *index, olm_interval_t *interval);

#endif
