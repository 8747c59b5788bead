/* The descriptor of a range of addresses, and the state word of one that is allocated. */
#ifndef OLM_MEMORY_BLOCK_H
#define OLM_MEMORY_BLOCK_H

#include "base/arithmetic.h"
#include "timeline/timeline_state.h"

/* A free clears all but the low bits with one compare-and-swap, so of two racing frees one wins.
 * The low bits count the descriptor's allocations, by which a reader without a lock can tell that
 * it changed meanwhile. */
typedef _Atomic uint64_t olm_word_t;

#define OLM_WORD_LIVE ((uint64_t)1 << 63)
#define OLM_WORD_USED_ELSEWHERE ((uint64_t)1 << 62) /* it has recorded uses */
#define OLM_WORD_LABEL_SHIFT (62 - OLM_LABEL_BITS)
#define OLM_WORD_LOW (((uint64_t)1 << OLM_WORD_LABEL_SHIFT) - 1)

static inline uint64_t olm_word_live(uint64_t label) {
  return OLM_WORD_LIVE | label << OLM_WORD_LABEL_SHIFT;
}

static inline uint64_t olm_word_label(uint64_t word) {
  return (word & ~(OLM_WORD_LIVE | OLM_WORD_USED_ELSEWHERE)) >> OLM_WORD_LABEL_SHIFT;
}

/* Whether the word is live, with this label and no recorded uses. */
static inline bool olm_word_is_plain(uint64_t word, uint64_t label) {
  return (word & ~OLM_WORD_LOW) == olm_word_live(label);
}

/* Ranges start and end on this, which is also the largest default alignment. */
#define OLM_QUANTUM ((size_t)4096)

typedef struct olm_pool olm_pool_t;
typedef struct olm_lane olm_lane_t;

/* A free range is under the pool's lock. A taken one belongs to whoever took it, but for its
 * neighbour links and `free`. The descriptor itself lives until shutdown. */
typedef struct olm_block {
  _Alignas(OLM_CACHE_LINE) olm_word_t word;
  _Atomic uintptr_t base;   /* changes only while not live; release */
  _Atomic size_t requested; /* likewise */
  olm_pool_t *pool;         /* constant */
  size_t size;
  /* Of a free or cached range: when its lane's queue is done with it. Of a live block with a
   * queue: the first epoch that can hold work on it. */
  uint64_t epoch;
  olm_lane_t *lane; /* of a free range: the queue that it is pending on, or null if it is idle */
  uint16_t bin;
  uint8_t heap;
  bool free;
  bool direct; /* it is a whole driver allocation, and is not pooled */

  struct olm_block *below; /* its neighbours in the region */
  struct olm_block *above;
  struct olm_block *previous; /* in a bin, or in whichever list holds it */
  struct olm_block *next;
  struct olm_region *region;
  struct olm_use *uses; /* under the pool's uses_lock */
} olm_block_t;

static inline uintptr_t olm_block_base(const olm_block_t *block) {
  return OLM_LOAD_RELAXED(block->base);
}

static inline uintptr_t olm_block_end(const olm_block_t *block) {
  return olm_block_base(block) + block->size;
}

static inline void *olm_block_make_live(olm_block_t *block, size_t requested, uint64_t label) {
  OLM_STORE_RELEASE(block->requested, requested);
  OLM_STORE_RELEASE(block->word,
                    olm_word_live(label) | ((OLM_LOAD_RELAXED(block->word) + 1) & OLM_WORD_LOW));
  return (void *)olm_block_base(block);
}

#endif
