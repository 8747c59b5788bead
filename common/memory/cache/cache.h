/* A local cache: what one thread or one queue keeps of one pool. It has a magazine of free slots
 * for each size class (Bonwick and Adams, "Magazines and Vmem", 2001), and the range last freed.
 * A thread's holds idle memory. A queue's holds what was freed in its order, which it takes back at
 * once, and which reaches others when its epoch has passed. */
#ifndef OLM_MEMORY_CACHE_CACHE_H
#define OLM_MEMORY_CACHE_CACHE_H

#include "memory/cache/deferred.h"
#include "memory/cache/live.h"
#include "memory/heap/arenas.h"
#include "memory/heap/fit.h"

/* What the caches of one pool share. */
typedef struct olm_caches {
  /* Constant. */
  uint32_t index;   /* the pool's, in each thread's table */
  size_t small_max; /* the largest request that slabs serve */
  olm_slabs_t *slabs;
  olm_arenas_t *arenas;
  olm_deferred_t *deferred;

  _Atomic(struct olm_queue_table *) by_queue; /* null until a queue needs one; release */
  atomic_bool diverted;                       /* see olm_thread_caches_divert; relaxed */
  /* All of the queues' again, where a leak checker sees them. Under the lock that makes them. */
  struct olm_queue_cache *newest_of_queue;
  _Alignas(OLM_CACHE_LINE) olm_live_t live;
} olm_caches_t;

/* Under `lock`, but that one thread has a cheaper way in: see thread_caches.h and queue_caches.h.
 */
typedef struct olm_cache {
  /* Constant. */
  olm_caches_t *shared;
  olm_timeline_t *timeline; /* null for a thread's */
  unsigned shard;

  olm_lock_t lock;
  unsigned contention;          /* rises when it finds its arena locked, and falls when not */
  uint64_t contended_at;        /* its queue's first open epoch when that was last too much, or 0 */
  _Atomic(olm_arena_t *) arena; /* where it takes ranges; also read without the lock, acquire */
  olm_free_list_t *pending;     /* a queue's list there */
  /* One range of that arena, but a list on a queue under a limit. Also read without, relaxed. */
  _Atomic(olm_range_t *) last_freed;
  const olm_range_t *last_taken;

  /* A thread's are bounded, and a queue's grow. The one past the last class stays empty. */
  olm_magazine_t magazines[OLM_CLASS_COUNT + 1];
  olm_magazine_t *by_size[OLM_SMALL_MAX / OLM_MIN_ALIGNMENT]; /* constant */
  /* A queue's other free ranges, by arena. Each is set once; also read without, acquire. */
  _Atomic(olm_free_list_t *) lists[OLM_MAX_ARENAS];
} olm_cache_t;

/* The cache is all zeroes. False means no host memory, which only a queue's needs. */
bool olm_cache_init(olm_cache_t *cache, olm_caches_t *shared, unsigned shard,
                    olm_timeline_t *timeline);
/* Frees its records, not the memory in it. */
void olm_cache_destroy(olm_cache_t *cache);

/* A queue's list in the arena, or null. It needs no lock. */
static inline olm_free_list_t *olm_cache_list(const olm_cache_t *cache, const olm_arena_t *arena) {
  return OLM_LOAD_ACQUIRE(cache->lists[arena->index]);
}

static inline bool olm_cache_has_ranges(const olm_cache_t *cache) {
  return OLM_LOAD_RELAXED(cache->last_freed) != NULL;
}

static inline olm_magazine_t *olm_cache_magazine(olm_cache_t *cache, const olm_slab_t *slab) {
  return (olm_magazine_t *)((char *)cache->magazines + slab->magazine_offset);
}

/* For 0 < size <= OLM_SMALL_MAX. */
static inline olm_magazine_t *olm_cache_magazine_for(const olm_cache_t *cache, size_t size) {
  return cache->by_size[(size - 1) / OLM_MIN_ALIGNMENT];
}

/* The rest need the cache. Those that put fail for want of host memory, and change nothing. */

