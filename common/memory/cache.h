/* What one thread keeps of one pool: free slots, and the last large block that it freed.
 *
 * The owner gets in without an atomic operation: it raises `inside`, then checks `claimed`. Another
 * thread takes the lock, raises `claimed`, has the kernel run a barrier on every thread, and waits
 * for `inside` to fall. Where the kernel has no such barrier, `claimed` stays raised for good.
 * An owner that finds it raised, or has slow work to do, takes the lock instead. */
#ifndef OLM_MEMORY_CACHE_H
#define OLM_MEMORY_CACHE_H

#include "memory/pool.h"

/* A stack of free slots. */
typedef struct olm_shelf {
  olm_slot_t *top; /* one past the last */
  olm_slot_t *bottom;
  olm_slot_t *end;
} olm_shelf_t;

typedef struct olm_cache {
  atomic_bool inside;  /* written by the owner; release */
  atomic_bool claimed; /* written under the lock; release */
  olm_lock_t lock;
  olm_tally_t tally;
  _Atomic(olm_block_t *) hot;         /* peeked at from outside */
  _Atomic(struct olm_batch *) parked; /* slots freed while queues were busy; likewise */
  uint64_t parked_version;            /* of the pool's domain, when the batch's fences were taken */
  const olm_block_t *last_taken;
  size_t parked_bytes; /* not yet reported to the queues that they wait for */
  unsigned home;
  olm_pool_t *pool;
  olm_shelf_t shelves[OLM_CLASS_COUNT];
  olm_slot_t slots[];
} olm_cache_t;

/* This thread's caches by pool index; never null. Its entries are written by the owner and by
 * shutdown, under the thread list's lock. */
extern __attribute__((visibility("hidden"),
                      tls_model("initial-exec"))) _Thread_local olm_cache_t **olm_thread_caches;

static inline void olm_cache_leave(olm_cache_t *cache) {
  OLM_STORE_RELEASE(cache->inside, false);
}

/* This thread's cache, entered; or null, and the caller takes a slow path. */
static inline olm_cache_t *olm_cache_enter(const olm_pool_t *pool) {
  olm_cache_t *cache = olm_thread_caches[pool->index];
  if (OLM_UNLIKELY(!cache))
    return NULL;
  OLM_STORE_RELAXED(cache->inside, true);
  atomic_signal_fence(memory_order_seq_cst);
  if (OLM_LIKELY(!OLM_LOAD_ACQUIRE(cache->claimed)))
    return cache;
  olm_cache_leave(cache);
  return NULL;
}

/* This thread's cache, locked, and made if need be. Null if it can have none. */
olm_cache_t *olm_cache_lock(olm_pool_t *pool);
static inline void olm_cache_unlock(olm_cache_t *cache) {
  olm_unlock(&cache->lock);
}

unsigned olm_thread_home(void);

/* These need the cache, entered or locked. */
bool olm_cache_take_slot(olm_cache_t *cache, unsigned size_class, olm_slot_t *slot);
void olm_cache_put_slot(olm_cache_t *cache, unsigned size_class, olm_slot_t slot);
void olm_cache_put_block(olm_cache_t *cache, olm_block_t *block);
/* Keeps a slot until the work on the domain's queues is done. False means no host memory. */
bool olm_cache_park_slot(olm_cache_t *cache, olm_slot_t slot);

/* Takes every thread's large block and parked slots, and with `everything` its free slots too. */
void olm_caches_drain(olm_pool_t *pool, bool everything);
/* Adds up the pool's own tally and those of its caches. */
void olm_caches_sum(olm_pool_t *pool, olm_tally_t *sum);

void olm_caches_start(void);
void olm_caches_shut_down(void);

#endif
