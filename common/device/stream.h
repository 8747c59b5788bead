/* A stream is a plugin's queue, with a backlog on the host in front of it.
 *
 * Drivers spread their queues over a few hardware queues, so one that is stopped may stop any
 * other. Hence nothing waits on a device for something that needs a device. While a host task is
 * pending, later work stays in the backlog, and the stream's worker issues it once the task is
 * over. If the plugin has no queues, the worker runs everything, through the plugin's null-queue
 * calls.
 *
 * A stream that the caller shares can have no backlog, as the caller's own work would overtake it.
 * There a host task runs inside a hold. One that needs a device is run by the caller instead, who
 * waits for the earlier work. Only if that work is stalled does it get a hold too. */
#ifndef OLM_DEVICE_STREAM_H
#define OLM_DEVICE_STREAM_H

#include "device/backlog.h"

/* Takes over the plugin's queue, which is null if it has none, even if it fails. From then on the
 * stream is the Queue of those entries of device->ops that olm_streams_install names. */
ol_result_t olm_stream_create(const olm_device_t *device, void *native, bool is_shared,
                              olm_stream_t **stream);

/* In a copy of the plugin's table, replaces DestroyQueue to ElapsedTime, GetStream and IsCapturing.
 * WaitEvent then takes an event of any platform. */
void olm_streams_install(ol_plugin_t *ops);

static inline void *olm_stream_native(const olm_stream_t *stream) {
  return stream->native;
}

/* True if the caller may go straight to the plugin, and must then call olm_stream_leave. */
static inline bool olm_stream_enter(olm_stream_t *stream) {
  unsigned state = OLM_LOAD_RELAXED(stream->state);
  while (!(state & OLM_STREAM_BACKLOGGED))
    if (atomic_compare_exchange_weak(&stream->state, &state, state + OLM_STREAM_SUBMITTER))
      return true;
  return false;
}

static inline void olm_stream_leave(olm_stream_t *stream) {
  atomic_fetch_sub(&stream->state, OLM_STREAM_SUBMITTER);
}

static OLM_INLINE ol_plugin_status_t olm_stream_submit(olm_stream_t *stream,
                                                       olm_command_t command) {
  if (OLM_UNLIKELY(!olm_stream_enter(stream)))
    return olm_backlog_add_command(stream, command);
  ol_plugin_status_t status = olm_command_run(stream->device, stream->native, command);
  olm_stream_leave(stream);
  return status;
}

/* Runs the task after the earlier work and before the later. If this fails, none of it is called.
 */
ol_plugin_status_t olm_stream_run_task(olm_stream_t *stream, olm_host_task_t task);

/* Whether a host task may be unfinished. On a thread-run stream all work counts as one. */
static inline bool olm_stream_has_tasks(const olm_stream_t *stream) {
  return !olm_worker_is_idle(stream->worker);
}

/* The first error of the work that the host ran or issued, once. */
static inline ol_result_t olm_stream_take_error(olm_stream_t *stream) {
  return olm_worker_take_error(stream->worker);
}

#endif
