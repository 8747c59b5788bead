/* The backend for NVIDIA GPUs. docs/backends/cuda.md describes it. */
#include "device.h"
#include "graph.h"
#include "host_gate.h"
#include "ipc.h"
#include "memory.h"
#include "program.h"
#include "queue.h"
#include "repeat.h"
#include "transfer.h"
#include "watch.h"

static const ol_plugin_t table = {
    .Size = sizeof table,
    .Version = OL_PLUGIN_VERSION,
    .Name = "CUDA",
    .Vendor = "NVIDIA",
    .Backend = OL_PLATFORM_BACKEND_CUDA,

    .Start = cuda_start,
    .Stop = cuda_stop,
    .GetDevice = cuda_get_device,
    .ResetDevice = cuda_reset_device,

    .Allocate = cuda_allocate,
    .Release = cuda_release,
    .GetMemoryInfo = cuda_get_memory_info,

    .Copy = cuda_copy,
    .Fill = cuda_fill,
    .CanRepeat = cuda_can_repeat,
    .Prefetch = cuda_prefetch,
    .SyncDevice = cuda_sync_device,

    .Register = cuda_register,
    .Unregister = cuda_unregister,
    .IsPinned = cuda_is_pinned,

    .ReserveAddresses = cuda_reserve_addresses,
    .FreeAddresses = cuda_free_addresses,
    .CreateChunk = cuda_create_chunk,
    .DestroyChunk = cuda_destroy_chunk,
    .Map = cuda_map,
    .Unmap = cuda_unmap,

    .ExportAllocation = cuda_export_allocation,
    .ImportAllocation = cuda_import_allocation,
    .CloseAllocation = cuda_close_allocation,
    .ExportChunk = cuda_export_chunk,
    .ImportChunk = cuda_import_chunk,

    .CreateQueue = cuda_create_queue,
    .DestroyQueue = cuda_destroy_queue,
    .SyncQueue = cuda_sync_queue,
    .QueryQueue = cuda_query_queue,
    .RecordEvent = cuda_record_event,
    .ReleaseEvent = cuda_release_event,
    .SyncEvent = cuda_sync_event,
    .QueryEvent = cuda_query_event,
    .WaitEvent = cuda_wait_event,
    .ElapsedTime = cuda_elapsed_time,
    .HoldQueue = cuda_hold_queue,
    .AwaitHold = cuda_await_hold,
    .ReleaseHold = cuda_release_hold,

    .WrapStream = cuda_wrap_stream,
    .GetStream = cuda_get_stream,
    .GetStreamId = cuda_get_stream_id,
    .GetUncapturedStreamId = cuda_get_uncaptured_stream_id,
    .IsCapturing = cuda_is_capturing,
    .GetCapture = cuda_get_capture,
    .WatchGraph = cuda_watch_graph,

    .IsValidImage = cuda_is_valid_image,
    .LoadProgram = cuda_load_program,
    .UnloadProgram = cuda_unload_program,
    .GetGlobal = cuda_get_global,
    .GetKernel = cuda_get_kernel,
    .GetBestGroupSize = cuda_get_best_group_size,
    .GetResidentGroups = cuda_get_resident_groups,
    .Launch = cuda_launch,
    .GetParameterSizes = cuda_get_parameter_sizes,

#ifdef OLM_CUDA_HAS_NVTX
    .WatchBlock = cuda_watch_block,
    .AllowAccess = cuda_allow_access,
    .UnwatchBlock = cuda_unwatch_block,
#endif
};

const ol_plugin_t *olPluginGetTable(void) {
  return &table;
}
