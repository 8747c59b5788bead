/* The CUDA driver, for what a program shares with C code and olmem does not keep: the current
 * device, blocking streams and the driver's own descriptions. Declared here, so that the runtime
 * builds without CUDA's headers. Each function returns 0 or a code that is also a cudaError_t. */
#ifndef OLM_FORTRAN_DRIVER_H
#define OLM_FORTRAN_DRIVER_H

#include <stdbool.h>
#include <stddef.h>

/* Field, the suffix of its symbol, parameters */
#define OLM_DRIVER_FUNCTIONS(X)                                                                    \
  X(DriverGetVersion, "", int *version)                                                            \
  X(GetErrorString, "", int error, const char **text)                                              \
  X(DeviceGetCount, "", int *count)                                                                \
  X(DeviceGetAttribute, "", int *value, int attribute, int device)                                 \
  X(DeviceGetUuid, "_v2", void *uuid, int device)                                                  \
  X(DeviceCanAccessPeer, "", int *can, int device, int peer)                                       \
  X(DevicePrimaryCtxRetain, "", void **context, int device)                                        \
  X(CtxGetDevice, "", int *device)                                                                 \
  X(CtxSetCurrent, "", void *context)                                                              \
  X(CtxPushCurrent, "_v2", void *context)                                                          \
  X(CtxPopCurrent, "_v2", void **context)                                                          \
  X(CtxSynchronize, "", void)                                                                      \
  X(CtxGetLimit, "", size_t *value, int limit)                                                     \
  X(CtxSetLimit, "", int limit, size_t value)                                                      \
  X(CtxEnablePeerAccess, "", void *peer, unsigned flags)                                           \
  X(CtxGetStreamPriorityRange, "", int *least, int *greatest)                                      \
  X(MemGetInfo, "_v2", size_t *free_bytes, size_t *total_bytes)                                    \
  X(MemAdvise, "", const void *address, size_t size, int advice, int device)                       \
  X(PointerGetAttributes, "", unsigned count, int *attributes, void **values, const void *address) \
  X(StreamCreate, "", void **stream, unsigned flags)                                               \
  X(StreamCreateWithPriority, "", void **stream, unsigned flags, int priority)                     \
  X(StreamDestroy, "_v2", void *stream)                                                            \
  X(StreamGetCtx, "", void *stream, void **context)                                                \
  X(ModuleLoadData, "", void **module, const void *image)                                          \
  X(ModuleGetFunction, "", void **function, void *module, const char *name)                        \
  X(FuncGetAttribute, "", int *value, int attribute, void *function)

typedef struct olm_driver {
#define OLM_FIELD(name, suffix, ...) int (*name)(__VA_ARGS__);
  OLM_DRIVER_FUNCTIONS(OLM_FIELD)
#undef OLM_FIELD
} olm_driver_t;

/* Written once, by olm_driver_open. */
extern olm_driver_t olm_driver;

/* False unless olmem's plugin has loaded and started the driver. */
bool olm_driver_open(void);

#endif
