#include "memory/supply.h"

#include "base/error.h"
#include "memory/cache.h"
#include "memory/memory.h"
#include "memory/place.h"
#include "memory/reclaim.h"
#include "memory/regions.h"
#include "memory/segments.h"
#include "memory/slab.h"

#include <inttypes.h>
#include <time.h>

/* Other threads may take what recovery frees, and free more into their caches meanwhile. */
enum { RECOVERY_ROUNDS = 4 };
enum { FIRST_NAP_NANOSECONDS = 10000, LONGEST_NAP_NANOSECONDS = 500000 };

typedef enum effort {
  READY,     /* only what needs no driver */
  GROWING,   /* remapping and growth too */
  DESPERATE, /* any place at all */
} effort_t;

static ol_plugin_status_t place(const olm_request_t *request, effort_t effort, olm_block_t **out) {
  olm_pool_t *pool = request->pool;
  ol_plugin_status_t status = OL_ERRC_OUT_OF_RESOURCES;
  if (effort != READY) {
    pthread_mutex_lock(&pool->grow);
    status = olm_place_growing(request, out);
    pthread_mutex_unlock(&pool->grow);
  }
  if (status != OL_ERRC_OUT_OF_RESOURCES || effort == GROWING)
    return status;
  olm_lock(&pool->lock);
  *out = effort == READY ? olm_place_ready(request) : olm_place_anywhere(request);
  olm_unlock(&pool->lock);
  return *out ? 0 : status;
}

static ol_plugin_status_t take_slot(const olm_order_t *order, unsigned size_class, effort_t effort,
                                    olm_slot_t *slot) {
  unsigned home = order->lane ? order->lane->home : olm_thread_home();
  if (olm_slabs_take(order->pool, size_class, effort == DESPERATE ? OLM_ANY_HOME : home, slot, 1))
    return 0;
  olm_request_t request = olm_slabs_request(order->pool, size_class, home);
  olm_block_t *block = NULL;
  ol_plugin_status_t status = place(&request, effort, &block);
  if (status)
    return status;
  return olm_slabs_add(block, size_class, home, slot) ? 0 : OLM_NO_HOST_MEMORY;
}

static size_t alignment_of(const olm_order_t *order) {
  size_t natural = olm_min(order->size & -order->size, OLM_QUANTUM);
  return olm_max(order->alignment ? order->alignment : natural, OLM_MIN_ALIGNMENT);
}

/* Also where the limit has room for the block, but not for what the pool would round it up to. */
static bool is_unpooled(const olm_order_t *order) {
  const olm_pool_t *pool = order->pool;
  size_t range = olm_request_for(order->pool, NULL, order->size, 0).size;
  return order->size > pool->direct_above ||
         olm_align_up(range, (size_t)1 << pool->granule_shift) > OLM_LOAD_RELAXED(pool->limit);
}

static ol_plugin_status_t take_direct(const olm_order_t *order, effort_t effort,
                                      olm_block_t **out) {
  if (effort == READY)
    return OL_ERRC_OUT_OF_RESOURCES;
  pthread_mutex_lock(&order->pool->grow);
  ol_plugin_status_t status =
      olm_segments_take_direct(order->pool, order->size, alignment_of(order), out);
  pthread_mutex_unlock(&order->pool->grow);
  return status;
}

static ol_plugin_status_t attempt(const olm_order_t *order, effort_t effort, void **out) {
  olm_pool_t *pool = order->pool;
  size_t slot_size = olm_pool_slot_size(pool, order->size, order->alignment);
  ol_plugin_status_t status;
  bool unpooled = is_unpooled(order);
  if (slot_size <= OLM_SMALL_MAX && !unpooled) {
    olm_slot_t slot;
    status = take_slot(order, olm_class_of(slot_size), effort, &slot);
    void *address = status ? NULL : olm_order_fill_slot(order, slot);
    if (address)
      *out = address;
    else if (!status)
      status = OLM_NO_HOST_MEMORY;
    /* Where no slab fits, one page may: one that is pending on the order's own queue, too. */
    if (status != OL_ERRC_OUT_OF_RESOURCES || effort != DESPERATE)
      return status;
  }
  olm_request_t request = olm_request_for(pool, order->lane, order->size, order->alignment);
  olm_block_t *block = NULL;
  status = unpooled ? take_direct(order, effort, &block) : place(&request, effort, &block);
  if (!status)
    *out = olm_order_fill(order, block);
  return status;
}

