/* Allocation from what a thread or a queue has at hand. The rest is supply.c's. */
#include "memory/cache.h"
#include "memory/lane.h"
#include "memory/memory.h"
#include "memory/parking.h"
#include "memory/place.h"
#include "memory/supply.h"

#include "base/error.h"

/* What is left is for supply.c to refuse or to serve unpooled. */
static inline bool is_poolable(const olm_pool_t *pool, size_t size, size_t alignment) {
  return size <= olm_min(pool->direct_above, pool->capacity) && alignment <= OLM_MAX_ALIGNMENT &&
         size <= OLM_LOAD_RELAXED(pool->limit);
}

/* Needs the cache. Giving the hot block back first makes it a candidate like any other. */
static olm_block_t *take_block(olm_cache_t *cache, const olm_request_t *request) {
  olm_block_t *hot = OLM_LOAD_RELAXED(cache->hot);
  OLM_STORE_RELAXED(cache->hot, NULL);
  if (olm_request_takes_hot(request, hot, cache->last_taken))
    return hot;
  olm_pool_t *pool = request->pool;
  olm_parking_harvest(pool);
  olm_lock(&pool->lock);
  if (hot)
    olm_heap_give(hot);
  olm_block_t *block = olm_place_ready(request);
  olm_unlock(&pool->lock);
  cache->last_taken = block;
  return block;
}

/* Needs the cache. */
static inline void *take(olm_cache_t *cache, const olm_order_t *order) {
  olm_pool_t *pool = order->pool;
  size_t slot_size = olm_pool_slot_size(pool, order->size, order->alignment);
  void *address;
  if (slot_size <= OLM_SMALL_MAX) {
    olm_slot_t slot;
    olm_parking_harvest(pool);
    if (!olm_cache_take_slot(cache, olm_class_of(slot_size), &slot))
      return NULL;
    address = olm_order_fill_slot(order, slot);
  } else {
    olm_request_t request = olm_request_for(pool, NULL, order->size, order->alignment);
    olm_block_t *block = take_block(cache, &request);
    address = block ? olm_order_fill(order, block) : NULL;
  }
  if (address)
    olm_tally_add(&cache->tally, order->size, 1);
  return address;
}

static inline ol_result_t alloc_order(const olm_order_t *order, void **out) {
  void *address = NULL;
  if (OLM_LIKELY(is_poolable(order->pool, order->size, order->alignment))) {
    olm_cache_t *cache = olm_cache_enter(order->pool);
    if (OLM_LIKELY(cache)) {
      address = take(cache, order);
      olm_cache_leave(cache);
    } else if ((cache = olm_cache_lock(order->pool))) {
      address = take(cache, order);
      olm_cache_unlock(cache);
    }
  }
  if (OLM_UNLIKELY(!address))
    return olm_supply(order, out);
  *out = address;
  return OL_SUCCESS;
}

static __attribute__((noinline)) ol_result_t alloc_general(olm_pool_t *pool, size_t size,
                                                           size_t alignment, void **out) {
  return alloc_order(&(olm_order_t){.pool = pool, .size = size, .alignment = alignment}, out);
}

static inline __attribute__((always_inline)) ol_result_t alloc(olm_pool_t *pool, size_t size,
                                                               size_t alignment, void **out) {
  size_t slot_size = olm_pool_slot_size(pool, size, alignment);
  olm_cache_t *cache = slot_size <= OLM_SMALL_MAX ? olm_cache_enter(pool) : NULL;
  if (!cache)
    return alloc_general(pool, size, alignment, out);
  olm_shelf_t *shelf = &cache->shelves[olm_class_of(slot_size)];
  if (OLM_UNLIKELY(shelf->top == shelf->bottom)) {
    olm_cache_leave(cache);
    return alloc_general(pool, size, alignment, out);
  }
  olm_slot_t slot = *--shelf->top;
  olm_tally_add(&cache->tally, size, 1);
  olm_cache_leave(cache);
  *out = olm_slot_make_live(slot, size, 0);
  return OL_SUCCESS;
}

ol_result_t olm_memory_alloc(olm_device_t *device, ol_alloc_type_t type, size_t size, void **out) {
  return alloc(device->pools[type], size, 0, out);
}

ol_result_t olm_memory_alloc_aligned(olm_device_t *device, ol_alloc_type_t type, size_t size,
                                     size_t alignment, void **out) {
  return alloc(device->pools[type], size, alignment, out);
}

/* Needs the lane's lock. */
static void *take_in_order(olm_lane_t *lane, const olm_order_t *order) {
  size_t slot_size = olm_pool_slot_size(order->pool, order->size, order->alignment);
  if (slot_size <= OLM_SMALL_MAX)
    return olm_lane_take_slot(lane, olm_class_of(slot_size), order->size, order->label);
  olm_request_t request = olm_request_for(order->pool, lane, order->size, order->alignment);
  olm_parking_harvest(order->pool);
  olm_block_t *block = olm_lane_take_block(lane, &request);
  return block ? olm_order_fill(order, block) : NULL;
}

ol_result_t olm_memory_alloc_async(olm_timeline_t *timeline, ol_alloc_type_t type, size_t size,
                                   size_t alignment, void **out) {
  if (OLM_UNLIKELY(olm_timeline_capturing(timeline)))
    return olm_error(OL_ERRC_UNSUPPORTED, "cannot allocate on a stream that is capturing a graph");
  olm_order_t order = {.pool = timeline->device->pools[type],
                       .size = size,
                       .alignment = alignment,
                       .label = OLM_LOAD_RELAXED(timeline->label)};
  /* The CPU may use other kinds at once, so they must have no work pending. */
  if (type != OL_ALLOC_TYPE_DEVICE || !(order.lane = olm_lane_of(timeline)) ||
      !is_poolable(order.pool, size, alignment))
    return alloc_order(&order, out);
  olm_lock(&order.lane->lock);
  void *address = take_in_order(order.lane, &order);
  if (OLM_LIKELY(address))
    olm_tally_add(&order.lane->tally, size, 1);
  olm_unlock(&order.lane->lock);
  if (OLM_UNLIKELY(!address))
    return olm_supply(&order, out);
  *out = address;
  return OL_SUCCESS;
}

ol_result_t olm_memory_alloc_scratch(olm_device_t *device, olm_timeline_t *timeline, size_t size,
                                     void **out) {
  olm_order_t order = {.pool = device->pools[OL_ALLOC_TYPE_HOST], .size = size, .impatient = true};
  olm_block_t *block = NULL;
  if (timeline && is_poolable(order.pool, size, 0))
    block = olm_parking_take(order.pool, olm_request_for(order.pool, NULL, size, 0).size, timeline);
  if (!block)
    return alloc_order(&order, out);
  olm_tally_add_shared(&order.pool->tally, size, 1);
  *out = olm_order_fill(&order, block);
  return OL_SUCCESS;
}
