/* The queues that use a block besides its own. */
#ifndef OLM_MEMORY_CACHE_USES_H
#define OLM_MEMORY_CACHE_USES_H

#include "memory/cache/lookup.h"

/* Adds a use of the block around the address. With `as_owner` the use's queue, or with 0 none,
 * becomes the block's own instead, and the old one a use. It takes over `use`, in which null stands
 * for a failed allocation. For a block that has or had a queue or a use, it needs no more memory.
 */
ol_result_t olm_uses_record(uintptr_t address, olm_use_t *use, bool as_owner);
olm_use_t *olm_use_create(uint64_t queue_id, olm_free_hook_t hook);

/* Takes a block's uses off its list, and puts them back if the free fails after all. */
olm_use_t *olm_uses_detach(const olm_block_t *block);
void olm_uses_reattach(const olm_block_t *block, olm_use_t *uses);

#endif
