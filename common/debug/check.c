#include "debug/check.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/lock.h"
#include "base/settings.h"
#include "base/system.h"
#include "debug/checked.h"
#include "ipc/exports.h"
#include "ipc/imports.h"
#include "timeline/timeline.h"

#include <inttypes.h>
#include <string.h>

typedef struct live {
  uint64_t bytes;
  uint64_t blocks;
  uint64_t peak;
} live_t;

/* Guards all of checking mode. It is held across copies of
 * guards but never while waiting for a queue. */
static olm_mutex_t lock = OLM_MUTEX_INIT(OLM_RANK_CHECK);
static live_t live[OLM_MAX_POOLS];

static live_t *live_of(const olm_pool_t *pool) {
  return &live[olm_pool_index(pool)];
}

static void release_all(void) {
  olm_check_give_way(NULL);
}

static size_t withheld(const olm_pool_t *pool, olm_fence_set_t *fences) {
  olm_mutex_lock(&lock);
  size_t bytes = olm_quarantine_withheld(pool, fences);
  olm_mutex_unlock(&lock);
  return bytes;
}

const olm_quarantine_hooks_t olm_check_quarantine_hooks = {release_all, withheld,
                                                           olm_quarantine_pending};

static ol_result_t explain_shortage(const olm_alloc_args_t *args, ol_result_t error) {
  ol_mem_stats_t stats;
  olm_check_count_live(args->pool, &stats);
  return olm_error(error->Code, "requested %zu bytes, live %" PRIu64 "; counting guards, %s",
                   args->size, stats.LiveBytes, error->Details);
}

static ol_result_t track(olm_checked_t *block) {
  olm_mutex_lock(&lock);
  ol_result_t error = olm_guards_raise(&block->memory);
  if (!error) {
    olm_hash_insert(&olm_checked_blocks, &block->entry, (uintptr_t)block->allocation);
    live_of(block->pool)->bytes += block->memory.size;
    live_of(block->pool)->blocks++;
    live_of(block->pool)->peak = olm_max(live_of(block->pool)->peak, live_of(block->pool)->bytes);
  }
  olm_mutex_unlock(&lock);
  return error;
}

ol_result_t olm_check_alloc(const olm_alloc_args_t *args, const olm_site_t *site, void **out) {
  olm_checked_t *block = olm_calloc(1, sizeof *block);
  if (!block)
    return olm_error_no_host_memory();
  block->pool = args->pool;
  block->allocated_by = *site;
  block->memory = (olm_guarded_t){
      .device = olm_pool_device(args->pool), .type = olm_pool_type(args->pool), .size = args->size};
  olm_alloc_args_t guarded = *args;
  guarded.alignment = olm_guards_plan(&block->memory, args->alignment);
  if (olm_pool_flags(args->pool) & OL_MEM_POOL_FLAG_WHOLE_ALLOCATIONS)
    block->memory.front = 0; /* the block must start the driver's allocation */
  guarded.size = olm_guarded_extent(&block->memory);

  ol_result_t error = olm_memory_alloc_any(&guarded, &block->allocation);
  if (error) {
    olm_free(block);
    return error->Code == OL_ERRC_OUT_OF_RESOURCES ? explain_shortage(args, error) : error;
  }
  char *base = (char *)block->allocation + block->memory.front;
  block->memory.base = base;
  error = track(block);
  if (error) {
    olm_memory_free_unused(block->allocation);
    olm_free(block);
    return error;
  }
  *out = base;
  return OL_SUCCESS;
}

/* The block, live or freed, among whose caller's bytes the address lies. */
static olm_checked_t *find(const void *address, olm_block_info_t *info) {
  OLM_ASSERT_HELD(&lock);
  if (!olm_memory_find(address, info))
    return NULL;
  olm_checked_t *block = (olm_checked_t *)olm_hash_find(&olm_checked_blocks, (uintptr_t)info->base);
  if (!block || (uintptr_t)address - (uintptr_t)block->memory.base >= block->memory.size)
    return NULL;
  info->base = block->memory.base;
  info->size = block->memory.size;
  return block;
}

