/* The sizes of small blocks: every multiple of 256 up to 4 KiB, then eight to each doubling.
 * A size that is a multiple of a power of two rounds to a class that is one too, so rounding a
 * request up to its alignment is all that it takes to align it. */
#ifndef OLM_MEMORY_MAP_SIZE_CLASS_H
#define OLM_MEMORY_MAP_SIZE_CLASS_H

#include "memory/map/address_map.h"

#define OLM_MIN_ALIGNMENT ((size_t)256)
#define OLM_SMALL_MAX OLM_PAGE_SIZE
#define OLM_CLASS_COUNT 40

extern __attribute__((visibility("hidden")))
const uint8_t olm_class_table[OLM_SMALL_MAX / OLM_MIN_ALIGNMENT];

/* For 0 < size <= OLM_SMALL_MAX. */
static inline unsigned olm_class_of(size_t size) {
  return olm_class_table[(size - 1) / OLM_MIN_ALIGNMENT];
}

size_t olm_class_size(unsigned size_class);

#endif
