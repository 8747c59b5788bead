/* The AMDGPU plugin's table. It has no queues, so olmem runs each on a thread of its own, and
 * every entry here is called with a null queue. */
#include "amdgpu.h"

static void stop(void) {
  olm_amdgpu_fill_stop();
  olm_amdgpu_forget();
  olm_hsa.shut_down();
}

static ol_plugin_status_t start(const ol_plugin_host_t *host, uint32_t *num_devices) {
  ol_plugin_status_t status = olm_hsa_open(host);
  if (status)
    return status;
  status = olm_amdgpu_discover();
  if (status) {
    stop();
    return status;
  }
  *num_devices = olm_amdgpu_system.count;
  return OL_ERRC_SUCCESS;
}

const ol_plugin_t *olPluginGetTable(void) {
  static const ol_plugin_t table = {
      .Size = sizeof table,
      .Version = OL_PLUGIN_VERSION,
      .Name = "AMDGPU",
      .Vendor = "AMD",
      .Backend = OL_PLATFORM_BACKEND_AMDGPU,
      .Start = start,
      .Stop = stop,
      .GetDevice = olm_amdgpu_describe,
      .Allocate = olm_amdgpu_allocate,
      .Release = olm_amdgpu_release,
      .Copy = olm_amdgpu_copy,
      .Fill = olm_amdgpu_fill,
      .Prefetch = olm_amdgpu_prefetch,
      .Register = olm_amdgpu_register,
      .Unregister = olm_amdgpu_unregister,
      .IsPinned = olm_amdgpu_is_pinned,
      .ExportAllocation = olm_amdgpu_export_allocation,
      .ImportAllocation = olm_amdgpu_import_allocation,
      .CloseAllocation = olm_amdgpu_close_allocation,
  };
  return &table;
}
