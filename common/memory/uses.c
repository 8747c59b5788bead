#include "memory/uses.h"

#include "base/error.h"
#include "memory/memory.h"

/* The slab's block cannot change while the allocation is live or claimed. */
static olm_use_t **list_of(const olm_allocation_t *allocation) {
  return allocation->slab ? &allocation->slab->block->uses : &allocation->block->uses;
}

olm_use_t *olm_uses_detach(const olm_allocation_t *allocation) {
  olm_use_t *detached = NULL;
  olm_lock(&allocation->pool->uses_lock);
  for (olm_use_t **link = list_of(allocation); *link;) {
    olm_use_t *use = *link;
    if (use->base == allocation->base) {
      *link = use->next;
      use->next = detached;
      detached = use;
    } else {
      link = &use->next;
    }
  }
  olm_unlock(&allocation->pool->uses_lock);
  return detached;
}

void olm_uses_reattach(const olm_allocation_t *allocation, olm_use_t *uses) {
  olm_lock(&allocation->pool->uses_lock);
  for (olm_use_t *next; uses; uses = next) {
    next = uses->next;
    uses->next = *list_of(allocation);
    *list_of(allocation) = uses;
  }
  olm_unlock(&allocation->pool->uses_lock);
}

void olm_uses_destroy(olm_use_t *uses) {
  for (olm_use_t *next; uses; uses = next) {
    next = uses->next;
    olm_free(uses);
  }
}

/* Needs uses_lock. Returns `spare` if it was not needed. */
static olm_use_t *add_use(const olm_allocation_t *allocation, uint64_t label, olm_use_t *spare) {
  olm_use_t **list = list_of(allocation);
  for (olm_use_t *use = *list; use; use = use->next) {
    /* A long-lived block must not collect an entry for every queue that has come and gone. */
    if (use->base == allocation->base && (use->label == label || !olm_label_timeline(use->label))) {
      use->label = label;
      return spare;
    }
  }
  *spare = (olm_use_t){.next = *list, .base = allocation->base, .label = label};
  *list = spare;
  return NULL;
}

/* Needs uses_lock, and a slot's tag to exist. False if the allocation has changed meanwhile. */
static bool retag(const olm_allocation_t *found, uint64_t tag) {
  uint64_t word = found->seen;
  if (found->block)
    return atomic_compare_exchange_strong(&found->block->word, &word, tag | (word & OLM_WORD_LOW));
  olm_allocation_t now = {0};
  if (!olm_lookup_start(found->base, &now) || now.seen != word)
    return false;
  uint16_t state = (uint16_t)word;
  OLM_STORE_RELAXED(*olm_slab_tag(found->slab, found->state), tag);
  return atomic_compare_exchange_strong(found->state, &state, state | OLM_STATE_TAGGED);
}

/* Gives an allocation a label, and records a use unless that is 0. False if it has changed. */
static bool update(const olm_allocation_t *found, uint64_t label, uint64_t use, olm_use_t **spare) {
  bool used = use || found->seen & OLM_WORD_USED_ELSEWHERE;
  olm_lock(&found->pool->uses_lock);
  bool updated = retag(found, olm_word_live(label) | (used ? OLM_WORD_USED_ELSEWHERE : 0));
  if (updated && use)
    *spare = add_use(found, use, *spare);
  olm_unlock(&found->pool->uses_lock);
  return updated;
}

static ol_result_t relate(const void *address, const olm_timeline_t *timeline, bool as_owner) {
  uint64_t label = timeline ? OLM_LOAD_ACQUIRE(timeline->label) : 0;
  olm_use_t *spare = olm_calloc(1, sizeof *spare);
  ol_result_t result = OL_SUCCESS;
  for (bool done = false; !done && !result;) {
    olm_allocation_t found;
    if (!olm_lookup_inside((uintptr_t)address, &found))
      result = olm_error(OL_ERRC_NOT_FOUND, "the address is in no live allocation");
    else if (!spare || (found.slab && !olm_slab_tag(found.slab, found.state)))
      result = olm_error_no_host_memory();
    else if (as_owner)
      done = olm_word_label(found.seen) == label ||
             update(&found, label, olm_word_label(found.seen), &spare);
    else
      done = update(&found, olm_word_label(found.seen), label, &spare);
  }
  olm_free(spare);
  return result;
}

ol_result_t olm_memory_record_use(const void *address, olm_timeline_t *timeline) {
  return relate(address, timeline, false);
}

ol_result_t olm_memory_set_queue(const void *address, olm_timeline_t *timeline) {
  return relate(address, timeline, true);
}
