/* Allocation from what a thread or a queue has at hand. */
#include "base/error.h"
#include "memory/cache/uses.h"
#include "memory/pool/alloc_slow.h"

/* What is left is for the slow path to refuse or to serve unpooled. */
static inline bool is_poolable(const olm_pool_t *pool, size_t size, size_t alignment) {
  return size <= OLM_LOAD_RELAXED(pool->pooled_max) && alignment <= OLM_MAX_ALIGNMENT;
}

/* Needs the cache, whose free list `pending` is. It does not count the block. */
static OLM_INLINE void *take(olm_cache_t *cache, olm_free_list_t *pending,
                             const olm_alloc_args_t *args) {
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
  void *address = take(cache, cache->pending, &args);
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

/* Counts the block, and leaves the cache. */
static OLM_INLINE ol_result_t hand_out(olm_thread_cache_t *own, void *address, size_t size,
                                       void **out) {
  olm_thread_cache_leave(own);
  *out = address;
  return OLM_UNLIKELY(olm_tally_add(&own->tally, size)) ? note_rise(own) : OL_SUCCESS;
}

/* `queue` is null for a block with no work pending. */
static OLM_INLINE ol_result_t alloc_inside(olm_thread_cache_t *own, olm_queue_cache_t *queue,
                                           olm_alloc_args_t args, void **out) {
  void *address =
      queue ? take(&queue->cache, queue->cache.pending, &args) : take(&own->cache, NULL, &args);
  if (OLM_LIKELY(address))
    return hand_out(own, address, args.size, out);
  olm_thread_cache_leave(own);
  return olm_alloc_slow(&(olm_search_t){args, queue, own, out});
}

static OLM_INLINE ol_result_t alloc_idle(olm_alloc_args_t args, void **out) {
  olm_thread_cache_t *own = olm_thread_cache_enter(args.pool->caches.index);
  return OLM_LIKELY(own) ? alloc_inside(own, NULL, args, out) : alloc_locked(args, NULL, out);
}

static OLM_NOINLINE ol_result_t alloc_general(olm_pool_t *pool, size_t size, size_t alignment,
                                              void **out) {
  return alloc_idle((olm_alloc_args_t){.pool = pool, .size = size, .alignment = alignment}, out);
}

static OLM_INLINE ol_result_t alloc(olm_pool_t *pool, size_t size, size_t alignment, void **out) {
  size_t slot_size = olm_pool_slot_size(pool, size, alignment);
  olm_thread_cache_t *own =
      slot_size <= OLM_SMALL_MAX ? olm_thread_cache_enter(pool->caches.index) : NULL;
  if (!own)
    return alloc_general(pool, size, alignment, out);
  olm_magazine_t *magazine = &own->cache.magazines[olm_class_of(slot_size)];
  if (OLM_UNLIKELY(magazine->top == magazine->bottom)) {
    olm_thread_cache_leave(own);
    return alloc_general(pool, size, alignment, out);
  }
  return hand_out(own, olm_slot_make_live(*--magazine->top, size, 0), size, out);
}

ol_result_t olm_memory_alloc(olm_pool_t *pool, size_t size, void **out) {
  return alloc(pool, size, 0, out);
}

ol_result_t olm_memory_alloc_aligned(olm_pool_t *pool, size_t size, size_t alignment, void **out) {
  return alloc(pool, size, alignment, out);
}

/* For a thread that has not got the queue's cache. */
static OLM_NOINLINE ol_result_t alloc_outside(olm_pool_t *pool, olm_timeline_t *timeline,
                                              size_t size, size_t alignment, void **out) {
  olm_alloc_args_t args = {pool, timeline, size, alignment, false};
  return olm_pool_follows(pool, timeline) ? alloc_locked(args, timeline, out)
                                          : alloc_idle(args, out);
}

static OLM_NOINLINE ol_result_t alloc_queued_general(olm_pool_t *pool, olm_timeline_t *timeline,
                                                     size_t size, size_t alignment, void **out) {
  olm_thread_cache_t *own = olm_thread_cache_enter(pool->caches.index);
  olm_queue_cache_t *queue = own ? olm_queue_cache_enter(own, &pool->caches, timeline) : NULL;
  if (OLM_LIKELY(queue))
    return alloc_inside(own, queue, (olm_alloc_args_t){pool, timeline, size, alignment, false},
                        out);
  if (own)
    olm_thread_cache_leave(own);
  return alloc_outside(pool, timeline, size, alignment, out);
}

static OLM_INLINE ol_result_t alloc_queued(olm_pool_t *pool, olm_timeline_t *timeline, size_t size,
                                           size_t alignment, void **out) {
  size_t slot_size = olm_pool_slot_size(pool, size, alignment);
  olm_thread_cache_t *own =
      slot_size <= OLM_SMALL_MAX ? olm_thread_cache_enter(pool->caches.index) : NULL;
  if (!own)
    return alloc_queued_general(pool, timeline, size, alignment, out);
  olm_queue_cache_t *queue = olm_queue_cache_enter(own, &pool->caches, timeline);
  olm_magazine_t *magazine = queue ? &queue->cache.magazines[olm_class_of(slot_size)] : NULL;
  if (OLM_UNLIKELY(!magazine || magazine->top == magazine->bottom ||
                   !magazine->top[-1].full_state)) {
    olm_thread_cache_leave(own);
    return alloc_queued_general(pool, timeline, size, alignment, out);
  }
  void *address =
      olm_slot_make_live_on(--magazine->top, size, OLM_LOAD_RELAXED(timeline->queue_id));
  return hand_out(own, address, size, out);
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

static OLM_NOINLINE ol_result_t alloc_with_duties(olm_pool_t *pool, olm_timeline_t *timeline,
                                                  size_t size, size_t alignment, void **out) {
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
    return alloc_idle(args, out);
  olm_live_add(&pool->caches.live, olm_thread_cache_tally(olm_thread_cache(&pool->caches)), size);
  *out = olm_alloc_finish(&args, NULL, range);
  return OL_SUCCESS;
}
