/* Streams, each of which runs its operations on a thread of its own. */
#include "scheduler.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

/* ---- A stream's thread ---- */

static bool stream_may_advance(const olm_sim_stream *stream) {
  if (!stream->head)
    return false;
  uint64_t ticket = stream->head->ticket;
  return stream->pace == OLM_SIM_RUNNING || stream_is_lost(stream) || ticket <= stream->stepped ||
         (stream->pace == OLM_SIM_ON_DEMAND && ticket <= stream->demanded);
}

static void launch_run(olm_sim_stream *stream, olm_sim_graph *graph) {
  bool is_dropped = stream_is_lost(stream);
  unlock(stream->machine);
  olm_sim_status status = is_dropped ? OLM_SIM_OK : olm_sim_graph_run(graph, stream->machine);
  olm_sim_graph_release(graph);
  lock(stream->machine);
  stream->faulted |= status != OLM_SIM_OK;
}

static void operation_run(olm_sim_stream *stream, operation *op) {
  switch (op->kind) {
  case CALL:
    if (!stream_is_lost(stream)) {
      unlock(stream->machine);
      olm_sim_status status = op->function(stream->machine, op->data);
      lock(stream->machine);
      stream->faulted |= status != OLM_SIM_OK;
    }
    break;
  case RECORD:
    olm_sim_event_complete_locked(op->event, stream_is_lost(stream) ? OLM_SIM_LOST : OLM_SIM_OK);
    op->event->source = NULL;
    break;
  case WAIT:
    olm_sim_event_demand_locked(op->event);
    while (event_status(op->event) == OLM_SIM_PENDING && !stream_is_lost(stream))
      await_change(op->event);
    break;
  case LAUNCH:
    launch_run(stream, op->graph);
    break;
  }
}

static void *stream_main(void *argument) {
  olm_sim_stream *stream = argument;
  olm_sim_scheduler *scheduler = &stream->machine->scheduler;
  (void)pthread_setname_np(pthread_self(), "olmem-sim");
  lock(stream->machine);
  while (stream->head || !stream->closed) {
    if (!stream_may_advance(stream)) {
      pthread_cond_wait(&stream->wake, &scheduler->lock);
      continue;
    }
    operation *op = stream->head;
    operation_run(stream, op);
    stream->head = op->next;
    stream->finished++;
    if (op->event)
      olm_sim_event_release_locked(op->event);
    free(op);
    pthread_cond_broadcast(&scheduler->progress);
  }
  stream->thread_is_done = true;
  pthread_cond_broadcast(&scheduler->progress);
  unlock(stream->machine);
  return NULL;
}

/* The application's signals must not land on a device's thread. */
static bool stream_start_thread(olm_sim_stream *stream) {
  sigset_t blocked;
  sigset_t previous;
  sigfillset(&blocked);
  static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
  for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
    sigdelset(&blocked, faults[i]);
  pthread_sigmask(SIG_SETMASK, &blocked, &previous);
  pthread_t thread;
  stream->has_thread = pthread_create(&thread, NULL, stream_main, stream) == 0;
  pthread_sigmask(SIG_SETMASK, &previous, NULL);
  /* A stream may end after the last call that could join it. The module is never unloaded. */
  if (stream->has_thread)
    pthread_detach(thread);
  return stream->has_thread;
}

/* ---- Streams ---- */

void olm_sim_streams_reap(olm_sim_scheduler *scheduler) {
  for (olm_sim_stream **link = &scheduler->streams; *link;) {
    olm_sim_stream *stream = *link;
    if (!stream->closed || stream->pins > 0 || (stream->has_thread && !stream->thread_is_done)) {
      link = &stream->next;
      continue;
    }
    *link = stream->next;
    pthread_cond_destroy(&stream->wake);
    free(stream);
  }
}

olm_sim_status olm_sim_stream_create(olm_sim_machine *machine, uint32_t device,
                                     olm_sim_stream **stream) {
  olm_sim_stream *created = malloc(sizeof *created);
  if (!created)
    return OLM_SIM_NO_MEMORY;
  olm_sim_scheduler *scheduler = &machine->scheduler;
  lock(machine);
  *created = (olm_sim_stream){.machine = machine,
                              .device = device,
                              .id = ++scheduler->last_stream_id,
                              .next = scheduler->streams};
  pthread_cond_init(&created->wake, NULL);
  scheduler->streams = created;
  scheduler->open_streams++;
  unlock(machine);
  *stream = created;
  return OLM_SIM_OK;
}

