/* The queues' caches: finding one, and moving what they hold to others. */
#ifndef OLM_MEMORY_CACHE_QUEUE_CACHES_H
#define OLM_MEMORY_CACHE_QUEUE_CACHES_H

#include "memory/cache/cache.h"

/* One pool's, by timeline index. A cache stays with its timeline, whichever queue has that. */
typedef struct olm_queue_table {
  _Atomic uint32_t end; /* no cache has this index or a higher one; release */
  _Atomic(olm_cache_t *) caches[OLM_MAX_TIMELINES]; /* each is set once; release */
} olm_queue_table_t;

olm_cache_t *olm_queue_cache_create(olm_caches_t *caches, olm_timeline_t *timeline);

/* Null means no host memory. */
static inline olm_cache_t *olm_queue_cache(olm_caches_t *caches, olm_timeline_t *timeline) {
  olm_queue_table_t *table = OLM_LOAD_ACQUIRE(caches->by_queue);
  olm_cache_t *cache = table ? OLM_LOAD_ACQUIRE(table->caches[timeline->index]) : NULL;
  return OLM_LIKELY(cache) ? cache : olm_queue_cache_create(caches, timeline);
}

/* Visits them all: start with null. */
olm_cache_t *olm_queue_caches_next(const olm_caches_t *caches, const olm_cache_t *cache);

/* Makes idle what has passed, and hands `taker`, if any, the ranges that its queue may use already.
 * The taker's own stay as they are, so that where its blocks go does not depend on timing, but for
 * large magazines, which no other size could use. */
void olm_queue_caches_sweep(olm_caches_t *caches, olm_cache_t *taker);
/* Adds all that they wait for, as far as host memory allows. Ranges that have left a cache leave
 * its fence on their mappings, so that is worth a poll, but never a wait: `held_only` omits it. */
void olm_queue_caches_fences(olm_caches_t *caches, bool held_only, olm_fence_set_t *fences);

void olm_queue_caches_destroy(olm_caches_t *caches);

#endif
