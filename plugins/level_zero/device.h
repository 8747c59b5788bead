/* The driver's GPUs and their properties. */
#ifndef OLM_ZE_DEVICE_H
#define OLM_ZE_DEVICE_H

#include "driver.h"

#include <stdatomic.h>

/* Constant after olm_ze_devices_find, but for next_engine. */
typedef struct olm_ze_device {
  ze_device_handle_t handle;
  ze_device_properties_t properties;
  ze_device_compute_properties_t compute;
  ze_device_module_properties_t module;
  double tick_nanoseconds;
  /* The queue group of our lists: the compute engines, which can also copy and fill. */
  uint32_t group_ordinal;
  ze_command_queue_group_properties_t group;
  atomic_uint next_engine; /* relaxed */
  /* 0 if it has no shared allocations. Managed memory is then pinned host memory. */
  ze_memory_access_cap_flags_t shared_access;
  bool shares_dma_bufs;
} olm_ze_device_t;

static inline bool olm_ze_device_is_intel(const olm_ze_device_t *device) {
  return device->properties.vendorId == 0x8086;
}

ol_plugin_status_t olm_ze_devices_find(uint32_t *count);
ol_plugin_status_t olm_ze_device_describe(uint32_t index, ol_plugin_device_info_t *info);

#endif
