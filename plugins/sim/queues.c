/* The entries for queues, what runs on them, events and holds. */
#include "simulator.h"

#include <stdlib.h>

typedef struct sim_queue {
  void *native;
  bool is_wrapped;
} sim_queue;

typedef struct sim_event {
  olm_sim_event *event;
  bool is_timed;
} sim_event;

static ol_plugin_status_t find_stream(void *device, void *native, olm_sim_stream **stream) {
  *stream = sim_stream_find(sim_device_index(device), native);
  return *stream ? OL_ERRC_SUCCESS : sim_report(OLM_SIM_INVALID, "find this stream");
}

ol_plugin_status_t sim_queue_find_stream(void *device, void *queue, olm_sim_stream **stream) {
  return find_stream(device, ((sim_queue *)queue)->native, stream);
}

/* For an entry that a capture does not allow. */
static ol_plugin_status_t admit_stream(uint32_t entry, void *device, const sim_queue *queue,
                                       olm_sim_stream **stream) {
  ol_plugin_status_t status = sim_admit(entry, device);
  if (status)
    return status;
  if (sim_capture_spoil(queue->native))
    return sim_report(OLM_SIM_INVALID, "do this during a capture");
  return find_stream(device, queue->native, stream);
}

/* ---- Queues ---- */

static ol_plugin_status_t queue_make(void *native, bool is_wrapped, void **out) {
  sim_queue *queue = malloc(sizeof *queue);
  if (!queue)
    return sim_report(OLM_SIM_NO_MEMORY, "create a queue");
  *queue = (sim_queue){native, is_wrapped};
  sim_count(SIM_QUEUES, 1);
  *out = queue;
  return OL_ERRC_SUCCESS;
}

static ol_plugin_status_t create_queue(void *device, void **queue) {
  void *native = NULL;
  ol_plugin_status_t status = sim_admit(OL_SIM_ENTRY(CreateQueue), device);
  if (!status)
    status =
        sim_report(sim_stream_create(sim_device_index(device), false, &native), "create a stream");
  if (!status)
    status = queue_make(native, false, queue);
  if (status && native)
    sim_stream_destroy(native, false);
  return status;
}

static ol_plugin_status_t wrap_stream(void *device, void *native, void **queue) {
  olm_sim_stream *stream = NULL;
  ol_plugin_status_t status = sim_admit(OL_SIM_ENTRY(WrapStream), device);
  if (!status)
    status = find_stream(device, native, &stream);
  return status ? status : queue_make(native, true, queue);
}

static ol_plugin_status_t destroy_queue(void *device, void *handle) {
  ol_plugin_status_t status = sim_admit_cleanup(OL_SIM_ENTRY(DestroyQueue), device);
  sim_queue *queue = handle;
  if (!queue->is_wrapped) {
    olm_sim_stream *stream = sim_stream_find(sim_device_index(device), queue->native);
    if (olm_sim_stream_query(stream) == OLM_SIM_PENDING)
      sim_count(SIM_MISUSES, 1);
    sim_stream_destroy(queue->native, false);
  }
  sim_count(SIM_QUEUES, -1);
  free(queue);
  return status;
}

static ol_plugin_status_t get_stream(void *device, void *queue, void **native) {
  ol_plugin_status_t status = sim_admit(OL_SIM_ENTRY(GetStream), device);
  if (!status)
    *native = ((sim_queue *)queue)->native;
  return status;
}

static ol_plugin_status_t get_stream_id(void *device, void *native, uint64_t *id) {
  olm_sim_stream *stream = NULL;
  ol_plugin_status_t status = sim_admit(OL_SIM_ENTRY(GetStreamId), device);
  if (!status)
    status = find_stream(device, native, &stream);
  if (!status && sim_capture_is_active(native))
    status = sim.host->Fail(OL_ERRC_UNSUPPORTED, "a stream does not tell its id during a capture");
  if (!status)
    *id = olm_sim_stream_id(stream);
  return status;
}

static bool is_capturing(void *device, void *handle) {
  const sim_queue *queue = handle;
  sim_note_call(OL_SIM_ENTRY(IsCapturing));
  if (!sim_stream_find(sim_device_index(device), queue->native))
    sim_count(SIM_MISUSES, 1);
  return sim_capture_is_active(queue->native);
}

static ol_plugin_status_t get_capture(void *device, void *handle, uint64_t *capture) {
  const sim_queue *queue = handle;
  olm_sim_stream *stream = NULL;
  ol_plugin_status_t status = sim_admit(OL_SIM_ENTRY(GetCapture), device);
  if (!status)
    status = find_stream(device, queue->native, &stream);
  if (!status && !sim_capture_id(queue->native, capture))
    status = sim.host->Fail(OL_ERRC_UNSUPPORTED, "the stream's capture has already failed");
  return status;
}

