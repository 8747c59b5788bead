/* Getting free memory back from wherever it waits. Call these with no lock held. */
#ifndef OLM_MEMORY_POOL_RECLAIM_H
#define OLM_MEMORY_POOL_RECLAIM_H

#include "memory/pool/pool.h"

/* On whose behalf, and so with what right to the streams. */
typedef struct olm_asker {
  olm_touch_t touch;        /* with OLM_TOUCH_NONE the driver is not asked at all */
  olm_timeline_t *named;    /* the queue that the call names, or null */
  olm_queue_cache_t *taker; /* gets what its queue is ordered after; or null */
  const olm_arena_t *only;  /* if no other arena's memory would help it; or null */
} olm_asker_t;

/* Adds what the pool's pending frees wait for, and in checking mode its withheld ones. */
void olm_reclaim_fences(olm_pool_t *pool, olm_fence_set_t *fences);
olm_progress_t olm_reclaim_poll_one(olm_pool_t *pool, olm_fence_t fence, olm_asker_t asker);
/* Asks the driver about each fence. True if waiting longer would get one of them passed. */
bool olm_reclaim_poll(olm_pool_t *pool, const olm_fence_set_t *fences, olm_asker_t asker);

/* Before the pool grows: collects the ranges that caches keep, and the frees that have finished. */
olm_queued_bytes_t olm_reclaim_finished(olm_pool_t *pool, olm_asker_t asker);
/* The same, and every cached slot and empty slab. */
olm_queued_bytes_t olm_reclaim_everything(olm_pool_t *pool, olm_asker_t asker);

/* Of the segments that are on their way to the driver. */
size_t olm_reclaim_retired_bytes(const olm_pool_t *pool);
/* Gives those to the driver. Without `may_wait`, another thread releases what the driver would wait
 * for the device to release. */
ol_plugin_status_t olm_reclaim_retired(olm_pool_t *pool, bool may_wait);
/* That, after releasing idle memory until no more than `keep` bytes are reserved. */
ol_plugin_status_t olm_reclaim_release(olm_pool_t *pool, size_t keep, bool may_wait);
/* olm_reclaim_everything, then that. */
ol_plugin_status_t olm_reclaim_trim(olm_pool_t *pool, size_t keep, olm_touch_t touch,
                                    bool may_wait);
/* Releases what each arena holds beyond its own budget. */
void olm_reclaim_excess(olm_pool_t *pool);
/* Gives back the addresses of arenas that have no memory left. */
void olm_reclaim_addresses(olm_pool_t *pool, bool may_wait);
/* Ends a phase of the program: the slack of the next is measured from its own peak. */
void olm_reclaim_lower_peaks(olm_pool_t *pool, size_t most);

#endif
