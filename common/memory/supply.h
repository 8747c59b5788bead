/* Allocation when nothing at hand will do: collecting, growing, and recovery from a lack of memory.
 */
#ifndef OLM_MEMORY_SUPPLY_H
#define OLM_MEMORY_SUPPLY_H

#include "memory/lane.h"
#include "memory/slab.h"

#define OLM_MAX_ALIGNMENT ((size_t)1 << 30)

/* An allocation as the caller asked for it. */
typedef struct olm_order {
  olm_pool_t *pool;
  olm_lane_t *lane; /* set if it may have work pending on this queue */
  size_t size;
  size_t alignment; /* 0 for the default */
  uint64_t label;
  bool impatient; /* fail rather than wait */
} olm_order_t;

static inline void *olm_order_fill(const olm_order_t *order, olm_block_t *block) {
  block->epoch = order->lane ? OLM_LOAD_RELAXED(order->lane->timeline->closed) + 1 : UINT64_MAX;
  return olm_block_make_live(block, order->size, order->label);
}

/* For a slot with no work pending. Without host memory it gives the slot back, and returns null. */
static inline void *olm_order_fill_slot(const olm_order_t *order, olm_slot_t slot) {
  void *address = olm_slot_make_live(slot, order->size, order->label);
  if (OLM_UNLIKELY(!address))
    olm_slabs_give(order->pool, &slot, 1);
  return address;
}

/* Call it with no lock held. */
ol_result_t olm_supply(const olm_order_t *order, void **out);

#endif
