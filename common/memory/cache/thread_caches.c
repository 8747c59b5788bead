#include "memory/cache/thread_caches.h"

#include "base/system.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static olm_resident_t nobody;
_Thread_local olm_resident_t *olm_resident = &nobody;

static olm_mutex_t list_lock = OLM_MUTEX_INIT(OLM_RANK_CACHE_LISTS); /* guards the next three */
static LIST_HEAD(thread_list, olm_resident) running; /* a thread stays listed across shutdown */
static struct thread_list ended;
static unsigned residents[OLM_SHARDS];
static atomic_bool abandoned; /* relaxed */

/* Set once, by olm_thread_caches_start. */
static pthread_key_t exit_key;
static bool has_exit_key;
static bool has_barrier;

static bool membarrier(int command) {
  return syscall(SYS_membarrier, command, 0, 0) == 0;
}

/* If a sandbox has since forbidden the barrier, a sleep outlasts any processor's store buffer. */
static void run_barrier(void) {
  struct timespec left = {.tv_nsec = 10000000};
  if (has_barrier && !membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED))
    while (nanosleep(&left, &left) != 0) {
    }
}

static void await_outside(const olm_thread_cache_t *other) {
  for (unsigned round = 0; OLM_LOAD_ACQUIRE(other->resident->inside);)
    olm_back_off(&round);
}

void olm_thread_cache_await_exit(const olm_thread_cache_t *other) {
  run_barrier();
  await_outside(other);
}

void olm_thread_cache_close_batch(olm_thread_cache_t *own) {
  if (OLM_LOAD_RELAXED(own->batch))
    olm_deferred_add_batch(own->cache.shared->deferred, OLM_LOAD_RELAXED(own->batch));
  OLM_STORE_RELAXED(own->batch, NULL);
}

bool olm_thread_cache_open_batch(olm_thread_cache_t *own, const olm_queue_set_t *queues) {
  uint64_t version = OLM_LOAD_ACQUIRE(queues->version);
  olm_batch_t *batch = olm_calloc(1, sizeof *batch);
  if (!batch || !olm_queue_set_fences(queues, &batch->fences)) {
    olm_batch_destroy(batch);
    return false;
  }
  olm_thread_cache_close_batch(own);
  OLM_STORE_RELAXED(own->batch, batch);
  own->batch_version = version;
  return true;
}

static void flush(olm_thread_cache_t *own, bool everything) {
  olm_lock(&own->cache.lock);
  olm_thread_cache_close_batch(own);
  olm_cache_flush_ranges(&own->cache, true);
  if (everything)
    olm_cache_flush_slots(&own->cache, 0);
  olm_unlock(&own->cache.lock);
}

static void on_thread_exit(void *argument) {
  olm_resident_t *thread = argument;
  if (OLM_LOAD_RELAXED(abandoned))
    return;
  olm_resident = &nobody;
  olm_mutex_lock(&list_lock);
  for (olm_thread_cache_t *own = thread->first; own; own = own->next_of_thread)
    flush(own, true);
  residents[thread->shard]--;
  LIST_REMOVE(thread, link);
  if (thread->first)
    LIST_INSERT_HEAD(&ended, thread, link);
  else
    olm_table_unmap(thread, sizeof *thread);
  olm_mutex_unlock(&list_lock);
}

