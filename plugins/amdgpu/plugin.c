/* The AMDGPU plugin's table. */
#include "amdgpu.h"
#include "scheduler.h"

static void close_runtime(void) {
  olm_amdgpu_forget();
  olm_hsa.shut_down();
}

static void stop(void) {
  olm_amdgpu_scheduler_stop();
  close_runtime();
}

static ol_plugin_status_t start(const ol_plugin_host_t *host, uint32_t *num_devices) {
  ol_plugin_status_t status = olm_hsa_open(host);
  if (status)
    return status;
  status = olm_amdgpu_discover();
  if (!status)
    status = olm_amdgpu_scheduler_start();
  if (status) {
    close_runtime();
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
      .CreateQueue = olm_amdgpu_create_queue,
      .DestroyQueue = olm_amdgpu_destroy_queue,
      .SyncQueue = olm_amdgpu_sync_queue,
      .QueryQueue = olm_amdgpu_query_queue,
      .RecordEvent = olm_amdgpu_record_event,
      .ReleaseEvent = olm_amdgpu_release_event,
      .SyncEvent = olm_amdgpu_sync_event,
      .QueryEvent = olm_amdgpu_query_event,
      .WaitEvent = olm_amdgpu_wait_event,
      .ElapsedTime = olm_amdgpu_elapsed_time,
      .HoldQueue = olm_amdgpu_hold_queue,
      .AwaitHold = olm_amdgpu_await_hold,
      .ReleaseHold = olm_amdgpu_release_hold,
      .IsValidImage = olm_amdgpu_is_valid_image,
      .LoadProgram = olm_amdgpu_load_program,
      .UnloadProgram = olm_amdgpu_unload_program,
      .GetGlobal = olm_amdgpu_get_global,
      .GetKernel = olm_amdgpu_get_kernel,
      .GetBestGroupSize = olm_amdgpu_get_best_group_size,
      .GetResidentGroups = olm_amdgpu_get_resident_groups,
      .Launch = olm_amdgpu_launch,
      .ResetDevice = olm_amdgpu_scheduler_reset,
      .GetParameterSizes = olm_amdgpu_get_parameter_sizes,
      .ExportAllocation = olm_amdgpu_export_allocation,
      .ImportAllocation = olm_amdgpu_import_allocation,
      .CloseAllocation = olm_amdgpu_close_allocation,
      .GetMemoryInfo = olm_amdgpu_get_memory_info,
  };
  return &table;
}
