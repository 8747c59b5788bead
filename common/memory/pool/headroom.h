/* Leaving the driver some memory, since libraries such as cuBLAS take theirs from it directly. */
#ifndef OLM_MEMORY_POOL_HEADROOM_H
#define OLM_MEMORY_POOL_HEADROOM_H

#include "memory/pool/pool.h"

/* What the driver could still give of the device's memory. False if it does not say. */
bool olm_headroom_ask(olm_pool_t *pool, size_t *available);

/* Sets the fair shares of the device's pools. True if the driver is short. */
bool olm_headroom_measure(olm_pool_t *pool);
/* The same for the upkeep. The clock causes it, so it is not among the pool's driver calls. */
void olm_headroom_watch(olm_pool_t *pool);
/* The same, if the growth may have made it so. */
bool olm_headroom_note_growth(olm_pool_t *pool, size_t bytes);

/* A little stays idle even then, or every call would go to the driver. */
size_t olm_headroom_idle_allowance(const olm_pool_t *pool);

/* While a pool is past its share or closed, its frees take the slow path, which gives memory back.
 */
void olm_headroom_update_diversion(olm_pool_t *pool);

#endif
