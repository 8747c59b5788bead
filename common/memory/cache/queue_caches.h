/* The queues' caches: finding one, getting into it, and moving what they hold to others.
 *
 * A queue's cache is biased to the thread that keeps using it, which then gets in by entering its
 * own cache and finding itself the owner. Any other takes the lock and revokes the bias. */
#ifndef OLM_MEMORY_CACHE_QUEUE_CACHES_H
#define OLM_MEMORY_CACHE_QUEUE_CACHES_H

#include "memory/cache/thread_caches.h"

/* It stays with its timeline, whichever queue has that. All is guarded like `cache`. */
typedef struct olm_queue_cache {
  _Atomic(olm_thread_cache_t *) owner; /* or null; written under the lock; relaxed */

  /* It is tended once this many bytes have been freed, and then this many blocks or bytes more. */
  int64_t bytes_to_tending;
  int64_t frees_to_tending;
  int64_t most_overdue_bytes;

  olm_cache_t cache;

  /* Under the lock. */
  const olm_thread_cache_t *last_user;
  uint32_t streak;         /* of its uses */
  uint32_t wanted_for;     /* for so many tendings, others are taken to want its memory */
  uint64_t seen_completed; /* of its timeline, when they last ran short */
  size_t grown_bytes;      /* by which the pool grew for it, and that it has not freed yet */
  bool is_active;          /* it may hold something */

  struct olm_queue_cache *older; /* constant */
} olm_queue_cache_t;

/* One pool's, by timeline index. */
typedef struct olm_queue_table {
  _Atomic(olm_queue_cache_t *) caches[OLM_MAX_TIMELINES]; /* each is set once; release */
  _Atomic uint64_t active[OLM_MAX_TIMELINES / 64];        /* a bit for each; release */
  _Atomic uint32_t end; /* no cache has this index or a higher one; release */
} olm_queue_table_t;

/* What a sweep has had to leave. */
typedef struct olm_queued_bytes {
  size_t on_queues; /* other than the taker's */
  size_t on_taker;  /* in ranges */
  size_t in_graphs;
} olm_queued_bytes_t;

static inline olm_queue_cache_t *olm_queue_cache_find(const olm_caches_t *caches,
                                                      const olm_timeline_t *timeline) {
  olm_queue_table_t *table = OLM_LOAD_ACQUIRE(caches->by_queue);
  return OLM_LIKELY(table) ? OLM_LOAD_ACQUIRE(table->caches[timeline->index]) : NULL;
}

/* For a thread that is inside its own cache: the queue's, which it then has too; or null. */
static inline olm_queue_cache_t *olm_queue_cache_enter(const olm_thread_cache_t *own,
                                                       olm_timeline_t *timeline) {
  /* A thread's cache owns only those of its own pool, so the hint needs no other check. */
  olm_queue_cache_t *queue = OLM_LOAD_ACQUIRE(timeline->cache_hint);
  if (OLM_LIKELY(queue && OLM_LOAD_RELAXED(queue->owner) == own))
    return queue;
  queue = olm_queue_cache_find(own->cache.shared, timeline);
  if (!queue || OLM_LOAD_RELAXED(queue->owner) != own)
    return NULL;
  OLM_STORE_RELEASE(timeline->cache_hint, queue);
  return queue;
}

/* Makes it if need be. Null means no host memory. */
olm_queue_cache_t *olm_queue_cache(olm_caches_t *caches, olm_timeline_t *timeline);
/* For a call that names the queue. End with olm_unlock on the cache's lock. */
void olm_queue_cache_lock(olm_queue_cache_t *queue);

/* These need the cache. Ask the second if the first is true. If that is too, call
 * olm_queue_cache_tend once no cache is held. */
static inline bool olm_queue_cache_note_free(olm_queue_cache_t *queue, size_t size) {
  return (queue->bytes_to_tending -= (int64_t)size) < 0;
}

static inline bool olm_queue_cache_is_due(olm_queue_cache_t *queue) {
  return --queue->frees_to_tending < 0 || -queue->bytes_to_tending > queue->most_overdue_bytes;
}

/* In a call that names the queue: fences its frees if others may come to need that, and gives up
 * the finished ones if they do. */
void olm_queue_cache_tend(olm_queue_cache_t *queue);
/* Makes idle all that has passed. */
void olm_queue_cache_give_up_finished(olm_queue_cache_t *queue);
/* Call after a search for memory on its behalf, with the bytes by which that grew the pool. */
void olm_queue_cache_note_growth(olm_queue_cache_t *queue, size_t bytes);

/* Visits those that may hold something: start with null. */
olm_queue_cache_t *olm_queue_caches_next(const olm_caches_t *caches, const olm_queue_cache_t *last);

/* With `only`, the next two leave alone the queues that have nothing to do with that arena. */

/* Makes idle what has passed, and hands `taker`, if any, the ranges that its queue may use already.
 * The taker's own stay as they are, so that where its blocks go does not depend on timing, but for
 * large magazines, which no other size could use. */
olm_queued_bytes_t olm_queue_caches_sweep(olm_caches_t *caches, olm_queue_cache_t *taker,
                                          const olm_arena_t *only, bool thoroughly);
/* Adds all that they wait for, as far as host memory allows. Ranges that have left a cache leave
 * its fence on their mappings, so that is worth a poll, but never a wait: `held_only` omits it. */
void olm_queue_caches_fences(olm_caches_t *caches, const olm_arena_t *only, bool held_only,
                             olm_fence_set_t *fences);

void olm_queue_caches_destroy(olm_caches_t *caches);

#endif
