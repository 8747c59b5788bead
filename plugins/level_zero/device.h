/* The driver's GPUs and their properties. */
#ifndef OLM_ZE_DEVICE_H
#define OLM_ZE_DEVICE_H

#include "driver.h"

#include <stdatomic.h>

/* A fill that is kept back carries its pattern, so we take no longer ones. */
#define OLM_ZE_MAX_PATTERN 128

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
  /* Whether managed memory is the driver's shared kind. Otherwise it is pinned host memory. */
  bool migrates;
  bool shares_dma_bufs;
} olm_ze_device_t;

static inline bool olm_ze_device_is_intel(const olm_ze_device_t *device) {
  return device->properties.vendorId == 0x8086;
}

ol_plugin_status_t olm_ze_devices_find(uint32_t *count);
ol_plugin_status_t olm_ze_device_describe(uint32_t index, ol_plugin_device_info_t *info);

#endif
