/* The threads that have caches: making a cache, draining it from outside, and thread exit. */
#include "memory/cache.h"
#include "memory/memory.h"
#include "memory/parking.h"
#include "memory/slab.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A shelf holds about this many bytes, within the two counts. */
enum { SHELF_BYTES = 128 << 10, FEWEST_SLOTS = 8, MOST_SLOTS = 64 };

typedef struct thread {
  olm_cache_t *caches[OLM_MAX_POOLS]; /* first, so that olm_thread_caches leads to the rest */
  unsigned home;
  struct thread *previous; /* under list_lock */
  struct thread *next;
} thread_t;

static olm_cache_t *no_caches[OLM_MAX_POOLS];
_Thread_local olm_cache_t **olm_thread_caches = no_caches;

static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static thread_t *threads;             /* under list_lock; a thread stays listed across shutdown */
static unsigned residents[OLM_HOMES]; /* likewise */
static atomic_bool abandoned;

/* Set once, by olm_caches_start. */
static pthread_key_t exit_key;
static bool has_exit_key;
static bool has_barrier;

static bool membarrier(int command) {
  return syscall(SYS_membarrier, command, 0, 0) == 0;
}

static size_t shelf_size(unsigned size_class) {
  return olm_min(olm_max(SHELF_BYTES / olm_class_size(size_class), FEWEST_SLOTS), MOST_SLOTS);
}

static void empty(olm_cache_t *cache, bool everything) {
  olm_cache_put_block(cache, NULL);
  if (OLM_LOAD_RELAXED(cache->parked))
    olm_parking_add(cache->pool, OLM_LOAD_RELAXED(cache->parked));
  OLM_STORE_RELAXED(cache->parked, NULL);
  if (!everything)
    return;
  for (olm_shelf_t *shelf = cache->shelves; shelf < cache->shelves + OLM_CLASS_COUNT; shelf++) {
    olm_slabs_give(cache->pool, shelf->bottom, (size_t)(shelf->top - shelf->bottom));
    shelf->top = shelf->bottom;
  }
}

static void on_thread_exit(void *argument) {
  thread_t *thread = argument;
  if (OLM_LOAD_RELAXED(abandoned))
    return;
  olm_thread_caches = no_caches;
  pthread_mutex_lock(&list_lock);
  for (int index = 0; index < OLM_MAX_POOLS; index++) {
    olm_cache_t *cache = thread->caches[index];
    if (!cache)
      continue;
    empty(cache, true);
    olm_tally_add_shared(&cache->pool->tally, OLM_LOAD_RELAXED(cache->tally.bytes),
                         OLM_LOAD_RELAXED(cache->tally.blocks));
    olm_free(cache);
  }
  residents[thread->home]--;
  *(thread->previous ? &thread->previous->next : &threads) = thread->next;
  if (thread->next)
    thread->next->previous = thread->previous;
  pthread_mutex_unlock(&list_lock);
  olm_free(thread);
}

static void start_once(void) {
  has_exit_key = pthread_key_create(&exit_key, on_thread_exit) == 0;
  has_barrier = membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) &&
                membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
}

void olm_caches_start(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, start_once);
}

static bool enlist_thread(void) {
  if (olm_thread_caches != no_caches)
    return true;
  thread_t *thread = has_exit_key ? olm_calloc(1, sizeof *thread) : NULL;
  if (!thread || pthread_setspecific(exit_key, thread) != 0) {
    olm_free(thread);
    return false;
  }
  pthread_mutex_lock(&list_lock);
  for (unsigned home = 1; home < OLM_HOMES; home++)
    if (residents[home] < residents[thread->home])
      thread->home = home;
  residents[thread->home]++;
  thread->next = threads;
  if (threads)
    threads->previous = thread;
  threads = thread;
  pthread_mutex_unlock(&list_lock);
  olm_thread_caches = thread->caches;
  return true;
}

