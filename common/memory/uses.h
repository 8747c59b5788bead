/* The queues that use a block besides its own. The list hangs on the block, or its slab's. */
#ifndef OLM_MEMORY_USES_H
#define OLM_MEMORY_USES_H

#include "memory/lookup.h"

typedef struct olm_use {
  struct olm_use *next;
  uintptr_t base; /* of the allocation that it is a use of */
  uint64_t label;
} olm_use_t;

/* Takes an allocation's uses off its list, and puts them back if the free fails after all. */
olm_use_t *olm_uses_detach(const olm_allocation_t *allocation);
void olm_uses_reattach(const olm_allocation_t *allocation, olm_use_t *uses);
void olm_uses_destroy(olm_use_t *uses);

#endif
