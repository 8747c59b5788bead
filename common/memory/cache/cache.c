#include "memory/cache/cache.h"

#include "base/system.h"
#include "memory/heap/policy.h"

#include <string.h>

/* A magazine starts with room for about this many bytes, within the two counts. */
enum { MAGAZINE_BYTES = 128 << 10, FEWEST_SLOTS = 8, MOST_SLOTS = 64 };
/* A cache moves to another arena once it has found its own locked one time in eight, for a while.
 */
enum { CONTENTION_STEP = 8, CONTENTION_TO_MOVE = 512 };

static size_t magazine_size(unsigned size_class) {
  return olm_min(olm_max(MAGAZINE_BYTES / olm_class_size(size_class), FEWEST_SLOTS), MOST_SLOTS);
}

static size_t count_of(const olm_magazine_t *magazine) {
  return (size_t)(magazine->top - magazine->bottom);
}

/* A queue's list in the arena, made if need be. Null means no host memory. */
static olm_free_list_t *list_in(olm_cache_t *cache, olm_arena_t *arena) {
  olm_free_list_t *list = OLM_LOAD_RELAXED(cache->lists[arena->index]);
  if (list || !(list = olm_calloc_lines(sizeof *list)))
    return list;
  list->timeline = cache->timeline;
  list->arena = arena;
  OLM_STORE_RELEASE(cache->lists[arena->index], list);
  return list;
}

static bool move_to(olm_cache_t *cache, olm_arena_t *arena) {
  olm_free_list_t *list = cache->timeline ? list_in(cache, arena) : NULL;
  if (cache->timeline && !list)
    return false;
  cache->pending = list;
  OLM_STORE_RELEASE(cache->arena, arena);
  return true;
}

bool olm_cache_init(olm_cache_t *cache, olm_caches_t *shared, unsigned shard,
                    olm_timeline_t *timeline) {
  cache->lock.rank = OLM_RANK_CACHE;
  cache->shared = shared;
  cache->timeline = timeline;
  cache->shard = shard;
  for (size_t size = OLM_MIN_ALIGNMENT; size <= OLM_SMALL_MAX; size += OLM_MIN_ALIGNMENT)
    cache->by_size[(size - 1) / OLM_MIN_ALIGNMENT] =
        &cache->magazines[size <= shared->small_max ? olm_class_of(size) : OLM_CLASS_COUNT];
  return move_to(cache, &shared->arenas->first);
}

void olm_cache_destroy(olm_cache_t *cache) {
  for (unsigned size_class = 0; size_class < OLM_CLASS_COUNT; size_class++)
    olm_free(cache->magazines[size_class].bottom);
  for (unsigned index = 0; index < OLM_MAX_ARENAS; index++)
    olm_free(OLM_LOAD_RELAXED(cache->lists[index]));
}

static bool enlarge(olm_magazine_t *magazine, unsigned size_class) {
  size_t count = count_of(magazine);
  size_t capacity = olm_max(2 * count, magazine_size(size_class));
  /* Not by realloc: a line shared with another cache's magazine would slow both. */
  olm_slot_t *slots = olm_calloc_lines(capacity * sizeof *slots);
  if (!slots)
    return false;
  if (magazine->bottom)
    memcpy(slots, magazine->bottom, count * sizeof *slots);
  olm_free(magazine->bottom);
  *magazine = (olm_magazine_t){slots + count, slots, slots + capacity};
  return true;
}

static void free_oldest(olm_magazine_t *magazine, size_t count) {
  olm_slots_free(magazine->bottom, count);
  magazine->top -= count;
  memmove(magazine->bottom, magazine->bottom + count, count_of(magazine) * sizeof(olm_slot_t));
}

