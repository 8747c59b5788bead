#include "ipc.h"

#include <string.h>

#define DESCRIPTOR CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR

_Static_assert(sizeof(CUipcMemHandle) <= OL_PLUGIN_EXPORT_SIZE, "a handle fits in an export");

ol_plugin_status_t cuda_export_allocation(void *device, void *address, size_t size,
                                          ol_plugin_export_t *export) {
  (void)size;
  CUipcMemHandle handle = {{0}};
  CUresult result = CUDA_CALL_RELAXED(device, cu.IpcGetMemHandle(&handle, cuda_address(address)));
  if (result == CUDA_SUCCESS)
    memcpy(export->Data, &handle, sizeof handle);
  return cuda_check(result, "cuIpcGetMemHandle");
}

/* The driver gives one address for all imports of an allocation, and counts them. */
ol_plugin_status_t cuda_import_allocation(void *device, const ol_plugin_export_t *export,
                                          size_t size, void **address) {
  (void)size;
  CUipcMemHandle handle;
  memcpy(&handle, export->Data, sizeof handle);
  CUdeviceptr memory = 0;
  CUresult result = CUDA_CALL_RELAXED(
      device, cu.IpcOpenMemHandle(&memory, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
  if (result == CUDA_ERROR_INVALID_CONTEXT)
    return cuda_host->Fail(OL_ERRC_UNSUPPORTED,
                           "CUDA cannot import a plain allocation into the process that made it");
  if (result == CUDA_SUCCESS)
    *address = cuda_pointer(memory);
  return cuda_check(result, "cuIpcOpenMemHandle");
}

ol_plugin_status_t cuda_close_allocation(void *device, void *address, size_t size) {
  (void)size;
  return cuda_check_release(CUDA_CALL_RELAXED(device, cu.IpcCloseMemHandle(cuda_address(address))),
                            "cuIpcCloseMemHandle");
}

ol_plugin_status_t cuda_export_chunk(void *device, uint64_t chunk, int *descriptor) {
  if (!(((cuda_device_t *)device)->chunk_properties.requestedHandleTypes & DESCRIPTOR))
    return cuda_host->Fail(
        OL_ERRC_UNSUPPORTED,
        "this GPU cannot export virtual memory; use a pool of whole allocations");
  int file = -1;
  CUresult result =
      CUDA_CALL_RELAXED(device, cu.MemExportToShareableHandle(&file, chunk, DESCRIPTOR, 0));
  if (result == CUDA_SUCCESS)
    *descriptor = file;
  return cuda_check(result, "cuMemExportToShareableHandle");
}

ol_plugin_status_t cuda_import_chunk(void *device, int descriptor, uint64_t *chunk) {
  CUmemGenericAllocationHandle handle = 0;
  CUresult result = CUDA_CALL_RELAXED(
      device, cu.MemImportFromShareableHandle(&handle, (void *)(intptr_t)descriptor, DESCRIPTOR));
  if (result == CUDA_SUCCESS)
    *chunk = handle;
  return cuda_check(result, "cuMemImportFromShareableHandle");
}