unsigned olm_thread_home(void) {
  return olm_thread_caches == no_caches ? 0 : ((const thread_t *)olm_thread_caches)->home;
}

static olm_cache_t *create_cache(olm_pool_t *pool) {
  size_t slot_count = 0;
  for (unsigned size_class = 0; size_class < OLM_CLASS_COUNT; size_class++)
    slot_count += shelf_size(size_class);
  olm_cache_t *cache =
      enlist_thread() ? olm_calloc_lines(sizeof *cache + slot_count * sizeof(olm_slot_t)) : NULL;
  if (!cache)
    return NULL;
  cache->pool = pool;
  cache->home = olm_thread_home();
  OLM_STORE_RELAXED(cache->claimed, !has_barrier);
  olm_slot_t *bottom = cache->slots;
  for (unsigned size_class = 0; size_class < OLM_CLASS_COUNT; size_class++) {
    cache->shelves[size_class] = (olm_shelf_t){bottom, bottom, bottom + shelf_size(size_class)};
    bottom = cache->shelves[size_class].end;
  }
  pthread_mutex_lock(&list_lock);
  olm_thread_caches[pool->index] = cache;
  pthread_mutex_unlock(&list_lock);
  return cache;
}

olm_cache_t *olm_cache_lock(olm_pool_t *pool) {
  olm_cache_t *cache = olm_thread_caches[pool->index];
  if (!cache)
    cache = create_cache(pool);
  if (cache)
    olm_lock(&cache->lock);
  return cache;
}

static void drain(olm_cache_t *cache, bool everything) {
  bool own = cache == olm_thread_caches[cache->pool->index];
  olm_lock(&cache->lock);
  if (own || !has_barrier) {
    empty(cache, everything);
  } else {
    atomic_store(&cache->claimed, true);
    /* If a sandbox has since forbidden the barrier, the owner cannot be kept out. */
    if (membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED)) {
      for (unsigned round = 0; OLM_LOAD_ACQUIRE(cache->inside);)
        olm_back_off(&round);
      empty(cache, everything);
    }
    OLM_STORE_RELEASE(cache->claimed, false);
  }
  olm_unlock(&cache->lock);
}

void olm_caches_drain(olm_pool_t *pool, bool everything) {
  pthread_mutex_lock(&list_lock);
  for (thread_t *thread = threads; thread; thread = thread->next) {
    olm_cache_t *cache = thread->caches[pool->index];
    if (cache && (everything || OLM_LOAD_RELAXED(cache->hot) || OLM_LOAD_RELAXED(cache->parked)))
      drain(cache, everything);
  }
  pthread_mutex_unlock(&list_lock);
}

void olm_caches_sum(olm_pool_t *pool, olm_tally_t *sum) {
  pthread_mutex_lock(&list_lock);
  olm_tally_add(sum, OLM_LOAD_RELAXED(pool->tally.bytes), OLM_LOAD_RELAXED(pool->tally.blocks));
  for (const thread_t *thread = threads; thread; thread = thread->next) {
    olm_cache_t *cache = thread->caches[pool->index];
    if (cache)
      olm_tally_add(sum, OLM_LOAD_RELAXED(cache->tally.bytes),
                    OLM_LOAD_RELAXED(cache->tally.blocks));
  }
  pthread_mutex_unlock(&list_lock);
}

void olm_caches_shut_down(void) {
  pthread_mutex_lock(&list_lock);
  for (thread_t *thread = threads; thread; thread = thread->next) {
    for (int index = 0; index < OLM_MAX_POOLS; index++) {
      olm_cache_t *cache = thread->caches[index];
      if (cache)
        olm_batch_free(OLM_LOAD_RELAXED(cache->parked));
      olm_free(cache);
      thread->caches[index] = NULL;
    }
  }
  pthread_mutex_unlock(&list_lock);
}

void olm_memory_abandon(void) {
  OLM_STORE_RELAXED(abandoned, true);
}