bool olm_cache_refill(olm_cache_t *cache, unsigned size_class) {
  olm_magazine_t *magazine = &cache->magazines[size_class];
  if (!magazine->bottom && !enlarge(magazine, size_class))
    return false;
  olm_deferred_collect(cache->shared->deferred);
  magazine->top += olm_slabs_take(cache->shared->slabs, size_class, cache->shard, magazine->bottom,
                                  magazine_size(size_class) / 2);
  return magazine->top != magazine->bottom;
}

bool olm_cache_make_room(olm_cache_t *cache, unsigned size_class) {
  olm_magazine_t *magazine = &cache->magazines[size_class];
  if (!magazine->bottom || cache->timeline)
    return enlarge(magazine, size_class);
  /* The older half goes, or it would pin its slabs for ever. */
  free_oldest(magazine, count_of(magazine) / 2);
  return true;
}

void olm_cache_flush_slots(olm_cache_t *cache, size_t spared_bytes) {
  uint64_t completed = cache->timeline ? OLM_LOAD_ACQUIRE(cache->timeline->completed) : UINT64_MAX;
  for (unsigned size_class = 0; size_class < OLM_CLASS_COUNT; size_class++) {
    olm_magazine_t *magazine = &cache->magazines[size_class];
    if (count_of(magazine) * olm_class_size(size_class) <= spared_bytes)
      continue;
    /* Epochs rise towards the top, so a stalled queue's slots are not looked at over and over. */
    size_t passed = 0;
    while (passed < count_of(magazine) && magazine->bottom[passed].epoch <= completed)
      passed++;
    if (passed > 0)
      free_oldest(magazine, passed);
  }
}

size_t olm_cache_bytes(const olm_cache_t *cache) {
  size_t bytes = 0;
  for (const olm_range_t *range = OLM_LOAD_RELAXED(cache->last_freed); range; range = range->next)
    bytes += range->size;
  for (unsigned size_class = 0; size_class < OLM_CLASS_COUNT; size_class++)
    if (count_of(&cache->magazines[size_class]) > 0)
      bytes += count_of(&cache->magazines[size_class]) * olm_class_size(size_class);
  return bytes;
}

uint64_t olm_cache_last_epoch(const olm_cache_t *cache) {
  const olm_range_t *range = OLM_LOAD_RELAXED(cache->last_freed);
  uint64_t epoch = 0;
  for (; range; range = range->next)
    epoch = olm_max(epoch, range->epoch);
  /* Racing frees may be out of order, but a slot that holds up others comes to the bottom. */
  for (const olm_magazine_t *at = cache->magazines; at < cache->magazines + OLM_CLASS_COUNT; at++)
    if (count_of(at) > 0)
      epoch = olm_max(epoch, olm_max(at->bottom->epoch, at->top[-1].epoch));
  return epoch;
}

/* Merging ties a finished free to later work, and under a limit others may be left waiting for it.
 * So there a queue's frees merge only when it allocates again, which needs them merged. */
static bool defers_merging(const olm_cache_t *cache) {
  return cache->pending && olm_account_is_limited(cache->pending->arena->account);
}

static OLM_NOINLINE bool free_all_pending(olm_cache_t *cache, bool eagerly) {
  for (olm_range_t *range = OLM_LOAD_RELAXED(cache->last_freed), *next; range; range = next) {
    next = range->next;
    if (!olm_range_free_pending(range, cache->pending, eagerly))
      return false;
    OLM_STORE_RELAXED(cache->last_freed, next);
  }
  return true;
}

/* Needs the arena's lock too. */
static OLM_INLINE bool free_last_freed(olm_cache_t *cache, olm_arena_t *arena,
                                       olm_free_list_t *pending, bool eagerly) {
  olm_range_t *range = OLM_LOAD_RELAXED(cache->last_freed);
  if (!range)
    return true;
  if (pending && OLM_UNLIKELY(range->next))
    return free_all_pending(cache, eagerly);
  if (!pending)
    olm_range_free_pooled(arena, range);
  else if (!olm_range_free_pending(range, pending, eagerly))
    return false;
  OLM_STORE_RELAXED(cache->last_freed, NULL);
  return true;
}

