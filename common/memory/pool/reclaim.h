/* Getting free memory back from wherever it waits. Call these with no lock held. */
#ifndef OLM_MEMORY_POOL_RECLAIM_H
#define OLM_MEMORY_POOL_RECLAIM_H

#include "memory/pool/pool.h"

/* Adds what the pool's pending frees wait for. */
void olm_reclaim_fences(olm_pool_t *pool, olm_fence_set_t *fences);
/* Asks the driver about each fence. True if waiting longer would get one of them passed. */
bool olm_reclaim_poll(olm_pool_t *pool, const olm_fence_set_t *fences);

/* Before the pool grows: collects the ranges that caches keep, and the frees that have finished.
 * `taker`, if any, also gets those that its queue is ordered after. */
void olm_reclaim_finished(olm_pool_t *pool, olm_cache_t *taker);
/* The same, and every cached slot and empty slab. */
void olm_reclaim_everything(olm_pool_t *pool, olm_cache_t *taker);

/* Releases idle memory until no more than `keep` bytes are reserved. Without `may_wait` it leaves
 * what the driver would wait for the device to release. */
ol_plugin_status_t olm_reclaim_release(olm_pool_t *pool, size_t keep, bool may_wait);
/* olm_reclaim_everything, then that. */
ol_plugin_status_t olm_reclaim_trim(olm_pool_t *pool, size_t keep, bool may_wait);

#endif
