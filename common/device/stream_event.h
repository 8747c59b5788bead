/* The lives of streams and their events. */
#ifndef OLM_DEVICE_STREAM_EVENT_H
#define OLM_DEVICE_STREAM_EVENT_H

#include "device/stream_state.h"

void olm_stream_retain(olm_stream_t *stream);
void olm_stream_release(olm_stream_t *stream);

/* Call before the stream is given a backlog. */
void olm_stream_enlist(olm_stream_t *stream);
/* Waits until the plugin has been given all the work so far of the device's streams. */
void olm_streams_drain(const olm_device_t *device);

/* Not yet recorded, and with one reference. Null if the host has no memory. */
olm_stream_event_t *olm_stream_event_create(olm_stream_t *stream, bool is_timed);
void olm_stream_event_retain(olm_stream_event_t *event);
void olm_stream_event_release(olm_stream_event_t *event);

/* Records it in the plugin's queue. */
ol_plugin_status_t olm_stream_event_issue(olm_stream_event_t *event);
void olm_stream_event_await_issue(const olm_stream_event_t *event);
ol_plugin_status_t olm_stream_event_query(olm_stream_event_t *event, bool *done);
ol_plugin_status_t olm_stream_event_sync(olm_stream_event_t *event);
/* The same for the library's own threads, which poll where the driver's wait would spin. */
ol_plugin_status_t olm_stream_event_await(olm_stream_event_t *event);

#endif
