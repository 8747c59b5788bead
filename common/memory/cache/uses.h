/* The queues that use a block besides its own. */
#ifndef OLM_MEMORY_CACHE_USES_H
#define OLM_MEMORY_CACHE_USES_H

#include "memory/cache/lookup.h"

/* Adds a use of the block around the address. With `as_owner` the queue, or with 0 none, becomes
 * the block's own instead, and the old one a use. */
ol_result_t olm_uses_record(uintptr_t address, uint64_t queue_id, bool as_owner);

/* Takes a block's uses off its list, and puts them back if the free fails after all. */
olm_use_t *olm_uses_detach(const olm_block_t *block);
void olm_uses_reattach(const olm_block_t *block, olm_use_t *uses);

#endif
