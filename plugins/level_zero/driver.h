/* The Level Zero loader, and the one driver and context that all of the plugin's devices share. */
#ifndef OLM_ZE_DRIVER_H
#define OLM_ZE_DRIVER_H

#include <level_zero/ze_api.h>
#include <olmem/plugin.h>

/* Entry points that every loader has. */
#define OLM_ZE_CORE_CALLS(X)                                                                       \
  X(zeInit)                                                                                        \
  X(zeDriverGet)                                                                                   \
  X(zeDriverGetApiVersion)                                                                         \
  X(zeDriverGetProperties)                                                                         \
  X(zeDriverGetExtensionProperties)                                                                \
  X(zeDriverGetExtensionFunctionAddress)                                                           \
  X(zeDeviceGet)                                                                                   \
  X(zeDeviceGetProperties)                                                                         \
  X(zeDeviceGetComputeProperties)                                                                  \
  X(zeDeviceGetModuleProperties)                                                                   \
  X(zeDeviceGetCommandQueueGroupProperties)                                                        \
  X(zeDeviceGetMemoryProperties)                                                                   \
  X(zeDeviceGetMemoryAccessProperties)                                                             \
  X(zeDeviceGetExternalMemoryProperties)                                                           \
  X(zeDeviceCanAccessPeer)                                                                         \
  X(zeContextCreate)                                                                               \
  X(zeContextDestroy)                                                                              \
  X(zeContextMakeMemoryResident)                                                                   \
  X(zeMemAllocDevice)                                                                              \
  X(zeMemAllocHost)                                                                                \
  X(zeMemAllocShared)                                                                              \
  X(zeMemFree)                                                                                     \
  X(zeMemGetAddressRange)                                                                          \
  X(zeMemGetAllocProperties)                                                                       \
  X(zeCommandListCreateImmediate)                                                                  \
  X(zeCommandListDestroy)                                                                          \
  X(zeCommandListReset)                                                                            \
  X(zeCommandListAppendBarrier)                                                                    \
  X(zeCommandListAppendLaunchCooperativeKernel)                                                    \
  X(zeCommandListAppendLaunchKernel)                                                               \
  X(zeCommandListAppendMemoryCopy)                                                                 \
  X(zeCommandListAppendMemoryCopyRegion)                                                           \
  X(zeCommandListAppendMemoryFill)                                                                 \
  X(zeCommandListAppendMemoryPrefetch)                                                             \
  X(zeCommandListAppendWriteGlobalTimestamp)                                                       \
  X(zeEventPoolCreate)                                                                             \
  X(zeEventPoolDestroy)                                                                            \
  X(zeEventCreate)                                                                                 \
  X(zeEventDestroy)                                                                                \
  X(zeEventHostReset)                                                                              \
  X(zeEventHostSignal)                                                                             \
  X(zeEventHostSynchronize)                                                                        \
  X(zeModuleCreate)                                                                                \
  X(zeModuleDestroy)                                                                               \
  X(zeModuleGetGlobalPointer)                                                                      \
  X(zeModuleBuildLogGetString)                                                                     \
  X(zeModuleBuildLogDestroy)                                                                       \
  X(zeKernelCreate)                                                                                \
  X(zeKernelDestroy)                                                                               \
  X(zeKernelGetProperties)                                                                         \
  X(zeKernelSetArgumentValue)                                                                      \
  X(zeKernelSetGroupSize)                                                                          \
  X(zeKernelSetIndirectAccess)                                                                     \
  X(zeKernelSuggestGroupSize)                                                                      \
  X(zeKernelSuggestMaxCooperativeGroupCount)

/* Constant from olm_ze_driver_open to olm_ze_driver_close. */
typedef struct olm_ze_driver {
  const ol_plugin_host_t *host;
  ze_driver_handle_t handle;
  ze_api_version_t api_version;
  ze_context_handle_t context;
  bool relaxes_limits; /* an allocation may ask to go beyond the device's maxMemAllocSize */

#define OLM_ZE_DECLARE(name) __typeof__(name) *(name);
  OLM_ZE_CORE_CALLS(OLM_ZE_DECLARE)
#undef OLM_ZE_DECLARE

  /* Newer than the oldest headers that we build with. Null if the loader or the driver is too old;
   * one that is set may still answer ZE_RESULT_ERROR_UNSUPPORTED_FEATURE. */
  ze_result_t (*zeCommandListHostSynchronize)(ze_command_list_handle_t, uint64_t timeout);
  ze_result_t (*zeCommandListIsImmediate)(ze_command_list_handle_t, ze_bool_t *);
  ze_result_t (*zeCommandListGetContextHandle)(ze_command_list_handle_t, ze_context_handle_t *);
  ze_result_t (*zeCommandListGetDeviceHandle)(ze_command_list_handle_t, ze_device_handle_t *);
  ze_result_t (*zeDeviceSynchronize)(ze_device_handle_t);

  /* Intel's extension for pinning: all set or all null. Its calls bypass the loader, so they take
   * `bare_handle`, the driver's own, which the loader may have wrapped to make `handle`. */
  ze_driver_handle_t bare_handle;
  ze_result_t (*zexDriverImportExternalPointer)(ze_driver_handle_t, void *, size_t);
  ze_result_t (*zexDriverReleaseImportedPointer)(ze_driver_handle_t, void *);
  ze_result_t (*zexDriverGetHostPointerBaseAddress)(ze_driver_handle_t, void *, void **);
} olm_ze_driver_t;

extern olm_ze_driver_t olm_ze;

/* Takes the first GPU driver that has devices. */
ol_plugin_status_t olm_ze_driver_open(const ol_plugin_host_t *host);
void olm_ze_driver_close(void);

bool olm_ze_driver_has_api(uint32_t major, uint32_t minor);

/* Turns a result into a status. A failure is reported with `what` and the vendor's code. */
ol_plugin_status_t olm_ze_check(ze_result_t result, const char *what);
/* In an exit handler the loader may have shut down first, and taken everything with it. */
ol_plugin_status_t olm_ze_check_release(ze_result_t result, const char *what);
ol_plugin_status_t olm_ze_out_of_host_memory(void);

/* Cuts a listing call's count down to the room that we have, and says whether any is left. We ask
 * for the count first because Intel's old drivers crash when offered more room than they need. */
static inline bool olm_ze_limit(uint32_t *count, uint32_t room) {
  if (*count > room)
    *count = room;
  return *count > 0;
}

#define OLM_ZE_CALL(name, ...) olm_ze_check(olm_ze.name(__VA_ARGS__), #name)

#endif
