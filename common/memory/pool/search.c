#include "memory/pool/search.h"

static ol_plugin_status_t grow(const olm_range_request_t *request, olm_range_t **out) {
  olm_mutex_lock(&request->arena->account->grow);
  ol_plugin_status_t status = olm_fit_growing(request, out);
  olm_mutex_unlock(&request->arena->account->grow);
  return status;
}

static ol_plugin_status_t fit(const olm_range_request_t *request, bool anywhere,
                              olm_range_t **out) {
  olm_lock(&request->arena->lock);
  *out = anywhere ? olm_fit_anywhere(request) : olm_fit_ready(request);
  olm_unlock(&request->arena->lock);
  return *out ? 0 : OL_ERRC_OUT_OF_RESOURCES;
}

static ol_plugin_status_t fit_or_grow(const olm_range_request_t *request, olm_effort_t effort,
                                      olm_range_t **out) {
  ol_plugin_status_t status =
      effort >= OLM_EFFORT_GROWING ? grow(request, out) : OL_ERRC_OUT_OF_RESOURCES;
  return status != OL_ERRC_OUT_OF_RESOURCES || effort == OLM_EFFORT_GROWING
             ? status
             : fit(request, effort == OLM_EFFORT_ANYWHERE, out);
}

static olm_cache_t *cache_of(const olm_search_t *search) {
  if (search->queue)
    return &search->queue->cache;
  return search->own ? &search->own->cache : NULL;
}

olm_arena_t *olm_search_home(const olm_search_t *search) {
  return cache_of(search) ? OLM_LOAD_ACQUIRE(cache_of(search)->arena)
                          : &search->args.pool->arenas.first;
}

static ol_plugin_status_t take_slot(const olm_search_t *search, unsigned size_class,
                                    olm_effort_t effort) {
  olm_slabs_t *slabs = &search->args.pool->slabs;
  unsigned shard = cache_of(search) ? cache_of(search)->shard : 0;
  olm_slot_t slot;
  if (!olm_slabs_take(slabs, size_class, effort == OLM_EFFORT_ANYWHERE ? OLM_ANY_SHARD : shard,
                      &slot, 1)) {
    olm_range_request_t request = olm_slabs_request(slabs, size_class, shard);
    olm_range_t *range = NULL;
    ol_plugin_status_t status = fit_or_grow(&request, effort, &range);
    if (status)
      return status;
    if (!olm_slabs_add(slabs, range, size_class, shard, &slot))
      return OLM_NO_HOST_MEMORY;
  }
  void *address = olm_slot_make_live(slot, search->args.size, olm_alloc_queue_id(&search->args));
  if (!address) {
    olm_slots_free(&slot, 1);
    return OLM_NO_HOST_MEMORY;
  }
  *search->out = address;
  return 0;
}

static olm_range_request_t request_in(const olm_search_t *search, olm_arena_t *arena) {
  return olm_range_request(arena,
                           search->queue ? olm_cache_list(&search->queue->cache, arena) : NULL,
                           search->args.size, search->args.alignment);
}

static ol_plugin_status_t take_range(const olm_search_t *search, olm_effort_t effort) {
  olm_arenas_t *arenas = &search->args.pool->arenas;
  olm_arena_t *home = olm_search_home(search);
  olm_range_request_t request = request_in(search, home);
  olm_range_t *range = NULL;
  ol_plugin_status_t status = fit_or_grow(&request, effort, &range);
  bool roams = effort == OLM_EFFORT_BORROWING || effort == OLM_EFFORT_ANYWHERE;
  for (olm_arena_t *other = NULL;
       roams && status == OL_ERRC_OUT_OF_RESOURCES && (other = olm_arenas_next(arenas, other));) {
    request = request_in(search, other);
    if (other != home)
      status = fit(&request, effort == OLM_EFFORT_ANYWHERE, &range);
  }
  if (!status)
    *search->out = olm_alloc_finish(&search->args, request.pending, range);
  return status;
}

/* Also where the limit has room for the block, but not for what the pool would round it up to. */
bool olm_search_is_unpooled(const olm_search_t *search) {
  olm_pool_t *pool = search->args.pool;
  olm_arena_t *arena = &pool->arenas.first;
  size_t range = olm_range_request(arena, NULL, search->args.size, 0).size;
  return search->args.size > pool->unpooled_above ||
         olm_align_up(range, olm_backing_granule(&arena->backing)) >
             OLM_LOAD_RELAXED(pool->account.limit);
}

static ol_plugin_status_t take_unpooled(const olm_search_t *search) {
  const olm_alloc_args_t *args = &search->args;
  size_t alignment = args->alignment ? olm_max(args->alignment, OLM_MIN_ALIGNMENT)
                                     : olm_default_alignment(args->size);
  olm_range_t *range = NULL;
  olm_mutex_lock(&args->pool->account.grow);
  ol_plugin_status_t status =
      olm_fit_unpooled(&args->pool->arenas.first, args->size, alignment, &range);
  olm_mutex_unlock(&args->pool->account.grow);
  if (!status)
    *search->out = olm_alloc_finish(args, NULL, range);
  return status;
}

ol_plugin_status_t olm_search_attempt(const olm_search_t *search, olm_effort_t effort) {
  const olm_alloc_args_t *args = &search->args;
  if (olm_search_is_unpooled(search))
    return effort >= OLM_EFFORT_GROWING ? take_unpooled(search) : OL_ERRC_OUT_OF_RESOURCES;
  size_t slot_size = olm_pool_slot_size(args->pool, args->size, args->alignment);
  if (slot_size <= OLM_SMALL_MAX) {
    ol_plugin_status_t status = take_slot(search, olm_class_of(slot_size), effort);
    /* Where no slab fits, one page may: one that is pending on the block's own queue, too. */
    if (status != OL_ERRC_OUT_OF_RESOURCES || effort != OLM_EFFORT_ANYWHERE)
      return status;
  }
  return take_range(search, effort);
}
