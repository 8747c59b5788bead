/* Allocation from what a thread or a queue has at hand. The file runs from the most general path to
 * the fastest, and each hands what it cannot do to one before it. */
#include "base/error.h"
#include "memory/cache/uses.h"
#include "memory/pool/alloc_slow.h"

/* What is left is for the slow path to refuse or to serve unpooled. */
static inline bool is_poolable(const olm_pool_t *pool, size_t size, size_t alignment) {
  return size <= OLM_LOAD_RELAXED(pool->pooled_max) && alignment <= OLM_MAX_ALIGNMENT;
}

/* Needs the cache. It does not count the block. */
static void *take(olm_cache_t *cache, const olm_alloc_args_t *args) {
  olm_free_list_t *pending = cache->pending;
  if (OLM_UNLIKELY(!is_poolable(args->pool, args->size, args->alignment)))
    return NULL;
  size_t slot_size = olm_pool_slot_size(args->pool, args->size, args->alignment);
  if (slot_size <= OLM_SMALL_MAX)
    return olm_cache_take_slot(cache, olm_class_of(slot_size), args->size,
                               olm_alloc_queue_id(args));
  olm_range_request_t request =
      olm_range_request(OLM_LOAD_RELAXED(cache->arena), pending, args->size, args->alignment);
  olm_range_t *range = olm_cache_take_range(cache, &request);
  return range ? olm_alloc_finish(args, pending, range) : NULL;
}

/* For a thread that cannot enter the cache. The block may have work pending in `order`, if any. */
static OLM_NOINLINE ol_result_t alloc_locked(olm_alloc_args_t args, olm_timeline_t *order,
                                             void **out) {
  olm_caches_t *caches = &args.pool->caches;
  ol_result_t error = olm_pool_check_open(args.pool);
  if (error)
    return error;
  olm_search_t search = {.args = args, .own = olm_thread_cache(caches), .out = out};
  search.queue = order ? olm_queue_cache(caches, order) : NULL;
  if (!search.queue && !search.own)
    return olm_alloc_slow(&search);
  olm_cache_t *cache = search.queue ? &search.queue->cache : &search.own->cache;
  if (search.queue)
    olm_queue_cache_lock(search.queue);
  else
    olm_lock(&cache->lock);
  void *address = take(cache, &args);
  olm_unlock(&cache->lock);
  if (!address)
    return olm_alloc_slow(&search);
  olm_live_add(&caches->live, olm_thread_cache_tally(search.own), args.size);
  *out = address;
  return OL_SUCCESS;
}

static OLM_NOINLINE ol_result_t note_rise(olm_thread_cache_t *own) {
  olm_live_note_rise(&own->cache.shared->live, &own->tally);
  return OL_SUCCESS;
}

static OLM_INLINE ol_result_t count_in(olm_thread_cache_t *own, size_t size) {
  return OLM_UNLIKELY(olm_tally_add(&own->tally, size)) ? note_rise(own) : OL_SUCCESS;
}

static OLM_NOINLINE ol_result_t alloc_missed(olm_pool_t *pool, olm_timeline_t *timeline,
                                             size_t size, size_t alignment, void **out) {
  bool in_order = timeline && olm_pool_follows(pool, timeline);
  return alloc_locked((olm_alloc_args_t){pool, timeline, size, alignment, false},
                      in_order ? timeline : NULL, out);
}

/* The cache for a block in the queue's order, or with null for an idle one, if it is entered. */
static OLM_INLINE olm_cache_t *cache_for(olm_thread_cache_t *own, olm_timeline_t *timeline) {
  if (OLM_UNLIKELY(!own))
    return NULL;
  if (!timeline)
    return &own->cache;
  olm_queue_cache_t *queue = olm_queue_cache_enter(own, timeline);
  return queue ? &queue->cache : NULL;
}

