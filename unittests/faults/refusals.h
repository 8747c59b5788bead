/* Counts what the simulator has refused to take back. */
#ifndef OLMEM_TEST_REFUSALS_H
#define OLMEM_TEST_REFUSALS_H

#include "device/device.h"

/* A failed Unregister cannot be tried again, and nobody keeps a staging buffer that
 * lies outside the pools. Such a refusal is the driver's leak, not the library's. */
struct refusals {
  unsigned registrations;
  unsigned pinned_buffers;
};
/* Starts from 0, for the device's platform. Call it after olInit. */
void watch_refusals(const olm_device_t *device);
struct refusals count_refusals(void);

#endif
