/* The CUDA driver's entry points, found at run time, and the meaning of its errors. */
#ifndef OLM_CUDA_DRIVER_H
#define OLM_CUDA_DRIVER_H

#include <olmem/plugin.h>

#include <cuda.h>
#include <cudaTypedefs.h>

/* X(name, suffix of the exported symbol, version of its signature). cuda.h gives one name different
 * signatures in different releases, so each is pinned here to one that 12.0 and later all have. */
#define CUDA_ENTRIES(X)                                                                            \
  X(Init, "", 2000)                                                                                \
  X(DriverGetVersion, "", 2020)                                                                    \
  X(GetErrorName, "", 6000)                                                                        \
  X(DeviceGetCount, "", 2000)                                                                      \
  X(DeviceGet, "", 2000)                                                                           \
  X(DeviceGetName, "", 2000)                                                                       \
  X(DeviceGetUuid, "_v2", 11040)                                                                   \
  X(DeviceGetAttribute, "", 2000)                                                                  \
  X(DeviceTotalMem, "_v2", 3020)                                                                   \
  X(DeviceCanAccessPeer, "", 4000)                                                                 \
  X(DevicePrimaryCtxRetain, "", 7000)                                                              \
  X(DevicePrimaryCtxRelease, "_v2", 11000)                                                         \
  X(CtxGetCurrent, "", 4000)                                                                       \
  X(CtxPushCurrent, "_v2", 4000)                                                                   \
  X(CtxPopCurrent, "_v2", 4000)                                                                    \
  X(CtxEnablePeerAccess, "", 4000)                                                                 \
  X(CtxSynchronize, "", 2000)                                                                      \
  X(ThreadExchangeStreamCaptureMode, "", 10010)                                                    \
  X(MemAlloc, "_v2", 3020)                                                                         \
  X(MemAllocManaged, "", 6000)                                                                     \
  X(MemGetInfo, "_v2", 3020)                                                                       \
  X(MemFree, "_v2", 3020)                                                                          \
  X(MemHostAlloc, "", 2020)                                                                        \
  X(MemFreeHost, "", 2000)                                                                         \
  X(MemHostRegister, "_v2", 6050)                                                                  \
  X(MemHostUnregister, "", 4000)                                                                   \
  X(MemHostGetDevicePointer, "_v2", 3020)                                                          \
  X(PointerGetAttribute, "", 4000)                                                                 \
  X(MemGetAllocationGranularity, "", 10020)                                                        \
  X(MemAddressReserve, "", 10020)                                                                  \
  X(MemAddressFree, "", 10020)                                                                     \
  X(MemCreate, "", 10020)                                                                          \
  X(MemRelease, "", 10020)                                                                         \
  X(MemMap, "", 10020)                                                                             \
  X(MemUnmap, "", 10020)                                                                           \
  X(MemSetAccess, "", 10020)                                                                       \
  X(MemExportToShareableHandle, "", 10020)                                                         \
  X(MemImportFromShareableHandle, "", 10020)                                                       \
  X(IpcGetMemHandle, "", 4010)                                                                     \
  X(IpcOpenMemHandle, "_v2", 11000)                                                                \
  X(IpcCloseMemHandle, "", 4010)                                                                   \
  X(MemcpyAsync, "", 4000)                                                                         \
  X(Memcpy2DAsync, "_v2", 3020)                                                                    \
  X(MemcpyPeerAsync, "", 4000)                                                                     \
  X(Memcpy3DPeerAsync, "", 4000)                                                                   \
  X(MemsetD8Async, "", 3020)                                                                       \
  X(MemsetD16Async, "", 3020)                                                                      \
  X(MemsetD32Async, "", 3020)                                                                      \
  X(MemsetD2D8Async, "", 3020)                                                                     \
  X(MemsetD2D16Async, "", 3020)                                                                    \
  X(MemsetD2D32Async, "", 3020)                                                                    \
  X(MemPrefetchAsync, "", 8000)                                                                    \
  X(StreamCreate, "", 2000)                                                                        \
  X(StreamDestroy, "_v2", 4000)                                                                    \
  X(StreamSynchronize, "", 2000)                                                                   \
  X(StreamQuery, "", 2000)                                                                         \
  X(StreamWaitEvent, "", 3020)                                                                     \
  X(StreamWaitValue32, "_v2", 11070)                                                               \
  X(StreamWriteValue32, "_v2", 11070)                                                              \
  X(StreamAddCallback, "", 5000)                                                                   \
  X(StreamIsCapturing, "", 10000)                                                                  \
  X(StreamGetCaptureInfo, "_v2", 11030)                                                            \
  X(UserObjectCreate, "", 11030)                                                                   \
  X(UserObjectRelease, "", 11030)                                                                  \
  X(GraphRetainUserObject, "", 11030)                                                              \
  X(StreamGetCtx, "", 9020)                                                                        \
  X(StreamGetId, "", 12000)                                                                        \
  X(EventCreate, "", 2000)                                                                         \
  X(EventDestroy, "_v2", 4000)                                                                     \
  X(EventRecord, "", 2000)                                                                         \
  X(EventQuery, "", 2000)                                                                          \
  X(EventSynchronize, "", 2000)                                                                    \
  X(EventElapsedTime, "", 2000)                                                                    \
  X(ModuleLoadDataEx, "", 2010)                                                                    \
  X(ModuleUnload, "", 2000)                                                                        \
  X(ModuleGetFunction, "", 2000)                                                                   \
  X(ModuleGetGlobal, "_v2", 3020)                                                                  \
  X(FuncGetAttribute, "", 2020)                                                                    \
  X(FuncSetAttribute, "", 9000)                                                                    \
  X(OccupancyMaxPotentialBlockSize, "", 6050)                                                      \
  X(OccupancyMaxActiveBlocksPerMultiprocessor, "", 6050)                                           \
  X(LaunchKernel, "", 4000)                                                                        \
  X(LaunchKernelEx, "", 11060)

