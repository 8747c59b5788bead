/* Settling a device: one wait for all of it passes the fences of streams that may not be touched.
 */
#ifndef OLM_TIMELINE_SETTLE_H
#define OLM_TIMELINE_SETTLE_H

#include "timeline/state.h"

/* For a plugin with SyncDevice. */
ol_plugin_status_t olm_settle(const olm_device_t *device);

/* Has another thread do it, since a stream that nobody knows of may be stalled for good. False if
 * it cannot be done, would spoil a capture, or has been going on for too long to wait for. */
bool olm_settle_in_background(olm_device_t *device);
/* Waits for that thread, but no longer than this. */
void olm_settle_wait(const olm_device_t *device, int64_t milliseconds);

#endif
