/* The insides of streams and events. Functions here, and static ones in the files that include
 * this, expect the scheduler's lock to be held unless they take it themselves. */
#ifndef OLM_SIM_SCHEDULER_H
#define OLM_SIM_SCHEDULER_H

#include "machine.h"

typedef enum operation_kind { CALL, RECORD, WAIT, LAUNCH } operation_kind;

typedef struct operation {
  struct operation *next;
  uint64_t ticket;
  operation_kind kind;
  olm_sim_event *event;
  olm_sim_graph *graph;
  olm_sim_function function;
  max_align_t data[];
} operation;

struct olm_sim_stream {
  olm_sim_machine *machine; /* constant, as are the next two */
  uint32_t device;
  uint64_t id;
  olm_sim_stream *next;
  operation *head, *tail; /* an operation stays at the head until it has finished */
  uint64_t enqueued, finished;
  uint32_t pins;
  olm_sim_pace pace;
  uint64_t demanded, stepped; /* the last tickets that a wait needs, and that a step allows */
  olm_sim_graph *capture;     /* null unless it is capturing */
  olm_sim_node last_node;
  bool faulted;
  bool closed; /* by its owner */
  bool has_thread, thread_is_done;
  pthread_cond_t wake; /* its thread may have something to do */
};

struct olm_sim_event {
  olm_sim_machine *machine; /* constant */
  olm_sim_event *next, **link;
  uint32_t references;
  olm_sim_status status;
  uint64_t nanoseconds;
  olm_sim_stream *source; /* the stream that has yet to come to it */
  uint64_t ticket;        /* 0 until it is recorded */
  bool demanded;
  /* It has completed, or a device was lost. Its own, so that each of a thousand held streams is
   * not woken by every operation. */
  pthread_cond_t changed;
};

static inline void lock(olm_sim_machine *machine) {
  pthread_mutex_lock(&machine->scheduler.lock);
}

static inline void unlock(olm_sim_machine *machine) {
  pthread_mutex_unlock(&machine->scheduler.lock);
}

static inline void await_progress(olm_sim_machine *machine) {
  pthread_cond_wait(&machine->scheduler.progress, &machine->scheduler.lock);
}

static inline bool stream_is_lost(const olm_sim_stream *stream) {
  return stream->machine->scheduler.lost[stream->device];
}

static inline bool stream_has_passed(const olm_sim_stream *stream, uint64_t ticket) {
  return !stream->head || stream->head->ticket > ticket;
}

static inline void stream_demand(olm_sim_stream *stream, uint64_t ticket) {
  if (ticket > stream->demanded) {
    stream->demanded = ticket;
    pthread_cond_signal(&stream->wake);
  }
}

static inline olm_sim_status event_status(const olm_sim_event *event) {
  bool doomed = event->source && stream_is_lost(event->source);
  return event->status == OLM_SIM_PENDING && doomed ? OLM_SIM_LOST : event->status;
}

static inline void await_change(olm_sim_event *event) {
  pthread_cond_wait(&event->changed, &event->machine->scheduler.lock);
}

void olm_sim_event_complete_locked(olm_sim_event *event, olm_sim_status status);
void olm_sim_event_demand_locked(olm_sim_event *event);
olm_sim_status olm_sim_event_await_locked(olm_sim_event *event);
void olm_sim_event_release_locked(olm_sim_event *event);

/* Adds a node after `*last` and `other`, and makes it `*last`. */
olm_sim_status olm_sim_graph_add(olm_sim_graph *graph, olm_sim_node *last, olm_sim_node other,
                                 olm_sim_function function, const void *data, size_t size);
/* Without the lock. */
olm_sim_status olm_sim_graph_run(const olm_sim_graph *graph, olm_sim_machine *machine);

/* Frees the closed streams that have finished. Their threads no longer need the lock. */
void olm_sim_streams_reap(olm_sim_scheduler *scheduler);

#endif