/* What a queue has freed stays behind when it moves, which is no loss only if that will pass. */
static bool would_strand_memory(olm_cache_t *cache) {
  if (!cache->timeline || olm_fence_passed(olm_timeline_last_free(cache->timeline)))
    return false;
  uint64_t before = cache->contended_at;
  cache->contended_at = OLM_LOAD_RELAXED(cache->timeline->completed) + 1;
  return before == 0 || before == cache->contended_at;
}

/* Every arena keeps some memory idle, which a pool under a limit cannot afford. */
static OLM_NOINLINE void avoid_contention(olm_cache_t *cache, olm_arena_t *arena) {
  cache->contention = 0;
  if (arena->whole || olm_account_is_limited(arena->account) || olm_cache_has_ranges(cache) ||
      would_strand_memory(cache))
    return;
  olm_arena_t *other = olm_arenas_pick(cache->shared->arenas);
  if (!other || !move_to(cache, other))
    return;
  cache->contended_at = 0;
  olm_arena_note_contention(arena);
  olm_arena_note_contention(other);
}

static OLM_INLINE olm_range_t *take_from_arena(olm_cache_t *cache,
                                               const olm_range_request_t *request, bool is_usual) {
  olm_arena_t *arena = request->arena;
  olm_deferred_collect(cache->shared->deferred);
  if (OLM_UNLIKELY(OLM_LOAD_RELAXED(arena->lock.held)))
    cache->contention += CONTENTION_STEP;
  olm_lock(&arena->lock);
  free_last_freed(cache, arena, request->pending, true);
  olm_range_t *range = is_usual ? olm_fit_usual(request) : olm_fit_ready(request);
  cache->last_taken = range;
  olm_unlock(&arena->lock);
  if (OLM_UNLIKELY(cache->contention > 0) && --cache->contention > CONTENTION_TO_MOVE)
    avoid_contention(cache, arena);
  return range;
}

OLM_NOINLINE olm_range_t *olm_cache_take_from_arena(olm_cache_t *cache,
                                                    const olm_range_request_t *request) {
  return take_from_arena(cache, request, false);
}

olm_range_t *olm_cache_take_usual(olm_cache_t *cache, olm_free_list_t *pending, size_t size) {
  olm_range_request_t request = olm_usual_request(OLM_LOAD_RELAXED(cache->arena), pending, size);
  return take_from_arena(cache, &request, true);
}

__attribute__((flatten)) static bool flush_last_freed(olm_cache_t *cache, bool eagerly) {
  olm_arena_t *arena = OLM_LOAD_RELAXED(cache->arena);
  olm_lock(&arena->lock);
  bool freed = free_last_freed(cache, arena, cache->pending, eagerly);
  olm_unlock(&arena->lock);
  return freed;
}

OLM_NOINLINE bool olm_cache_displace_range(olm_cache_t *cache) {
  return defers_merging(cache) || flush_last_freed(cache, true);
}

void olm_cache_flush_ranges(olm_cache_t *cache, bool for_owner) {
  if (olm_cache_has_ranges(cache))
    flush_last_freed(cache, for_owner || !defers_merging(cache));
}

OLM_NOINLINE bool olm_cache_free_to_arena(olm_cache_t *cache, olm_range_t *range, uint64_t epoch,
                                          bool eagerly) {
  if (!cache->timeline) {
    olm_range_lock_and_free(range);
    return true;
  }
  olm_free_list_t *list = list_in(cache, range->arena);
  if (!list)
    return false;
  uint64_t born = range->epoch;
  range->epoch = epoch;
  olm_lock(&list->arena->lock);
  bool freed = olm_range_free_pending(range, list, eagerly);
  olm_unlock(&list->arena->lock);
  if (!freed)
    range->epoch = born;
  return freed;
}
