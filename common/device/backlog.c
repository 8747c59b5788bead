#include "device/backlog.h"

#include "base/system.h"
#include "device/platform.h"

/* Past this many entries a submitter waits, as it would for a driver whose queue is full. */
#define LONGEST_BACKLOG 65536

/* Work is stalled when no entry has finished for this long. It is sooner taken for stalled while
 * one of the caller's host functions runs, as that may be waiting for the caller. */
#define PATIENCE_MS 10000
#define PATIENCE_BESIDE_FUNCTION_MS 1000

typedef enum entry_kind { COMMAND, RECORD, WAIT, TASK } entry_kind_t;

typedef struct olm_entry {
  olm_job_t job;
  /* Constant once it is in the backlog. */
  olm_stream_t *stream;
  entry_kind_t kind;
  uint64_t ticket;
  olm_command_t command;
  olm_host_task_t task;
  olm_stream_event_t *event; /* to record or to wait for */

  /* Sequentially consistent. Set under issue_lock, after which only the worker knows the entry. */
  atomic_bool is_issued;
  void *hold; /* of a task that was issued */

  STAILQ_ENTRY(olm_entry) link;
  char saved[];
} entry_t;

static atomic_uint running_functions; /* sequentially consistent */

static const ol_plugin_t *plugin_of(const olm_stream_t *stream) {
  return &stream->device->platform->plugin;
}

static bool has_event(const entry_t *entry) {
  return entry->kind == RECORD || entry->kind == WAIT;
}

/* ---- Holds ---- */

/* Sequentially consistent. Each side raises its own count and then reads the other's. */
static struct {
  atomic_uint holds;
  atomic_uint bars;
} by_device[OLM_MAX_DEVICES];

bool olm_holds_bar(const olm_device_t *device) {
  by_device[device->index].bars++;
  return by_device[device->index].holds == 0;
}

void olm_holds_allow(const olm_device_t *device) {
  by_device[device->index].bars--;
}

static ol_plugin_status_t hold(entry_t *entry) {
  const olm_device_t *device = entry->stream->device;
  by_device[device->index].holds++;
  for (unsigned round = 0; by_device[device->index].bars > 0;)
    olm_poll_pause(&round);
  ol_plugin_status_t status =
      plugin_of(entry->stream)->HoldQueue(device->handle, entry->stream->native, &entry->hold);
  if (status)
    by_device[device->index].holds--;
  return status;
}

static void release_hold(const entry_t *entry) {
  const olm_device_t *device = entry->stream->device;
  plugin_of(entry->stream)->ReleaseHold(device->handle, entry->hold);
  by_device[device->index].holds--;
}

/* ---- Waiting for work that advances ---- */

typedef struct patience {
  olm_stream_t *stream;
  uint64_t finished; /* the worker's count, as last seen at `since` */
  int64_t since;
  unsigned round;
} patience_t;

/* One step of a wait for the stream's work. False once that is stalled. */
static bool keep_waiting(patience_t *patience) {
  olm_stream_t *stream = patience->stream;
  uint64_t finished = olm_worker_finished(stream->worker);
  int64_t now = olm_milliseconds_now();
  if (patience->round == 0 || finished != patience->finished) {
    patience->finished = finished;
    patience->since = now;
  }
  if (now - patience->since > (running_functions ? PATIENCE_BESIDE_FUNCTION_MS : PATIENCE_MS))
    stream->is_stalled = true;
  olm_poll_pause(&patience->round);
  return !stream->is_stalled;
}

static void await_ticket_unless_stalled(olm_stream_t *stream, uint64_t ticket) {
  patience_t patience = {.stream = stream};
  while (!olm_worker_has_reached(stream->worker, ticket) && keep_waiting(&patience))
    continue;
}

bool olm_backlog_await_unless_stalled(olm_stream_event_t *event) {
  bool done = false;
  for (patience_t patience = {.stream = event->stream};
       !olm_stream_event_query(event, &done) && !done;)
    if (!keep_waiting(&patience))
      return false;
  return true;
}

/* ---- Issuing ---- */

static void keep_error(const entry_t *entry, ol_plugin_status_t status) {
  olm_worker_keep_error(entry->stream->worker, olm_plugin_result(status));
}

static void remove_first(entry_t *entry) {
  olm_stream_t *stream = entry->stream;
  OLM_ASSERT_HELD(&stream->issue_lock);
  olm_lock(&stream->backlog_lock);
  OLM_ASSERT(STAILQ_FIRST(&stream->backlog) == entry);
  STAILQ_REMOVE_HEAD(&stream->backlog, link);
  if (STAILQ_EMPTY(&stream->backlog) && !stream->is_thread_run)
    stream->state &= ~(unsigned)OLM_STREAM_BACKLOGGED;
  olm_unlock(&stream->backlog_lock);
  entry->is_issued = true;
}

