/* Queues, events and holds. An event is a reference to a command, so only a timed one costs the
 * GPU anything. */
#include "amdgpu.h"
#include "scheduler.h"

#include <stdlib.h>

/* The event of a queue that never had work. An event's handle is never null. */
static char event_without_command;

static olm_amdgpu_command_t *command_of(void *event) {
  return event == &event_without_command ? NULL : event;
}

/* Gives the caller the reference to a new command on the queue. */
static ol_plugin_status_t enqueue(const olm_amdgpu_command_type_t *type, size_t size, void *device,
                                  void *queue, olm_amdgpu_command_t *awaited, void **handle) {
  olm_amdgpu_command_t *command = olm_amdgpu_command_create(type, device, size);
  if (!command)
    return olm_amdgpu_out_of_host_memory();
  ol_plugin_status_t status = olm_amdgpu_submit(queue, command, awaited);
  if (status)
    olm_amdgpu_command_release(command);
  else
    *handle = command;
  return status;
}

/* ---- Queues ---- */

ol_plugin_status_t olm_amdgpu_create_queue(void *device, void **queue) {
  (void)device;
  olm_amdgpu_queue_t *made = calloc(1, sizeof *made);
  if (!made)
    return olm_amdgpu_out_of_host_memory();
  *queue = made;
  return OL_ERRC_SUCCESS;
}

ol_plugin_status_t olm_amdgpu_destroy_queue(void *device, void *queue) {
  (void)device;
  olm_amdgpu_command_release(((olm_amdgpu_queue_t *)queue)->last);
  free(queue);
  return OL_ERRC_SUCCESS;
}

ol_plugin_status_t olm_amdgpu_sync_queue(void *device, void *queue) {
  olm_amdgpu_command_t *last = olm_amdgpu_retain_last(queue);
  ol_plugin_status_t status = olm_amdgpu_wait(device, last);
  olm_amdgpu_command_release(last);
  return status;
}

ol_plugin_status_t olm_amdgpu_query_queue(void *device, void *queue, bool *idle) {
  olm_amdgpu_command_t *last = olm_amdgpu_retain_last(queue);
  ol_plugin_status_t status = olm_amdgpu_query(device, last, idle);
  olm_amdgpu_command_release(last);
  return status;
}

/* ---- Events ---- */

typedef struct timestamp_t {
  olm_amdgpu_command_t command;
  /* Constant once the command is done. */
  hsa_status_t status;
  hsa_amd_profiling_dispatch_time_t time;
} timestamp_t;

static hsa_status_t start_barrier(olm_amdgpu_command_t *command, olm_amdgpu_step_t *step) {
  (void)command;
  olm_amdgpu_push_barrier(step);
  return HSA_STATUS_SUCCESS;
}

static void read_timestamp(olm_amdgpu_command_t *command, const olm_amdgpu_step_t *step) {
  timestamp_t *timestamp = (timestamp_t *)command;
  timestamp->status =
      olm_hsa.amd_profiling_get_dispatch_time(command->gpu->agent, step->signal, &timestamp->time);
}

ol_plugin_status_t olm_amdgpu_record_event(void *device, void *queue, bool timed, void **event) {
  static const olm_amdgpu_command_type_t type = {.name = "a timed event",
                                                 .engine = OLM_AMDGPU_COMPUTE,
                                                 .start = start_barrier,
                                                 .finish = read_timestamp};
  if (timed)
    return enqueue(&type, sizeof(timestamp_t), device, queue, NULL, event);
  olm_amdgpu_command_t *last = olm_amdgpu_retain_last(queue);
  *event = last ? (void *)last : &event_without_command;
  return OL_ERRC_SUCCESS;
}

void olm_amdgpu_release_event(void *device, void *event) {
  (void)device;
  olm_amdgpu_command_release(command_of(event));
}

ol_plugin_status_t olm_amdgpu_sync_event(void *device, void *event) {
  return olm_amdgpu_wait(device, command_of(event));
}

ol_plugin_status_t olm_amdgpu_query_event(void *device, void *event, bool *done) {
  return olm_amdgpu_query(device, command_of(event), done);
}

ol_plugin_status_t olm_amdgpu_wait_event(void *device, void *queue, void *event) {
  static const olm_amdgpu_command_type_t type = {.name = "a wait for an event",
                                                 .engine = OLM_AMDGPU_COMPUTE,
                                                 .start = start_barrier,
                                                 .only_waits = true};
  void *wait = NULL;
  ol_plugin_status_t status =
      enqueue(&type, sizeof(olm_amdgpu_command_t), device, queue, command_of(event), &wait);
  olm_amdgpu_command_release(wait);
  return status;
}

static ol_plugin_status_t check_timestamp(void *device, timestamp_t *timestamp) {
  bool done = false;
  ol_plugin_status_t status = olm_amdgpu_query(device, &timestamp->command, &done);
  if (status)
    return status;
  return done ? olm_hsa_check("hsa_amd_profiling_get_dispatch_time", timestamp->status)
              : olm_hsa_host->Fail(OL_ERRC_INVALID_EVENT, "an event is not complete yet");
}

ol_plugin_status_t olm_amdgpu_elapsed_time(void *device, void *start, void *end,
                                           float *milliseconds) {
  uint64_t hertz = 0;
  ol_plugin_status_t status = check_timestamp(device, start);
  if (!status)
    status = check_timestamp(device, end);
  if (!status)
    status = OLM_HSA_CALL(system_get_info, HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY, &hertz);
  if (status)
    return status;
  int64_t ticks = (int64_t)(((timestamp_t *)end)->time.end - ((timestamp_t *)start)->time.end);
  *milliseconds = (float)((double)ticks * 1e3 / (double)hertz);
  return OL_ERRC_SUCCESS;
}

/* ---- Holds ---- */

ol_plugin_status_t olm_amdgpu_hold_queue(void *device, void *queue, void **hold) {
  static const olm_amdgpu_command_type_t type = {.name = "a hold"};
  return enqueue(&type, sizeof(olm_amdgpu_command_t), device, queue, NULL, hold);
}

ol_plugin_status_t olm_amdgpu_await_hold(void *device, void *hold) {
  return olm_amdgpu_wait(device, ((olm_amdgpu_command_t *)hold)->after[0]);
}

void olm_amdgpu_release_hold(void *device, void *hold) {
  (void)device;
  olm_amdgpu_end_hold(hold);
  olm_amdgpu_command_release(hold);
}
