/* What ROCr 6.1 links to beyond what 5.2 does. Its calls to libdrm_amdgpu come here too. */
#include "internal.h"

/* Event ages are for kernels newer than the one that this claims to be. */
HSAKMT_STATUS hsaKmtWaitOnEvent_Ext(HsaEvent *Event, HSAuint32 Milliseconds, const uint64_t *age) {
  (void)age;
  return hsaKmtWaitOnEvent(Event, Milliseconds);
}

HSAKMT_STATUS hsaKmtWaitOnMultipleEvents_Ext(HsaEvent *Events[], HSAuint32 NumEvents,
                                             bool WaitOnAll, HSAuint32 Milliseconds,
                                             const uint64_t *ages) {
  (void)ages;
  return hsaKmtWaitOnMultipleEvents(Events, NumEvents, WaitOnAll, Milliseconds);
}

HSAKMT_STATUS hsaKmtGetRuntimeCapabilities(HSAuint32 *capabilities) {
  *capabilities = 0;
  return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtGetAMDGPUDeviceHandle(HSAuint32 NodeId, void **handle) {
  *handle = kfd_pointer(NodeId);
  return HSAKMT_STATUS_SUCCESS;
}

/* The runtime reads only the clock's rate from it, which olmem never asks for. */
int amdgpu_query_gpu_info(void *device, void *info) {
  (void)device;
  (void)info;
  return 0;
}