/* The device's other pools matter only if it is the driver that refuses, not the limit. */
static bool is_short_of_memory(const olm_order_t *order) {
  return olm_pool_room(order->pool) / 2 >= order->size + order->alignment;
}

/* Gathers all that is free, then tries. With `releasing`, idle memory goes back to the driver too,
 * which may wait for the device. */
static ol_plugin_status_t gather_and_attempt(const olm_order_t *order, bool releasing, void **out) {
  olm_pool_t *pool = order->pool;
  olm_reclaim_everything(pool, order->lane);
  ol_plugin_status_t status = attempt(order, DESPERATE, out);
  if (status != OL_ERRC_OUT_OF_RESOURCES)
    return status;
  size_t reserved = 0;
  size_t still_reserved = 0;
  for (ol_alloc_type_t type = 0; type < OL_ALLOC_TYPE_LAST; type++) {
    olm_pool_t *other = pool->device->pools[type];
    /* Idle chunks need no releasing: the attempt has remapped or replaced them. */
    if (other == pool
            ? olm_pool_is_virtual(pool) && !is_unpooled(order) && !OLM_LOAD_RELAXED(pool->doomed)
            : !is_short_of_memory(order))
      continue;
    reserved += OLM_LOAD_RELAXED(other->reserved);
    olm_reclaim_trim(other, 0, releasing);
    still_reserved += OLM_LOAD_RELAXED(other->reserved);
  }
  return still_reserved != reserved ? attempt(order, DESPERATE, out) : status;
}

/* Has the order's queue wait for other queues, one at a time, so that the caller need not. */
static ol_plugin_status_t chain_queues(const olm_order_t *order, const olm_fence_set_t *fences,
                                       void **out) {
  olm_timeline_t *timeline = order->lane->timeline;
  ol_plugin_status_t status = OL_ERRC_OUT_OF_RESOURCES;
  for (uint32_t i = 0; i < fences->count && status == OL_ERRC_OUT_OF_RESOURCES; i++) {
    olm_fence_t fence = olm_fence_set_at(fences, i);
    if (!olm_fence_allows(fence, timeline) &&
        olm_timeline_wait_for(timeline, fence, &order->pool->calls))
      status = gather_and_attempt(order, false, out);
  }
  return status;
}

/* Polls rather than waits, since whichever queue moves first may be the one that helps, and the
 * others may be held by the caller itself. */
static ol_plugin_status_t outwait(const olm_order_t *order, const olm_fence_set_t *fences,
                                  void **out) {
  struct timespec nap = {.tv_nsec = FIRST_NAP_NANOSECONDS};
  for (;;) {
    bool pending = olm_reclaim_poll(order->pool, fences);
    ol_plugin_status_t status = gather_and_attempt(order, false, out);
    if (status != OL_ERRC_OUT_OF_RESOURCES || !pending)
      return status;
    nanosleep(&nap, NULL);
    if (nap.tv_nsec < LONGEST_NAP_NANOSECONDS)
      nap.tv_nsec += nap.tv_nsec / 2;
  }
}

/* `waited` is set if frees were pending, and have finished. */
static ol_plugin_status_t recover_once(const olm_order_t *order, bool *waited, void **out) {
  ol_plugin_status_t status = gather_and_attempt(order, false, out);
  if (status != OL_ERRC_OUT_OF_RESOURCES || order->impatient)
    return status;
  /* Only what is pending now is waited for, so that a busy program cannot keep us here. */
  olm_fence_set_t fences = {0};
  olm_reclaim_fences(order->pool, &fences);
  if (order->lane)
    status = chain_queues(order, &fences, out);
  for (ol_alloc_type_t type = 0; type < OL_ALLOC_TYPE_LAST && is_short_of_memory(order); type++)
    olm_reclaim_fences(order->pool->device->pools[type], &fences);
  if (status == OL_ERRC_OUT_OF_RESOURCES)
    status = outwait(order, &fences, out);
  *waited = fences.count > 0 && olm_fence_set_allows(&fences, NULL);
  olm_fence_set_clear(&fences);
  return status == OL_ERRC_OUT_OF_RESOURCES ? gather_and_attempt(order, true, out) : status;
}