bool olm_backlog_is_spent(olm_stream_t *stream) {
  if (stream->is_thread_run)
    return false;
  olm_lock(&stream->backlog_lock);
  const entry_t *first = STAILQ_FIRST(&stream->backlog);
  bool is_spent =
      !first || (first->kind == RECORD && first->event->is_issued && !STAILQ_NEXT(first, link));
  olm_unlock(&stream->backlog_lock);
  return is_spent;
}

/* A backlog comes after the work of the threads that went straight to the plugin before it began.
 */
static void await_submitters(const olm_stream_t *stream) {
  for (unsigned round = 0; stream->state != OLM_STREAM_BACKLOGGED;)
    olm_poll_pause(&round);
}

static void record(olm_stream_event_t *event) {
  ol_plugin_status_t status = olm_stream_event_issue(event);
  if (status) {
    event->refusal = olm_plugin_error(status);
    olm_worker_keep_error(event->stream->worker, event->refusal);
    event->is_issued = true;
  }
}

/* The failure of a command or a record goes to the next sync. After any other, the entry is as it
 * was. */
static ol_plugin_status_t issue(entry_t *entry) {
  olm_stream_t *stream = entry->stream;
  void *handle = stream->device->handle;
  switch (entry->kind) {
  case COMMAND:
    keep_error(entry, olm_command_run(stream->device, stream->native, entry->command));
    return OL_ERRC_SUCCESS;
  case RECORD:
    record(entry->event);
    return OL_ERRC_SUCCESS;
  case WAIT:
    return entry->event->native
               ? plugin_of(stream)->WaitEvent(handle, stream->native, entry->event->native)
               : olm_stream_event_sync(entry->event);
  default:
    return hold(entry);
  }
}

/* Issues the first entry, or does what must come before that. It drops issue_lock. */
static ol_plugin_status_t advance_flush(entry_t *first) {
  olm_stream_t *stream = first->stream;
  olm_stream_event_t *event = first->event;
  uint64_t ticket = first->ticket;
  ol_plugin_status_t status = OL_ERRC_SUCCESS;
  if (first->task.needs_device && !stream->is_stalled) {
    olm_mutex_unlock(&stream->issue_lock);
    await_ticket_unless_stalled(stream, ticket);
  } else if (first->kind == WAIT && !event->is_issued) {
    olm_stream_event_retain(event);
    olm_mutex_unlock(&stream->issue_lock);
    /* The record is older than the wait, so the recursion ends. */
    status = olm_backlog_flush(event->stream, event->ticket);
    olm_stream_event_release(event);
  } else {
    await_submitters(stream);
    status = issue(first);
    if (!status)
      remove_first(first);
    olm_mutex_unlock(&stream->issue_lock);
  }
  return status;
}

ol_plugin_status_t olm_backlog_flush(olm_stream_t *stream, uint64_t ticket) {
  OLM_ASSERT(!stream->is_thread_run);
  for (;;) {
    olm_mutex_lock(&stream->issue_lock);
    olm_lock(&stream->backlog_lock);
    entry_t *first = STAILQ_FIRST(&stream->backlog);
    olm_unlock(&stream->backlog_lock);
    if (!first || first->ticket > ticket) {
      olm_mutex_unlock(&stream->issue_lock);
      return OL_ERRC_SUCCESS;
    }
    ol_plugin_status_t status = advance_flush(first);
    if (status)
      return status;
  }
}

/* ---- The worker's side ---- */

/* Takes issue_lock, unless a flush has issued the entry. It cannot just wait for the lock: a flush
 * may be stuck in a full driver queue, behind a hold that only this thread can release. */
static bool lock_unless_issued(entry_t *entry) {
  olm_stream_t *stream = entry->stream;
  for (unsigned round = 0; !entry->is_issued; olm_poll_pause(&round)) {
    if (!olm_mutex_try(&stream->issue_lock))
      continue;
    if (!entry->is_issued) {
      await_submitters(stream);
      return true;
    }
    olm_mutex_unlock(&stream->issue_lock);
  }
  return false;
}

/* Waits for the work that the plugin has been given. It drops issue_lock. */
static ol_plugin_status_t await_earlier_work(olm_stream_t *stream) {
  olm_stream_event_t arrival = {.stream = stream};
  ol_plugin_status_t status = OL_ERRC_SUCCESS;
  if (!stream->is_thread_run && olm_stream_event_issue(&arrival))
    status = plugin_of(stream)->SyncQueue(stream->device->handle, stream->native);
  olm_mutex_unlock(&stream->issue_lock);
  if (arrival.native) {
    status = olm_stream_event_await(&arrival);
    plugin_of(stream)->ReleaseEvent(stream->device->handle, arrival.native);
  }
  return status;
}

static void call(const entry_t *entry) {
  const olm_host_task_t *task = &entry->task;
  if (task->run) {
    olm_worker_keep_error(entry->stream->worker, task->run(task->argument));
    return;
  }
  running_functions++;
  task->function(task->argument);
  running_functions--;
}

