/* Free ranges by size, in the two-level segregated lists of TLSF: 32 bins for each power of two.
 * Masmano, Ripoll, Crespo and Real, "TLSF: a New Dynamic Memory Allocator for Real-Time Systems",
 * 2004. */
#ifndef OLM_MEMORY_HEAP_BINS_H
#define OLM_MEMORY_HEAP_BINS_H

#include "memory/map/range.h"

#define OLM_BIN_COUNT 1024
#define OLM_BIN_STEP_BITS 5

typedef struct olm_bins {
  uint32_t used_words;               /* which words of `used` are not 0 */
  uint64_t used[OLM_BIN_COUNT / 64]; /* which bins are not empty */
  olm_range_t *first[OLM_BIN_COUNT];
} olm_bins_t;

static inline unsigned olm_bin_of(size_t size) {
  size_t units = size / OLM_QUANTUM;
  unsigned shift = olm_log2(units | 1 << OLM_BIN_STEP_BITS) - OLM_BIN_STEP_BITS;
  return (unsigned)olm_min((shift << OLM_BIN_STEP_BITS) + (units >> shift), OLM_BIN_COUNT - 1);
}

static inline void olm_bins_insert(olm_bins_t *bins, olm_range_t *range) {
  unsigned bin = olm_bin_of(range->size);
  range->bin = (uint16_t)bin;
  range->previous = NULL;
  range->next = bins->first[bin];
  if (range->next)
    range->next->previous = range;
  bins->first[bin] = range;
  bins->used[bin / 64] |= (uint64_t)1 << bin % 64;
  bins->used_words |= 1U << bin / 64;
}

static inline void olm_bins_remove(olm_bins_t *bins, olm_range_t *range) {
  unsigned bin = range->bin;
  if (range->next)
    range->next->previous = range->previous;
  if (range->previous) {
    range->previous->next = range->next;
    return;
  }
  bins->first[bin] = range->next;
  if (range->next)
    return;
  bins->used[bin / 64] &= ~((uint64_t)1 << bin % 64);
  if (!bins->used[bin / 64])
    bins->used_words &= ~(1U << bin / 64);
}

/* The first range in this bin or a later one, or null. */
static inline olm_range_t *olm_bins_from(const olm_bins_t *bins, unsigned bin) {
  if (bin >= OLM_BIN_COUNT)
    return NULL;
  unsigned word = bin / 64;
  uint64_t used = bins->used[word] & UINT64_MAX << bin % 64;
  if (!used) {
    uint32_t later = bins->used_words & ~1U << word;
    if (!later)
      return NULL;
    word = (unsigned)__builtin_ctz(later);
    used = bins->used[word];
  }
  return bins->first[word * 64 + (unsigned)__builtin_ctzll(used)];
}

/* Visits every range after olm_bins_from, in rising bins. */
static inline olm_range_t *olm_bins_after(const olm_bins_t *bins, const olm_range_t *range) {
  return range->next ? range->next : olm_bins_from(bins, range->bin + 1U);
}

static inline bool olm_range_fits(const olm_range_t *range, size_t size, size_t alignment) {
  size_t gap = olm_align_up(olm_range_base(range), alignment) - olm_range_base(range);
  return gap + size <= range->size;
}

/* A good fit in bounded time. It may miss a range that only just fits. */
olm_range_t *olm_bins_find(const olm_bins_t *bins, size_t size, size_t alignment);

#endif
