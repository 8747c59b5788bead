/* The device memory that was freed in one queue's order. That queue takes it back at once; it
 * reaches others when its epoch has passed and someone is about to grow the pool. */
#ifndef OLM_MEMORY_LANE_H
#define OLM_MEMORY_LANE_H

#include "memory/heap.h"

typedef struct olm_pending_slot {
  olm_slot_t slot;
  uint64_t epoch;
} olm_pending_slot_t;

typedef struct olm_slot_stack {
  olm_pending_slot_t *entries;
  uint32_t count;
  uint32_t capacity;
} olm_slot_stack_t;

/* It stays with its timeline until shutdown, whichever queue has that. */
struct olm_lane {
  olm_lock_t lock; /* guards the fields down to `stacks` */
  olm_tally_t tally;
  /* Large blocks freed on the queue that allocated them, newest first; one, but under a limit. */
  olm_block_t *hot;
  uint64_t last_epoch; /* no slot's is later, nor a hot block's */
  const olm_block_t *last_taken;
  size_t slot_count;
  olm_slot_stack_t stacks[OLM_CLASS_COUNT];

  /* Under the pool's lock; the epoch is also peeked at. */
  _Alignas(OLM_CACHE_LINE) _Atomic uint64_t last_range_epoch;
  olm_bins_t pending[OLM_HEAP_COUNT];

  /* Constant. */
  olm_timeline_t *timeline;
  olm_pool_t *pool;
  unsigned home;
  olm_lane_t *next;
};

olm_lane_t *olm_lane_create(olm_timeline_t *timeline);

/* Null means no host memory. */
static inline olm_lane_t *olm_lane_of(olm_timeline_t *timeline) {
  olm_lane_t *lane = OLM_LOAD_ACQUIRE(timeline->lane);
  return OLM_LIKELY(lane) ? lane : olm_lane_create(timeline);
}

/* These need the lane's lock. The first makes its slot live. Those that put fail for want of host
 * memory, and change nothing. */
void *olm_lane_take_slot(olm_lane_t *lane, unsigned size_class, size_t requested, uint64_t label);
olm_block_t *olm_lane_take_block(olm_lane_t *lane, const olm_request_t *request);
bool olm_lane_put_slot(olm_lane_t *lane, unsigned size_class, olm_slot_t slot, uint64_t epoch);
bool olm_lane_put_block(olm_lane_t *lane, olm_block_t *block, uint64_t epoch, bool allocated_here);

/* Makes idle what has passed, and hands `taker`, if any, the ranges that its queue may use already.
 * The taker's own stay as they are, so that where its blocks go does not depend on timing, but for
 * large stacks of slots, which no other size could use. */
void olm_lanes_sweep(olm_pool_t *pool, olm_lane_t *taker);
/* Adds all that lanes wait for, as far as host memory allows. Ranges that have left a lane leave
 * its fence on their mappings, so that is worth a poll, but never a wait: `held_only` omits it. */
void olm_lanes_fences(olm_pool_t *pool, bool held_only, olm_fence_set_t *fences);

void olm_lanes_destroy(olm_pool_t *pool);

#endif
