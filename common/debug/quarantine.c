/* A freed block is pending until its work is done. It is then inspected and poisoned, and held
 * until newer ones push it out, when it is inspected again. Only held blocks count against the
 * bounds: the pool could not hand out the others to everyone either. */
#include "base/system.h"
#include "debug/checked.h"
#include "memory/memory.h"
#include "timeline/timeline.h"

#define MOST_HELD_BYTES ((size_t)256 << 20)
#define MOST_HELD_BLOCKS 4096
/* Each free looks at this many pending blocks, which is more than it adds. */
#define BLOCKS_TO_POLL 4

typedef STAILQ_HEAD(list, olm_checked) list_t;

/* All under checking mode's lock. */
olm_hash_table_t olm_checked_blocks;
static list_t pending = STAILQ_HEAD_INITIALIZER(pending);
static list_t held = STAILQ_HEAD_INITIALIZER(held); /* oldest first */
static size_t pending_blocks;
static size_t held_blocks;
static size_t held_bytes;
static ol_result_t late_finding;
/* By pool, but for what waits for graphs. Also read without the lock, relaxed. */
static _Atomic size_t pending_bytes[OLM_MAX_POOLS];

size_t olm_quarantine_pending(const olm_pool_t *pool) {
  return OLM_LOAD_RELAXED(pending_bytes[olm_pool_index(pool)]);
}

static void begin_pending(olm_checked_t *block) {
  STAILQ_INSERT_TAIL(&pending, block, link);
  pending_blocks++;
  block->pending_bytes =
      olm_fence_set_has_graph(&block->fences) ? 0 : olm_guarded_extent(&block->memory);
  pending_bytes[olm_pool_index(block->pool)] += block->pending_bytes;
}

static void end_pending(const olm_checked_t *block) {
  pending_blocks--;
  pending_bytes[olm_pool_index(block->pool)] -= block->pending_bytes;
}

static void keep_finding(ol_result_t finding) {
  if (!late_finding)
    late_finding = finding;
}

static olm_checked_t *take_first(list_t *list) {
  olm_checked_t *block = STAILQ_FIRST(list);
  STAILQ_REMOVE_HEAD(list, link);
  return block;
}

static void forget(olm_checked_t *block) {
  keep_finding(olm_findings_inspect(block));
  olm_guards_forget(&block->memory);
  olm_hash_remove(&olm_checked_blocks, &block->entry);
  olm_fence_set_clear(&block->fences);
  olm_free(block);
}

static void end_held(const olm_checked_t *block) {
  held_blocks--;
  held_bytes -= olm_guarded_extent(&block->memory);
}

static void release(olm_checked_t *block) {
  void *allocation = block->allocation;
  end_held(block);
  forget(block);
  olm_memory_free_unused(allocation);
}

static ol_result_t hold_back(olm_checked_t *block) {
  ol_result_t finding = olm_findings_inspect(block);
  if (!block->was_exported)
    olm_guards_poison(&block->memory);
  STAILQ_INSERT_TAIL(&held, block, link);
  held_blocks++;
  held_bytes += olm_guarded_extent(&block->memory);
  /* The newest stays, however large. */
  while (held_blocks > MOST_HELD_BLOCKS || (held_blocks > 1 && held_bytes > MOST_HELD_BYTES))
    release(take_first(&held));
  return finding;
}

static olm_progress_t progress_of(const olm_checked_t *block) {
  olm_progress_t progress = OLM_PROGRESS_PASSED;
  for (uint32_t i = 0; i < block->fences.count && progress == OLM_PROGRESS_PASSED; i++)
    progress = olm_fence_progress(olm_fence_set_at(&block->fences, i), OLM_TOUCH_ROUTINE, NULL);
  return progress;
}

/* Looks at the first pending block, and moves it to the back unless it is finished. */
static void poll_first(bool eligible) {
  olm_checked_t *block = take_first(&pending);
  if (!eligible || progress_of(block) != OLM_PROGRESS_PASSED) {
    STAILQ_INSERT_TAIL(&pending, block, link);
    return;
  }
  end_pending(block);
  keep_finding(hold_back(block));
}

ol_result_t olm_quarantine_admit(olm_checked_t *block) {
  for (size_t i = 0; i < BLOCKS_TO_POLL && i < pending_blocks; i++)
    poll_first(true);
  if (progress_of(block) == OLM_PROGRESS_PASSED)
    return hold_back(block);
  begin_pending(block);
  return OL_SUCCESS;
}

void olm_quarantine_empty(const olm_pool_t *pool) {
  for (size_t left = pending_blocks; left > 0; left--)
    poll_first(!pool || STAILQ_FIRST(&pending)->pool == pool);
  for (size_t left = held_blocks; left > 0; left--) {
    olm_checked_t *block = take_first(&held);
    if (!pool || block->pool == pool)
      release(block);
    else
      STAILQ_INSERT_TAIL(&held, block, link);
  }
}

size_t olm_quarantine_withheld(const olm_pool_t *pool, olm_fence_set_t *fences) {
  size_t bytes = 0;
  for (const list_t *list = &pending; list; list = list == &pending ? &held : NULL) {
    for (olm_checked_t *block = STAILQ_FIRST(list); block; block = STAILQ_NEXT(block, link)) {
      bytes += block->pool == pool ? olm_guarded_extent(&block->memory) : 0;
      if (fences && block->pool == pool)
        olm_fence_set_add_all(fences, &block->fences);
    }
  }
  return bytes;
}

static bool belongs_to(const olm_checked_t *block, const olm_device_t *device) {
  return !device || block->memory.device == device;
}

ol_result_t olm_quarantine_end(const olm_device_t *device) {
  for (size_t left = pending_blocks; left > 0; left--) {
    olm_checked_t *block = take_first(&pending);
    if (belongs_to(block, device))
      end_pending(block);
    else
      STAILQ_INSERT_TAIL(&pending, block, link);
  }
  for (size_t left = held_blocks; left > 0; left--) {
    olm_checked_t *block = take_first(&held);
    if (belongs_to(block, device))
      end_held(block);
    else
      STAILQ_INSERT_TAIL(&held, block, link);
  }
  for (olm_hash_entry_t *entry = olm_checked_blocks.oldest, *newer; entry; entry = newer) {
    newer = entry->newer;
    if (belongs_to((olm_checked_t *)entry, device))
      forget((olm_checked_t *)entry);
  }
  ol_result_t finding = late_finding;
  late_finding = OL_SUCCESS;
  return finding;
}
