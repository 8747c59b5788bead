/* Slabs: ranges that are cut into slots of one size class. */
#ifndef OLM_MEMORY_SLAB_H
#define OLM_MEMORY_SLAB_H

#include "memory/heap.h"

#define OLM_SLAB_MAX_SLOTS 128
#define OLM_RECIPROCAL_SHIFT 40

/* A descriptor keeps its pool and shape until shutdown, so a stale reader stays within bounds. */
typedef struct olm_slab {
  _Atomic uintptr_t base; /* set before the address map shows it; release */
  olm_pool_t *pool;
  uint64_t reciprocal; /* of slot_size */
  uint32_t slot_size;
  uint16_t slot_count;
  uint8_t size_class;
  uint8_t order; /* it spans OLM_PAGE_SIZE << order */
  /* For each tagged slot, what a block would have in its word. Made when first needed; release. */
  _Atomic(olm_word_t *) tags;
  struct olm_slab *next_of_all;

  /* Under the class's lock, and on a line of their own, since every free reads the first. */
  _Alignas(OLM_CACHE_LINE) uint64_t free_slots[OLM_SLAB_MAX_SLOTS / 64];
  olm_block_t *block; /* null if it is spare; its `uses` serve the slots */
  struct olm_slab *previous;
  struct olm_slab *next;
  uint32_t free_count;
  uint32_t home;

  _Alignas(OLM_CACHE_LINE) olm_state_t states[];
} olm_slab_t;

static inline olm_slab_t *olm_entry_slab(uintptr_t entry) {
  return (olm_slab_t *)(entry - OLM_ENTRY_SLAB);
}

static inline olm_slab_t *olm_slot_slab(olm_slot_t slot) {
  return olm_entry_slab(olm_map_get(slot.address));
}

/* The slot that holds the offset. It may be slot_count or more. */
static inline size_t olm_slab_index(const olm_slab_t *slab, size_t offset) {
  return (offset * slab->reciprocal) >> OLM_RECIPROCAL_SHIFT;
}

/* The state of the slot that starts at the address, or null. */
static inline olm_state_t *olm_slab_state_at(olm_slab_t *slab, uintptr_t address) {
  size_t offset = address - OLM_LOAD_ACQUIRE(slab->base);
  size_t index = olm_slab_index(slab, offset);
  bool is_slot = index < slab->slot_count && index * slab->slot_size == offset;
  return OLM_LIKELY(is_slot) ? &slab->states[index] : NULL;
}

olm_word_t *olm_slab_make_tags(olm_slab_t *slab);

/* Null means no host memory. */
static inline olm_word_t *olm_slab_tag(olm_slab_t *slab, const olm_state_t *state) {
  olm_word_t *tags = OLM_LOAD_ACQUIRE(slab->tags);
  if (OLM_UNLIKELY(!tags) && !(tags = olm_slab_make_tags(slab)))
    return NULL;
  return &tags[state - slab->states];
}

/* With a label it may fail for want of host memory, and gives null. */
static inline void *olm_slot_make_live(olm_slot_t slot, size_t requested, uint64_t label) {
  uint16_t state = olm_state_live(requested);
  if (label) {
    olm_word_t *tag = olm_slab_tag(olm_slot_slab(slot), slot.state);
    if (OLM_UNLIKELY(!tag))
      return NULL;
    OLM_STORE_RELAXED(*tag, olm_word_live(label));
    state |= OLM_STATE_TAGGED;
  }
  OLM_STORE_RELEASE(*slot.state, state);
  return (void *)slot.address;
}

/* Takes up to `wanted` slots, and returns how many. OLM_ANY_HOME takes them wherever they are. */
#define OLM_ANY_HOME OLM_HOMES
size_t olm_slabs_take(olm_pool_t *pool, unsigned size_class, unsigned home, olm_slot_t *slots,
                      size_t wanted);
/* The slots may be of any classes. */
void olm_slabs_give(olm_pool_t *pool, const olm_slot_t *slots, size_t count);

/* The range that the class's next slab needs. */
olm_request_t olm_slabs_request(olm_pool_t *pool, unsigned size_class, unsigned home);
/* Makes a slab of such a range, and takes one slot. Without host memory it frees the range. */
bool olm_slabs_add(olm_block_t *block, unsigned size_class, unsigned home, olm_slot_t *slot);

/* Frees the one empty slab that each home may keep of a class. */
void olm_slabs_trim(olm_pool_t *pool);
void olm_slabs_destroy(olm_pool_t *pool);

#endif
