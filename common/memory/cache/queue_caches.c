#include "memory/cache/queue_caches.h"

#include "base/system.h"
#include "timeline/fence.h"

#include <stdlib.h>

/* A queue that is allocating keeps no larger magazine of finished slots. */
enum { SPARED_BYTES = 512 << 10 };
/* Revoking a bias costs as much as this many uses of the lock. */
enum { STREAK_FOR_BIAS = 512 };

/* A fence costs about as much as twenty allocations. So one covers a share of the pool and many
 * frees, though fewer if others are waiting for the memory, or if that is very much. */
enum { TENDINGS_IN_POOL = 64, LEAST_TO_TEND = 256 << 10, MOST_OVERDUE = 256 << 20 };
enum { FREES_ALONE = 96, FREES_IF_WANTED = 8, WANTED_FOR = 256 };

static olm_mutex_t creation_lock = OLM_MUTEX_INIT(OLM_RANK_CACHE_LISTS);

static const olm_account_t *account_of(const olm_queue_cache_t *queue) {
  return queue->cache.shared->arenas->first.account;
}

static size_t tending_interval(const olm_queue_cache_t *queue) {
  return olm_max(OLM_LOAD_RELAXED(account_of(queue)->reserved) / TENDINGS_IN_POOL, LEAST_TO_TEND);
}

static void schedule_tending(olm_queue_cache_t *queue) {
  bool is_limited = olm_account_is_limited(account_of(queue));
  queue->bytes_to_tending = (int64_t)tending_interval(queue) - 1;
  queue->frees_to_tending = queue->wanted_for ? FREES_IF_WANTED : FREES_ALONE;
  queue->most_overdue_bytes =
      queue->grown_bytes || (is_limited && queue->wanted_for) ? 0 : MOST_OVERDUE;
}

static olm_queue_cache_t *create(olm_caches_t *caches, olm_timeline_t *timeline) {
  olm_queue_cache_t *queue = olm_calloc_lines(sizeof *queue);
  /* Shards go downwards from the last, as those of threads go upwards from the first. */
  if (!queue || !olm_cache_init(&queue->cache, caches, -timeline->index % OLM_SHARDS, timeline)) {
    olm_free(queue);
    return NULL;
  }
  queue->streak = STREAK_FOR_BIAS;
  queue->seen_completed = OLM_LOAD_RELAXED(timeline->completed);
  schedule_tending(queue);
  queue->older = caches->newest_of_queue;
  caches->newest_of_queue = queue;
  return queue;
}

olm_queue_cache_t *olm_queue_cache(olm_caches_t *caches, olm_timeline_t *timeline) {
  olm_queue_cache_t *queue = olm_queue_cache_find(caches, timeline);
  if (OLM_LIKELY(queue))
    return queue;
  olm_mutex_lock(&creation_lock);
  if (!OLM_LOAD_RELAXED(caches->by_queue))
    OLM_STORE_RELEASE(caches->by_queue, olm_table_map(sizeof(olm_queue_table_t)));
  olm_queue_table_t *table = OLM_LOAD_RELAXED(caches->by_queue);
  queue = olm_queue_cache_find(caches, timeline);
  if (table && !queue) {
    queue = create(caches, timeline);
    OLM_STORE_RELEASE(table->caches[timeline->index], queue);
    if (timeline->index >= OLM_LOAD_RELAXED(table->end))
      OLM_STORE_RELEASE(table->end, timeline->index + 1);
  }
  olm_mutex_unlock(&creation_lock);
  return queue;
}

static void set_active(olm_queue_cache_t *queue, bool is_active) {
  uint32_t index = queue->cache.timeline->index;
  olm_queue_table_t *table = OLM_LOAD_RELAXED(queue->cache.shared->by_queue);
  if (queue->is_active != is_active)
    atomic_fetch_xor(&table->active[index / 64], (uint64_t)1 << index % 64);
  queue->is_active = is_active;
}

/* Gives the calling thread's cache, if it has one. */
static olm_thread_cache_t *seize(olm_queue_cache_t *queue) {
  olm_thread_cache_t *own = olm_resident->all[queue->cache.shared->index];
  olm_lock(&queue->cache.lock);
  olm_thread_cache_t *owner = OLM_LOAD_RELAXED(queue->owner);
  if (owner && owner != own) {
    atomic_store(&queue->owner, NULL);
    olm_thread_cache_await_exit(owner);
    queue->streak = 0;
  }
  return own;
}

void olm_queue_cache_lock(olm_queue_cache_t *queue) {
  olm_thread_cache_t *own = seize(queue);
  set_active(queue, true);
  if (queue->last_user && queue->last_user != own)
    queue->streak = 0;
  queue->last_user = own;
  if (queue->streak < STREAK_FOR_BIAS)
    queue->streak++;
  else if (own && olm_thread_cache_is_open(own))
    OLM_STORE_RELAXED(queue->owner, own);
}

static bool may_move(olm_fence_t fence, const olm_free_list_t *taker) {
  return olm_fence_passed(fence) || (taker && olm_timeline_happens_after(taker->timeline, fence));
}

