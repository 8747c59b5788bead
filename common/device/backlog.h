/* The work of a stream that the plugin has not been given yet. Each entry is also a job of the
 * stream's worker, which issues it in its turn unless a flush has done so before. */
#ifndef OLM_DEVICE_BACKLOG_H
#define OLM_DEVICE_BACKLOG_H

#include "device/stream_event.h"

/* Each copies what it is given, and retains an event. */
ol_plugin_status_t olm_backlog_add_command(olm_stream_t *stream, olm_command_t command);
ol_plugin_status_t olm_backlog_add_record(olm_stream_event_t *event);
ol_plugin_status_t olm_backlog_add_wait(olm_stream_t *stream, olm_stream_event_t *event);
ol_plugin_status_t olm_backlog_add_task(olm_stream_t *stream, olm_host_task_t task);

/* Issues the entries up to the worker's `ticket` now, with a hold for each host task. It first
 * waits for those tasks that need a device, unless they are stalled. A failure loses no entry. */
ol_plugin_status_t olm_backlog_flush(olm_stream_t *stream, uint64_t ticket);

/* Whether all that is left is a record which the plugin has already, and may have completed. */
bool olm_backlog_is_spent(olm_stream_t *stream);

/* Waits until the event is complete or its device is lost. False if it is stalled. */
bool olm_backlog_await_unless_stalled(olm_stream_event_t *event);

/* Keeps new holds on the device waiting until olm_holds_allow, which follows whatever the result.
 * False if there are some already. */
bool olm_holds_bar(const olm_device_t *device);
void olm_holds_allow(const olm_device_t *device);

#endif
