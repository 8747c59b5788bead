/* A sorted table of address ranges that do not overlap. The caller locks. */
#ifndef OLM_BASE_RANGES_H
#define OLM_BASE_RANGES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Its owner embeds it. Neither field changes while it is in a table. */
typedef struct olm_range {
  char *base;
  size_t size;
} olm_range_t;

/* All zeros is an empty table. */
typedef struct olm_ranges {
  olm_range_t **items;
  size_t count;
  size_t capacity;
} olm_ranges_t;

static inline size_t olm_range_offset(const olm_range_t *range, const void *address) {
  return (uintptr_t)address - (uintptr_t)range->base;
}

static inline bool olm_range_holds(const olm_range_t *range, const void *address, size_t size) {
  size_t offset = olm_range_offset(range, address);
  return offset < range->size && size <= range->size - offset;
}

/* The lowest range that overlaps the given one, or null. */
olm_range_t *olm_ranges_find(const olm_ranges_t *ranges, const void *address, size_t size);

/* Makes room for one insertion, which then cannot fail. */
bool olm_ranges_reserve(olm_ranges_t *ranges);
void olm_ranges_insert(olm_ranges_t *ranges, olm_range_t *range);
void olm_ranges_remove(olm_ranges_t *ranges, const olm_range_t *range);

/* Frees the table, not its ranges. */
void olm_ranges_clear(olm_ranges_t *ranges);

#endif