/* A range that moves merges only with ranges outside this list. Gives the bytes that stay. */
static size_t sweep_list(olm_free_list_t *list, olm_free_list_t *taker, bool thoroughly) {
  olm_arena_t *arena = list->arena;
  olm_lock(&arena->lock);
  /* So that a stalled queue's ranges are not looked at over and over. */
  if (thoroughly || may_move((olm_fence_t){list->timeline, list->first_epoch}, taker)) {
    uint64_t first = UINT64_MAX;
    for (const olm_bins_t *bins = list->bins; bins < list->bins + OLM_HEAP_COUNT; bins++) {
      for (olm_range_t *range = olm_bins_from(bins, 0), *next; range; range = next) {
        next = olm_bins_after(bins, range);
        olm_fence_t fence = {list->timeline, range->epoch};
        if (olm_fence_passed(fence))
          olm_range_move(range, &arena->idle, 0);
        else if (taker && olm_timeline_happens_after(taker->timeline, fence))
          olm_range_move(range, taker, olm_timeline_free_fence(taker->timeline).epoch);
        else
          first = olm_min(first, fence.epoch);
      }
    }
    list->first_epoch = first == UINT64_MAX ? 0 : first;
  }
  size_t bytes = list->bytes;
  olm_unlock(&arena->lock);
  return bytes;
}

/* Needs the cache. It leaves the list `kept` alone, and gives the bytes that stay in the others. */
static size_t sweep_lists(olm_cache_t *cache, const olm_free_list_t *kept, olm_cache_t *taker,
                          bool thoroughly) {
  size_t bytes = 0;
  for (unsigned index = 0; index < OLM_MAX_ARENAS; index++) {
    olm_free_list_t *list = OLM_LOAD_RELAXED(cache->lists[index]);
    if (list && list != kept)
      bytes += sweep_list(list, taker ? OLM_LOAD_ACQUIRE(taker->lists[index]) : NULL, thoroughly);
  }
  return bytes;
}

/* Needs the cache. Another that has run short wants its memory, unless its queue stands still. */
static void note_wanted(olm_queue_cache_t *queue) {
  uint64_t completed = OLM_LOAD_RELAXED(queue->cache.timeline->completed);
  if (completed != queue->seen_completed ||
      completed >= OLM_LOAD_RELAXED(queue->cache.timeline->latest))
    queue->wanted_for = WANTED_FOR;
  queue->seen_completed = completed;
}

/* Needs the cache. That stays so while queues take turns to be tended in one arena. */
static bool is_wanted(olm_queue_cache_t *queue) {
  const olm_free_list_t *list = queue->cache.pending;
  const olm_free_list_t *last = OLM_LOAD_RELAXED(list->arena->last_tended);
  if (last != list)
    OLM_STORE_RELAXED(list->arena->last_tended, list);
  if (queue->wanted_for > 0)
    queue->wanted_for = last == list ? queue->wanted_for - 1 : WANTED_FOR;
  return queue->wanted_for > 0;
}

static void give_up_finished(olm_queue_cache_t *queue, size_t spared_bytes, bool thoroughly) {
  seize(queue);
  olm_cache_flush_slots(&queue->cache, spared_bytes);
  olm_cache_flush_ranges(&queue->cache, false);
  sweep_lists(&queue->cache, NULL, NULL, thoroughly);
  olm_unlock(&queue->cache.lock);
}

OLM_NOINLINE void olm_queue_cache_tend(olm_queue_cache_t *queue) {
  olm_cache_t *cache = &queue->cache;
  olm_timeline_t *timeline = cache->timeline;
  seize(queue);
  bool wanted = is_wanted(queue);
  size_t freed = tending_interval(queue) + (size_t)labs(queue->bytes_to_tending);
  queue->grown_bytes = olm_subtract(queue->grown_bytes, freed);
  schedule_tending(queue);
  olm_unlock(&cache->lock);

  /* Whoever needs a fence on a private stream can record it then. */
  if (wanted || !olm_timeline_is(timeline, OLM_TIMELINE_PRIVATE))
    olm_fence_progress(olm_timeline_last_free(timeline), OLM_TOUCH_NAMED,
                       &cache->shared->arenas->first.account->calls);
  if (wanted)
    give_up_finished(queue, SPARED_BYTES, false);
}

void olm_queue_cache_give_up_finished(olm_queue_cache_t *queue) {
  give_up_finished(queue, 0, true);
}

/* A stream that lives briefly is never named again, so it must fence what it frees at once. */
void olm_queue_cache_note_growth(olm_queue_cache_t *queue, size_t bytes) {
  seize(queue);
  set_active(queue, true); /* a failed search may have put a range back */
  queue->grown_bytes += bytes;
  if (bytes)
    queue->most_overdue_bytes = 0;
  olm_unlock(&queue->cache.lock);
}