/* Registering takes some 10 ms once the process has a second thread, and no time before. */
__attribute__((constructor)) static void register_early(void) {
  (void)membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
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

static olm_resident_t *create_thread(void) {
  olm_resident_t *thread = olm_table_map(sizeof *thread);
  for (unsigned shard = 1; thread && shard < OLM_SHARDS; shard++)
    if (residents[shard] < residents[thread->shard])
      thread->shard = shard;
  return thread;
}

static olm_resident_t *this_thread(void) {
  OLM_ASSERT_HELD(&list_lock);
  if (olm_resident != &nobody)
    return olm_resident;
  if (!has_exit_key)
    return NULL;
  olm_resident_t *thread = LIST_FIRST(&ended);
  if (thread)
    LIST_REMOVE(thread, link);
  else if (!(thread = create_thread()))
    return NULL;
  if (pthread_setspecific(exit_key, thread) != 0) {
    LIST_INSERT_HEAD(&ended, thread, link);
    return NULL;
  }
  residents[thread->shard]++;
  LIST_INSERT_HEAD(&running, thread, link);
  olm_resident = thread;
  return thread;
}

static void set_open(olm_thread_cache_t *other, bool is_open) {
  const olm_caches_t *caches = other->cache.shared;
  is_open = is_open && has_barrier && !OLM_LOAD_RELAXED(caches->diverted);
  OLM_STORE_RELEASE(other->resident->open[caches->index], is_open ? other : NULL);
}

static void add_cache(olm_resident_t *thread, olm_caches_t *caches) {
  olm_thread_cache_t *own = olm_calloc_lines(sizeof *own);
  if (!own)
    return;
  olm_cache_init(&own->cache, caches, thread->shard, NULL);
  own->resident = thread;
  set_open(own, true);
  own->next_of_thread = thread->first;
  thread->first = thread->all[caches->index] = own;
  olm_live_enlist(&caches->live, &own->tally);
}

olm_thread_cache_t *olm_thread_cache(olm_caches_t *caches) {
  if (OLM_LIKELY(olm_resident->all[caches->index]))
    return olm_resident->all[caches->index];
  olm_mutex_lock(&list_lock);
  olm_resident_t *thread = this_thread();
  if (thread && !thread->all[caches->index])
    add_cache(thread, caches);
  olm_mutex_unlock(&list_lock);
  return olm_resident->all[caches->index];
}

/* Visits a pool's: start with null. */
static olm_thread_cache_t *next_cache(const olm_caches_t *caches, const olm_thread_cache_t *last) {
  olm_tally_t *tally = last ? last->tally.next : OLM_LOAD_ACQUIRE(caches->live.tallies);
  return tally ? OLM_CONTAINER_OF(tally, olm_thread_cache_t, tally) : NULL;
}

void olm_thread_caches_drain(olm_caches_t *caches, bool everything) {
  const olm_thread_cache_t *own = olm_resident->all[caches->index];
  bool needs_barrier = false;
  olm_mutex_lock(&list_lock);
  for (olm_thread_cache_t *other = NULL; (other = next_cache(caches, other));) {
    if (everything || olm_cache_has_ranges(&other->cache) || OLM_LOAD_RELAXED(other->batch))
      set_open(other, false);
    /* One that a diversion has closed may still look open to its thread. */
    needs_barrier |= other != own && !olm_thread_cache_is_open(other);
  }
  if (needs_barrier)
    run_barrier();
  for (olm_thread_cache_t *other = NULL; (other = next_cache(caches, other));) {
    if (olm_thread_cache_is_open(other))
      continue;
    await_outside(other);
    flush(other, everything);
    set_open(other, true);
  }
  olm_mutex_unlock(&list_lock);
}

void olm_thread_caches_divert(olm_caches_t *caches, bool diverted) {
  olm_mutex_lock(&list_lock);
  OLM_STORE_RELAXED(caches->diverted, diverted);
  for (olm_thread_cache_t *other = NULL; (other = next_cache(caches, other));)
    set_open(other, true);
  olm_mutex_unlock(&list_lock);
}

static void destroy_caches(olm_resident_t *thread) {
  for (olm_thread_cache_t *own; (own = thread->first); olm_free(own)) {
    thread->first = own->next_of_thread;
    thread->all[own->cache.shared->index] = NULL;
    set_open(own, false);
    olm_batch_destroy(OLM_LOAD_RELAXED(own->batch));
    olm_cache_destroy(&own->cache);
  }
}

void olm_thread_caches_shut_down(void) {
  olm_mutex_lock(&list_lock);
  for (olm_resident_t *thread = LIST_FIRST(&running); thread; thread = LIST_NEXT(thread, link))
    destroy_caches(thread);
  for (olm_resident_t *thread; (thread = LIST_FIRST(&ended));
       olm_table_unmap(thread, sizeof *thread)) {
    destroy_caches(thread);
    LIST_REMOVE(thread, link);
  }
  olm_mutex_unlock(&list_lock);
}

void olm_thread_caches_abandon(void) {
  OLM_STORE_RELAXED(abandoned, true);
}