void olm_sim_stream_destroy(olm_sim_stream *stream) {
  olm_sim_machine *machine = stream->machine;
  lock(machine);
  stream->closed = true;
  machine->scheduler.open_streams--;
  pthread_cond_signal(&stream->wake);
  olm_sim_streams_reap(&machine->scheduler);
  unlock(machine);
}

void olm_sim_stream_pin(olm_sim_stream *stream) {
  lock(stream->machine);
  stream->pins++;
  unlock(stream->machine);
}

olm_sim_stream *olm_sim_stream_pin_by_id(olm_sim_machine *machine, uint64_t id) {
  lock(machine);
  olm_sim_stream *stream = machine->scheduler.streams;
  while (stream && (stream->id != id || (stream->closed && !stream->head)))
    stream = stream->next;
  if (stream)
    stream->pins++;
  unlock(machine);
  return stream;
}

void olm_sim_stream_unpin(olm_sim_stream *stream) {
  lock(stream->machine);
  stream->pins--;
  unlock(stream->machine);
}

void olm_sim_stream_progress(olm_sim_stream *stream, uint64_t *enqueued, uint64_t *finished) {
  lock(stream->machine);
  *enqueued = stream->enqueued;
  *finished = stream->finished;
  unlock(stream->machine);
}

uint64_t olm_sim_stream_id(const olm_sim_stream *stream) {
  return stream->id;
}

uint32_t olm_sim_stream_device(const olm_sim_stream *stream) {
  return stream->device;
}

olm_sim_machine *olm_sim_stream_machine(const olm_sim_stream *stream) {
  return stream->machine;
}

static olm_sim_status stream_append(olm_sim_stream *stream, operation *op) {
  if (stream_is_lost(stream))
    return OLM_SIM_LOST;
  if (op->kind == RECORD && op->event->ticket != 0)
    return OLM_SIM_INVALID;
  if (!stream->has_thread && !stream_start_thread(stream))
    return OLM_SIM_NO_MEMORY;

  op->ticket = ++stream->machine->scheduler.last_ticket;
  if (op->event)
    op->event->references++;
  if (op->graph)
    olm_sim_graph_retain(op->graph);
  if (op->kind == RECORD) {
    op->event->source = stream;
    op->event->ticket = op->ticket;
    if (op->event->demanded)
      stream_demand(stream, op->ticket);
  }
  *(stream->head ? &stream->tail->next : &stream->head) = op;
  stream->tail = op;
  stream->enqueued++;
  if (stream_may_advance(stream))
    pthread_cond_signal(&stream->wake);
  return OLM_SIM_OK;
}

static olm_sim_status stream_enqueue(olm_sim_stream *stream, const operation *header,
                                     const void *data, size_t size) {
  operation *op = malloc(sizeof *op + size);
  if (!op)
    return OLM_SIM_NO_MEMORY;
  *op = *header;
  if (size > 0)
    memcpy(op->data, data, size);
  lock(stream->machine);
  olm_sim_status status = stream_append(stream, op);
  unlock(stream->machine);
  if (status != OLM_SIM_OK)
    free(op);
  return status;
}

olm_sim_status olm_sim_stream_call(olm_sim_stream *stream, olm_sim_function function,
                                   const void *data, size_t size) {
  lock(stream->machine);
  bool is_captured = stream->capture != NULL;
  olm_sim_status status =
      is_captured ? olm_sim_graph_add(stream->capture, &stream->last_node, 0, function, data, size)
                  : OLM_SIM_OK;
  unlock(stream->machine);
  if (is_captured)
    return status;
  return stream_enqueue(stream, &(operation){.kind = CALL, .function = function}, data, size);
}

olm_sim_status olm_sim_stream_launch(olm_sim_stream *stream, olm_sim_graph *graph) {
  return stream_enqueue(stream, &(operation){.kind = LAUNCH, .graph = graph}, NULL, 0);
}

