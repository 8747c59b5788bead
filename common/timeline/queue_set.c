#include "timeline/queue_set.h"

static olm_queue_set_t all_queues;
static olm_queue_set_t device_queues[OLM_MAX_DEVICES];

static olm_lock_t busy_lock = OLM_LOCK_INIT(OLM_RANK_BUSY_QUEUES);
static LIST_HEAD(, olm_timeline) busy_timelines; /* under busy_lock */

olm_queue_set_t *olm_queue_set_of(const olm_device_t *device) {
  return device ? &device_queues[device->index] : &all_queues;
}

static void set_busy(olm_timeline_t *timeline, bool busy) {
  if (timeline->listed_busy == busy)
    return;
  timeline->listed_busy = busy;
  if (busy)
    LIST_INSERT_HEAD(&busy_timelines, timeline, busy_link);
  else
    LIST_REMOVE(timeline, busy_link);
  uint32_t change = busy ? 1 : UINT32_MAX;
  atomic_fetch_add_explicit(&olm_queue_set_of(olm_timeline_device(timeline))->busy, change,
                            memory_order_release);
  atomic_fetch_add_explicit(&all_queues.busy, change, memory_order_release);
}

void olm_timeline_set_head(olm_timeline_t *timeline, uint64_t epoch) {
  OLM_ASSERT_HELD(&timeline->lock);
  OLM_ASSERT(epoch > OLM_LOAD_RELAXED(timeline->completed) &&
             epoch <= OLM_LOAD_RELAXED(timeline->closed) + 1);
  olm_queue_set_t *set = olm_queue_set_of(olm_timeline_device(timeline));
  olm_lock(&busy_lock);
  set_busy(timeline, true);
  OLM_STORE_RELEASE(set->version, OLM_LOAD_RELAXED(set->version) + 1);
  OLM_STORE_RELEASE(all_queues.version, OLM_LOAD_RELAXED(all_queues.version) + 1);
  if (OLM_LOAD_RELAXED(timeline->latest) < epoch)
    OLM_STORE_RELEASE(timeline->latest, epoch);
  /* Last: a thread that sees the new head skips this function, and may free at once. */
  OLM_STORE_RELEASE(timeline->head, epoch);
  olm_unlock(&busy_lock);
}

void olm_timeline_set_completed(olm_timeline_t *timeline, uint64_t epoch) {
  OLM_ASSERT_HELD(&timeline->lock);
  if (epoch <= OLM_LOAD_RELAXED(timeline->completed))
    return;
  OLM_STORE_RELEASE(timeline->completed, epoch);
  if (epoch < OLM_LOAD_RELAXED(timeline->head))
    return;
  olm_lock(&busy_lock);
  set_busy(timeline, false);
  olm_unlock(&busy_lock);
}

bool olm_queue_set_fences(const olm_queue_set_t *set, olm_fence_set_t *fences) {
  bool added = true;
  olm_timeline_t *timeline;
  olm_lock(&busy_lock);
  LIST_FOREACH(timeline, &busy_timelines, busy_link) {
    if (set == &all_queues || set == olm_queue_set_of(olm_timeline_device(timeline)))
      added = added && olm_fence_set_add(fences, olm_timeline_fence_at(
                                                     timeline, OLM_LOAD_RELAXED(timeline->head)));
  }
  olm_unlock(&busy_lock);
  return added;
}