static bool fits_beside_live_blocks(const olm_order_t *order) {
  olm_pool_t *pool = order->pool;
  ol_mem_stats_t stats;
  olm_memory_get_stats(pool->device, pool->type, &stats);
  return stats.LiveBytes + order->size <= olm_min(OLM_LOAD_RELAXED(pool->limit), pool->capacity);
}

static ol_plugin_status_t recover(const olm_order_t *order, void **out) {
  int64_t deadline = olm_seconds_now() + OLM_CONTEST_SECONDS;
  for (int rounds = 0; rounds < RECOVERY_ROUNDS;) {
    bool waited = false;
    ol_plugin_status_t status = recover_once(order, &waited, out);
    if (status != OL_ERRC_OUT_OF_RESOURCES)
      return status;
    bool outrun = waited && fits_beside_live_blocks(order) && olm_seconds_now() <= deadline;
    rounds = outrun ? 0 : rounds + 1;
  }
  return OL_ERRC_OUT_OF_RESOURCES;
}

static ol_result_t out_of_memory(const olm_order_t *order) {
  olm_pool_t *pool = order->pool;
  ol_mem_stats_t stats;
  olm_memory_get_stats(pool->device, pool->type, &stats);
  size_t limit = OLM_LOAD_RELAXED(pool->limit);
  size_t largest = olm_segments_largest(pool);
  bool past_largest =
      !olm_pool_is_virtual(pool) && order->size > largest && largest < pool->capacity;
  return olm_error(OL_ERRC_OUT_OF_RESOURCES,
                   "out of memory: requested %zu bytes, live %" PRIu64 ", reserved %" PRIu64
                   ", limit %zu%s, largest free %zu%s",
                   order->size, stats.LiveBytes, stats.ReservedBytes,
                   olm_min(limit, pool->capacity), limit > pool->capacity ? " (the capacity)" : "",
                   olm_reclaim_largest_free(pool),
                   past_largest ? "; the device allows no single allocation this large" : "");
}

static ol_result_t result_of(const olm_order_t *order, ol_plugin_status_t status) {
  switch (status) {
  case OL_ERRC_OUT_OF_RESOURCES:
    return out_of_memory(order);
  case OLM_NO_HOST_MEMORY:
    return olm_error_no_host_memory();
  case OLM_ADDRESS_CLASH:
    return olm_error(OL_ERRC_BACKEND_FAILURE,
                     "the driver keeps returning addresses that another allocation has");
  default:
    return olm_plugin_result(status);
  }
}

bool olm_memory_could_hold(const olm_device_t *device, ol_alloc_type_t type, size_t size) {
  const olm_pool_t *pool = device->pools[type];
  bool plain = !olm_pool_is_virtual(pool) || size > pool->direct_above;
  return size <= olm_min(pool->capacity, OLM_LOAD_RELAXED(pool->limit)) &&
         (!plain || size <= olm_segments_largest(pool));
}

ol_result_t olm_supply(const olm_order_t *order, void **out) {
  olm_pool_t *pool = order->pool;
  if (order->alignment > OLM_MAX_ALIGNMENT)
    return olm_error(OL_ERRC_UNSUPPORTED, "the largest alignment is 1 GiB");
  if (!olm_memory_could_hold(pool->device, pool->type, order->size))
    return out_of_memory(order);

  size_t reserved = OLM_LOAD_RELAXED(pool->reserved);
  ol_plugin_status_t status = attempt(order, READY, out);
  if (status == OL_ERRC_OUT_OF_RESOURCES) {
    olm_reclaim_finished(pool, order->lane);
    status = attempt(order, GROWING, out);
  }
  if (status == OL_ERRC_OUT_OF_RESOURCES)
    status = recover(order, out);
  if (!status) {
    olm_tally_add_shared(&pool->tally, order->size, 1);
    return OL_SUCCESS;
  }
  /* The plugin's reason must be read before another call replaces it. */
  ol_result_t result = status == OL_ERRC_OUT_OF_RESOURCES ? OL_SUCCESS : result_of(order, status);
  /* What was mapped for part of the block would be lost to the device's other users. */
  olm_reclaim_release(pool, reserved, false);
  return result ? result : result_of(order, status);
}
