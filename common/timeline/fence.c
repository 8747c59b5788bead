#include "timeline/fence.h"

#include "base/error.h"
#include "timeline/epochs.h"
#include "timeline/settle.h"
#include "timeline/table.h"

/* Past this count polling records no more: a driver blocks its caller once a stream is full. */
enum { EVENTS_BEFORE_PAUSING = 64 };

/* Needs the lock. Whether waiting would get the fence passed. */
static bool observe(olm_fence_t fence, olm_touch_t touch, olm_counter_t *calls) {
  olm_timeline_t *timeline = fence.timeline;
  if (olm_timeline_is(timeline, OLM_TIMELINE_GRAPH)) {
    if (timeline->graph_gone && OLM_LOAD_ACQUIRE(*timeline->graph_gone))
      olm_epochs_complete(timeline, olm_epochs_close(timeline));
    return false;
  }
  if (!olm_epochs_reap(timeline, calls))
    return false;
  if (olm_epochs_recorded(timeline, fence.epoch))
    return true;
  if (olm_touch_ask(timeline, touch))
    return timeline->event_count > 0;
  if (timeline->event_count == 0)
    olm_epochs_complete_if_idle(timeline, calls);
  return timeline->event_count >= EVENTS_BEFORE_PAUSING ||
         !olm_epochs_record(timeline, fence.epoch, calls) || timeline->event_count > 0;
}

olm_progress_t olm_fence_progress(olm_fence_t fence, olm_touch_t touch, olm_counter_t *calls) {
  if (olm_fence_passed(fence))
    return OLM_PROGRESS_PASSED;
  olm_timeline_t *timeline = fence.timeline;
  /* The holder may be stuck behind a full stream, and a poll must not be. */
  if (!olm_mutex_try(&timeline->lock))
    return OLM_PROGRESS_PENDING;
  bool observable = observe(fence, touch, calls);
  bool is_stranded = !observable && !olm_timeline_is(timeline, OLM_TIMELINE_GRAPH) &&
                     !olm_touch_is_alive(timeline);
  olm_mutex_unlock(&timeline->lock);
  if (is_stranded && touch == OLM_TOUCH_URGENT && !olm_fence_passed(fence)) {
    olm_table_list_shared(timeline); /* a free may have raced with the end of its queue */
    observable = olm_settle_in_background(olm_timeline_device(timeline));
  }
  if (olm_fence_passed(fence))
    return OLM_PROGRESS_PASSED;
  return observable ? OLM_PROGRESS_PENDING : OLM_PROGRESS_UNKNOWN;
}

void olm_fence_note_pending(olm_fence_t fence, size_t bytes, size_t enough, olm_touch_t touch,
                            olm_counter_t *calls) {
  olm_counter_t *pending = &fence.timeline->pending_bytes;
  if (olm_fence_passed(fence) ||
      atomic_fetch_add_explicit(pending, bytes, memory_order_relaxed) + bytes < enough)
    return;
  OLM_STORE_RELAXED(*pending, 0);
  olm_fence_progress(fence, touch, calls);
}

bool olm_fence_poll(olm_fence_t fence) {
  return olm_fence_progress(fence, OLM_TOUCH_ROUTINE, NULL) == OLM_PROGRESS_PASSED;
}

/* Takes a reference to the first event that covers the fence; null if the fence has passed. */
static ol_result_t hold_event(olm_fence_t fence, olm_counter_t *calls, olm_epoch_event_t **held) {
  olm_timeline_t *timeline = fence.timeline;
  *held = NULL;
  if (olm_fence_passed(fence))
    return OL_SUCCESS;
  olm_mutex_lock(&timeline->lock);
  ol_result_t result = olm_epochs_try_record(timeline, fence.epoch, OLM_TOUCH_URGENT, calls);
  if (!result && !olm_fence_passed(fence)) {
    olm_epoch_event_t *event = timeline->oldest_event;
    while (event->epoch < fence.epoch)
      event = event->next;
    event->references++;
    *held = event;
  }
  olm_mutex_unlock(&timeline->lock);
  return result;
}

ol_result_t olm_fence_wait(olm_fence_t fence) {
  olm_epoch_event_t *event;
  ol_result_t result = hold_event(fence, NULL, &event);
  if (!event)
    return result;
  olm_timeline_t *timeline = fence.timeline;
  ol_plugin_status_t status = event->device->ops->SyncEvent(event->device->handle, event->event);
  olm_mutex_lock(&timeline->lock);
  if (!status)
    olm_epochs_complete(timeline, event->epoch);
  else if (!olm_epochs_complete_if_lost(timeline, status))
    result = olm_plugin_error(status);
  olm_epoch_event_release(event);
  olm_mutex_unlock(&timeline->lock);
  return result;
}

bool olm_fence_enqueue_wait(olm_fence_t *fence, olm_timeline_t *waiter, olm_counter_t *calls) {
  olm_epoch_event_t *event;
  ol_result_t result = hold_event(*fence, calls, &event);
  if (!event)
    return !result;
  const olm_device_t *device = olm_timeline_device(waiter);
  olm_count(calls, 1);
  bool waiting = !device->ops->WaitEvent(device->handle, waiter->stream, event->event);
  fence->epoch = event->epoch;
  olm_mutex_lock(&fence->timeline->lock);
  olm_epoch_event_release(event);
  olm_mutex_unlock(&fence->timeline->lock);
  return waiting;
}

void olm_fence_signal(olm_fence_t fence) {
  if (olm_fence_passed(fence))
    return;
  olm_mutex_lock(&fence.timeline->lock);
  olm_epochs_complete(fence.timeline, fence.epoch);
  olm_mutex_unlock(&fence.timeline->lock);
}

bool olm_queue_set_poll_idle(const olm_queue_set_t *set, olm_counter_t *calls) {
  if (OLM_LOAD_ACQUIRE(set->busy) == 0)
    return true;
  olm_fence_set_t fences = {0};
  bool idle = olm_queue_set_fences(set, &fences);
  for (uint32_t i = 0; i < fences.count && idle; i++)
    idle = olm_fence_progress(olm_fence_set_at(&fences, i), OLM_TOUCH_ROUTINE, calls) ==
           OLM_PROGRESS_PASSED;
  olm_fence_set_clear(&fences);
  return idle;
}

/* Clears the set. */
static ol_result_t wait_for_all(olm_fence_set_t *fences, ol_result_t result) {
  for (uint32_t i = 0; i < fences->count; i++) {
    ol_result_t waited = olm_fence_wait(olm_fence_set_at(fences, i));
    if (!result)
      result = waited;
  }
  olm_fence_set_clear(fences);
  return result;
}

ol_result_t olm_queue_set_wait_idle(const olm_queue_set_t *set) {
  olm_fence_set_t fences = {0};
  bool listed = olm_queue_set_fences(set, &fences);
  return wait_for_all(&fences, listed ? OL_SUCCESS : olm_error_no_host_memory());
}

ol_result_t olm_timelines_sync_device(olm_device_t *device) {
  olm_fence_set_t fences = {0};
  bool listed = olm_queue_set_fences(olm_queue_set_of(device), &fences);
  ol_result_t error = device->ops->SyncDevice ? olm_plugin_result(olm_settle(device)) : OL_SUCCESS;
  if (error)
    olm_fence_set_clear(&fences);
  return wait_for_all(&fences, error || listed ? error : olm_error_no_host_memory());
}
