/* The state of a small block. It has only 16 bits, so that the states of a few hundred thousand
 * blocks stay in the processor's cache. A free swaps it for 0, so of two racing frees one wins. */
#ifndef OLM_MEMORY_SLOT_H
#define OLM_MEMORY_SLOT_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

typedef _Atomic uint16_t olm_state_t;

#define OLM_STATE_LIVE 0x8000U
#define OLM_STATE_TAGGED 0x4000U /* its slab has a tag for it: a queue, or recorded uses */
#define OLM_STATE_SIZE 0x3fffU   /* the low bits of the requested size */

/* So a slot may be larger than its request by less than this. */
#define OLM_MAX_SLOT_ALIGNMENT ((size_t)OLM_STATE_SIZE + 1)

static inline uint16_t olm_state_live(size_t requested) {
  return (uint16_t)(OLM_STATE_LIVE | (requested & OLM_STATE_SIZE));
}

static inline size_t olm_state_requested(uint16_t state, size_t slot_size) {
  return slot_size - ((slot_size - state) & OLM_STATE_SIZE);
}

/* A slab's slot that is not live. */
typedef struct olm_slot {
  uintptr_t address;
  olm_state_t *state;
} olm_slot_t;

#endif