bool olm_check_find(const void *address, olm_block_info_t *info) {
  olm_mutex_lock(&lock);
  const olm_checked_t *block = find(address, info);
  bool found = block && !block->freed;
  olm_mutex_unlock(&lock);
  return found || olm_imports_find(address, info);
}

static ol_result_t free_locked(olm_timeline_t *timeline, void *address, const olm_site_t *site,
                               bool *freed) {
  olm_block_info_t info;
  olm_checked_t *block = find(address, &info);
  if (block && block->freed)
    return olm_findings_stale_free(block, address, site);
  if (!block || info.base != address)
    return olm_memory_refuse_free();
  ol_result_t error = olm_memory_disown(block->allocation, timeline, &block->fences);
  if (error)
    return error;
  *freed = block->freed = true;
  block->freed_by = *site;
  block->was_exported = olm_exports_revoke(block->allocation);
  live_of(block->pool)->bytes -= block->memory.size;
  live_of(block->pool)->blocks--;
  const olm_pool_t *pool = block->pool;
  ol_result_t finding = olm_quarantine_admit(block);
  if (olm_pool_check_open(pool))
    olm_quarantine_empty(pool); /* a destroyed pool must be able to go */
  return finding;
}

ol_result_t olm_check_free(olm_timeline_t *timeline, void *address, const olm_site_t *site,
                           bool *freed) {
  *freed = false;
  olm_mutex_lock(&lock);
  ol_result_t result = free_locked(timeline, address, site, freed);
  olm_mutex_unlock(&lock);
  return result == olm_memory_refuse_free() ? olm_imports_free(timeline, address) : result;
}

void olm_check_count_live(const olm_pool_t *pool, ol_mem_stats_t *stats) {
  olm_mutex_lock(&lock);
  stats->LiveBytes = live_of(pool)->bytes;
  stats->LiveBlocks = live_of(pool)->blocks;
  stats->PeakLiveBytes = live_of(pool)->peak;
  olm_mutex_unlock(&lock);
}

void olm_check_reset_peak(const olm_pool_t *pool) {
  olm_mutex_lock(&lock);
  live_of(pool)->peak = live_of(pool)->bytes;
  olm_mutex_unlock(&lock);
}

bool olm_check_unwrap(olm_block_info_t *info) {
  olm_mutex_lock(&lock);
  const olm_checked_t *block =
      (olm_checked_t *)olm_hash_find(&olm_checked_blocks, (uintptr_t)info->base);
  bool is_live = block && !block->freed;
  if (is_live) {
    info->base = block->memory.base;
    info->size = block->memory.size;
  }
  olm_mutex_unlock(&lock);
  return is_live;
}

void olm_check_give_way(const olm_pool_t *pool) {
  olm_mutex_lock(&lock);
  olm_quarantine_empty(pool);
  olm_mutex_unlock(&lock);
}

ol_result_t olm_check_end(const olm_device_t *device,
                          void (*report)(const olm_block_info_t *block)) {
  olm_mutex_lock(&lock);
  for (olm_hash_entry_t *entry = olm_checked_blocks.oldest; entry; entry = entry->newer) {
    const olm_checked_t *block = (olm_checked_t *)entry;
    olm_block_info_t info;
    if (block->memory.device != device || block->freed)
      continue;
    live_of(block->pool)->bytes = live_of(block->pool)->blocks = 0;
    if (report && find(block->memory.base, &info))
      report(&info);
  }
  ol_result_t finding = olm_quarantine_end(device);
  olm_mutex_unlock(&lock);
  return finding;
}

ol_result_t olm_check_shut_down(void) {
  olm_mutex_lock(&lock);
  olm_findings_list_leaks(&olm_checked_blocks);
  ol_result_t finding = olm_quarantine_end(NULL);
  if (olm_settings.check)
    memset(live, 0, sizeof live);
  olm_mutex_unlock(&lock);
  return finding;
}

/* For a program that never shuts down. Its drivers may be gone, so nothing is inspected. */
__attribute__((destructor)) static void list_leaks_at_exit(void) {
  if (olm_mode() & OLM_MODE_CHECK && olm_mutex_try(&lock)) {
    olm_findings_list_leaks(&olm_checked_blocks);
    olm_mutex_unlock(&lock);
  }
}
