#include "timeline/epochs.h"

#include "base/error.h"
#include "base/mode.h"
#include "base/system.h"

/* Past this count a new event first retires old ones. */
enum { EVENTS_BEFORE_REAPING = 8 };

void olm_epoch_event_release(olm_epoch_event_t *event) {
  if (--event->references > 0)
    return;
  event->device->ops->ReleaseEvent(event->device->handle, event->event);
  olm_free(event);
}

uint64_t olm_epochs_close(olm_timeline_t *timeline) {
  OLM_ASSERT_HELD(&timeline->lock);
  /* A free that raced with the end of a borrowed queue may lie in the epoch that was dropped. */
  uint64_t epoch = olm_timeline_last_free(timeline).epoch;
  if (epoch > OLM_LOAD_RELAXED(timeline->latest))
    OLM_STORE_RELEASE(timeline->latest, epoch);
  epoch = OLM_LOAD_RELAXED(timeline->latest);
  OLM_STORE_RELEASE(timeline->closed, epoch);
  if (olm_timeline_is(timeline, OLM_TIMELINE_EXPOSED))
    olm_timeline_set_head(timeline, epoch + 1);
  else if (olm_timeline_is(timeline, OLM_TIMELINE_BORROWED))
    OLM_STORE_RELEASE(timeline->latest, epoch + 1);
  return epoch;
}

void olm_epochs_complete(olm_timeline_t *timeline, uint64_t epoch) {
  olm_timeline_set_completed(timeline, epoch);
  while (timeline->oldest_event && timeline->oldest_event->epoch <= epoch) {
    olm_epoch_event_t *event = timeline->oldest_event;
    timeline->oldest_event = event->next;
    if (--timeline->event_count == 0)
      timeline->newest_event = NULL;
    olm_epoch_event_release(event);
  }
}

bool olm_epochs_complete_if_lost(olm_timeline_t *timeline, ol_plugin_status_t status) {
  if (status != OL_PLUGIN_DEVICE_LOST)
    return false;
  olm_mode_note_loss();
  olm_epochs_complete(timeline, olm_epochs_close(timeline));
  return true;
}

bool olm_epochs_reap(olm_timeline_t *timeline, olm_counter_t *calls) {
  const olm_device_t *device = olm_timeline_device(timeline);
  while (timeline->oldest_event) {
    bool done = false;
    olm_count(calls, 1);
    ol_plugin_status_t status =
        device->ops->QueryEvent(device->handle, timeline->oldest_event->event, &done);
    if (status)
      return olm_epochs_complete_if_lost(timeline, status);
    if (!done)
      break;
    olm_epochs_complete(timeline, timeline->oldest_event->epoch);
  }
  return true;
}

bool olm_epochs_recorded(const olm_timeline_t *timeline, uint64_t epoch) {
  return epoch <= OLM_LOAD_RELAXED(timeline->completed) ||
         (timeline->newest_event && epoch <= timeline->newest_event->epoch);
}

static ol_result_t record_event(olm_timeline_t *timeline, olm_counter_t *calls) {
  const olm_device_t *device = olm_timeline_device(timeline);
  olm_epoch_event_t *event = olm_calloc(1, sizeof *event);
  if (!event)
    return olm_error_no_host_memory();
  /* Closing comes first, so that work which the event misses opens the next epoch. */
  event->epoch = olm_epochs_close(timeline);
  event->device = device;
  event->references = 1;
  olm_count(calls, 1);
  ol_plugin_status_t status =
      device->ops->RecordEvent(device->handle, timeline->stream, false, &event->event);
  if (status) {
    olm_free(event);
    return olm_epochs_complete_if_lost(timeline, status) ? OL_SUCCESS : olm_plugin_error(status);
  }
  *(timeline->newest_event ? &timeline->newest_event->next : &timeline->oldest_event) = event;
  timeline->newest_event = event;
  timeline->event_count++;
  OLM_STORE_RELAXED(timeline->pending_bytes, 0);
  return OL_SUCCESS;
}

ol_result_t olm_epochs_record(olm_timeline_t *timeline, uint64_t epoch, olm_counter_t *calls) {
  if (olm_epochs_recorded(timeline, epoch))
    return OL_SUCCESS;
  if (timeline->event_count >= EVENTS_BEFORE_REAPING)
    olm_epochs_reap(timeline, calls);
  return record_event(timeline, calls);
}

ol_result_t olm_epochs_try_record(olm_timeline_t *timeline, uint64_t epoch, olm_touch_t touch,
                                  olm_counter_t *calls) {
  if (olm_epochs_recorded(timeline, epoch))
    return OL_SUCCESS;
  ol_result_t refusal = olm_touch_ask(timeline, touch);
  return refusal ? refusal : olm_epochs_record(timeline, epoch, calls);
}

void olm_epochs_complete_if_idle(olm_timeline_t *timeline, olm_counter_t *calls) {
  const olm_device_t *device = olm_timeline_device(timeline);
  uint64_t epoch = olm_epochs_close(timeline);
  bool idle = false;
  olm_count(calls, 1);
  if (!device->ops->QueryQueue(device->handle, timeline->stream, &idle) && idle)
    olm_epochs_complete(timeline, epoch);
}
