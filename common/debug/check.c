#include "debug/check.h"

#include "base/error.h"
#include "base/lock.h"
#include "debug/checked.h"
#include "timeline/timeline_state.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

/* Other threads may take what the quarantine gives up, and fill it again meanwhile. */
enum { RECOVERY_ROUNDS = 4 };
enum { NAP_NANOSECONDS = 200000 };

typedef struct live {
  uint64_t bytes;
  uint64_t blocks;
} live_t;

/* Guards all of checking mode. It is held across copies of
 * guards but never while waiting for a queue. */
static olm_mutex_t lock = OLM_MUTEX_INIT(OLM_RANK_CHECK);
static live_t live[OLM_MAX_DEVICES][OL_ALLOC_TYPE_LAST];

static live_t *live_of(const olm_guarded_t *memory) {
  return &live[memory->device->index][memory->type];
}

static bool is_out_of_memory(ol_result_t result) {
  return result && result->Code == OL_ERRC_OUT_OF_RESOURCES;
}

/* Empties the quarantine, if need be after waiting for a block that it had by `serial`. Returns
 * whether more such blocks are to come. It polls, as the caller may be holding some queues. */
static bool make_room(const olm_ask_t *ask, uint64_t serial) {
  for (;;) {
    olm_mutex_lock(&lock);
    bool released = olm_quarantine_empty(NULL, ask->type);
    bool expected = olm_quarantine_expects(ask->device, ask->type, serial);
    olm_mutex_unlock(&lock);
    if (released || !expected)
      return expected;
    nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
  }
}

/* Whether other threads have freed blocks since `serial`, and the live ones leave room. */
static bool was_outrun(const olm_ask_t *ask, uint64_t serial) {
  olm_mutex_lock(&lock);
  bool freed = olm_quarantine_now() != serial;
  size_t needed = live[ask->device->index][ask->type].bytes + ask->size;
  olm_mutex_unlock(&lock);
  return freed && olm_memory_could_hold(ask->device, ask->type, needed);
}

static ol_result_t obtain(const olm_ask_t *ask, void **out) {
  ol_result_t error = olm_ask_manager(ask, out);
  if (!is_out_of_memory(error) || !olm_memory_could_hold(ask->device, ask->type, ask->size))
    return error;
  int64_t deadline = olm_seconds_now() + OLM_CONTEST_SECONDS;
  for (int rounds = 0; rounds < RECOVERY_ROUNDS && is_out_of_memory(error);) {
    olm_mutex_lock(&lock);
    uint64_t serial = olm_quarantine_now();
    olm_mutex_unlock(&lock);
    for (bool more = true; more && is_out_of_memory(error);) {
      more = make_room(ask, serial);
      error = olm_ask_manager(ask, out);
    }
    rounds = was_outrun(ask, serial) && olm_seconds_now() <= deadline ? 0 : rounds + 1;
  }
  return error;
}

static ol_result_t explain_shortage(const olm_ask_t *ask, ol_result_t error) {
  ol_mem_stats_t stats;
  olm_check_count_live(ask->device, ask->type, &stats);
  return olm_error(error->Code, "requested %zu bytes, live %" PRIu64 "; counting guards, %s",
                   ask->size, stats.LiveBytes, error->Details);
}

static ol_result_t track(olm_checked_t *block) {
  olm_mutex_lock(&lock);
  ol_result_t error = olm_guards_raise(&block->memory);
  if (!error) {
    olm_hash_insert(&olm_checked_blocks, &block->entry, (uintptr_t)block->allocation);
    live_of(&block->memory)->bytes += block->memory.size;
    live_of(&block->memory)->blocks++;
  }
  olm_mutex_unlock(&lock);
  return error;
}

ol_result_t olm_check_alloc(const olm_ask_t *ask, const olm_site_t *site, void **out) {
  olm_checked_t *block = olm_calloc(1, sizeof *block);
  if (!block)
    return olm_error_no_host_memory();
  block->allocated_by = *site;
  block->memory = (olm_guarded_t){.device = ask->device, .type = ask->type, .size = ask->size};
  olm_ask_t guarded = *ask;
  guarded.alignment = olm_guards_plan(&block->memory, ask->alignment);
  guarded.size = olm_guarded_extent(&block->memory);

  ol_result_t error = obtain(&guarded, &block->allocation);
  if (error) {
    olm_free(block);
    return is_out_of_memory(error) ? explain_shortage(ask, error) : error;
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
  return found;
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
  block->captured = timeline && olm_timeline_capturing(timeline);
  live_of(&block->memory)->bytes -= block->memory.size;
  live_of(&block->memory)->blocks--;
  return olm_quarantine_admit(block);
}

ol_result_t olm_check_free(olm_timeline_t *timeline, void *address, const olm_site_t *site,
                           bool *freed) {
  *freed = false;
  olm_mutex_lock(&lock);
  ol_result_t result = free_locked(timeline, address, site, freed);
  olm_mutex_unlock(&lock);
  return result;
}

void olm_check_count_live(const olm_device_t *device, ol_alloc_type_t type, ol_mem_stats_t *stats) {
  olm_mutex_lock(&lock);
  stats->LiveBytes = live[device->index][type].bytes;
  stats->LiveBlocks = live[device->index][type].blocks;
  olm_mutex_unlock(&lock);
}

void olm_check_give_way(const olm_device_t *device, ol_alloc_type_t type) {
  olm_mutex_lock(&lock);
  olm_quarantine_empty(device, type);
  olm_mutex_unlock(&lock);
}

ol_result_t olm_check_shut_down(void) {
  olm_mutex_lock(&lock);
  olm_findings_list_leaks(&olm_checked_blocks);
  ol_result_t finding = olm_quarantine_shut_down();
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
