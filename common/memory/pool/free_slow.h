/* Any free: which fences a block must wait for, and where it goes meanwhile. */
#ifndef OLM_MEMORY_POOL_FREE_SLOW_H
#define OLM_MEMORY_POOL_FREE_SLOW_H

#include "memory/pool/pool.h"

/* Memory that the freeing queue will not take back itself needs an event behind it well before the
 * pool runs dry: one recorded only then would come too late, and the pool would grow every time. */
#define OLM_LEAST_TO_POLL ((size_t)256 << 10)

/* With a null timeline it is olMemFree. Hold no cache, here and in the next. */
ol_result_t olm_free_slow(void *address, olm_timeline_t *timeline);

/* Asks how far the busy queues have come, if this thread has freed enough behind them. */
void olm_free_poll_if_due(olm_pool_t *pool, olm_thread_cache_t *own);

#endif