/* A flush may give the task a hold at any time, also while it runs. */
static void run_task(entry_t *entry) {
  olm_stream_t *stream = entry->stream;
  const ol_plugin_t *plugin = plugin_of(stream);
  void *handle = stream->device->handle;
  bool began_held = !lock_unless_issued(entry);
  ol_plugin_status_t status =
      began_held ? plugin->AwaitHold(handle, entry->hold) : await_earlier_work(stream);
  keep_error(entry, status);
  if (!status)
    call(entry);
  if (entry->task.finish)
    entry->task.finish(entry->task.argument);

  if (lock_unless_issued(entry)) {
    remove_first(entry);
    olm_mutex_unlock(&stream->issue_lock);
    return;
  }
  if (!began_held)
    keep_error(entry, plugin->AwaitHold(handle, entry->hold));
  release_hold(entry);
}

static void run_on_plugin(entry_t *entry) {
  if (entry->kind == WAIT)
    olm_stream_event_await_issue(entry->event);
  if (!lock_unless_issued(entry))
    return;
  /* Only a wait can fail, and the host can wait in the device's place. */
  if (issue(entry))
    keep_error(entry, olm_stream_event_sync(entry->event));
  remove_first(entry);
  olm_mutex_unlock(&entry->stream->issue_lock);
}

static void destroy(entry_t *entry) {
  if (has_event(entry))
    olm_stream_event_release(entry->event);
  olm_free(entry);
}

static void run_entry(olm_job_t *job) {
  entry_t *entry = (entry_t *)job;
  if (entry->kind == TASK)
    run_task(entry);
  else
    run_on_plugin(entry);
  OLM_STORE_RELAXED(entry->stream->is_stalled, false);
  destroy(entry);
}

/* ---- Adding ---- */

/* False if the stream is shared. */
static bool append(entry_t *entry, olm_thread_t *thread) {
  olm_stream_t *stream = entry->stream;
  olm_lock(&stream->backlog_lock);
  bool is_shared = stream->is_shared;
  if (!is_shared) {
    olm_stream_enlist(stream);
    stream->state |= OLM_STREAM_BACKLOGGED;
    STAILQ_INSERT_TAIL(&stream->backlog, entry, link);
    entry->ticket = olm_worker_post(stream->worker, &entry->job, thread);
    if (entry->kind == RECORD)
      entry->event->ticket = entry->ticket;
  }
  olm_unlock(&stream->backlog_lock);
  return !is_shared;
}

static ol_plugin_status_t issue_at_once(entry_t *entry, olm_thread_t *thread) {
  olm_stream_t *stream = entry->stream;
  ol_plugin_status_t status = OL_ERRC_SUCCESS;
  if (entry->kind == WAIT && !entry->event->is_issued)
    status = olm_backlog_flush(entry->event->stream, entry->event->ticket);
  olm_mutex_lock(&stream->issue_lock);
  if (!status)
    status = issue(entry);
  entry->is_issued = true;
  if (!status)
    olm_worker_post(stream->worker, &entry->job, thread);
  olm_mutex_unlock(&stream->issue_lock);
  return status;
}

/* Whatever else can fail comes before a hold, so that no hold is left without its task. */
static ol_plugin_status_t add(const entry_t *model) {
  size_t saved = model->kind == COMMAND ? olm_command_saved_size(model->command) : 0;
  entry_t *entry = saved < SIZE_MAX / 2 ? olm_calloc(1, sizeof *entry + saved) : NULL;
  if (!entry)
    return olm_plugin_fail_with(olm_error_no_host_memory());
  olm_thread_t *thread = NULL;
  ol_result_t error = olm_thread_acquire(&thread);
  if (error) {
    olm_free(entry);
    return olm_plugin_fail_with(error);
  }
  *entry = *model;
  entry->job.run = run_entry;
  if (entry->kind == COMMAND)
    entry->command = olm_command_save(model->command, entry->saved);
  if (has_event(entry))
    olm_stream_event_retain(entry->event);
  ol_plugin_status_t status =
      append(entry, thread) ? OL_ERRC_SUCCESS : issue_at_once(entry, thread);
  if (status) {
    olm_thread_release(thread);
    destroy(entry);
  }
  return status;
}

OLM_NOINLINE ol_plugin_status_t olm_backlog_add_command(olm_stream_t *stream,
                                                        olm_command_t command) {
  uint64_t ticket = olm_worker_ticket(stream->worker);
  if (ticket > LONGEST_BACKLOG && !stream->is_thread_run)
    await_ticket_unless_stalled(stream, ticket - LONGEST_BACKLOG);
  return add(&(entry_t){.stream = stream, .kind = COMMAND, .command = command});
}

ol_plugin_status_t olm_backlog_add_record(olm_stream_event_t *event) {
  return add(&(entry_t){.stream = event->stream, .kind = RECORD, .event = event});
}

ol_plugin_status_t olm_backlog_add_wait(olm_stream_t *stream, olm_stream_event_t *event) {
  return add(&(entry_t){.stream = stream, .kind = WAIT, .event = event});
}

ol_plugin_status_t olm_backlog_add_task(olm_stream_t *stream, olm_host_task_t task) {
  return add(&(entry_t){.stream = stream, .kind = TASK, .task = task});
}
