#include "timeline/epochs.h"

#include "base/error.h"
#include "base/system.h"

/* Past this count a new event first retires old ones. */
enum { EVENTS_BEFORE_REAPING = 8 };

void olm_epoch_event_release(olm_timeline_t *timeline, olm_epoch_event_t *event) {
  if (--event->references > 0)
    return;
  timeline->device->ops->ReleaseEvent(timeline->device->handle, event->event);
  olm_free(event);
}

uint64_t olm_epochs_close(olm_timeline_t *timeline) {
  OLM_ASSERT_HELD(&timeline->lock);
  uint64_t epoch = OLM_LOAD_RELAXED(timeline->head);
  OLM_STORE_RELEASE(timeline->closed, epoch);
  if (OLM_LOAD_RELAXED(timeline->mode) == OLM_TIMELINE_EXPOSED)
    olm_timeline_set_head(timeline, epoch + 1);
  return epoch;
}

void olm_epochs_complete(olm_timeline_t *timeline, uint64_t epoch) {
  olm_timeline_set_completed(timeline, epoch);
  while (timeline->oldest_event && timeline->oldest_event->epoch <= epoch) {
    olm_epoch_event_t *event = timeline->oldest_event;
    timeline->oldest_event = event->next;
    if (--timeline->event_count == 0)
      timeline->newest_event = NULL;
    olm_epoch_event_release(timeline, event);
  }
}

bool olm_epochs_complete_if_lost(olm_timeline_t *timeline, ol_plugin_status_t status) {
  if (status != OL_PLUGIN_DEVICE_LOST)
    return false;
  olm_epochs_complete(timeline, olm_epochs_close(timeline));
  return true;
}

bool olm_epochs_reap(olm_timeline_t *timeline, olm_counter_t *calls) {
  const olm_device_t *device = timeline->device;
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

ol_result_t olm_epochs_refusal(const olm_timeline_t *timeline, bool named) {
  bool borrowed = OLM_LOAD_RELAXED(timeline->mode) == OLM_TIMELINE_BORROWED;
  if (!OLM_LOAD_RELAXED(timeline->queue) || (borrowed && !named))
    return olm_error(OL_ERRC_UNSUPPORTED, "a borrowed stream has work that no event covers");
  if (olm_timeline_capturing(timeline))
    return olm_error(OL_ERRC_UNSUPPORTED, "a queue's stream is capturing a graph");
  return OL_SUCCESS;
}

static ol_result_t record_event(olm_timeline_t *timeline, olm_counter_t *calls) {
  const olm_device_t *device = timeline->device;
  olm_epoch_event_t *event = olm_calloc(1, sizeof *event);
  if (!event)
    return olm_error_no_host_memory();
  /* Closing comes first, so that work which the event misses opens the next epoch. */
  event->epoch = olm_epochs_close(timeline);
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

ol_result_t olm_epochs_record(olm_timeline_t *timeline, uint64_t epoch, bool named,
                              olm_counter_t *calls) {
  if (olm_epochs_recorded(timeline, epoch))
    return OL_SUCCESS;
  ol_result_t result = olm_epochs_refusal(timeline, named);
  if (result)
    return result;
  if (timeline->event_count >= EVENTS_BEFORE_REAPING)
    olm_epochs_reap(timeline, calls);
  if (epoch > OLM_LOAD_RELAXED(timeline->head))
    olm_timeline_set_head(timeline, epoch);
  return record_event(timeline, calls);
}

void olm_epochs_complete_if_idle(olm_timeline_t *timeline, olm_counter_t *calls) {
  const olm_device_t *device = timeline->device;
  uint64_t epoch = olm_epochs_close(timeline);
  bool idle = false;
  olm_count(calls, 1);
  if (!device->ops->QueryQueue(device->handle, timeline->stream, &idle) && idle)
    olm_epochs_complete(timeline, epoch);
}
