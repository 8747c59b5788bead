/* The descriptor of a range of addresses in a heap: a free range, a large block or a slab. */
#ifndef OLM_MEMORY_MAP_RANGE_H
#define OLM_MEMORY_MAP_RANGE_H

#include "base/arithmetic.h"
#include "memory/map/state.h"

/* Ranges start and end on this, which is also the largest default alignment. */
#define OLM_QUANTUM ((size_t)4096)

/* A free range is under its arena's lock. A taken one belongs to whoever took it, but for its
 * neighbour links and `free`. The descriptor itself lives until shutdown. */
typedef struct olm_range {
  _Alignas(OLM_CACHE_LINE) olm_state_t state;
  _Atomic uintptr_t base;   /* changes only while not live; release */
  _Atomic size_t requested; /* likewise */
  struct olm_arena *arena;  /* constant */
  size_t size;
  /* Of a free or cached range: when its queue is done with it. Of a live block with a queue: the
   * first epoch that can hold work on it. */
  uint64_t epoch;
  struct olm_free_list *list; /* that it is in, or was last */
  uint16_t bin;
  uint8_t heap;
  bool free;
  bool top;      /* the free end of a reservation, which is in no bin */
  bool unpooled; /* a whole driver allocation, which is released when it is freed */

  struct olm_bins *bins; /* that list's, for its heap */
  struct olm_region *region;
  struct olm_range *below; /* its neighbours in the region */
  struct olm_range *above;
  struct olm_range *previous; /* in a bin, or in whichever list holds it */
  struct olm_range *next;
  olm_use_list_t uses;
} olm_range_t;

static inline uintptr_t olm_range_base(const olm_range_t *range) {
  return OLM_LOAD_RELAXED(range->base);
}

static inline uintptr_t olm_range_end(const olm_range_t *range) {
  return olm_range_base(range) + range->size;
}

static inline void *olm_range_make_live(olm_range_t *range, size_t requested, uint64_t queue_id) {
  uint64_t before = OLM_LOAD_RELAXED(range->state);
  OLM_ASSERT(!range->free && !(before & OLM_STATE_LIVE) && requested <= range->size);
  OLM_STORE_RELEASE(range->requested, requested);
  OLM_STORE_RELEASE(range->state, olm_state_live(queue_id) | ((before + 1) & OLM_STATE_LOW));
  return (void *)olm_range_base(range);
}

#endif
