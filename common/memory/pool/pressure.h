/* Back pressure: a program that runs ahead of its device waits, rather than have the pool grow by
 * everything that it frees meanwhile. */
#ifndef OLM_MEMORY_POOL_PRESSURE_H
#define OLM_MEMORY_POOL_PRESSURE_H

#include "memory/pool/reclaim.h"
#include "memory/pool/search.h"

/* Waits while too much is pending and its queues advance, and takes what comes back if it fits.
 * `queued` is what the last collection has left. OUT_OF_RESOURCES means that the pool may grow. */
ol_plugin_status_t olm_pressure_relieve(const olm_search_t *search, olm_queued_bytes_t queued);

/* Waits for all of the pool's pending frees, as far as their queues advance. */
void olm_pressure_drain(olm_pool_t *pool);

#endif
