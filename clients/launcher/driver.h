/* The real driver, which `olmem run` has linked to under the name OLM_RUN_DRIVER. */
#ifndef OLM_LAUNCHER_DRIVER_H
#define OLM_LAUNCHER_DRIVER_H

#include <cuda.h>

#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and lists */
#define HOOK(name, parameters, expression) ENTRY(name, CU_STREAM_LEGACY, parameters, expression)
#define STREAM_HOOK(name, twin, parameters, expression)                                            \
  ENTRY(name, CU_STREAM_LEGACY, parameters, expression)                                            \
  ENTRY(name##twin, CU_STREAM_PER_THREAD, parameters, expression)
#define RETRY(name, parameters, arguments) HOOK(name, parameters, RETRYING(real arguments))
#define STREAM_RETRY(name, parameters, arguments)                                                  \
  STREAM_HOOK(name, _ptsz, parameters, RETRYING(real arguments))

/* What the interposer calls without taking it over. */
#define DRIVER_CALLS(X)                                                                            \
  X(CtxGetCurrent, (CUcontext *))                                                                  \
  X(CtxGetDevice, (CUdevice *))                                                                    \
  X(CtxGetFlags, (unsigned *))                                                                     \
  X(CtxSetFlags, (unsigned))                                                                       \
  X(CtxPushCurrent_v2, (CUcontext))                                                                \
  X(CtxPopCurrent_v2, (CUcontext *))                                                               \
  X(CtxSynchronize, (void))                                                                        \
  X(DevicePrimaryCtxGetState, (CUdevice, unsigned *, int *))                                       \
  X(MemUnmap, (CUdeviceptr, size_t))                                                               \
  X(MemAddressFree, (CUdeviceptr, size_t))                                                         \
  X(StreamGetCtx, (CUstream, CUcontext *))                                                         \
  X(StreamIsCapturing, (CUstream, CUstreamCaptureStatus *))                                        \
  X(StreamQuery, (CUstream))                                                                       \
  X(StreamSynchronize, (CUstream))

/* An entry is null if the driver is too old for it. */
typedef struct driver {
#define DECLARE_CALL(name, parameters) CUresult(*name) parameters;
#define ENTRY(name, default_stream, parameters, expression) DECLARE_CALL(name, parameters)
  DRIVER_CALLS(DECLARE_CALL)
#include "hooks.def"
#undef ENTRY
#undef DECLARE_CALL
} driver_t;
/* NOLINTEND(bugprone-macro-parentheses) */

/* Written when the interposer is loaded, and constant afterwards. */
extern driver_t driver;

void *driver_find(const char *symbol);

static inline void *pointer_of(CUdeviceptr address) {
  return (void *)(uintptr_t)address;
}

#endif
