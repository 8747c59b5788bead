/* Entry points that the runtime links to and that have no effect on the simulated machine. They
 * read no argument, so they are defined without the vendor's prototypes. */
#include <hsakmttypes.h>

#define ANSWER(name, status)                                                                       \
  HSAKMT_STATUS name(void);                                                                        \
  HSAKMT_STATUS name(void) {                                                                       \
    return status;                                                                                 \
  }

ANSWER(hsaKmtCloseKFD, HSAKMT_STATUS_SUCCESS)
ANSWER(hsaKmtGetNodeCacheProperties, HSAKMT_STATUS_SUCCESS)
ANSWER(hsaKmtMapMemoryToGPU, HSAKMT_STATUS_SUCCESS) /* private memory, which no twin uses */
ANSWER(hsaKmtReleaseSystemProperties, HSAKMT_STATUS_SUCCESS)
ANSWER(hsaKmtSetMemoryPolicy, HSAKMT_STATUS_SUCCESS)
ANSWER(hsaKmtSetQueueCUMask, HSAKMT_STATUS_SUCCESS)
ANSWER(hsaKmtSetTrapHandler, HSAKMT_STATUS_SUCCESS)
ANSWER(hsaKmtUpdateQueue, HSAKMT_STATUS_SUCCESS)

ANSWER(hsaKmtAllocQueueGWS, HSAKMT_STATUS_NOT_SUPPORTED)
ANSWER(hsaKmtGetTileConfig, HSAKMT_STATUS_NOT_SUPPORTED)
ANSWER(hsaKmtRegisterGraphicsHandleToNodes, HSAKMT_STATUS_NOT_SUPPORTED)
ANSWER(hsaKmtRuntimeDisable, HSAKMT_STATUS_NOT_SUPPORTED)
ANSWER(hsaKmtRuntimeEnable, HSAKMT_STATUS_NOT_SUPPORTED)
ANSWER(hsaKmtSetMemoryUserData, HSAKMT_STATUS_NOT_SUPPORTED)
ANSWER(hsaKmtSetXNACKMode, HSAKMT_STATUS_NOT_SUPPORTED)

/* From ROCm 6 on. */
ANSWER(amdgpu_bo_cpu_map, HSAKMT_STATUS_NOT_SUPPORTED)
ANSWER(amdgpu_bo_export, HSAKMT_STATUS_NOT_SUPPORTED)
ANSWER(amdgpu_bo_free, HSAKMT_STATUS_NOT_SUPPORTED)
ANSWER(amdgpu_bo_import, HSAKMT_STATUS_NOT_SUPPORTED)
ANSWER(amdgpu_bo_va_op, HSAKMT_STATUS_NOT_SUPPORTED)
ANSWER(hsaKmtExportDMABufHandle, HSAKMT_STATUS_NOT_SUPPORTED)
ANSWER(hsaKmtOpenSMI, HSAKMT_STATUS_NOT_SUPPORTED)
ANSWER(hsaKmtReplaceAsanHeaderPage, HSAKMT_STATUS_NOT_SUPPORTED)
ANSWER(hsaKmtSPMAcquire, HSAKMT_STATUS_NOT_SUPPORTED)
ANSWER(hsaKmtSPMRelease, HSAKMT_STATUS_NOT_SUPPORTED)
ANSWER(hsaKmtSPMSetDestBuffer, HSAKMT_STATUS_NOT_SUPPORTED)
