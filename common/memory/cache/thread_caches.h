/* The threads' caches: finding one, getting into it, draining it from outside, and thread exit.
 *
 * A thread gets in without an atomic operation: it raises `inside`, then looks in `open`. Another
 * thread clears that entry, has the kernel run a barrier on every thread, and waits for `inside` to
 * fall (an asymmetric Dekker lock). Where the kernel has no such barrier, the entry stays clear. A
 * thread that finds it clear takes the cache's lock instead. Nobody calls a driver from inside.
 *
 * A cache lives until shutdown. When its thread ends, it passes to the next that starts. */
#ifndef OLM_MEMORY_CACHE_THREAD_CACHES_H
#define OLM_MEMORY_CACHE_THREAD_CACHES_H

#include "memory/cache/cache.h"

typedef struct olm_thread_cache {
  olm_tally_t tally;
  olm_cache_t cache;

  /* Frees while queues were busy, guarded like `cache`. The first is also read without, relaxed. */
  _Atomic(olm_batch_t *) batch;
  uint64_t batch_version; /* of the queue set, when the batch's fences were taken */

  /* The owner's alone: those frees since it last asked how far the queues have come. */
  size_t unpolled_bytes;
  size_t unpolled_frees;

  /* Constant. */
  struct olm_resident *resident;
  struct olm_thread_cache *next_of_thread;
} olm_thread_cache_t;

/* A thread that has caches. All but `inside` is written under the lock of their list. */
typedef struct olm_resident {
  /* By pool index. */
  _Atomic(olm_thread_cache_t *) open[OLM_MAX_POOLS]; /* release */
  olm_thread_cache_t *all[OLM_MAX_POOLS];

  atomic_bool inside; /* written by the thread; release */
  unsigned shard;
  olm_thread_cache_t *first;
  LIST_ENTRY(olm_resident) link;
} olm_resident_t;

/* Never null: threads without caches share one that has none. */
extern __attribute__((visibility("hidden"),
                      tls_model("initial-exec"))) _Thread_local olm_resident_t *olm_resident;

/* Gives the thread's cache; or null, and the caller takes a slow path. Leave in either case. */
static inline olm_thread_cache_t *olm_resident_enter(olm_resident_t *self, uint32_t pool_index) {
  OLM_STORE_RELAXED(self->inside, true);
  atomic_signal_fence(memory_order_seq_cst);
  return OLM_LOAD_ACQUIRE(self->open[pool_index]);
}

static inline void olm_resident_leave(olm_resident_t *self) {
  OLM_STORE_RELEASE(self->inside, false);
}

static inline bool olm_thread_cache_is_open(const olm_thread_cache_t *other) {
  return OLM_LOAD_RELAXED(other->resident->open[other->cache.shared->index]) != NULL;
}

/* This thread's cache, made if need be. Null if it can have none. */
olm_thread_cache_t *olm_thread_cache(olm_caches_t *caches);

static inline olm_tally_t *olm_thread_cache_tally(olm_thread_cache_t *own) {
  return own ? &own->tally : NULL;
}

/* Returns once its owner, if it is inside, has seen all that the caller has written. */
void olm_thread_cache_await_exit(const olm_thread_cache_t *other);

/* These two need the cache. The first starts a batch for the set's busy queues, and fails for want
 * of host memory. The second hands the batch to the pool. */
bool olm_thread_cache_open_batch(olm_thread_cache_t *own, const olm_queue_set_t *queues);
void olm_thread_cache_close_batch(olm_thread_cache_t *own);

/* Keeps a claimed block until the work on the set's queues is done. Needs the cache. */
static OLM_INLINE bool olm_thread_cache_defer(olm_thread_cache_t *own,
                                              const olm_queue_set_t *queues,
                                              const olm_block_t *block) {
  const olm_batch_t *batch = OLM_LOAD_RELAXED(own->batch);
  /* While the version stands no queue has a new epoch, so the batch's fences are still right. */
  bool is_open = batch && batch->slot_count < OLM_BATCH_SLOTS &&
                 own->batch_version == OLM_LOAD_ACQUIRE(queues->version);
  if (OLM_UNLIKELY(!is_open) && !olm_thread_cache_open_batch(own, queues))
    return false;
  own->unpolled_bytes += olm_batch_put(OLM_LOAD_RELAXED(own->batch), block);
  own->unpolled_frees++;
  return true;
}

/* Takes every thread's ranges and batch, and with `everything` its free slots too. */
void olm_thread_caches_drain(olm_caches_t *caches, bool everything);
/* Sends every call on the pool down the slow paths, or ends that. */
void olm_thread_caches_divert(olm_caches_t *caches, bool diverted);

void olm_thread_caches_start(void);
void olm_thread_caches_shut_down(void);
/* In a forked child, where no lock can be trusted: makes thread exit leave the caches alone. */
void olm_thread_caches_abandon(void);

#endif
