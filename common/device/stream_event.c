#include "device/stream_event.h"

#include "base/system.h"
#include "device/platform.h"

static olm_lock_t list_lock = OLM_LOCK_INIT(OLM_RANK_LEAF);
static LIST_HEAD(, olm_stream) listed; /* list_lock */

void olm_stream_retain(olm_stream_t *stream) {
  atomic_fetch_add(&stream->references, 1);
}

void olm_stream_release(olm_stream_t *stream) {
  if (atomic_fetch_sub(&stream->references, 1) != 1)
    return;
  if (stream->is_listed) {
    olm_lock(&list_lock);
    LIST_REMOVE(stream, link);
    olm_unlock(&list_lock);
  }
  olm_worker_release(stream->worker);
  olm_free(stream);
}

void olm_stream_enlist(olm_stream_t *stream) {
  if (stream->is_listed)
    return;
  olm_lock(&list_lock);
  if (!stream->is_listed)
    LIST_INSERT_HEAD(&listed, stream, link);
  stream->is_listed = true;
  olm_unlock(&list_lock);
}

/* False if the stream is on its way out. */
static bool try_retain(olm_stream_t *stream) {
  size_t count = stream->references;
  while (count > 0 && !atomic_compare_exchange_weak(&stream->references, &count, count + 1))
    continue;
  return count > 0;
}

static bool has_backlog(const olm_stream_t *stream) {
  return stream->state & OLM_STREAM_BACKLOGGED && !olm_worker_is_idle(stream->worker);
}

/* The next listed stream of the device that has a backlog, retained. */
static olm_stream_t *next_busy(const olm_device_t *device, olm_stream_t *after) {
  olm_lock(&list_lock);
  olm_stream_t *stream = after ? LIST_NEXT(after, link) : LIST_FIRST(&listed);
  while (stream && (stream->device != device || !has_backlog(stream) || !try_retain(stream)))
    stream = LIST_NEXT(stream, link);
  olm_unlock(&list_lock);
  return stream;
}

void olm_streams_drain(const olm_device_t *device) {
  for (olm_stream_t *stream = next_busy(device, NULL), *next; stream; stream = next) {
    olm_worker_drain(stream->worker);
    next = next_busy(device, stream);
    olm_stream_release(stream);
  }
}

static const ol_plugin_t *plugin_of(const olm_stream_event_t *event) {
  return &event->stream->device->platform->plugin;
}

static void *handle_of(const olm_stream_event_t *event) {
  return event->stream->device->handle;
}

olm_stream_event_t *olm_stream_event_create(olm_stream_t *stream, bool is_timed) {
  olm_stream_event_t *event = olm_calloc(1, sizeof *event);
  if (!event)
    return NULL;
  olm_stream_retain(stream);
  event->stream = stream;
  event->is_timed = is_timed;
  atomic_init(&event->references, 1);
  return event;
}

void olm_stream_event_retain(olm_stream_event_t *event) {
  atomic_fetch_add(&event->references, 1);
}

void olm_stream_event_release(olm_stream_event_t *event) {
  if (atomic_fetch_sub(&event->references, 1) != 1)
    return;
  if (event->native)
    plugin_of(event)->ReleaseEvent(handle_of(event), event->native);
  olm_stream_release(event->stream);
  olm_free(event);
}

ol_plugin_status_t olm_stream_event_issue(olm_stream_event_t *event) {
  ol_plugin_status_t status = OL_ERRC_SUCCESS;
  if (event->stream->is_thread_run)
    clock_gettime(CLOCK_MONOTONIC, &event->time);
  else
    status = plugin_of(event)->RecordEvent(handle_of(event), event->stream->native, event->is_timed,
                                           &event->native);
  event->is_issued = !status;
  return status;
}

/* The plugin refused the record when its caller had gone. So only an idle queue tells. */
static ol_plugin_status_t query_unrecorded(const olm_stream_event_t *event, bool *done) {
  olm_stream_t *stream = event->stream;
  ol_plugin_status_t status = OL_ERRC_SUCCESS;
  *done = false;
  if (olm_mutex_try(&stream->issue_lock)) {
    *done = stream->is_destroyed;
    if (!*done)
      status = plugin_of(event)->QueryQueue(handle_of(event), stream->native, done);
    olm_mutex_unlock(&stream->issue_lock);
  }
  return status;
}

ol_plugin_status_t olm_stream_event_query(olm_stream_event_t *event, bool *done) {
  const olm_stream_t *stream = event->stream;
  if (stream->is_thread_run || !event->is_issued) {
    *done = stream->is_thread_run && olm_worker_has_reached(stream->worker, event->ticket);
    return OL_ERRC_SUCCESS;
  }
  return event->native ? plugin_of(event)->QueryEvent(handle_of(event), event->native, done)
                       : query_unrecorded(event, done);
}

void olm_stream_event_await_issue(const olm_stream_event_t *event) {
  if (event->stream->is_thread_run || !event->is_issued)
    olm_worker_wait(event->stream->worker, event->ticket);
}

static ol_plugin_status_t poll_until_done(olm_stream_event_t *event) {
  bool done = false;
  ol_plugin_status_t status;
  for (unsigned round = 0; !(status = olm_stream_event_query(event, &done)) && !done;)
    olm_poll_pause(&round);
  return status;
}

ol_plugin_status_t olm_stream_event_sync(olm_stream_event_t *event) {
  olm_stream_event_await_issue(event);
  return event->native ? plugin_of(event)->SyncEvent(handle_of(event), event->native)
                       : poll_until_done(event);
}

ol_plugin_status_t olm_stream_event_await(olm_stream_event_t *event) {
  olm_stream_event_await_issue(event);
  if (event->stream->device->info.Flags & OL_PLUGIN_DEVICE_SYNC_SPINS)
    (void)poll_until_done(event);
  /* Only a sync is sure to report a failure of the work, and it stands in for a failed query. */
  return olm_stream_event_sync(event);
}
