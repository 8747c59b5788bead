/* Allocation from what a thread or a queue has at hand. */
#include "base/error.h"
#include "memory/pool/alloc_slow.h"

/* What is left is for the slow path to refuse or to serve unpooled. */
static inline bool is_poolable(const olm_pool_t *pool, size_t size, size_t alignment) {
  return size <= OLM_LOAD_RELAXED(pool->pooled_max) && alignment <= OLM_MAX_ALIGNMENT;
}

/* Needs the cache, whose free list `pending` is. */
static OLM_INLINE void *take(olm_cache_t *cache, olm_free_list_t *pending,
                             const olm_alloc_args_t *args) {
  size_t slot_size = olm_pool_slot_size(args->pool, args->size, args->alignment);
  void *address;
  if (slot_size <= OLM_SMALL_MAX) {
    address =
        olm_cache_take_slot(cache, olm_class_of(slot_size), args->size, olm_alloc_queue_id(args));
  } else {
    olm_range_request_t request =
        olm_range_request(cache->arena, pending, args->size, args->alignment);
    olm_range_t *range = olm_cache_take_range(cache, &request);
    address = range ? olm_alloc_finish(args, pending, range) : NULL;
  }
  if (OLM_LIKELY(address))
    olm_counters_add(&cache->counters, args->size, 1);
  return address;
}

/* For a thread whose cache is claimed, or not made yet. */
static OLM_NOINLINE void *take_locked(olm_pool_t *pool, olm_timeline_t *timeline, size_t size,
                                      size_t alignment) {
  olm_cache_t *cache = olm_thread_cache_lock(&pool->caches);
  if (!cache)
    return NULL;
  void *address = take(cache, NULL, &(olm_alloc_args_t){pool, timeline, size, alignment, false});
  olm_unlock(&cache->lock);
  return address;
}

/* A block with no work pending. */
static OLM_INLINE ol_result_t alloc_idle(olm_alloc_args_t args, void **out) {
  void *address = NULL;
  if (OLM_LIKELY(is_poolable(args.pool, args.size, args.alignment))) {
    olm_cache_t *cache = olm_thread_cache_enter(&args.pool->caches);
    address = cache ? take(cache, NULL, &args)
                    : take_locked(args.pool, args.timeline, args.size, args.alignment);
    if (cache)
      olm_thread_cache_leave(cache);
  }
  if (OLM_UNLIKELY(!address))
    return olm_alloc_slow(args, NULL, out);
  *out = address;
  return OL_SUCCESS;
}

static OLM_NOINLINE ol_result_t alloc_general(olm_pool_t *pool, size_t size, size_t alignment,
                                              void **out) {
  return alloc_idle((olm_alloc_args_t){.pool = pool, .size = size, .alignment = alignment}, out);
}

static OLM_INLINE ol_result_t alloc(olm_pool_t *pool, size_t size, size_t alignment, void **out) {
  size_t slot_size = olm_pool_slot_size(pool, size, alignment);
  olm_cache_t *cache = slot_size <= OLM_SMALL_MAX ? olm_thread_cache_enter(&pool->caches) : NULL;
  if (!cache)
    return alloc_general(pool, size, alignment, out);
  olm_magazine_t *magazine = &cache->magazines[olm_class_of(slot_size)];
  if (OLM_UNLIKELY(magazine->top == magazine->bottom)) {
    olm_thread_cache_leave(cache);
    return alloc_general(pool, size, alignment, out);
  }
  olm_slot_t slot = *--magazine->top;
  olm_counters_add(&cache->counters, size, 1);
  olm_thread_cache_leave(cache);
  *out = olm_slot_make_live(slot, size, 0);
  return OL_SUCCESS;
}

ol_result_t olm_memory_alloc(olm_pool_t *pool, size_t size, void **out) {
  return alloc(pool, size, 0, out);
}

ol_result_t olm_memory_alloc_aligned(olm_pool_t *pool, size_t size, size_t alignment, void **out) {
  return alloc(pool, size, alignment, out);
}

ol_result_t olm_memory_alloc_async(olm_pool_t *pool, olm_timeline_t *timeline, size_t size,
                                   size_t alignment, void **out) {
  if (OLM_UNLIKELY(olm_timeline_capturing(timeline)))
    return olm_error(OL_ERRC_UNSUPPORTED, "cannot allocate on a stream that is capturing a graph");
  olm_alloc_args_t args = {pool, timeline, size, alignment, false};
  /* The CPU may use other kinds at once, so they must have no work pending. */
  olm_cache_t *cache =
      pool->account.type == OL_ALLOC_TYPE_DEVICE ? olm_queue_cache(&pool->caches, timeline) : NULL;
  if (!cache)
    return alloc_idle(args, out);
  void *address = NULL;
  if (OLM_LIKELY(is_poolable(pool, size, alignment))) {
    olm_lock(&cache->lock);
    address = take(cache, cache->pending, &args);
    olm_unlock(&cache->lock);
  }
  if (OLM_UNLIKELY(!address))
    return olm_alloc_slow(args, cache, out);
  *out = address;
  return OL_SUCCESS;
}

ol_result_t olm_memory_alloc_scratch(olm_device_t *device, olm_timeline_t *timeline, size_t size,
                                     void **out) {
  olm_pool_t *pool = device->pools[OL_ALLOC_TYPE_HOST];
  olm_alloc_args_t args = {.pool = pool, .size = size, .no_wait = true};
  olm_range_t *range = NULL;
  if (timeline && is_poolable(pool, size, 0))
    range = olm_deferred_take(&pool->deferred, olm_range_request(&pool->arena, NULL, size, 0).size,
                              timeline);
  if (!range)
    return alloc_idle(args, out);
  olm_counters_add_shared(&pool->caches.counters, size, 1);
  *out = olm_alloc_finish(&args, NULL, range);
  return OL_SUCCESS;
}
