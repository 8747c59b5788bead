/* Allocation when nothing at hand will do: collecting, growing, and recovery. */
#ifndef OLM_MEMORY_POOL_ALLOC_SLOW_H
#define OLM_MEMORY_POOL_ALLOC_SLOW_H

#include "memory/pool/pool.h"

#define OLM_MAX_ALIGNMENT ((size_t)1 << 30)

static inline uint64_t olm_alloc_queue_id(const olm_alloc_args_t *args) {
  return args->timeline ? OLM_LOAD_RELAXED(args->timeline->queue_id) : 0;
}

/* `pending` is set if the range may have work pending on that queue. */
static inline void *olm_alloc_finish(const olm_alloc_args_t *args, const olm_free_list_t *pending,
                                     olm_range_t *range) {
  range->epoch = pending ? OLM_LOAD_RELAXED(pending->timeline->closed) + 1 : UINT64_MAX;
  return olm_range_make_live(range, args->size, olm_alloc_queue_id(args));
}

/* `queue_cache` is set if the block may have work pending on its queue. Hold no lock. */
ol_result_t olm_alloc_slow(olm_alloc_args_t args, olm_cache_t *queue_cache, void **out);

#endif