olm_queue_cache_t *olm_queue_caches_next(const olm_caches_t *caches,
                                         const olm_queue_cache_t *last) {
  olm_queue_table_t *table = OLM_LOAD_ACQUIRE(caches->by_queue);
  uint32_t end = table ? OLM_LOAD_ACQUIRE(table->end) : 0;
  for (uint32_t index = last ? last->cache.timeline->index + 1 : 0; index < end;
       index = (index | 63) + 1) {
    uint64_t bits = OLM_LOAD_ACQUIRE(table->active[index / 64]) >> index % 64;
    if (bits)
      return OLM_LOAD_ACQUIRE(table->caches[index + (uint32_t)__builtin_ctzll(bits)]);
  }
  return NULL;
}

/* Asking this revokes no bias. */
static bool is_elsewhere(const olm_queue_cache_t *queue, const olm_arena_t *arena) {
  if (!arena || OLM_LOAD_ACQUIRE(queue->cache.arena) == arena)
    return false;
  olm_free_list_t *list = olm_cache_list(&queue->cache, arena);
  if (!list)
    return true;
  olm_lock(&list->arena->lock);
  bool is_empty = list->bytes == 0;
  olm_unlock(&list->arena->lock);
  return is_empty;
}

/* Needs the cache. Gives the bytes that stay. */
static size_t sweep_other(olm_queue_cache_t *queue, olm_cache_t *taker, bool thoroughly) {
  olm_cache_t *cache = &queue->cache;
  olm_cache_flush_slots(cache, 0);
  olm_cache_flush_ranges(cache, false);
  size_t bytes = sweep_lists(cache, NULL, taker, thoroughly) + olm_cache_bytes(cache);
  if (!thoroughly)
    note_wanted(queue);
  if (bytes == 0 && olm_fence_passed(olm_timeline_last_free(cache->timeline))) {
    /* Its next user must come by the lock, and make it active again. */
    OLM_STORE_RELAXED(queue->owner, NULL);
    set_active(queue, false);
  }
  return bytes;
}

olm_queued_bytes_t olm_queue_caches_sweep(olm_caches_t *caches, olm_queue_cache_t *taker,
                                          const olm_arena_t *only, bool thoroughly) {
  olm_queued_bytes_t left = {0};
  for (olm_queue_cache_t *queue = NULL; (queue = olm_queue_caches_next(caches, queue));) {
    if (queue == taker || is_elsewhere(queue, only))
      continue;
    seize(queue);
    size_t bytes = sweep_other(queue, taker ? &taker->cache : NULL, thoroughly);
    olm_unlock(&queue->cache.lock);
    bool is_graph = olm_timeline_is(queue->cache.timeline, OLM_TIMELINE_GRAPH);
    *(is_graph ? &left.in_graphs : &left.on_queues) += bytes;
  }
  if (taker) {
    seize(taker);
    set_active(taker, true); /* it may have been handed ranges */
    olm_cache_flush_slots(&taker->cache, SPARED_BYTES);
    olm_cache_flush_ranges(&taker->cache, true);
    sweep_lists(&taker->cache, taker->cache.pending, NULL, thoroughly);
    olm_free_list_t *kept = taker->cache.pending;
    olm_lock(&kept->arena->lock);
    left.on_taker = olm_timeline_is(kept->timeline, OLM_TIMELINE_GRAPH) ? 0 : kept->bytes;
    olm_unlock(&kept->arena->lock);
    olm_unlock(&taker->cache.lock);
  }
  return left;
}

static uint64_t last_epoch_of(olm_free_list_t *list, bool held_only) {
  olm_lock(&list->arena->lock);
  uint64_t epoch = held_only && list->bytes == 0 ? 0 : list->last_epoch;
  olm_unlock(&list->arena->lock);
  return epoch;
}

void olm_queue_caches_fences(olm_caches_t *caches, const olm_arena_t *only, bool held_only,
                             olm_fence_set_t *fences) {
  for (olm_queue_cache_t *queue = NULL; (queue = olm_queue_caches_next(caches, queue));) {
    olm_cache_t *cache = &queue->cache;
    if (olm_fence_passed(olm_timeline_last_free(cache->timeline)) || is_elsewhere(queue, only))
      continue;
    seize(queue);
    uint64_t epoch = olm_cache_last_epoch(cache);
    for (unsigned index = 0; index < OLM_MAX_ARENAS; index++) {
      olm_free_list_t *list = OLM_LOAD_RELAXED(cache->lists[index]);
      epoch = olm_max(epoch, list ? last_epoch_of(list, held_only) : 0);
    }
    olm_unlock(&cache->lock);
    olm_fence_set_add(fences, (olm_fence_t){cache->timeline, epoch});
  }
}

void olm_queue_caches_destroy(olm_caches_t *caches) {
  for (olm_queue_cache_t *queue; (queue = caches->newest_of_queue); olm_free(queue)) {
    caches->newest_of_queue = queue->older;
    olm_cache_destroy(&queue->cache);
  }
  olm_queue_table_t *table = OLM_LOAD_RELAXED(caches->by_queue);
  if (table)
    olm_table_unmap(table, sizeof *table);
}
