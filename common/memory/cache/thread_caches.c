#include "memory/cache/thread_caches.h"

#include "base/system.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef struct thread {
  olm_cache_t *caches[OLM_MAX_POOLS]; /* first, so that olm_thread_caches leads to the rest */
  unsigned shard;
  LIST_ENTRY(thread) link; /* under list_lock */
} thread_t;

static olm_cache_t *no_caches[OLM_MAX_POOLS];
_Thread_local olm_cache_t **olm_thread_caches = no_caches;

static olm_mutex_t list_lock = OLM_MUTEX_INIT(OLM_RANK_CACHE_LISTS);
static LIST_HEAD(, thread) threads;    /* under list_lock; a thread stays listed across shutdown */
static unsigned residents[OLM_SHARDS]; /* likewise */
static atomic_bool abandoned;

/* Set once, by olm_thread_caches_start. */
static pthread_key_t exit_key;
static bool has_exit_key;
static bool has_barrier;

static bool membarrier(int command) {
  return syscall(SYS_membarrier, command, 0, 0) == 0;
}

static void flush(olm_cache_t *cache, bool everything) {
  olm_cache_flush_ranges(cache, true);
  if (everything)
    olm_cache_flush_slots(cache, 0);
}

static void on_thread_exit(void *argument) {
  thread_t *thread = argument;
  if (OLM_LOAD_RELAXED(abandoned))
    return;
  olm_thread_caches = no_caches;
  olm_mutex_lock(&list_lock);
  for (int index = 0; index < OLM_MAX_POOLS; index++) {
    olm_cache_t *cache = thread->caches[index];
    if (!cache)
      continue;
    flush(cache, true);
    olm_counters_add_shared(&cache->shared->counters, OLM_LOAD_RELAXED(cache->counters.bytes),
                            OLM_LOAD_RELAXED(cache->counters.blocks));
    olm_cache_destroy(cache);
  }
  residents[thread->shard]--;
  LIST_REMOVE(thread, link);
  olm_mutex_unlock(&list_lock);
  olm_free(thread);
}

static void start_once(void) {
  has_exit_key = pthread_key_create(&exit_key, on_thread_exit) == 0;
  has_barrier = membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) &&
                membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
}

void olm_thread_caches_start(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, start_once);
}

static bool register_thread(void) {
  if (olm_thread_caches != no_caches)
    return true;
  thread_t *thread = has_exit_key ? olm_calloc(1, sizeof *thread) : NULL;
  if (!thread || pthread_setspecific(exit_key, thread) != 0) {
    olm_free(thread);
    return false;
  }
  olm_mutex_lock(&list_lock);
  for (unsigned shard = 1; shard < OLM_SHARDS; shard++)
    if (residents[shard] < residents[thread->shard])
      thread->shard = shard;
  residents[thread->shard]++;
  LIST_INSERT_HEAD(&threads, thread, link);
  olm_mutex_unlock(&list_lock);
  olm_thread_caches = thread->caches;
  return true;
}

unsigned olm_thread_cache_shard(void) {
  return olm_thread_caches == no_caches ? 0 : ((const thread_t *)olm_thread_caches)->shard;
}

static olm_cache_t *create_cache(olm_caches_t *caches) {
  olm_cache_t *cache =
      register_thread() ? olm_cache_create(caches, olm_thread_cache_shard(), NULL) : NULL;
  if (!cache)
    return NULL;
  OLM_STORE_RELAXED(cache->claimed, !has_barrier);
  olm_mutex_lock(&list_lock);
  olm_thread_caches[caches->index] = cache;
  olm_mutex_unlock(&list_lock);
  return cache;
}

olm_cache_t *olm_thread_cache_lock(olm_caches_t *caches) {
  olm_cache_t *cache = olm_thread_caches[caches->index];
  if (!cache)
    cache = create_cache(caches);
  if (cache)
    olm_lock(&cache->lock);
  return cache;
}

static void drain(olm_cache_t *cache, bool everything) {
  bool own = cache == olm_thread_caches[cache->shared->index];
  olm_lock(&cache->lock);
  if (own || !has_barrier) {
    flush(cache, everything);
  } else {
    atomic_store(&cache->claimed, true);
    /* If a sandbox has since forbidden the barrier, the owner cannot be kept out. */
    if (membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED)) {
      for (unsigned round = 0; OLM_LOAD_ACQUIRE(cache->inside);)
        olm_back_off(&round);
      flush(cache, everything);
    }
    OLM_STORE_RELEASE(cache->claimed, false);
  }
  olm_unlock(&cache->lock);
}

void olm_thread_caches_drain(olm_caches_t *caches, bool everything) {
  olm_mutex_lock(&list_lock);
  for (thread_t *thread = LIST_FIRST(&threads); thread; thread = LIST_NEXT(thread, link)) {
    olm_cache_t *cache = thread->caches[caches->index];
    if (cache &&
        (everything || OLM_LOAD_RELAXED(cache->last_freed) || OLM_LOAD_RELAXED(cache->batch)))
      drain(cache, everything);
  }
  olm_mutex_unlock(&list_lock);
}

void olm_thread_caches_sum(olm_caches_t *caches, olm_counters_t *sum) {
  olm_mutex_lock(&list_lock);
  olm_counters_add(sum, OLM_LOAD_RELAXED(caches->counters.bytes),
                   OLM_LOAD_RELAXED(caches->counters.blocks));
  for (const thread_t *thread = LIST_FIRST(&threads); thread; thread = LIST_NEXT(thread, link)) {
    olm_cache_t *cache = thread->caches[caches->index];
    if (cache)
      olm_counters_add(sum, OLM_LOAD_RELAXED(cache->counters.bytes),
                       OLM_LOAD_RELAXED(cache->counters.blocks));
  }
  olm_mutex_unlock(&list_lock);
}

void olm_thread_caches_shut_down(void) {
  olm_mutex_lock(&list_lock);
  for (thread_t *thread = LIST_FIRST(&threads); thread; thread = LIST_NEXT(thread, link)) {
    for (int index = 0; index < OLM_MAX_POOLS; index++) {
      olm_cache_destroy(thread->caches[index]);
      thread->caches[index] = NULL;
    }
  }
  olm_mutex_unlock(&list_lock);
}

void olm_thread_caches_abandon(void) {
  OLM_STORE_RELAXED(abandoned, true);
}
