#include "device/stream.h"

#include "base/system.h"
#include "device/platform.h"

static const ol_plugin_t *plugin_of(const olm_stream_t *stream) {
  return &stream->device->platform->plugin;
}

ol_result_t olm_stream_create(const olm_device_t *device, void *native, bool is_shared,
                              olm_stream_t **stream) {
  const ol_plugin_t *plugin = &device->platform->plugin;
  olm_stream_t *made = olm_calloc_lines(sizeof *made);
  olm_worker_t *worker = made ? olm_worker_create() : NULL;
  if (!worker) {
    olm_free(made);
    if (plugin->DestroyQueue)
      (void)plugin->DestroyQueue(device->handle, native);
    return olm_error_no_host_memory();
  }
  *made = (olm_stream_t){.device = device,
                         .native = native,
                         .is_thread_run = !plugin->CreateQueue,
                         .worker = worker,
                         .state = plugin->CreateQueue ? 0 : OLM_STREAM_BACKLOGGED,
                         .is_shared = is_shared,
                         .references = 1,
                         .issue_lock = OLM_MUTEX_INIT(OLM_RANK_STREAM_ISSUE),
                         .backlog_lock = OLM_LOCK_INIT(OLM_RANK_BACKLOG)};
  STAILQ_INIT(&made->backlog);
  *stream = made;
  return OL_SUCCESS;
}

static ol_plugin_status_t destroy_queue(void *device, void *queue) {
  olm_stream_t *stream = queue;
  olm_worker_drain(stream->worker);
  olm_mutex_lock(&stream->issue_lock);
  stream->is_destroyed = true;
  olm_mutex_unlock(&stream->issue_lock);
  ol_plugin_status_t status = stream->is_thread_run
                                  ? OL_ERRC_SUCCESS
                                  : plugin_of(stream)->DestroyQueue(device, stream->native);
  olm_stream_release(stream);
  return status;
}

static bool is_backlogged(const olm_stream_t *stream) {
  return stream->state & OLM_STREAM_BACKLOGGED;
}

static ol_plugin_status_t sync_queue(void *device, void *queue) {
  olm_stream_t *stream = queue;
  ol_plugin_status_t status = OL_ERRC_SUCCESS;
  uint64_t ticket = olm_worker_ticket(stream->worker);
  if (is_backlogged(stream))
    olm_worker_wait(stream->worker, ticket);
  if (!stream->is_thread_run)
    status = plugin_of(stream)->SyncQueue(device, stream->native);
  /* The worker may be a moment behind, and would make the stream look busy. */
  if (!status)
    olm_worker_wait(stream->worker, ticket);
  return status;
}

static ol_plugin_status_t query_queue(void *device, void *queue, bool *idle) {
  olm_stream_t *stream = queue;
  if (!is_backlogged(stream) || olm_backlog_is_spent(stream))
    return plugin_of(stream)->QueryQueue(device, stream->native, idle);
  *idle = stream->is_thread_run && olm_worker_is_idle(stream->worker);
  return OL_ERRC_SUCCESS;
}

/* ---- Events ---- */

static ol_plugin_status_t record(olm_stream_event_t *event) {
  olm_stream_t *stream = event->stream;
  /* On a thread-run stream a ticket will do, unless the clock has to be read later. */
  if (stream->is_thread_run) {
    event->ticket = olm_worker_ticket(stream->worker);
    if (!event->is_timed || olm_worker_has_reached(stream->worker, event->ticket))
      return olm_stream_event_issue(event);
  }
  if (!olm_stream_enter(stream))
    return olm_backlog_add_record(event);
  ol_plugin_status_t status = olm_stream_event_issue(event);
  olm_stream_leave(stream);
  return status;
}

static ol_plugin_status_t record_event(void *device, void *queue, bool is_timed, void **out) {
  (void)device;
  olm_stream_event_t *event = olm_stream_event_create(queue, is_timed);
  if (!event)
    return olm_plugin_fail_with(olm_error_no_host_memory());
  ol_plugin_status_t status = record(event);
  if (status)
    olm_stream_event_release(event);
  else
    *out = event;
  return status;
}

static void release_event(void *device, void *event) {
  (void)device;
  olm_stream_event_release(event);
}

static ol_plugin_status_t sync_event(void *device, void *event) {
  (void)device;
  return olm_stream_event_sync(event);
}

static ol_plugin_status_t query_event(void *device, void *event, bool *done) {
  (void)device;
  return olm_stream_event_query(event, done);
}

static bool has_time(olm_stream_event_t *event) {
  bool done = false;
  if (event->stream->is_thread_run)
    return !olm_stream_event_query(event, &done) && done;
  return event->is_issued;
}

static ol_plugin_status_t elapsed_time(void *device, void *start_event, void *end_event,
                                       float *milliseconds) {
  olm_stream_event_t *start = start_event;
  olm_stream_event_t *end = end_event;
  if (!has_time(start) || !has_time(end))
    return olm_plugin_fail(OL_ERRC_INVALID_EVENT, "an event is not complete yet");
  if (start->refusal || end->refusal)
    return olm_plugin_fail_with(start->refusal ? start->refusal : end->refusal);
  if (start->native)
    return plugin_of(start->stream)->ElapsedTime(device, start->native, end->native, milliseconds);
  *milliseconds = (float)((double)(end->time.tv_sec - start->time.tv_sec) * 1e3 +
                          (double)(end->time.tv_nsec - start->time.tv_nsec) / 1e6);
  return OL_ERRC_SUCCESS;
}

