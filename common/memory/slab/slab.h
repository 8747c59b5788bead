/* Slabs: ranges that are cut into slots of one size class (Bonwick, "The Slab Allocator", 1994). */
#ifndef OLM_MEMORY_SLAB_SLAB_H
#define OLM_MEMORY_SLAB_SLAB_H

#include "memory/heap/arena.h"
#include "memory/map/size_class.h"

#define OLM_SLAB_MAX_SLOTS 128
#define OLM_SLAB_ORDERS 6
#define OLM_SHARDS 32

/* A slot that is not live. */
typedef struct olm_slot {
  uintptr_t address;
  olm_slot_state_t *state;
  /* These two mean something only in a queue's cache, and fresh from a slab. */
  olm_state_t *full_state; /* or null */
  uint64_t epoch;          /* when that queue is done with it */
} olm_slot_t;

/* A stack of free slots. */
typedef struct olm_magazine {
  olm_slot_t *top; /* one past the last */
  olm_slot_t *bottom;
  olm_slot_t *end;
} olm_magazine_t;

/* A descriptor keeps its pool and shape until shutdown, so a stale reader stays within bounds. */
typedef struct olm_slab {
  _Atomic uintptr_t base; /* set before the address map shows it; release */
  olm_pool_t *pool;
  const olm_queue_set_t *queues; /* the pool's, as is its index, so that a free need not read it */
  uint64_t inverse;              /* of slot_size's odd factor, modulo 2^64 */
  uint64_t slot_count;
  uint32_t pool_index;
  uint32_t slot_size;
  uint16_t magazine_offset; /* in bytes, within an array of magazines */
  uint8_t shift;            /* slot_size's trailing zeroes */
  uint8_t size_class;
  uint8_t order; /* it spans OLM_PAGE_SIZE << order */
  /* For slots that have a queue or uses. Made when first needed; release. */
  _Atomic(olm_state_t *) full_states;

  /* Under the class's lock, and on a line of their own, since every free reads the first. */
  _Alignas(OLM_CACHE_LINE) uint64_t free_slots[OLM_SLAB_MAX_SLOTS / 64];
  struct olm_class *class; /* constant */
  olm_range_t *range;      /* null if it is spare */
  struct olm_slab *next_of_all;
  struct olm_slab *previous;
  struct olm_slab *next;
  uint32_t free_count;
  uint32_t shard;
  olm_use_list_t uses;

  _Alignas(OLM_CACHE_LINE) olm_slot_state_t states[];
} olm_slab_t;

/* Threads and queues take slots from the slabs of their own shard, so that they do not write one
 * another's cache lines. Beyond OLM_SHARDS they share. */
typedef struct olm_shard {
  olm_slab_t *partial; /* its slabs that have a free slot */
  uint32_t slab_count;
} olm_shard_t;

typedef struct olm_class {
  _Alignas(OLM_CACHE_LINE) olm_lock_t lock; /* guards the rest, and its slabs' free slots */
  uint32_t stocked;                         /* a bit for each shard that has a partial slab */
  olm_slab_t *spare[OLM_SLAB_ORDERS];       /* descriptors without memory */
  olm_slab_t *all;                          /* every descriptor */
  olm_shard_t shards[OLM_SHARDS];
} olm_class_t;

typedef struct olm_slabs {
  olm_arena_t *arena; /* where their ranges come from; constant */
  olm_class_t classes[OLM_CLASS_COUNT];
} olm_slabs_t;

static inline olm_slab_t *olm_entry_slab(uintptr_t entry) {
  return (olm_slab_t *)(entry - OLM_ENTRY_SLAB);
}

static inline olm_slab_t *olm_slot_slab(olm_slot_t slot) {
  return olm_entry_slab(olm_map_get(slot.address));
}

void olm_slab_set_slot_size(olm_slab_t *slab, size_t slot_size);

/* That of the slot which starts at the address, or else slot_count or more. This is the exact
 * division of Granlund and Montgomery, "Division by Invariant Integers using Multiplication", 1994.
 */
static inline size_t olm_slab_index(const olm_slab_t *slab, uintptr_t address) {
  uint64_t product = (address - OLM_LOAD_ACQUIRE(slab->base)) * slab->inverse;
  return product >> (slab->shift & 63) | product << (-slab->shift & 63);
}

olm_state_t *olm_slab_make_full_states(olm_slab_t *slab);

/* Null means no host memory. */
static inline olm_state_t *olm_slab_full_state(olm_slab_t *slab, const olm_slot_state_t *state) {
  olm_state_t *full_states = OLM_LOAD_ACQUIRE(slab->full_states);
  if (OLM_UNLIKELY(!full_states) && !(full_states = olm_slab_make_full_states(slab)))
    return NULL;
  return &full_states[state - slab->states];
}

/* For a slot that has its `full_state`. */
static inline void *olm_slot_make_live_on(const olm_slot_t *slot, size_t requested,
                                          uint64_t queue_id) {
  OLM_ASSERT(OLM_LOAD_RELAXED(*slot->state) == 0);
  olm_slot_t taken = *slot;
  OLM_STORE_RELAXED(*taken.full_state, olm_state_live(queue_id) + requested);
  OLM_STORE_RELEASE(*taken.state, OLM_SLOT_EXTENDED);
  return (void *)taken.address;
}

/* With a queue it may fail for want of host memory, and gives null. */
static inline void *olm_slot_make_live(olm_slot_t slot, size_t requested, uint64_t queue_id) {
  if (queue_id) {
    if (!slot.full_state)
      slot.full_state = olm_slab_full_state(olm_slot_slab(slot), slot.state);
    return slot.full_state ? olm_slot_make_live_on(&slot, requested, queue_id) : NULL;
  }
  OLM_ASSERT(OLM_LOAD_RELAXED(*slot.state) == 0);
  OLM_STORE_RELEASE(*slot.state, (uint16_t)requested);
  return (void *)slot.address;
}

/* Takes up to `wanted` slots, and returns how many. OLM_ANY_SHARD takes them wherever they are. */
#define OLM_ANY_SHARD OLM_SHARDS
size_t olm_slabs_take(olm_slabs_t *slabs, unsigned size_class, unsigned shard, olm_slot_t *slots,
                      size_t wanted);
/* The slots may be of any classes. */
void olm_slots_free(const olm_slot_t *slots, size_t count);

/* The range that the class's next slab needs. */
olm_range_request_t olm_slabs_request(olm_slabs_t *slabs, unsigned size_class, unsigned shard);
/* Makes a slab of such a range, and takes one slot. Without host memory it frees the range. */
bool olm_slabs_add(olm_slabs_t *slabs, olm_range_t *range, unsigned size_class, unsigned shard,
                   olm_slot_t *slot);

/* Frees the one empty slab that each shard may keep of a class. */
void olm_slabs_trim(olm_slabs_t *slabs);
void olm_slabs_init(olm_slabs_t *slabs, olm_arena_t *arena);
void olm_slabs_destroy(olm_slabs_t *slabs);

#endif
