#include "memory/regions.h"

#include <search.h>

enum { CLASH_RETRIES = 50 };

static pthread_mutex_t tree_lock = PTHREAD_MUTEX_INITIALIZER;
static void *tree; /* under tree_lock */
/* Set before the first unpooled block is handed out; relaxed. */
static atomic_bool any_direct;

/* Regions that overlap compare equal. */
static int compare(const void *left, const void *right) {
  const olm_region_t *a = left;
  const olm_region_t *b = right;
  if (a->base < b->base)
    return b->base - a->base >= a->size ? -1 : 0;
  return a->base - b->base >= b->size ? 1 : 0;
}

static ol_plugin_status_t enter(olm_region_t *region) {
  pthread_mutex_lock(&tree_lock);
  olm_region_t **found = tsearch(region, &tree, compare);
  region->in_tree = found && *found == region;
  ol_plugin_status_t status = !found ? OLM_NO_HOST_MEMORY : region->in_tree ? 0 : OLM_ADDRESS_CLASH;
  pthread_mutex_unlock(&tree_lock);
  return status;
}

static void leave(olm_region_t *region) {
  pthread_mutex_lock(&tree_lock);
  if (region->in_tree)
    tdelete(region, &tree, compare);
  region->in_tree = false;
  pthread_mutex_unlock(&tree_lock);
}

static ol_plugin_status_t acquire_once(olm_region_t model, size_t alignment, olm_region_t **out) {
  olm_pool_t *pool = model.pool;
  olm_region_t *region = olm_calloc(1, sizeof *region);
  if (!region)
    return OLM_NO_HOST_MEMORY;
  void *address = NULL;
  ol_plugin_status_t status =
      model.reservation
          ? OLM_POOL_CALL(pool, ReserveAddresses, model.size, &address)
          : OLM_POOL_CALL(pool, Allocate, pool->type, model.size, alignment, &address);
  if (status || !address) {
    olm_free(region);
    return status ? status : OL_ERRC_OUT_OF_RESOURCES;
  }
  *region = model;
  region->base = (uintptr_t)address;
  if (!region->reservation)
    olm_pool_add_reserved(pool, region->size);
  status = enter(region);

  olm_lock(&pool->lock);
  region->next = pool->regions;
  if (region->next)
    region->next->previous = region;
  pool->regions = region;
  if (status)
    olm_region_doom(region);
  else
    *out = region;
  olm_unlock(&pool->lock);
  return status;
}

/* A range that clashes is held, doomed, so that the driver must come up with another. */
static ol_plugin_status_t acquire(olm_region_t model, size_t alignment, olm_region_t **out) {
  ol_plugin_status_t status = acquire_once(model, alignment, out);
  bool failed_once = status != 0;
  for (int retry = 0; status == OLM_ADDRESS_CLASH && retry < CLASH_RETRIES; retry++)
    status = acquire_once(model, alignment, out);
  if (failed_once && !status)
    olm_regions_release(model.pool, false);
  return status;
}

ol_plugin_status_t olm_region_allocate(olm_pool_t *pool, size_t size, size_t alignment,
                                       olm_region_t **region) {
  return acquire((olm_region_t){.size = size, .pool = pool}, alignment, region);
}

ol_plugin_status_t olm_region_reserve(olm_pool_t *pool, size_t size, olm_region_t **region) {
  return acquire((olm_region_t){.size = size, .pool = pool, .reservation = true}, 0, region);
}

static void push_doomed(olm_region_t *region) {
  region->next = OLM_LOAD_RELAXED(region->pool->doomed);
  OLM_STORE_RELAXED(region->pool->doomed, region);
}

void olm_region_doom(olm_region_t *region) {
  *(region->previous ? &region->previous->next : &region->pool->regions) = region->next;
  if (region->next)
    region->next->previous = region->previous;
  OLM_STORE_RELEASE(region->direct, NULL);
  push_doomed(region);
}

bool olm_regions_release_would_wait(olm_pool_t *pool) {
  return pool->device->info.Flags & OL_PLUGIN_DEVICE_RELEASE_WAITS &&
         !olm_domain_poll_idle(pool->domain, &pool->calls);
}

static ol_plugin_status_t release(olm_region_t *region) {
  olm_pool_t *pool = region->pool;
  /* First, as the driver may give these addresses to another thread at once. */
  leave(region);
  void *address = (void *)region->base;
  if (region->reservation)
    return OLM_POOL_CALL(pool, FreeAddresses, address, region->size);
  ol_plugin_status_t status = OLM_POOL_CALL(pool, Release, pool->type, address, region->size);
  if (status && status != OL_PLUGIN_DEVICE_LOST)
    return status;
  olm_pool_drop_reserved(pool, region->size);
  return 0;
}

ol_plugin_status_t olm_regions_release(olm_pool_t *pool, bool may_wait) {
  while (OLM_LOAD_RELAXED(pool->doomed) && (may_wait || !olm_regions_release_would_wait(pool))) {
    olm_lock(&pool->lock);
    olm_region_t *region = OLM_LOAD_RELAXED(pool->doomed);
    if (region)
      OLM_STORE_RELAXED(pool->doomed, region->next);
    olm_unlock(&pool->lock);
    ol_plugin_status_t status = region ? release(region) : 0;
    if (status) {
      olm_lock(&pool->lock);
      push_doomed(region);
      olm_unlock(&pool->lock);
      return status;
    }
    olm_free(region);
  }
  return 0;
}

void olm_region_set_direct(olm_region_t *region, olm_block_t *block) {
  OLM_STORE_RELAXED(any_direct, true);
  OLM_STORE_RELEASE(region->direct, block);
}

olm_block_t *olm_regions_find_direct(uintptr_t address) {
  if (OLM_LIKELY(!OLM_LOAD_RELAXED(any_direct)))
    return NULL;
  olm_region_t key = {.base = address, .size = 1};
  pthread_mutex_lock(&tree_lock);
  olm_region_t **found = tfind(&key, &tree, compare);
  olm_block_t *block = found ? OLM_LOAD_ACQUIRE((*found)->direct) : NULL;
  pthread_mutex_unlock(&tree_lock);
  return block;
}

void olm_regions_destroy(olm_pool_t *pool) {
  while (pool->regions)
    olm_region_doom(pool->regions);
  for (olm_region_t *region = OLM_LOAD_RELAXED(pool->doomed), *next; region; region = next) {
    next = region->next;
    OLM_LAST_TRY(release(region));
    olm_free(region);
  }
}