typedef struct cuda_driver {
#define CUDA_DECLARE_ENTRY(name, suffix, version) PFN_cu##name##_v##version name;
  CUDA_ENTRIES(CUDA_DECLARE_ENTRY)
#undef CUDA_DECLARE_ENTRY
  /* Null before CUDA 12.4. */
  CUresult (*FuncGetParamInfo)(CUfunction function, size_t index, size_t *offset, size_t *size);
  int version; /* 12040 for 12.4 */
} cuda_driver_t;

/* Both are written by cuda_driver_open and constant until the plugin stops. */
extern cuda_driver_t cu;
extern const ol_plugin_host_t *cuda_host;

ol_plugin_status_t cuda_driver_open(const ol_plugin_host_t *host);

/* Whether the context that gave this result will never run work again. */
bool cuda_is_lost(CUresult result);

/* Gives the reason, with the driver's own code, to olmem. `what` names the failed call. */
__attribute__((cold, noinline)) ol_plugin_status_t cuda_fail(CUresult result, const char *what);
__attribute__((cold)) ol_plugin_status_t cuda_fail_no_host_memory(void);

static inline ol_plugin_status_t cuda_check(CUresult result, const char *what) {
  return result == CUDA_SUCCESS ? OL_ERRC_SUCCESS : cuda_fail(result, what);
}

/* For calls that give something back: a dead or exiting driver has already let go of it. */
static inline ol_plugin_status_t cuda_check_release(CUresult result, const char *what) {
  return cuda_is_lost(result) ? OL_ERRC_SUCCESS : cuda_check(result, what);
}

static inline CUdeviceptr cuda_address(const void *pointer) {
  return (CUdeviceptr)(uintptr_t)pointer;
}

static inline void *cuda_pointer(CUdeviceptr address) {
  return (void *)(uintptr_t)address;
}

#endif
