#include "base/ranges.h"

#include "base/system.h"

#include <string.h>

#define FIRST_CAPACITY 16

/* The index of the first range that ends after the address. */
static size_t search(const olm_ranges_t *ranges, const void *address) {
  size_t low = 0;
  size_t high = ranges->count;
  while (low < high) {
    size_t middle = low + (high - low) / 2;
    const olm_range_t *range = ranges->items[middle];
    if ((uintptr_t)range->base + range->size <= (uintptr_t)address)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

olm_range_t *olm_ranges_find(const olm_ranges_t *ranges, const void *address, size_t size) {
  size_t index = search(ranges, address);
  if (index == ranges->count)
    return NULL;
  uintptr_t base = (uintptr_t)ranges->items[index]->base;
  uintptr_t start = (uintptr_t)address;
  return base <= start || base - start < size ? ranges->items[index] : NULL;
}

bool olm_ranges_reserve(olm_ranges_t *ranges) {
  if (ranges->count < ranges->capacity)
    return true;
  size_t capacity = ranges->capacity ? 2 * ranges->capacity : FIRST_CAPACITY;
  olm_range_t **items = olm_realloc(ranges->items, capacity * sizeof(olm_range_t *));
  if (!items)
    return false;
  ranges->items = items;
  ranges->capacity = capacity;
  return true;
}

void olm_ranges_insert(olm_ranges_t *ranges, olm_range_t *range) {
  size_t index = search(ranges, range->base);
  olm_range_t **slot = ranges->items + index;
  memmove(slot + 1, slot, (ranges->count - index) * sizeof(olm_range_t *));
  *slot = range;
  ranges->count++;
}

void olm_ranges_remove(olm_ranges_t *ranges, const olm_range_t *range) {
  size_t index = search(ranges, range->base);
  olm_range_t **slot = ranges->items + index;
  ranges->count--;
  memmove(slot, slot + 1, (ranges->count - index) * sizeof(olm_range_t *));
}

void olm_ranges_clear(olm_ranges_t *ranges) {
  olm_free(ranges->items);
  *ranges = (olm_ranges_t){0};
}
