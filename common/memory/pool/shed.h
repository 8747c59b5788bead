/* Giving memory back unasked: a closed pool's, what the driver is short of, and what has been idle
 * for long. None of it waits for a queue, or touches a stream that might be another thread's. */
#ifndef OLM_MEMORY_POOL_SHED_H
#define OLM_MEMORY_POOL_SHED_H

#include "memory/pool/pool.h"

/* Does what can be done now. True if more may become possible without another call. */
bool olm_shed(olm_pool_t *pool);
/* That for each of the pools that share the device's memory with this one. */
void olm_shed_all_like(const olm_pool_t *pool);

/* Call OLM_RECENT_PERIODS times in the decay time, with the upkeep's lock. */
void olm_shed_decayed(olm_pool_t *pool);

#endif
