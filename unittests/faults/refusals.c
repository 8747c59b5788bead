#include "refusals.h"

#include "device/platform.h"

static ol_plugin_t plugin;
/* The library's own threads release too. */
static atomic_uint registrations, pinned_buffers;

static ol_plugin_status_t unregister(void *device, void *address, size_t size) {
  ol_plugin_status_t status = plugin.Unregister(device, address, size);
  registrations += status != OL_ERRC_SUCCESS;
  return status;
}

static ol_plugin_status_t release(void *device, ol_alloc_type_t type, void *address, size_t size) {
  ol_plugin_status_t status = plugin.Release(device, type, address, size);
  pinned_buffers += status != OL_ERRC_SUCCESS && type == OL_ALLOC_TYPE_HOST;
  return status;
}

void watch_refusals(const olm_device_t *device) {
  registrations = pinned_buffers = 0;
  plugin = device->platform->ops;
  device->platform->ops.Unregister = unregister;
  device->platform->ops.Release = release;
}

struct refusals count_refusals(void) {
  return (struct refusals){registrations, pinned_buffers};
}