/* A slot that the magazine has not got, or a block for the CPU as well as a queue. */
static OLM_NOINLINE ol_result_t alloc_general(olm_pool_t *pool, olm_timeline_t *timeline,
                                              size_t size, size_t alignment, void **out) {
  olm_resident_t *self = olm_resident;
  olm_thread_cache_t *own = olm_resident_enter(self, pool->caches.index);
  olm_cache_t *cache =
      cache_for(own, timeline && olm_pool_follows(pool, timeline) ? timeline : NULL);
  void *address =
      cache ? take(cache, &(olm_alloc_args_t){pool, timeline, size, alignment, false}) : NULL;
  olm_resident_leave(self);
  if (!address)
    return alloc_missed(pool, timeline, size, alignment, out);
  *out = address;
  return count_in(own, size);
}

/* Leaves the cache. */
static OLM_INLINE ol_result_t hand_out_range(olm_thread_cache_t *own, olm_timeline_t *timeline,
                                             olm_range_t *range, size_t size, void **out) {
  olm_resident_leave(own->resident);
  *out = olm_range_hand_out(range, size, timeline, timeline != NULL);
  return count_in(own, size);
}

static OLM_INLINE ol_result_t carve(olm_thread_cache_t *own, olm_cache_t *cache,
                                    olm_timeline_t *timeline, size_t size, void **out) {
  OLM_ASSUME(!timeline || cache->pending);
  olm_range_t *range = olm_cache_take_usual(cache, timeline ? cache->pending : NULL,
                                            olm_align_up(size, OLM_QUANTUM));
  if (OLM_LIKELY(range))
    return hand_out_range(own, timeline, range, size, out);
  olm_resident_leave(own->resident);
  return alloc_missed(OLM_LOAD_RELAXED(cache->arena)->pool, timeline, size, OLM_QUANTUM, out);
}

static OLM_NOINLINE OLM_FLATTEN ol_result_t carve_idle(olm_thread_cache_t *own, size_t size,
                                                       void **out) {
  return carve(own, &own->cache, NULL, size, out);
}

static OLM_NOINLINE OLM_FLATTEN __attribute__((nonnull)) ol_result_t
carve_queued(olm_thread_cache_t *own, olm_timeline_t *timeline, size_t size, olm_cache_t *cache,
             void **out) {
  return carve(own, cache, timeline, size, out);
}

static OLM_INLINE ol_result_t alloc_large(olm_pool_t *pool, olm_timeline_t *timeline, size_t size,
                                          size_t alignment, void **out) {
  olm_resident_t *self = olm_resident;
  olm_thread_cache_t *own = olm_resident_enter(self, pool->caches.index);
  olm_cache_t *cache = cache_for(own, timeline);
  if (OLM_UNLIKELY(!cache || size > OLM_LOAD_RELAXED(pool->divided_max) ||
                   alignment > OLM_QUANTUM)) {
    olm_resident_leave(self);
    return alloc_general(pool, timeline, size, alignment, out);
  }
  olm_range_t *range = olm_cache_retake(cache, olm_align_up(size, OLM_QUANTUM), 0);
  if (range)
    return hand_out_range(own, timeline, range, size, out);
  return timeline ? carve_queued(own, timeline, size, cache, out) : carve_idle(own, size, out);
}

static OLM_INLINE ol_result_t alloc_idle(olm_pool_t *pool, size_t size, size_t alignment,
                                         void **out) {
  if (size > OLM_SMALL_MAX)
    return alloc_large(pool, NULL, size, alignment, out);
  if (OLM_UNLIKELY(alignment > OLM_SMALL_MAX))
    return alloc_general(pool, NULL, size, alignment, out);
  olm_resident_t *self = olm_resident;
  olm_thread_cache_t *own = olm_resident_enter(self, pool->caches.index);
  if (OLM_LIKELY(own)) {
    olm_magazine_t *magazine =
        olm_cache_magazine_for(&own->cache, alignment ? olm_align_up(size, alignment) : size);
    olm_slot_t *top = magazine->top;
    if (OLM_LIKELY(top != magazine->bottom)) {
      magazine->top = --top;
      *out = olm_slot_make_live(*top, size, 0);
      olm_resident_leave(self);
      return count_in(own, size);
    }
  }
  olm_resident_leave(self);
  return alloc_general(pool, NULL, size, alignment, out);
}

