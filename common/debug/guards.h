/* The bytes of a checked block: its guards, its poison, and what sanitizers are told of them.
 *
 *   the pool's block:  | front guard | the caller's bytes | rear guard |
 *
 * No queue may be using a block that is given to these functions. They share one buffer, so the
 * caller holds checking mode's lock. */
#ifndef OLM_DEBUG_GUARDS_H
#define OLM_DEBUG_GUARDS_H

#include "device/device.h"

typedef struct olm_guarded {
  olm_device_t *device;
  ol_alloc_type_t type;
  char *base;   /* the caller's address */
  size_t size;  /* as requested */
  size_t front; /* the sizes of the guards */
  size_t rear;
  void *watch; /* the plugin's, or null */
  bool poisoned;
} olm_guarded_t;

/* Bytes that should not have been written. */
typedef struct olm_damage {
  size_t count;
  ptrdiff_t first; /* from `base` */
} olm_damage_t;

/* Sizes the guards, and gives the alignment that the allocation needs. 0 asks for the default. */
size_t olm_guards_plan(olm_guarded_t *block, size_t alignment);

static inline size_t olm_guarded_extent(const olm_guarded_t *block) {
  return block->front + block->size + block->rear;
}

/* Writes the guards of a new block, and forbids them. After a failure nothing is to be undone. */
ol_result_t olm_guards_raise(olm_guarded_t *block);
/* Leaves the whole block allowed. Memory that cannot be read counts as intact. */
olm_damage_t olm_guards_inspect(olm_guarded_t *block);
/* Follows an inspection. Poisons a freed block, mends its guards, and forbids all of it. */
void olm_guards_poison(olm_guarded_t *block);
/* Follows the last inspection. */
void olm_guards_forget(olm_guarded_t *block);

#endif
