/* Opening the driver, and the machine that it describes. */
#include "internal.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { GPU_BANKS = 3, COMPUTE_UNITS = 56, SIMDS_PER_UNIT = 4, HERTZ = 1000000000 };

kfd_counters_t kfd_counters;

fake_kfd_stats_t fake_kfd_stats(void) {
  return (fake_kfd_stats_t){.allocations = kfd_counters.allocations,
                            .registrations = kfd_counters.registrations,
                            .rectangles = kfd_counters.rectangles,
                            .fills = kfd_counters.fills,
                            .prefetches = kfd_counters.prefetches,
                            .prefetch_node = kfd_counters.prefetch_node,
                            .compute_queues = kfd_counters.compute_queues,
                            .dispatches = kfd_counters.dispatches,
                            .private_bytes = kfd_counters.private_bytes,
                            .dynamic_local_bytes = kfd_counters.dynamic_local_bytes};
}

void kfd_die(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  (void)vfprintf(stderr, format, arguments);
  va_end(arguments);
  (void)fputc('\n', stderr);
  abort();
}

static bool is_enabled(const char *variable) {
  const char *value = getenv(variable);
  return !value || strcmp(value, "0") != 0;
}

HSAKMT_STATUS hsaKmtOpenKFD(void) {
  return is_enabled("FAKE_KFD_GPUS") ? HSAKMT_STATUS_SUCCESS
                                     : HSAKMT_STATUS_KERNEL_IO_CHANNEL_NOT_OPENED;
}

HSAKMT_STATUS hsaKmtGetVersion(HsaVersionInfo *VersionInfo) {
  *VersionInfo = (HsaVersionInfo){1, 11};
  return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtAcquireSystemProperties(HsaSystemProperties *SystemProperties) {
  *SystemProperties = (HsaSystemProperties){.NumNodes = KFD_NODE_COUNT};
  return HSAKMT_STATUS_SUCCESS;
}

bool kfd_are_linked(uint32_t from, uint32_t to) {
  return from != to && (from == KFD_CPU_NODE || to == KFD_CPU_NODE || is_enabled("FAKE_KFD_PEERS"));
}

static void describe_gpu(uint32_t node, HsaNodeProperties *properties) {
  static const char name[] = "Simulated Vega";
  for (size_t i = 0; i < sizeof name; i++)
    properties->MarketingName[i] = (HSAuint16)name[i];
  properties->NumFComputeCores = COMPUTE_UNITS * SIMDS_PER_UNIT;
  properties->NumSIMDPerCU = SIMDS_PER_UNIT;
  properties->NumMemoryBanks = GPU_BANKS;
  properties->Capability.ui32.DoorbellType = 2;
  properties->Capability.ui32.SVMAPISupported = is_enabled("FAKE_KFD_SVM");
  properties->MaxWavesPerSIMD = 10;
  properties->LDSSizeInKB = KFD_LOCAL_BYTES >> 10;
  properties->WaveFrontSize = 64;
  properties->NumShaderBanks = 4;
  properties->NumArrays = 1;
  properties->MaxSlotsScratchCU = 32;
  properties->EngineId.ui32.Major = 9;
  properties->VendorId = 0x1002;
  properties->LocationId = node << 8;
  properties->MaxEngineClockMhzFCompute = 1500;
  properties->NumSdmaEngines = 2;
  properties->Reserved[0] = 1; /* from ROCm 6 on, the number of compute dies */
  /* Many consumer cards have no unique id, and nor has the second GPU. */
  properties->UniqueID = node == 1 ? 0xabc1 : 0;
}

HSAKMT_STATUS hsaKmtGetNodeProperties(HSAuint32 NodeId, HsaNodeProperties *NodeProperties) {
  *NodeProperties = (HsaNodeProperties){0};
  for (uint32_t to = 0; to < KFD_NODE_COUNT; to++)
    NodeProperties->NumIOLinks += kfd_are_linked(NodeId, to);
  if (NodeId == KFD_CPU_NODE) {
    NodeProperties->NumCPUCores = 1;
    NodeProperties->NumMemoryBanks = 1;
  } else {
    describe_gpu(NodeId, NodeProperties);
  }
  return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtGetNodeMemoryProperties(HSAuint32 NodeId, HSAuint32 NumBanks,
                                            HsaMemoryProperties *MemoryProperties) {
  const HsaMemoryProperties host = {.HeapType = HSA_HEAPTYPE_SYSTEM,
                                    .SizeInBytes = (uint64_t)sysconf(_SC_PHYS_PAGES) *
                                                   (uint64_t)sysconf(_SC_PAGESIZE)};
  static const HsaMemoryProperties gpu[GPU_BANKS] = {{.HeapType = HSA_HEAPTYPE_GPU_LDS,
                                                      .SizeInBytes = KFD_LOCAL_BYTES,
                                                      .VirtualBaseAddress = UINT64_C(1) << 48},
                                                     {.HeapType = HSA_HEAPTYPE_FRAME_BUFFER_PRIVATE,
                                                      .SizeInBytes = FAKE_KFD_GPU_BYTES,
                                                      .Width = 2048,
                                                      .MemoryClockMax = 945},
                                                     {.HeapType = HSA_HEAPTYPE_GPU_SCRATCH,
                                                      .SizeInBytes = UINT64_C(1) << 32,
                                                      .VirtualBaseAddress = UINT64_C(2) << 48}};
  memcpy(MemoryProperties, NodeId == KFD_CPU_NODE ? &host : gpu, NumBanks * sizeof host);
  return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtGetNodeIoLinkProperties(HSAuint32 NodeId, HSAuint32 NumIoLinks,
                                            HsaIoLinkProperties *IoLinkProperties) {
  uint32_t count = 0;
  for (uint32_t to = 0; to < KFD_NODE_COUNT && count < NumIoLinks; to++) {
    if (!kfd_are_linked(NodeId, to))
      continue;
    /* The second GPU has no PCIe atomics, so its DMA engine stores to signals instead. */
    IoLinkProperties[count++] =
        (HsaIoLinkProperties){.IoLinkType = HSA_IOLINKTYPE_PCIEXPRESS,
                              .NodeFrom = NodeId,
                              .NodeTo = to,
                              .Weight = 20,
                              .Flags.ui32 = {.Override = 1, .NoAtomics64bit = NodeId == 2}};
  }
  return HSAKMT_STATUS_SUCCESS;
}

uint64_t kfd_ticks(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * HERTZ + (uint64_t)now.tv_nsec;
}

HSAKMT_STATUS hsaKmtGetClockCounters(HSAuint32 NodeId, HsaClockCounters *Counters) {
  (void)NodeId;
  uint64_t ticks = kfd_ticks();
  *Counters = (HsaClockCounters){ticks, ticks, ticks, HERTZ};
  return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtGetXNACKMode(HSAint32 *enable) {
  *enable = 0;
  return HSAKMT_STATUS_SUCCESS;
}
