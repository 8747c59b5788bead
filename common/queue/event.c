#include "queue/event.h"

#include "base/error.h"
#include "base/system.h"
#include "timeline/timeline.h"

struct ol_event_impl_t {
  /* Constant. */
  olm_queue_t *queue; /* retained */
  void *native;       /* the stream's event */
  olm_fence_t fence;
  bool timed;
  bool born_complete; /* the queue was known to be idle, and there is no time to wait for */

  LIST_ENTRY(ol_event_impl_t) link; /* under the queue's event_lock */
};

ol_result_t olm_event_create(olm_queue_t *queue, ol_event_flags_t flags, olm_event_t **out) {
  if ((uint32_t)flags >= OL_EVENT_FLAGS_LAST)
    return olm_error(OL_ERRC_INVALID_ENUMERATION, "%#x has unknown event flags", flags);
  ol_result_t error = olm_queue_refuse_capture(queue, "record an event");
  if (error)
    return error;
  olm_event_t *event = olm_calloc(1, sizeof *event);
  if (!event)
    return olm_error_no_host_memory();
  event->timed = flags == OL_EVENT_FLAGS_ENABLE_PROFILING;
  olm_timeline_flush(queue->timeline);
  event->fence = olm_timeline_close_epoch(queue->timeline);
  event->born_complete = !event->timed &&
                         !atomic_load_explicit(&queue->exposed, memory_order_relaxed) &&
                         olm_fence_passed(event->fence);
  const olm_device_t *device = queue->device;
  error = olm_plugin_result(
      device->ops->RecordEvent(device->handle, queue->stream, event->timed, &event->native));
  if (error) {
    olm_free(event);
    return error;
  }
  event->queue = queue;
  olm_queue_retain(queue);
  olm_mutex_lock(&queue->event_lock);
  LIST_INSERT_HEAD(&queue->events, event, link);
  olm_mutex_unlock(&queue->event_lock);
  *out = event;
  return OL_SUCCESS;
}

ol_result_t olm_event_release(olm_event_t *event) {
  olm_queue_t *queue = event->queue;
  olm_mutex_lock(&queue->event_lock);
  LIST_REMOVE(event, link);
  olm_mutex_unlock(&queue->event_lock);
  queue->device->ops->ReleaseEvent(queue->device->handle, event->native);
  olm_free(event);
  olm_queue_release(queue);
  return OL_SUCCESS;
}

ol_result_t olm_event_sync(olm_event_t *event) {
  const olm_device_t *device = event->queue->device;
  ol_result_t error = olm_plugin_result(device->ops->SyncEvent(device->handle, event->native));
  if (error)
    return error;
  olm_fence_signal(event->fence);
  return olm_stream_take_error(event->queue->stream);
}

static ol_result_t poll_event(const olm_event_t *event, bool *done) {
  const olm_device_t *device = event->queue->device;
  ol_result_t error =
      olm_plugin_result(device->ops->QueryEvent(device->handle, event->native, done));
  if (!error && *done)
    olm_fence_signal(event->fence);
  return error;
}

bool olm_events_are_complete(olm_queue_t *queue) {
  const olm_device_t *device = queue->device;
  bool done = true;
  olm_mutex_lock(&queue->event_lock);
  const olm_event_t *event = LIST_FIRST(&queue->events);
  while (event && !device->ops->QueryEvent(device->handle, event->native, &done) && done)
    event = LIST_NEXT(event, link);
  olm_mutex_unlock(&queue->event_lock);
  return !event;
}

ol_result_t olm_event_get_info(olm_event_t *event, ol_event_info_t property, olm_query_t query) {
  switch (property) {
  case OL_EVENT_INFO_QUEUE:
    return OLM_ANSWER(query, ol_queue_handle_t, event->queue);
  case OL_EVENT_INFO_IS_COMPLETE: {
    bool done = event->born_complete;
    ol_result_t error = query.capacity > 0 && !done ? poll_event(event, &done) : OL_SUCCESS;
    return error ? error : OLM_ANSWER(query, bool, done);
  }
  default:
    return olm_query_unknown("event", property);
  }
}

ol_result_t olm_event_get_elapsed(const olm_event_t *start, const olm_event_t *end,
                                  float *milliseconds) {
  if (!start->timed || !end->timed)
    return olm_error(OL_ERRC_INVALID_ARGUMENT,
                     "both events must be created with OL_EVENT_FLAGS_ENABLE_PROFILING");
  const olm_device_t *device = start->queue->device;
  if (device != end->queue->device)
    return olm_error(OL_ERRC_INVALID_DEVICE, "the events belong to different devices");
  return olm_plugin_result(
      device->ops->ElapsedTime(device->handle, start->native, end->native, milliseconds));
}

static ol_result_t delay(olm_queue_t *queue, const olm_event_t *event) {
  const olm_device_t *device = queue->device;
  olm_device_note_user(event->queue->device, device);
  olm_timeline_flush(queue->timeline);
  ol_result_t error =
      olm_plugin_result(device->ops->WaitEvent(device->handle, queue->stream, event->native));
  olm_timeline_note_work(queue->timeline);
  return error;
}

ol_result_t olm_events_delay_queue(olm_queue_t *queue, olm_event_t *const *events, size_t count) {
  for (size_t i = 0; i < count; i++) {
    olm_event_t *event = events[i];
    if (!event)
      return olm_error(OL_ERRC_INVALID_NULL_HANDLE, "Events[%zu] is null", i);
    if (event->queue == queue)
      continue;
    ol_result_t error = olm_queue_refuse_capture(queue, "wait for an event");
    if (error)
      return error;
    error = delay(queue, event);
    if (error)
      return error;
    olm_timeline_note_wait(queue->timeline, event->fence);
  }
  return OL_SUCCESS;
}

void olm_events_end(const olm_device_t *device) {
  for (olm_queue_t *queue; (queue = olm_queues_first_kept(device));)
    olm_event_release(LIST_FIRST(&queue->events));
}
