/* Which queues are busy, kept so that a free can tell with one load. */
#include "base/error.h"
#include "timeline/timeline_state.h"

olm_domain_t olm_all_queues;

static olm_lock_t busy_lock;
static olm_timeline_t *first_busy; /* under busy_lock */

static void set_busy(olm_timeline_t *timeline, bool busy) {
  if (timeline->listed_busy == busy)
    return;
  timeline->listed_busy = busy;
  if (busy) {
    timeline->previous_busy = NULL;
    timeline->next_busy = first_busy;
    if (first_busy)
      first_busy->previous_busy = timeline;
    first_busy = timeline;
  } else {
    olm_timeline_t *previous = timeline->previous_busy;
    *(previous ? &previous->next_busy : &first_busy) = timeline->next_busy;
    if (timeline->next_busy)
      timeline->next_busy->previous_busy = previous;
  }
  uint32_t change = busy ? 1 : UINT32_MAX;
  atomic_fetch_add_explicit(&timeline->device->domain->busy, change, memory_order_release);
  atomic_fetch_add_explicit(&olm_all_queues.busy, change, memory_order_release);
}

void olm_timeline_set_head(olm_timeline_t *timeline, uint64_t epoch) {
  olm_domain_t *domain = timeline->device->domain;
  olm_lock(&busy_lock);
  set_busy(timeline, true);
  OLM_STORE_RELEASE(domain->version, OLM_LOAD_RELAXED(domain->version) + 1);
  OLM_STORE_RELEASE(olm_all_queues.version, OLM_LOAD_RELAXED(olm_all_queues.version) + 1);
  /* Last: a thread that sees the new head skips this function, and may free at once. */
  OLM_STORE_RELEASE(timeline->head, epoch);
  olm_unlock(&busy_lock);
}

void olm_timeline_set_completed(olm_timeline_t *timeline, uint64_t epoch) {
  if (epoch <= OLM_LOAD_RELAXED(timeline->completed))
    return;
  OLM_STORE_RELEASE(timeline->completed, epoch);
  if (epoch < OLM_LOAD_RELAXED(timeline->head))
    return;
  olm_lock(&busy_lock);
  set_busy(timeline, false);
  olm_unlock(&busy_lock);
}

bool olm_domain_fences(olm_domain_t *domain, olm_fence_set_t *fences) {
  bool added = true;
  olm_lock(&busy_lock);
  for (olm_timeline_t *timeline = first_busy; timeline && added; timeline = timeline->next_busy)
    if (!domain->device || domain->device == timeline->device)
      added = olm_fence_set_add(fences, olm_timeline_want(timeline));
  olm_unlock(&busy_lock);
  return added;
}

bool olm_domain_poll_idle(olm_domain_t *domain, olm_counter_t *calls) {
  if (OLM_LOAD_ACQUIRE(domain->busy) == 0)
    return true;
  olm_fence_set_t fences = {0};
  bool idle = olm_domain_fences(domain, &fences);
  for (uint32_t i = 0; i < fences.count && idle; i++)
    idle = olm_fence_progress(olm_fence_set_at(&fences, i), calls) == OLM_PROGRESS_PASSED;
  olm_fence_set_clear(&fences);
  return idle;
}

ol_result_t olm_domain_wait_idle(olm_domain_t *domain) {
  olm_fence_set_t fences = {0};
  ol_result_t result = olm_domain_fences(domain, &fences) ? OL_SUCCESS : olm_error_no_host_memory();
  for (uint32_t i = 0; i < fences.count; i++) {
    ol_result_t waited = olm_fence_wait(olm_fence_set_at(&fences, i));
    if (!result)
      result = waited;
  }
  olm_fence_set_clear(&fences);
  return result;
}

bool olm_device_poll_idle(olm_device_t *device) {
  return olm_domain_poll_idle(device->domain, NULL);
}

ol_result_t olm_device_wait_idle(olm_device_t *device) {
  return olm_domain_wait_idle(device->domain);
}