static ol_plugin_status_t watch_graph(void *device, void *handle, void (*gone)(void *),
                                      void *data) {
  const sim_queue *queue = handle;
  ol_plugin_status_t status = sim_admit(OL_SIM_ENTRY(WatchGraph), device);
  return status ? status
                : sim_report(sim_capture_watch(queue->native, gone, data), "watch a graph");
}

static ol_plugin_status_t sync_queue(void *device, void *queue) {
  olm_sim_stream *stream = NULL;
  ol_plugin_status_t status = admit_stream(OL_SIM_ENTRY(SyncQueue), device, queue, &stream);
  return status ? status : sim_report(olm_sim_stream_sync(stream), "finish a queue's work");
}

static ol_plugin_status_t answer_query(olm_sim_status state, bool *done) {
  ol_plugin_status_t status = sim_report(state, "tell how far it has come");
  if (!status)
    *done = state == OLM_SIM_OK;
  if (state == OLM_SIM_PENDING)
    sim_note_vain_poll();
  return status;
}

static ol_plugin_status_t query_queue(void *device, void *queue, bool *idle) {
  olm_sim_stream *stream = NULL;
  ol_plugin_status_t status = admit_stream(OL_SIM_ENTRY(QueryQueue), device, queue, &stream);
  if (!status && sim_caller_is_spinning())
    olm_sim_stream_urge(stream);
  return status ? status : answer_query(olm_sim_stream_query(stream), idle);
}

void sim_note_device_wait(uint32_t device) {
  if (olm_sim_device_is_busy(sim.machine, device))
    sim_count(SIM_BUSY_WAITS, 1);
}

static ol_plugin_status_t sync_device(void *device) {
  uint32_t index = sim_device_index(device);
  ol_plugin_status_t status = sim_admit(OL_SIM_ENTRY(SyncDevice), device);
  if (status)
    return status;
  if (sim_capture_spoil_device(index))
    return sim_report(OLM_SIM_INVALID, "be waited for during a capture");
  sim_note_device_wait(index);
  return sim_report(olm_sim_device_sync(sim.machine, index), "finish its work");
}

/* ---- Transfers ---- */

static bool reaches(const void *device, const void *other) {
  return !other || other == device || sim.settings.peers;
}

static ol_plugin_status_t copy(void *device, void *handle, const ol_plugin_copy_t *rows) {
  ol_plugin_status_t status = sim_admit(OL_SIM_ENTRY(Copy), device);
  if (status)
    return status;
  if (!rows->Width || !rows->Height || !reaches(device, rows->DstDevice) ||
      !reaches(device, rows->SrcDevice))
    return sim_report(OLM_SIM_INVALID, "copy");
  olm_sim_copy job = {rows->Dst,      rows->DstPitch, rows->Src,
                      rows->SrcPitch, rows->Width,    rows->Height};
  const sim_queue *queue = handle;
  if (!queue)
    return sim_report(olm_sim_copy_run(sim.machine, &job), "copy");

  olm_sim_stream *stream = NULL;
  status = find_stream(device, queue->native, &stream);
  return status ? status : sim_report(olm_sim_stream_copy(stream, &job), "enqueue a copy");
}

static bool fill_is_valid(const ol_plugin_fill_t *rows) {
  size_t size = rows->PatternSize;
  return __builtin_popcountll(size) == 1 && size <= SIM_MAX_FILL_PATTERN &&
         ((uintptr_t)rows->Dst | rows->Pitch | rows->Width) % size == 0;
}

static ol_plugin_status_t fill(void *device, void *handle, const ol_plugin_fill_t *rows) {
  ol_plugin_status_t status = sim_admit(OL_SIM_ENTRY(Fill), device);
  if (status)
    return status;
  if (!fill_is_valid(rows))
    return sim_report(OLM_SIM_INVALID, "fill with this pattern");
  olm_sim_fill job = {rows->Dst, rows->Pitch, rows->Width, rows->Height, rows->PatternSize, {0}};
  memcpy(job.pattern, rows->Pattern, rows->PatternSize);
  const sim_queue *queue = handle;
  if (!queue)
    return sim_report(olm_sim_fill_run(sim.machine, &job), "fill");

  olm_sim_stream *stream = NULL;
  status = find_stream(device, queue->native, &stream);
  return status ? status : sim_report(olm_sim_stream_fill(stream, &job), "enqueue a fill");
}

/* Managed memory is the same pages on both sides, so there is nothing to move. */
static ol_plugin_status_t prefetch(void *device, void *queue, const void *address, size_t size,
                                   bool to_host) {
  (void)address, (void)size, (void)to_host;
  olm_sim_stream *stream = NULL;
  ol_plugin_status_t status = sim_admit(OL_SIM_ENTRY(Prefetch), device);
  return status ? status : find_stream(device, ((sim_queue *)queue)->native, &stream);
}

/* ---- Events ---- */

