#include "memory/cache/uses.h"

#include "base/error.h"
#include "timeline/timeline.h"

static olm_use_list_t *list_of(const olm_block_t *block) {
  return block->slab ? &block->slab->uses : &block->range->uses;
}

olm_use_t *olm_uses_detach(const olm_block_t *block) {
  olm_use_t *detached = NULL;
  olm_lock(&list_of(block)->lock);
  for (olm_use_t **link = &list_of(block)->first; *link;) {
    olm_use_t *use = *link;
    if (use->base == block->base) {
      *link = use->next;
      use->next = detached;
      detached = use;
    } else {
      link = &use->next;
    }
  }
  olm_unlock(&list_of(block)->lock);
  return detached;
}

void olm_uses_reattach(const olm_block_t *block, olm_use_t *uses) {
  olm_lock(&list_of(block)->lock);
  for (olm_use_t *next; uses; uses = next) {
    next = uses->next;
    uses->next = list_of(block)->first;
    list_of(block)->first = uses;
  }
  olm_unlock(&list_of(block)->lock);
}

/* Needs the list's lock. Returns `fresh` if it was not needed. */
static olm_use_t *add_use(const olm_block_t *block, olm_use_t *fresh) {
  olm_use_t **list = &list_of(block)->first;
  for (olm_use_t *use = *list; use && !fresh->hook; use = use->next) {
    /* A long-lived block must not collect an entry for every queue that has come and gone. */
    if (use->base == block->base && !use->hook &&
        (use->queue_id == fresh->queue_id || !olm_queue_id_timeline(use->queue_id))) {
      use->queue_id = fresh->queue_id;
      return fresh;
    }
  }
  fresh->base = block->base;
  fresh->next = *list;
  *list = fresh;
  return NULL;
}

/* Needs the list's lock, and a slot's full state to exist. False if the block has changed
 * meanwhile. */
static bool set_state(const olm_block_t *found, uint64_t full) {
  uint64_t expected = found->seen;
  if (found->range)
    return atomic_compare_exchange_strong(&found->range->state, &expected,
                                          full | (expected & OLM_STATE_LOW));
  olm_block_t now = {0};
  if (!olm_lookup_start(found->base, &now) || now.seen != expected)
    return false;
  OLM_STORE_RELAXED(*olm_slab_full_state(found->slab, found->state), full | found->requested);
  return atomic_compare_exchange_strong(found->state, &now.slot_state, OLM_SLOT_EXTENDED);
}

/* Gives a block its queue, and records the use unless that is empty. False if it has changed. */
static bool update(const olm_block_t *found, uint64_t queue_id, olm_use_t **use) {
  bool adds = (*use)->queue_id || (*use)->hook;
  bool used = adds || found->seen & OLM_STATE_HAS_USES;
  olm_lock(&list_of(found)->lock);
  bool updated = set_state(found, olm_state_live(queue_id) | (used ? OLM_STATE_HAS_USES : 0));
  if (updated && adds)
    *use = add_use(found, *use);
  olm_unlock(&list_of(found)->lock);
  return updated;
}

olm_use_t *olm_use_create(uint64_t queue_id, olm_free_hook_t hook) {
  olm_use_t *use = olm_calloc(1, sizeof *use);
  if (use)
    *use = (olm_use_t){.queue_id = queue_id, .hook = hook};
  return use;
}

ol_result_t olm_uses_record(uintptr_t address, olm_use_t *use, bool as_owner) {
  uint64_t queue_id = use ? use->queue_id : 0;
  ol_result_t result = OL_SUCCESS;
  for (bool done = false; !done && !result;) {
    olm_block_t found;
    if (!olm_lookup_inside(address, &found)) {
      result = olm_error(OL_ERRC_NOT_FOUND, "the address is in no live allocation");
    } else if (!use || (found.slab && !olm_slab_full_state(found.slab, found.state))) {
      result = olm_error_no_host_memory();
    } else if (as_owner) {
      use->queue_id = olm_state_queue_id(found.seen);
      done = use->queue_id == queue_id || update(&found, queue_id, &use);
    } else {
      done = update(&found, olm_state_queue_id(found.seen), &use);
    }
  }
  olm_free(use);
  return result;
}
