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
ANSWER(hsaKmtReleaseSystemProperties, HSAKMT_STATUS_SUCCESS)
ANSWER(hsaKmtSetMemoryPolicy, HSAKMT_STATUS_SUCCESS)
ANSWER(hsaKmtSetQueueCUMask, HSAKMT_STATUS_SUCCESS)
ANSWER(hsaKmtSetTrapHandler, HSAKMT_STATUS_SUCCESS)
ANSWER(hsaKmtUpdateQueue, HSAKMT_STATUS_SUCCESS)

ANSWER(hsaKmtAllocQueueGWS, HSAKMT_STATUS_NOT_SUPPORTED)
ANSWER(hsaKmtGetTileConfig, HSAKMT_STATUS_NOT_SUPPORTED)
ANSWER(hsaKmtMapMemoryToGPU, HSAKMT_STATUS_NOT_SUPPORTED)
ANSWER(hsaKmtRegisterGraphicsHandleToNodes, HSAKMT_STATUS_NOT_SUPPORTED)
ANSWER(hsaKmtRegisterSharedHandle, HSAKMT_STATUS_NOT_SUPPORTED)
ANSWER(hsaKmtRuntimeDisable, HSAKMT_STATUS_NOT_SUPPORTED)
ANSWER(hsaKmtRuntimeEnable, HSAKMT_STATUS_NOT_SUPPORTED)
ANSWER(hsaKmtSetMemoryUserData, HSAKMT_STATUS_NOT_SUPPORTED)
ANSWER(hsaKmtSetXNACKMode, HSAKMT_STATUS_NOT_SUPPORTED)