static ol_plugin_status_t record_event(void *device, void *queue, bool is_timed, void **out) {
  olm_sim_stream *stream = NULL;
  ol_plugin_status_t status = admit_stream(OL_SIM_ENTRY(RecordEvent), device, queue, &stream);
  if (status)
    return status;
  sim_event *created = malloc(sizeof *created);
  if (!created || olm_sim_event_create(sim.machine, &created->event) != OLM_SIM_OK) {
    free(created);
    return sim_report(OLM_SIM_NO_MEMORY, "create an event");
  }
  created->is_timed = is_timed;
  if (sim.settings.early_events)
    olm_sim_event_signal(created->event);
  status = sim_report(olm_sim_stream_record(stream, created->event), "record an event");
  if (status) {
    olm_sim_event_release(created->event);
    free(created);
    return status;
  }
  sim_count(SIM_EVENTS, 1);
  *out = created;
  return OL_ERRC_SUCCESS;
}

static olm_sim_event *event_of(void *handle) {
  return ((sim_event *)handle)->event;
}

static void release_event(void *device, void *event) {
  (void)device;
  sim_note_call(OL_SIM_ENTRY(ReleaseEvent));
  sim_count(SIM_EVENTS, -1);
  olm_sim_event_release(event_of(event));
  free(event);
}

static ol_plugin_status_t sync_event(void *device, void *event) {
  ol_plugin_status_t status = sim_admit(OL_SIM_ENTRY(SyncEvent), device);
  return status ? status : sim_report(olm_sim_event_sync(event_of(event)), "come to an event");
}

static ol_plugin_status_t query_event(void *device, void *event, bool *done) {
  ol_plugin_status_t status = sim_admit(OL_SIM_ENTRY(QueryEvent), device);
  if (!status && sim_caller_is_spinning())
    olm_sim_event_urge(event_of(event));
  return status ? status : answer_query(olm_sim_event_query(event_of(event)), done);
}

static ol_plugin_status_t wait_event(void *device, void *queue, void *event) {
  olm_sim_stream *stream = NULL;
  ol_plugin_status_t status = admit_stream(OL_SIM_ENTRY(WaitEvent), device, queue, &stream);
  if (status)
    return status;
  return sim_report(olm_sim_stream_wait(stream, event_of(event)), "enqueue a wait");
}

static bool read_time(const sim_event *event, uint64_t *nanoseconds) {
  return event->is_timed && olm_sim_event_time(event->event, nanoseconds) == OLM_SIM_OK;
}

static ol_plugin_status_t elapsed_time(void *device, void *start, void *end, float *milliseconds) {
  ol_plugin_status_t status = sim_admit(OL_SIM_ENTRY(ElapsedTime), device);
  if (status)
    return status;
  uint64_t from = 0;
  uint64_t to = 0;
  if (!read_time(start, &from) || !read_time(end, &to))
    return sim.host->Fail(OL_ERRC_INVALID_ARGUMENT, "both events must be timed and complete");
  *milliseconds = (float)((double)(int64_t)(to - from) / 1e6);
  return OL_ERRC_SUCCESS;
}

/* ---- Holds ---- */

static ol_plugin_status_t hold_queue(void *device, void *queue, void **out) {
  olm_sim_stream *stream = NULL;
  olm_sim_hold *hold = NULL;
  ol_plugin_status_t status = admit_stream(OL_SIM_ENTRY(HoldQueue), device, queue, &stream);
  if (!status)
    status = sim_report(olm_sim_hold_enqueue(stream, &hold), "hold a queue");
  if (!status) {
    sim_count(SIM_EVENTS, 1);
    *out = hold;
  }
  return status;
}

static ol_plugin_status_t await_hold(void *device, void *hold) {
  ol_plugin_status_t status = sim_admit(OL_SIM_ENTRY(AwaitHold), device);
  return status ? status : sim_report(olm_sim_hold_await(hold), "come to a hold");
}

static void release_hold(void *device, void *hold) {
  (void)device;
  sim_note_call(OL_SIM_ENTRY(ReleaseHold));
  sim_count(SIM_EVENTS, -1);
  olm_sim_hold_release(hold);
}

void sim_queues_add_entries(ol_plugin_t *table) {
  table->Copy = copy;
  table->Fill = fill;
  table->Prefetch = prefetch;
  table->SyncDevice = sync_device;
  table->CreateQueue = create_queue;
  table->DestroyQueue = destroy_queue;
  table->SyncQueue = sync_queue;
  table->QueryQueue = query_queue;
  table->RecordEvent = record_event;
  table->ReleaseEvent = release_event;
  table->SyncEvent = sync_event;
  table->QueryEvent = query_event;
  table->WaitEvent = wait_event;
  table->ElapsedTime = elapsed_time;
  table->HoldQueue = hold_queue;
  table->AwaitHold = await_hold;
  table->ReleaseHold = release_hold;
  table->WrapStream = wrap_stream;
  table->GetStream = get_stream;
  table->GetStreamId = get_stream_id;
  table->IsCapturing = is_capturing;
  table->GetCapture = get_capture;
  table->WatchGraph = watch_graph;
}
