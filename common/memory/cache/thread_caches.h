/* The threads' caches: finding one, getting into it, draining it from outside, and thread exit.
 *
 * The owner gets in without an atomic operation: it raises `inside`, then checks `claimed`. Another
 * thread takes the lock, raises `claimed`, has the kernel run a barrier on every thread, and waits
 * for `inside` to fall (an asymmetric Dekker lock). Where the kernel has no such barrier, `claimed`
 * stays raised. An owner that finds it raised, or has slow work to do, takes the lock instead. */
#ifndef OLM_MEMORY_CACHE_THREAD_CACHES_H
#define OLM_MEMORY_CACHE_THREAD_CACHES_H

#include "memory/cache/cache.h"

/* This thread's caches by pool index; never null. Its entries are written by the owner and by
 * shutdown, under the thread list's lock. */
extern __attribute__((visibility("hidden"),
                      tls_model("initial-exec"))) _Thread_local olm_cache_t **olm_thread_caches;

static inline void olm_thread_cache_leave(olm_cache_t *cache) {
  OLM_STORE_RELEASE(cache->inside, false);
}

/* This thread's cache, entered; or null, and the caller takes a slow path. */
static inline olm_cache_t *olm_thread_cache_enter(const olm_caches_t *caches) {
  olm_cache_t *cache = olm_thread_caches[caches->index];
  if (OLM_UNLIKELY(!cache))
    return NULL;
  OLM_STORE_RELAXED(cache->inside, true);
  atomic_signal_fence(memory_order_seq_cst);
  if (OLM_LIKELY(!OLM_LOAD_ACQUIRE(cache->claimed)))
    return cache;
  olm_thread_cache_leave(cache);
  return NULL;
}

/* This thread's cache, locked, and made if need be. Null if it can have none. */
olm_cache_t *olm_thread_cache_lock(olm_caches_t *caches);
unsigned olm_thread_cache_shard(void);

/* Takes every thread's last-freed range and batch, and with `everything` its free slots too. */
void olm_thread_caches_drain(olm_caches_t *caches, bool everything);
/* Adds the shared counters and those of the threads. */
void olm_thread_caches_sum(olm_caches_t *caches, olm_counters_t *sum);

void olm_thread_caches_start(void);
void olm_thread_caches_shut_down(void);
/* In a forked child, where no lock can be trusted: makes thread exit leave the caches alone. */
void olm_thread_caches_abandon(void);

#endif
