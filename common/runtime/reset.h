/* Ending what the library has on one device, while the others carry on. */
#ifndef OLM_RUNTIME_RESET_H
#define OLM_RUNTIME_RESET_H

#include "device/device.h"

/* Waits for its queues, and destroys them, its events and its programs. */
void olm_device_end_handles(const olm_device_t *device);
ol_result_t olm_device_reset(olm_device_t *device);

#endif
