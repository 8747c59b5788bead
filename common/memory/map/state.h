/* The state of a block. A free ends it with one compare-and-swap, so of two racing frees one wins.
 */
#ifndef OLM_MEMORY_MAP_STATE_H
#define OLM_MEMORY_MAP_STATE_H

#include "base/system.h"
#include "timeline/state.h"

/* Whether the block is live, and its queue. In a range's state the low bits count the descriptor's
 * allocations, by which a reader without a lock can tell that it changed meanwhile. */
typedef _Atomic uint64_t olm_state_t;

#define OLM_STATE_LIVE ((uint64_t)1 << 63)
#define OLM_STATE_HAS_USES ((uint64_t)1 << 62)
#define OLM_STATE_QUEUE_SHIFT (62 - OLM_QUEUE_ID_BITS)
#define OLM_STATE_LOW (((uint64_t)1 << OLM_STATE_QUEUE_SHIFT) - 1)

static inline uint64_t olm_state_live(uint64_t queue_id) {
  return OLM_STATE_LIVE | queue_id << OLM_STATE_QUEUE_SHIFT;
}

static inline uint64_t olm_state_queue_id(uint64_t state) {
  return (state & ~(OLM_STATE_LIVE | OLM_STATE_HAS_USES)) >> OLM_STATE_QUEUE_SHIFT;
}

/* Whether it is live, and this queue alone has to do with it. */
static inline bool olm_state_is_only_on(uint64_t state, uint64_t queue_id) {
  return (state & ~OLM_STATE_LOW) == olm_state_live(queue_id);
}

/* A slot's has 16 bits, so that those of a few hundred thousand stay in the processor's cache. It
 * is 0, or the size that was requested, or the following. */
typedef _Atomic uint16_t olm_slot_state_t;

/* It is live, and its slab keeps a full state for it, whose low bits are the size. */
#define OLM_SLOT_EXTENDED UINT16_MAX

typedef struct olm_free_token olm_free_token_t;
typedef void (*olm_free_hook_t)(void *address, olm_free_token_t *token);

/* A queue that uses a block besides the block's own; or with a hook, a user that is no queue. */
typedef struct olm_use {
  struct olm_use *next;
  uintptr_t base; /* of the block */
  uint64_t queue_id;
  olm_free_hook_t hook;
} olm_use_t;

static inline void olm_uses_destroy(olm_use_t *uses) {
  for (olm_use_t *next; uses; uses = next) {
    next = uses->next;
    olm_free(uses);
  }
}

/* Those of a range, or of all slots of a slab. */
typedef struct olm_use_list {
  olm_lock_t lock;
  olm_use_t *first;
} olm_use_list_t;

#endif
