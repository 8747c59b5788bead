/* Free ranges by size, in the two-level segregated lists of TLSF: 32 bins for each power of two.
 * Masmano, Ripoll, Crespo and Real, "TLSF: a New Dynamic Memory Allocator for Real-Time Systems",
 * 2004. */
#ifndef OLM_MEMORY_HEAP_BINS_H
#define OLM_MEMORY_HEAP_BINS_H

#include "memory/map/range.h"

#include <string.h>

#define OLM_BIN_COUNT 1536 /* which reach 2^60 bytes */
#define OLM_BIN_STEP_BITS 5

typedef struct olm_bins {
  uint64_t used[OLM_BIN_COUNT / 64]; /* which bins are not empty */
  uint32_t used_words;               /* which words of that are not 0 */
  olm_range_t *first[OLM_BIN_COUNT];
} olm_bins_t;

/* The exponent and first bits of the size as a double are just the two levels. */
static inline size_t olm_bin_of(size_t size) {
  enum { FRACTION_BITS = 52, FIRST_EXPONENT = 1023 + 12 };
  OLM_ASSERT(size >= OLM_QUANTUM && size < (size_t)1 << 60);
  double number = (double)(int64_t)size;
  uint64_t bits;
  memcpy(&bits, &number, sizeof bits);
  return (bits >> (FRACTION_BITS - OLM_BIN_STEP_BITS)) - (FIRST_EXPONENT << OLM_BIN_STEP_BITS);
}

static inline void olm_bins_insert(olm_bins_t *bins, olm_range_t *range) {
  size_t bin = olm_bin_of(range->size);
  olm_range_t *next = bins->first[bin];
  bins->first[bin] = range;
  range->bin = (uint16_t)bin;
  range->previous = NULL;
  range->next = next;
  if (next) {
    next->previous = range;
    return;
  }
  if (!bins->used[bin / 64])
    bins->used_words |= 1U << bin / 64;
  bins->used[bin / 64] |= (uint64_t)1 << bin % 64;
}

static inline void olm_bins_remove(olm_bins_t *bins, olm_range_t *range) {
  olm_range_t *previous = range->previous;
  olm_range_t *next = range->next;
  if (next)
    next->previous = previous;
  if (previous) {
    previous->next = next;
    return;
  }
  size_t bin = range->bin;
  bins->first[bin] = next;
  if (!next && !(bins->used[bin / 64] ^= (uint64_t)1 << bin % 64))
    bins->used_words ^= 1U << bin / 64;
}

/* The first range in this bin or a later one, or null. */
static inline olm_range_t *olm_bins_from(const olm_bins_t *bins, size_t bin) {
  size_t word = bin / 64;
  uint64_t used = bins->used[word] >> bin % 64;
  if (used)
    return bins->first[bin + (size_t)__builtin_ctzll(used)];
  uint32_t later = bins->used_words >> word >> 1;
  if (!later)
    return NULL;
  word += 1 + (size_t)__builtin_ctz(later);
  return bins->first[word * 64 + (size_t)__builtin_ctzll(bins->used[word])];
}

/* Visits every range after olm_bins_from, in rising bins. */
static inline olm_range_t *olm_bins_after(const olm_bins_t *bins, const olm_range_t *range) {
  return range->next ? range->next : olm_bins_from(bins, range->bin + 1U);
}

static inline bool olm_range_fits(const olm_range_t *range, size_t size, size_t alignment) {
  if (alignment == OLM_QUANTUM)
    return size <= range->size;
  size_t gap = olm_align_up(olm_range_base(range), alignment) - olm_range_base(range);
  return gap + size <= range->size;
}

/* A good fit in bounded time. It may miss a range that only just fits. */
olm_range_t *olm_bins_find(const olm_bins_t *bins, size_t size, size_t alignment);

#endif