static OLM_INLINE ol_result_t alloc_queued(olm_pool_t *pool, olm_timeline_t *timeline, size_t size,
                                           size_t alignment, void **out) {
  OLM_ASSUME(timeline != NULL);
  if (size > OLM_SMALL_MAX)
    return alloc_large(pool, timeline, size, alignment, out);
  /* Few blocks on a queue ask for more than every slot has. */
  if (OLM_UNLIKELY(alignment > OLM_MIN_ALIGNMENT))
    return alloc_general(pool, timeline, size, alignment, out);
  olm_resident_t *self = olm_resident;
  olm_thread_cache_t *own = olm_resident_enter(self, pool->caches.index);
  olm_queue_cache_t *queue = OLM_LIKELY(own) ? olm_queue_cache_enter(own, timeline) : NULL;
  if (OLM_LIKELY(queue)) {
    olm_magazine_t *magazine = olm_cache_magazine_for(&queue->cache, size);
    olm_slot_t *top = magazine->top;
    if (OLM_LIKELY(top != magazine->bottom && top[-1].full_state)) {
      magazine->top = --top;
      *out = olm_slot_make_live_on(top, size, OLM_LOAD_RELAXED(timeline->queue_id));
      olm_resident_leave(self);
      return count_in(own, size);
    }
  }
  olm_resident_leave(self);
  return alloc_general(pool, timeline, size, alignment, out);
}

ol_result_t olm_memory_alloc(olm_pool_t *pool, size_t size, void **out) {
  return alloc_idle(pool, size, 0, out);
}

ol_result_t olm_memory_alloc_aligned(olm_pool_t *pool, size_t size, size_t alignment, void **out) {
  return alloc_idle(pool, size, alignment, out);
}

/* The block belongs to the stream, and the graph uses it. */
static OLM_NOINLINE ol_result_t alloc_captured(olm_alloc_args_t args, void **out) {
  olm_timeline_t *graph;
  ol_result_t error = olm_graph_timeline(args.timeline, &graph);
  if (error || !graph)
    return error ? error : alloc_locked(args, NULL, out);
  olm_use_t *use = olm_use_create(OLM_LOAD_RELAXED(graph->queue_id), NULL);
  if (!use)
    return olm_error_no_host_memory();
  error = alloc_locked(args, olm_pool_follows(args.pool, graph) ? graph : NULL, out);
  if (!error)
    return olm_uses_record((uintptr_t)*out, use, false);
  olm_uses_destroy(use);
  return error;
}

static OLM_NOINLINE OLM_FLATTEN ol_result_t alloc_with_duties(olm_pool_t *pool,
                                                              olm_timeline_t *timeline, size_t size,
                                                              size_t alignment, void **out) {
  if (OLM_UNLIKELY(olm_timeline_name(timeline)))
    return alloc_captured((olm_alloc_args_t){pool, timeline, size, alignment, false}, out);
  return alloc_queued(pool, timeline, size, alignment, out);
}

ol_result_t olm_memory_alloc_async(olm_pool_t *pool, olm_timeline_t *timeline, size_t size,
                                   size_t alignment, void **out) {
  return olm_timeline_has_duties(timeline) ? alloc_with_duties(pool, timeline, size, alignment, out)
                                           : alloc_queued(pool, timeline, size, alignment, out);
}

ol_result_t olm_memory_alloc_scratch(olm_device_t *device, olm_timeline_t *timeline, size_t size,
                                     void **out) {
  olm_pool_t *pool = device->pools[OL_ALLOC_TYPE_HOST];
  olm_alloc_args_t args = {.pool = pool, .size = size, .no_wait = true};
  olm_range_t *range = NULL;
  if (timeline && is_poolable(pool, size, 0))
    range = olm_deferred_take(&pool->deferred,
                              olm_range_request(&pool->arenas.first, NULL, size, 0).size, timeline);
  if (!range)
    return alloc_locked(args, NULL, out);
  olm_live_add(&pool->caches.live, olm_thread_cache_tally(olm_thread_cache(&pool->caches)), size);
  *out = olm_alloc_finish(&args, NULL, range);
  return OL_SUCCESS;
}