void olm_sim_stream_capture(olm_sim_stream *stream, olm_sim_graph *graph) {
  lock(stream->machine);
  stream->capture = graph;
  stream->last_node = 0;
  unlock(stream->machine);
}

olm_sim_node olm_sim_stream_last_node(olm_sim_stream *stream) {
  lock(stream->machine);
  olm_sim_node node = stream->last_node;
  unlock(stream->machine);
  return node;
}

olm_sim_status olm_sim_stream_follow_node(olm_sim_stream *stream, olm_sim_node node) {
  lock(stream->machine);
  olm_sim_status status =
      olm_sim_graph_add(stream->capture, &stream->last_node, node, NULL, NULL, 0);
  unlock(stream->machine);
  return status;
}

olm_sim_status olm_sim_stream_record(olm_sim_stream *stream, olm_sim_event *event) {
  return stream_enqueue(stream, &(operation){.kind = RECORD, .event = event}, NULL, 0);
}

olm_sim_status olm_sim_stream_wait(olm_sim_stream *stream, olm_sim_event *event) {
  return stream_enqueue(stream, &(operation){.kind = WAIT, .event = event}, NULL, 0);
}

olm_sim_status olm_sim_stream_sync(olm_sim_stream *stream) {
  olm_sim_machine *machine = stream->machine;
  lock(machine);
  uint64_t ticket = machine->scheduler.last_ticket;
  stream_demand(stream, ticket);
  while (!stream_has_passed(stream, ticket))
    await_progress(machine);
  olm_sim_status status = stream->faulted ? OLM_SIM_FAULT : OLM_SIM_OK;
  stream->faulted = false;
  if (stream_is_lost(stream))
    status = OLM_SIM_LOST;
  unlock(machine);
  return status;
}

olm_sim_status olm_sim_stream_query(olm_sim_stream *stream) {
  lock(stream->machine);
  olm_sim_status status = stream->head ? OLM_SIM_PENDING : OLM_SIM_OK;
  if (stream_is_lost(stream))
    status = OLM_SIM_LOST;
  unlock(stream->machine);
  return status;
}

void olm_sim_stream_set_pace(olm_sim_stream *stream, olm_sim_pace pace) {
  lock(stream->machine);
  stream->pace = pace;
  pthread_cond_broadcast(&stream->machine->scheduler.progress);
  pthread_cond_signal(&stream->wake);
  unlock(stream->machine);
}

static bool stream_owes_work(const olm_sim_stream *stream) {
  if (stream->pace != OLM_SIM_ON_DEMAND || !stream_may_advance(stream))
    return false;
  const operation *op = stream->head;
  return op->kind != WAIT || !op->event->demanded || event_status(op->event) != OLM_SIM_PENDING;
}

/* Waiting for this makes a run on one thread repeatable. */
static void machine_settle(olm_sim_machine *machine) {
  for (const olm_sim_stream *stream = machine->scheduler.streams; stream;) {
    if (stream_owes_work(stream)) {
      await_progress(machine);
      stream = machine->scheduler.streams;
    } else {
      stream = stream->next;
    }
  }
}

void olm_sim_stream_urge(olm_sim_stream *stream) {
  lock(stream->machine);
  stream_demand(stream, stream->machine->scheduler.last_ticket);
  machine_settle(stream->machine);
  unlock(stream->machine);
}

void olm_sim_event_urge(olm_sim_event *event) {
  lock(event->machine);
  olm_sim_event_demand_locked(event);
  machine_settle(event->machine);
  unlock(event->machine);
}

bool olm_sim_stream_step(olm_sim_stream *stream) {
  lock(stream->machine);
  const operation *op = stream->head;
  bool can_step = op && (op->kind != WAIT || event_status(op->event) != OLM_SIM_PENDING);
  if (can_step) {
    uint64_t ticket = op->ticket;
    stream->stepped = ticket;
    pthread_cond_signal(&stream->wake);
    while (!stream_has_passed(stream, ticket))
      await_progress(stream->machine);
  }
  unlock(stream->machine);
  return can_step;
}