/* ---- Host tasks and waits ---- */

/* Whether the stream's earlier work has been waited for. It has not if it is stalled. */
static bool catch_up(olm_stream_t *stream, ol_plugin_status_t *status) {
  void *end = NULL;
  *status = record_event(NULL, stream, false, &end);
  if (!end)
    return true;
  bool caught_up = olm_backlog_await_unless_stalled(end);
  if (caught_up)
    *status = olm_stream_event_sync(end);
  olm_stream_event_release(end);
  return caught_up;
}

ol_plugin_status_t olm_stream_run_task(olm_stream_t *stream, olm_host_task_t task) {
  ol_plugin_status_t status = OL_ERRC_SUCCESS;
  if (!task.needs_device || !stream->is_shared || !catch_up(stream, &status))
    return olm_backlog_add_task(stream, task);
  if (status)
    return status;
  olm_worker_keep_error(stream->worker, task.run(task.argument));
  if (task.finish)
    task.finish(task.argument);
  return OL_ERRC_SUCCESS;
}

static ol_result_t await_on_host(void *argument) {
  olm_stream_event_t *event = argument;
  ol_result_t error = olm_plugin_result(olm_stream_event_await(event));
  OLM_STORE_RELAXED(event->stream->is_stalled, false);
  return error;
}

static void release_after_wait(void *event) {
  olm_stream_event_release(event);
}

/* One vendor's queue cannot wait for another's event, so the host does. */
static ol_plugin_status_t wait_on_host(olm_stream_t *stream, olm_stream_event_t *event) {
  if (stream->is_shared && olm_backlog_await_unless_stalled(event)) {
    olm_worker_keep_error(stream->worker, await_on_host(event));
    return OL_ERRC_SUCCESS;
  }
  olm_stream_event_retain(event);
  olm_host_task_t task = {
      .run = await_on_host, .finish = release_after_wait, .argument = event, .needs_device = true};
  ol_plugin_status_t status = olm_backlog_add_task(stream, task);
  if (status)
    olm_stream_event_release(event);
  return status;
}

static ol_plugin_status_t wait_event(void *device, void *queue, void *awaited) {
  olm_stream_t *stream = queue;
  olm_stream_event_t *event = awaited;
  if (event->stream->device->platform != stream->device->platform)
    return wait_on_host(stream, event);
  if (stream->is_thread_run && olm_worker_has_reached(event->stream->worker, event->ticket))
    return OL_ERRC_SUCCESS;
  if (!event->is_issued || !event->native || !olm_stream_enter(stream))
    return olm_backlog_add_wait(stream, event);
  ol_plugin_status_t status = plugin_of(stream)->WaitEvent(device, stream->native, event->native);
  olm_stream_leave(stream);
  return status;
}

/* ---- Native streams ---- */

static ol_plugin_status_t get_stream(void *device, void *queue, void **native) {
  olm_stream_t *stream = queue;
  while (!stream->is_shared) {
    ol_plugin_status_t status = olm_backlog_flush(stream, UINT64_MAX);
    if (status)
      return status;
    olm_lock(&stream->backlog_lock);
    stream->is_shared = STAILQ_EMPTY(&stream->backlog);
    olm_unlock(&stream->backlog_lock);
  }
  return plugin_of(stream)->GetStream(device, stream->native, native);
}

static bool is_capturing(void *device, void *queue) {
  const olm_stream_t *stream = queue;
  return plugin_of(stream)->IsCapturing(device, stream->native);
}

static ol_plugin_status_t get_capture(void *device, void *queue, uint64_t *capture) {
  const olm_stream_t *stream = queue;
  return plugin_of(stream)->GetCapture(device, stream->native, capture);
}

static ol_plugin_status_t watch_graph(void *device, void *queue, void (*gone)(void *), void *data) {
  const olm_stream_t *stream = queue;
  return plugin_of(stream)->WatchGraph(device, stream->native, gone, data);
}

void olm_streams_install(ol_plugin_t *ops) {
  ops->DestroyQueue = destroy_queue;
  ops->SyncQueue = sync_queue;
  ops->QueryQueue = query_queue;
  ops->RecordEvent = record_event;
  ops->ReleaseEvent = release_event;
  ops->SyncEvent = sync_event;
  ops->QueryEvent = query_event;
  ops->WaitEvent = wait_event;
  ops->ElapsedTime = elapsed_time;
  ops->GetStream = ops->GetStream ? get_stream : NULL;
  ops->IsCapturing = ops->IsCapturing ? is_capturing : NULL;
  ops->GetCapture = ops->GetCapture ? get_capture : NULL;
  ops->WatchGraph = ops->WatchGraph ? watch_graph : NULL;
}
