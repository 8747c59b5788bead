/* Commands, and when each is given to the hardware.
 *
 * A queue is a chain of commands, each of which depends on the one before. Engines are shared and
 * run in order, so whatever waits on one holds up the rest. Hence a command stays on the host until
 * its engine has room and each dependency is either done or can safely be left to the hardware:
 *
 *   a packet may wait for a copy or a packet that the hardware already has;
 *   a copy may wait for a copy that the hardware already has.
 *
 * So the hardware never waits for the host or for later work, and no copy waits for a kernel of
 * another queue. Nothing here makes the caller wait, except the functions that say so. */
#ifndef OLM_AMDGPU_SCHEDULER_H
#define OLM_AMDGPU_SCHEDULER_H

#include "engine.h"

#include <pthread.h>

/* The functions run under the scheduler's lock, on any thread. */
typedef struct olm_amdgpu_command_type_t {
  const char *name; /* for messages, such as "a copy" */
  olm_amdgpu_engine_kind_t engine;
  /* Gives the hardware the next step, and sets has_more_steps if another must follow. A failure
   * leaves the command as it was. Null for a hold, which ends when the host says so. */
  hsa_status_t (*start)(olm_amdgpu_command_t *command, olm_amdgpu_step_t *step);
  /* Optional: called when the last step has ended. */
  void (*finish)(olm_amdgpu_command_t *command, const olm_amdgpu_step_t *step);
  bool only_waits; /* so it needs no step once its dependencies are done */
} olm_amdgpu_command_type_t;

/* The first member of each kind of command. Under the scheduler's lock once it is submitted. */
struct olm_amdgpu_command_t {
  const olm_amdgpu_command_type_t *type;
  olm_amdgpu_t *gpu;
  /* The queue's previous command, and the one that a wait is for. Retained, or null. */
  olm_amdgpu_command_t *after[OLM_AMDGPU_MAX_DEPENDENCIES];
  enum { OLM_AMDGPU_DEFERRED, OLM_AMDGPU_STARTED, OLM_AMDGPU_DONE } state;
  pthread_cond_t changed;
  bool has_more_steps;
  bool is_abandoned; /* its GPU was lost before it had run to the end */
  size_t references;
  olm_amdgpu_engine_t *engine;   /* once chosen */
  olm_amdgpu_step_t *step;       /* its latest; retained */
  olm_amdgpu_commands_t waiting; /* for this one's next state */
  STAILQ_ENTRY(olm_amdgpu_command_t) link;
};

typedef struct olm_amdgpu_queue_t {
  olm_amdgpu_command_t *last; /* the scheduler's lock; retained, or null */
} olm_amdgpu_queue_t;

ol_plugin_status_t olm_amdgpu_scheduler_start(void);
/* Waits for whatever the hardware still has. */
void olm_amdgpu_scheduler_stop(void);
/* For a GPU whose commands are done. A fault stops only its hardware queue, so this ends a loss. */
void olm_amdgpu_scheduler_reset(void *device);

/* Zeroed memory that starts with a command, or null. It has one reference, which is the caller's.
 */
void *olm_amdgpu_command_create(const olm_amdgpu_command_type_t *type, olm_amdgpu_t *gpu,
                                size_t size);
void olm_amdgpu_command_release(olm_amdgpu_command_t *command);

/* Null if the queue never had work. The functions here take that as a command that is done. */
olm_amdgpu_command_t *olm_amdgpu_retain_last(olm_amdgpu_queue_t *queue);

/* Puts the command behind the queue's last one and `awaited`, which may be null. With a null queue
 * it waits for the command instead. The caller keeps its reference. */
ol_plugin_status_t olm_amdgpu_submit(olm_amdgpu_queue_t *queue, olm_amdgpu_command_t *command,
                                     olm_amdgpu_command_t *awaited);
/* The same, for a command that the caller has no more use for. */
ol_plugin_status_t olm_amdgpu_submit_and_release(olm_amdgpu_queue_t *queue,
                                                 olm_amdgpu_command_t *command);

/* Once the command is done, these fail if `gpu` is lost. */
ol_plugin_status_t olm_amdgpu_wait(olm_amdgpu_t *gpu, olm_amdgpu_command_t *command);
ol_plugin_status_t olm_amdgpu_query(olm_amdgpu_t *gpu, olm_amdgpu_command_t *command, bool *done);

/* Lets later commands go on. The one before the hold must be done. */
void olm_amdgpu_end_hold(olm_amdgpu_command_t *hold);

#endif
