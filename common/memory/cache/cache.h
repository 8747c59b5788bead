/* A local cache: what one thread or one queue keeps of one pool. It has a magazine of free slots
 * for each size class (Bonwick and Adams, "Magazines and Vmem", 2001), and the range last freed.
 * A thread's holds idle memory. A queue's holds what was freed in its order, which it takes back at
 * once, and which reaches others when its epoch has passed. */
#ifndef OLM_MEMORY_CACHE_CACHE_H
#define OLM_MEMORY_CACHE_CACHE_H

#include "memory/cache/deferred.h"
#include "memory/heap/fit.h"

/* Changes in what is live. A block may be counted in by one of these and out by another, so only
 * the sum over a pool means anything. Relaxed. Pass negated amounts to subtract. */
typedef struct olm_counters {
  _Atomic uint64_t bytes;
  _Atomic uint64_t blocks;
} olm_counters_t;

/* For counters that have one writer at a time. */
static inline void olm_counters_add(olm_counters_t *counters, uint64_t bytes, uint64_t blocks) {
  OLM_STORE_RELAXED(counters->bytes, OLM_LOAD_RELAXED(counters->bytes) + bytes);
  OLM_STORE_RELAXED(counters->blocks, OLM_LOAD_RELAXED(counters->blocks) + blocks);
}

static inline void olm_counters_add_shared(olm_counters_t *counters, uint64_t bytes,
                                           uint64_t blocks) {
  olm_count(&counters->bytes, bytes);
  olm_count(&counters->blocks, blocks);
}

/* What the caches of one pool share. */
typedef struct olm_caches {
  /* Constant. */
  uint32_t index; /* the pool's, in each thread's table */
  olm_slabs_t *slabs;
  olm_deferred_t *deferred;

  _Atomic(struct olm_queue_table *) by_queue;       /* null until a queue needs one; release */
  _Alignas(OLM_CACHE_LINE) olm_counters_t counters; /* for paths that have no cache; shared */
} olm_caches_t;

/* A stack of free slots. A thread's is bounded, and a queue's grows. */
typedef struct olm_magazine {
  olm_slot_t *top; /* one past the last */
  olm_slot_t *bottom;
  olm_slot_t *end;
} olm_magazine_t;

/* Under `lock`, but that a thread has a cheaper way into its own: see thread_caches.h. */
typedef struct olm_cache {
  atomic_bool inside;  /* written by the owner; release */
  atomic_bool claimed; /* written under the lock; release */
  olm_lock_t lock;
  olm_counters_t counters;
  /* One range, but a list on a queue under a limit. Also read without the lock, relaxed. */
  _Atomic(olm_range_t *) last_freed;
  const olm_range_t *last_taken;

  /* Constant. */
  olm_free_list_t *pending; /* a queue's other free ranges; null for a thread */
  olm_caches_t *shared;
  olm_arena_t *arena;
  unsigned shard;

  /* A thread's frees while queues were busy. The first is also read without the lock, relaxed. */
  _Atomic(olm_batch_t *) batch;
  uint64_t batch_version;  /* of the queue set, when the batch's fences were taken */
  size_t unreported_bytes; /* not yet reported to the queues that they wait for */

  olm_magazine_t magazines[OLM_CLASS_COUNT];
} olm_cache_t;

/* `timeline` is null for a thread's. Null means no host memory. */
olm_cache_t *olm_cache_create(olm_caches_t *shared, unsigned shard, olm_timeline_t *timeline);
/* Frees its records, not the memory in it. */
void olm_cache_destroy(olm_cache_t *cache);

/* The rest need the cache. Those that put fail for want of host memory, and change nothing. */

/* The slow halves of the next four. */
bool olm_cache_refill(olm_cache_t *cache, unsigned size_class);
bool olm_cache_make_room(olm_cache_t *cache, unsigned size_class);
olm_range_t *olm_cache_take_from_arena(olm_cache_t *cache, const olm_range_request_t *request);
bool olm_cache_displace_range(olm_cache_t *cache);

/* Gives the slot's address, live; or null. */
static OLM_INLINE void *olm_cache_take_slot(olm_cache_t *cache, unsigned size_class,
                                            size_t requested, uint64_t queue_id) {
  olm_magazine_t *magazine = &cache->magazines[size_class];
  if (OLM_UNLIKELY(magazine->top == magazine->bottom) && !olm_cache_refill(cache, size_class))
    return NULL;
  void *address = olm_slot_make_live(magazine->top[-1], requested, queue_id);
  if (OLM_LIKELY(address))
    magazine->top--;
  return address;
}

static OLM_INLINE bool olm_cache_put_slot(olm_cache_t *cache, unsigned size_class,
                                          olm_slot_t slot) {
  olm_magazine_t *magazine = &cache->magazines[size_class];
  if (OLM_UNLIKELY(magazine->top == magazine->end) && !olm_cache_make_room(cache, size_class))
    return false;
  *magazine->top++ = slot;
  return true;
}

/* Null if no range is ready. */
static OLM_INLINE olm_range_t *olm_cache_take_range(olm_cache_t *cache,
                                                    const olm_range_request_t *request) {
  olm_range_t *range = OLM_LOAD_RELAXED(cache->last_freed);
  /* If the heap chose this range for the last request, it would choose it again. Any other might be
   * better merged, unless asking means queueing for the lock. */
  if (!range || range->size != request->size || olm_range_base(range) & (request->alignment - 1) ||
      (range != cache->last_taken && !OLM_LOAD_RELAXED(request->arena->lock.held)))
    return olm_cache_take_from_arena(cache, request);
  OLM_STORE_RELAXED(cache->last_freed, range->next);
  return range;
}

static OLM_INLINE bool olm_cache_put_range(olm_cache_t *cache, olm_range_t *range, uint64_t epoch) {
  OLM_ASSERT(range->arena == cache->arena && !range->unpooled);
  if (OLM_LOAD_RELAXED(cache->last_freed) && !olm_cache_displace_range(cache))
    return false;
  range->epoch = epoch;
  range->next = OLM_LOAD_RELAXED(cache->last_freed);
  OLM_STORE_RELAXED(cache->last_freed, range);
  return true;
}

/* Keeps a slot until the work on the set's queues is done. */
bool olm_cache_defer_slot(olm_cache_t *cache, const olm_queue_set_t *queues, olm_slot_t slot);

/* Gives up the last-freed ranges and the batch. `for_owner`: its queue is about to allocate. */
void olm_cache_flush_ranges(olm_cache_t *cache, bool for_owner);
/* Gives up the slots whose work is done, from each magazine of more than `spared_bytes`. */
void olm_cache_flush_slots(olm_cache_t *cache, size_t spared_bytes);
/* The latest epoch of its slots and last-freed ranges. */
uint64_t olm_cache_last_epoch(const olm_cache_t *cache);

#endif