/* The slow halves of those that follow. */
bool olm_cache_refill(olm_cache_t *cache, unsigned size_class);
bool olm_cache_make_room(olm_cache_t *cache, unsigned size_class);
olm_range_t *olm_cache_take_from_arena(olm_cache_t *cache, const olm_range_request_t *request);
/* That for a request that olm_usual_request describes. `pending` is the cache's. */
olm_range_t *olm_cache_take_usual(olm_cache_t *cache, olm_free_list_t *pending, size_t size);
bool olm_cache_displace_range(olm_cache_t *cache);
/* Frees a range past the cache. `eagerly` is that of olm_range_free_pending. */
bool olm_cache_free_to_arena(olm_cache_t *cache, olm_range_t *range, uint64_t epoch, bool eagerly);

/* Gives the slot's address, live; or null. */
static OLM_INLINE void *olm_cache_take_slot(olm_cache_t *cache, unsigned size_class,
                                            size_t requested, uint64_t queue_id) {
  olm_magazine_t *magazine = &cache->magazines[size_class];
  if (OLM_UNLIKELY(magazine->top == magazine->bottom) && !olm_cache_refill(cache, size_class))
    return NULL;
  olm_slot_t slot = magazine->top[-1];
  if (!cache->timeline)
    slot.full_state = NULL;
  void *address = olm_slot_make_live(slot, requested, queue_id);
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

/* The last-freed range, if the heap chose it for the last request, and so would choose it again.
 * Any other might be better merged. */
static OLM_INLINE olm_range_t *olm_cache_retake(olm_cache_t *cache, size_t size, size_t alignment) {
  olm_range_t *range = OLM_LOAD_RELAXED(cache->last_freed);
  if (!range || range != cache->last_taken || range->size != size ||
      (alignment && olm_range_base(range) & (alignment - 1)))
    return NULL;
  OLM_STORE_RELAXED(cache->last_freed, range->next);
  return range;
}

/* Null if no range is ready. */
static OLM_INLINE olm_range_t *olm_cache_take_range(olm_cache_t *cache,
                                                    const olm_range_request_t *request) {
  olm_range_t *range = olm_cache_retake(cache, request->size, request->alignment);
  return range ? range : olm_cache_take_from_arena(cache, request);
}

/* False unless the range can be kept without giving up another. */
static OLM_INLINE bool olm_cache_keep_range(olm_cache_t *cache, olm_range_t *range,
                                            uint64_t epoch) {
  if (range->arena != OLM_LOAD_RELAXED(cache->arena) || OLM_LOAD_RELAXED(cache->last_freed))
    return false;
  range->epoch = epoch;
  range->next = NULL;
  OLM_STORE_RELAXED(cache->last_freed, range);
  return true;
}

static OLM_INLINE bool olm_cache_put_range(olm_cache_t *cache, olm_range_t *range, uint64_t epoch) {
  OLM_ASSERT(!range->unpooled);
  if (OLM_UNLIKELY(range->arena != OLM_LOAD_RELAXED(cache->arena)))
    return olm_cache_free_to_arena(cache, range, epoch, true);
  if (OLM_LOAD_RELAXED(cache->last_freed) && !olm_cache_displace_range(cache))
    return false;
  range->epoch = epoch;
  range->next = OLM_LOAD_RELAXED(cache->last_freed);
  OLM_STORE_RELAXED(cache->last_freed, range);
  return true;
}

/* Takes a pooled block that has been claimed. */
static OLM_INLINE bool olm_cache_put(olm_cache_t *cache, const olm_block_t *block, uint64_t epoch) {
  return block->slab ? olm_cache_put_slot(cache, block->slab->size_class,
                                          (olm_slot_t){block->base, block->state, NULL, epoch})
                     : olm_cache_put_range(cache, block->range, epoch);
}

/* Gives up the last-freed ranges. `for_owner`: its queue is about to allocate. */
void olm_cache_flush_ranges(olm_cache_t *cache, bool for_owner);
/* Gives up the slots whose work is done, from each magazine of more than `spared_bytes`. */
void olm_cache_flush_slots(olm_cache_t *cache, size_t spared_bytes);
/* The bytes and the latest epoch of its slots and last-freed ranges. */
size_t olm_cache_bytes(const olm_cache_t *cache);
uint64_t olm_cache_last_epoch(const olm_cache_t *cache);

#endif
