/* Queues and the commands on them. A queue has one or more *lanes*, which are olmem's queues: one
 * if it is in order, and otherwise a few, so that independent commands overlap. */
#ifndef OLM_UR_QUEUE_H
#define OLM_UR_QUEUE_H

#include "adapter.h"

#define OLM_UR_MAX_LANES 4

typedef struct olm_ur_lane {
  _Atomic(ol_queue_handle_t) handle; /* null until used; set under the queue's lock, seq_cst */
  uint64_t commands;                 /* under the queue's lock, as is the next */
  bool behind_barrier;               /* it has been told to wait for the latest one */
} olm_ur_lane_t;

struct ur_queue_handle_t_ {
  olm_ur_object_t object;
  ur_context_handle_t context; /* constant, as are the next three */
  ur_device_handle_t device;
  ur_queue_flags_t flags;
  uint32_t lane_count;

  pthread_mutex_t lock; /* for the rest */
  uint32_t next_lane;
  ol_event_handle_t barrier; /* the latest, or null */
  olm_ur_lane_t lanes[OLM_UR_MAX_LANES];
};

/* Constant once its command has ended. */
struct ur_event_handle_t_ {
  olm_ur_object_t object;
  ur_queue_handle_t queue;
  ur_command_t type;
  olm_ur_lane_t *lane;
  uint64_t position; /* among the lane's commands */
  ol_event_handle_t end;
  /* With profiling. */
  ol_event_handle_t start;
  olm_ur_reading_t *reading;
  uint64_t queued;
  atomic_bool is_published; /* release; the rest is constant from then on */
};

/* Comes before any use of an event that the caller has passed in. DPC++ hands events between its
 * threads in ways that ThreadSanitizer cannot see. */
static inline ur_event_handle_t olm_ur_event_acquire(ur_event_handle_t event) {
  (void)atomic_load_explicit(&event->is_published, memory_order_acquire);
  return event;
}

/* What every urEnqueue* is given. */
typedef struct olm_ur_request {
  ur_queue_handle_t queue;
  ur_command_t type;
  uint32_t wait_count;
  const ur_event_handle_t *waits;
  ur_event_handle_t *event; /* or null */
  bool blocking;
} olm_ur_request_t;

/* A command is begun, given its work on `lane` unless that failed, and in any case ended. */
typedef struct olm_ur_command {
  olm_ur_request_t request;
  ol_queue_handle_t lane;
  ur_event_handle_t event;
} olm_ur_command_t;

/* Chooses the lane, and makes it wait for what the command depends on. */
ur_result_t olm_ur_begin(olm_ur_command_t *command, olm_ur_request_t request);
/* Takes and gives the command's result. */
ur_result_t olm_ur_end(olm_ur_command_t *command, ur_result_t result);

#endif
