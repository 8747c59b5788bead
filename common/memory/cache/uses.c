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

/* Needs the list's lock. Returns `spare` if it was not needed. */
static olm_use_t *add_use(const olm_block_t *block, uint64_t queue_id, olm_use_t *spare) {
  olm_use_t **list = &list_of(block)->first;
  for (olm_use_t *use = *list; use; use = use->next) {
    /* A long-lived block must not collect an entry for every queue that has come and gone. */
    if (use->base == block->base &&
        (use->queue_id == queue_id || !olm_queue_id_timeline(use->queue_id))) {
      use->queue_id = queue_id;
      return spare;
    }
  }
  *spare = (olm_use_t){.next = *list, .base = block->base, .queue_id = queue_id};
  *list = spare;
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
  uint16_t state = (uint16_t)expected;
  OLM_STORE_RELAXED(*olm_slab_full_state(found->slab, found->state), full);
  return atomic_compare_exchange_strong(found->state, &state, state | OLM_SLOT_EXTENDED);
}

/* Gives a block its queue, and records a use unless that is 0. False if it has changed. */
static bool update(const olm_block_t *found, uint64_t queue_id, uint64_t use, olm_use_t **spare) {
  bool used = use || found->seen & OLM_STATE_HAS_USES;
  olm_lock(&list_of(found)->lock);
  bool updated = set_state(found, olm_state_live(queue_id) | (used ? OLM_STATE_HAS_USES : 0));
  if (updated && use)
    *spare = add_use(found, use, *spare);
  olm_unlock(&list_of(found)->lock);
  return updated;
}

ol_result_t olm_uses_record(uintptr_t address, uint64_t queue_id, bool as_owner) {
  olm_use_t *spare = olm_calloc(1, sizeof *spare);
  ol_result_t result = OL_SUCCESS;
  for (bool done = false; !done && !result;) {
    olm_block_t found;
    if (!olm_lookup_inside(address, &found))
      result = olm_error(OL_ERRC_NOT_FOUND, "the address is in no live allocation");
    else if (!spare || (found.slab && !olm_slab_full_state(found.slab, found.state)))
      result = olm_error_no_host_memory();
    else if (as_owner)
      done = olm_state_queue_id(found.seen) == queue_id ||
             update(&found, queue_id, olm_state_queue_id(found.seen), &spare);
    else
      done = update(&found, olm_state_queue_id(found.seen), queue_id, &spare);
  }
  olm_free(spare);
  return result;
}
