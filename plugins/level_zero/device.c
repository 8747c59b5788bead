#include "device.h"

#include <stdio.h>
#include <string.h>

#define MAX_DEVICES 64
#define MAX_GROUPS 16
#define MAX_MEMORIES 16
/* Intel's driver names no limit. This is the longest that OpenCL has, and so that drivers are
 * tested with. */
#define MAX_PATTERN 128
/* Intel's device pages, which even the drivers that ignore the alignment argument align to. */
#define PAGE_ALIGNMENT (64 << 10)

static olm_ze_device_t devices[MAX_DEVICES];
static uint32_t device_count;

static ol_plugin_status_t read_properties(olm_ze_device_t *device) {
  /* The older form rounds a tick to whole nanoseconds; the newer one gives ticks a second. */
  bool as_frequency = olm_ze_driver_has_api(1, 2);
  device->properties.stype =
      as_frequency ? ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2 : ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES;
  ol_plugin_status_t status =
      OLM_ZE_CALL(zeDeviceGetProperties, device->handle, &device->properties);
  double resolution = (double)device->properties.timerResolution;
  device->tick_nanoseconds = as_frequency && resolution > 0 ? 1e9 / resolution : resolution;

  device->compute.stype = ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES;
  device->module.stype = ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES;
  if (!status)
    status = OLM_ZE_CALL(zeDeviceGetComputeProperties, device->handle, &device->compute);
  if (!status)
    status = OLM_ZE_CALL(zeDeviceGetModuleProperties, device->handle, &device->module);
  return status;
}

/* Leaves device->group without engines if the device cannot compute. */
static ol_plugin_status_t choose_group(olm_ze_device_t *device) {
  ze_command_queue_group_properties_t groups[MAX_GROUPS] = {0};
  uint32_t count = 0;
  for (uint32_t i = 0; i < MAX_GROUPS; i++)
    groups[i].stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES;
  ol_plugin_status_t status =
      OLM_ZE_CALL(zeDeviceGetCommandQueueGroupProperties, device->handle, &count, NULL);
  if (!status && olm_ze_limit(&count, MAX_GROUPS))
    status = OLM_ZE_CALL(zeDeviceGetCommandQueueGroupProperties, device->handle, &count, groups);
  for (uint32_t i = 0; !status && i < count; i++) {
    if (groups[i].flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE) {
      device->group_ordinal = i;
      device->group = groups[i];
      break;
    }
  }
  return status;
}

static ol_plugin_status_t read_shared_access(olm_ze_device_t *device) {
  ze_device_memory_access_properties_t access = {
      .stype = ZE_STRUCTURE_TYPE_DEVICE_MEMORY_ACCESS_PROPERTIES};
  ol_plugin_status_t status =
      OLM_ZE_CALL(zeDeviceGetMemoryAccessProperties, device->handle, &access);
  device->shared_access = access.sharedSingleDeviceAllocCapabilities;
  return status;
}

static bool shares_dma_bufs(ze_device_handle_t handle) {
  ze_device_external_memory_properties_t types = {
      .stype = ZE_STRUCTURE_TYPE_DEVICE_EXTERNAL_MEMORY_PROPERTIES};
  return olm_ze.zeDeviceGetExternalMemoryProperties(handle, &types) == ZE_RESULT_SUCCESS &&
         (types.memoryAllocationExportTypes & types.memoryAllocationImportTypes &
          ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF);
}

ol_plugin_status_t olm_ze_devices_find(uint32_t *count) {
  ze_device_handle_t handles[MAX_DEVICES] = {0};
  uint32_t found = 0;
  ol_plugin_status_t status = OLM_ZE_CALL(zeDeviceGet, olm_ze.handle, &found, NULL);
  if (!status && olm_ze_limit(&found, MAX_DEVICES))
    status = OLM_ZE_CALL(zeDeviceGet, olm_ze.handle, &found, handles);
  device_count = 0;
  for (uint32_t i = 0; !status && i < found; i++) {
    olm_ze_device_t *device = &devices[device_count];
    *device =
        (olm_ze_device_t){.handle = handles[i], .shares_dma_bufs = shares_dma_bufs(handles[i])};
    status = read_properties(device);
    if (!status)
      status = choose_group(device);
    if (!status)
      status = read_shared_access(device);
    if (device->properties.type == ZE_DEVICE_TYPE_GPU && device->group.numQueues > 0)
      device_count++;
  }
  if (!status)
    *count = device_count;
  return status;
}

static bool reaches_all_peers(const olm_ze_device_t *device) {
  for (const olm_ze_device_t *peer = devices; peer < devices + device_count; peer++) {
    ze_bool_t reaches = peer == device;
    if (!reaches && olm_ze.zeDeviceCanAccessPeer(device->handle, peer->handle, &reaches))
      return false;
    if (!reaches)
      return false;
  }
  return true;
}

static ol_plugin_status_t describe_identity(const olm_ze_device_t *device,
                                            ol_plugin_device_info_t *info) {
  const ze_device_properties_t *properties = &device->properties;
  bool intel = olm_ze_device_is_intel(device);
  info->Type = OL_DEVICE_TYPE_GPU;
  info->VendorId = properties->vendorId;
  (void)snprintf(info->Name, sizeof info->Name, "%.*s", OL_PLUGIN_TEXT_SIZE - 1, properties->name);
  memcpy(info->ProductName, info->Name, sizeof info->ProductName);
  (void)snprintf(info->Vendor, sizeof info->Vendor, "%s", intel ? "Intel" : "Unknown");
  for (size_t i = 0; i < ZE_MAX_DEVICE_UUID_SIZE; i++)
    (void)snprintf(info->Uid + 2 * i, 3, "%02x", properties->uuid.id[i]);

  /* Intel's driver takes any host memory in a copy. The specification does not promise that. */
  if (intel)
    info->Flags |= OL_PLUGIN_DEVICE_COPIES_PAGEABLE;
  if (reaches_all_peers(device))
    info->Flags |= OL_PLUGIN_DEVICE_COPIES_TO_PEERS;
  info->Flags |= OL_PLUGIN_DEVICE_PRIVATE_STREAMS;
  /* Intel's GPUs lack this, and the driver then moves a whole allocation when the CPU touches it.
   */
  if (device->shared_access && !(device->shared_access & ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT))
    info->Flags |= OL_PLUGIN_DEVICE_WHOLE_MANAGED;

  ze_driver_properties_t driver = {.stype = ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES};
  ol_plugin_status_t status = OLM_ZE_CALL(zeDriverGetProperties, olm_ze.handle, &driver);
  /* The low half is the build number that Intel's releases go by. */
  (void)snprintf(info->DriverVersion, sizeof info->DriverVersion, "%u.%u.%u",
                 ZE_MAJOR_VERSION((uint32_t)olm_ze.api_version),
                 ZE_MINOR_VERSION((uint32_t)olm_ze.api_version), driver.driverVersion & 0xffff);
  return status;
}

static uint32_t saturated_product(uint32_t a, uint32_t b) {
  uint64_t product = (uint64_t)a * b;
  return product < UINT32_MAX ? (uint32_t)product : UINT32_MAX;
}

static void describe_compute(const olm_ze_device_t *device, ol_plugin_device_info_t *info) {
  const ze_device_properties_t *properties = &device->properties;
  info->NumComputeUnits =
      properties->numSlices * properties->numSubslicesPerSlice * properties->numEUsPerSubslice;
  info->MaxClockFrequency = properties->coreClockRate;
  info->CooperativeLaunch =
      device->group.flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COOPERATIVE_KERNELS;

  const ze_device_compute_properties_t compute = device->compute;
  info->MaxWorkGroupSize = compute.maxTotalGroupSize;
  info->MaxWorkGroupSizePerDimension =
      (ol_dimensions_t){compute.maxGroupSizeX, compute.maxGroupSizeY, compute.maxGroupSizeZ};
  info->MaxWorkSize = saturated_product(compute.maxTotalGroupSize, compute.maxGroupCountX);
  info->MaxWorkSizePerDimension =
      (ol_dimensions_t){saturated_product(compute.maxGroupSizeX, compute.maxGroupCountX),
                        saturated_product(compute.maxGroupSizeY, compute.maxGroupCountY),
                        saturated_product(compute.maxGroupSizeZ, compute.maxGroupCountZ)};
  info->WorkGroupLocalMemSize = compute.maxSharedLocalMemory;
}

static ol_device_fp_capability_flags_t fp_capabilities(ze_device_fp_flags_t flags) {
  static const struct {
    ze_device_fp_flags_t theirs;
    ol_device_fp_capability_flags_t ours;
  } pairs[] = {
      {ZE_DEVICE_FP_FLAG_DENORM, OL_DEVICE_FP_CAPABILITY_FLAG_DENORM},
      {ZE_DEVICE_FP_FLAG_INF_NAN, OL_DEVICE_FP_CAPABILITY_FLAG_INF_NAN},
      {ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST, OL_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_NEAREST},
      {ZE_DEVICE_FP_FLAG_ROUND_TO_ZERO, OL_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_ZERO},
      {ZE_DEVICE_FP_FLAG_ROUND_TO_INF, OL_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_INF},
      {ZE_DEVICE_FP_FLAG_FMA, OL_DEVICE_FP_CAPABILITY_FLAG_FMA},
      {ZE_DEVICE_FP_FLAG_ROUNDED_DIVIDE_SQRT,
       OL_DEVICE_FP_CAPABILITY_FLAG_CORRECTLY_ROUNDED_DIVIDE_SQRT},
      {ZE_DEVICE_FP_FLAG_SOFT_FLOAT, OL_DEVICE_FP_CAPABILITY_FLAG_SOFT_FLOAT},
  };
  ol_device_fp_capability_flags_t capabilities = 0;
  for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++)
    if (flags & pairs[i].theirs)
      capabilities |= pairs[i].ours;
  return capabilities;
}

static void describe_arithmetic(const olm_ze_device_t *device, ol_plugin_device_info_t *info) {
  const ze_device_module_properties_t module = device->module;
  bool has_double = module.flags & ZE_DEVICE_MODULE_FLAG_FP64;
  bool has_half = module.flags & ZE_DEVICE_MODULE_FLAG_FP16;
  info->SingleFpConfig = fp_capabilities(module.fp32flags);
  info->DoubleFpConfig = has_double ? fp_capabilities(module.fp64flags) : 0;
  info->HalfFpConfig = has_half ? fp_capabilities(module.fp16flags) : 0;
  /* A work-item is one lane of the hardware's vectors. */
  const uint32_t widths[] = {1, 1, 1, 1, 1, has_double, has_half};
  memcpy(info->NativeVectorWidth, widths, sizeof widths);
}

/* Intel's driver allocates a buffer for each pattern of more than a byte. Before API 1.13 it keeps
 * them all until the list is destroyed; since then, until a wait for the list. */
static size_t largest_pattern(const olm_ze_device_t *device) {
  bool takes_back = olm_ze_driver_has_api(1, 13) && olm_ze.zeCommandListHostSynchronize;
  size_t ours = olm_ze_device_is_intel(device) && !takes_back ? 1 : MAX_PATTERN;
  size_t theirs = device->group.maxMemoryFillPatternSize;
  return theirs < ours ? theirs : ours;
}

static ol_plugin_status_t describe_memory(const olm_ze_device_t *device,
                                          ol_plugin_device_info_t *info) {
  ze_device_memory_properties_t memories[MAX_MEMORIES] = {0};
  uint32_t count = 0;
  for (uint32_t i = 0; i < MAX_MEMORIES; i++)
    memories[i].stype = ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES;
  ol_plugin_status_t status =
      OLM_ZE_CALL(zeDeviceGetMemoryProperties, device->handle, &count, NULL);
  if (!status && olm_ze_limit(&count, MAX_MEMORIES))
    status = OLM_ZE_CALL(zeDeviceGetMemoryProperties, device->handle, &count, memories);
  for (uint32_t i = 0; !status && i < count; i++)
    info->GlobalMemSize += memories[i].totalSize;
  info->MemoryClockRate = memories[0].maxClockRate;
  info->AddressBits = 8 * sizeof(void *);
  info->MaxMemAllocSize = device->properties.maxMemAllocSize;
  if (olm_ze.relaxes_limits && info->MaxMemAllocSize < info->GlobalMemSize)
    info->MaxMemAllocSize = info->GlobalMemSize;
  info->Alignment = PAGE_ALIGNMENT;
  info->MaxFillPattern = largest_pattern(device);
  return status;
}

ol_plugin_status_t olm_ze_device_describe(uint32_t index, ol_plugin_device_info_t *info) {
  olm_ze_device_t *device = &devices[index];
  ol_plugin_device_info_t whole = {.Size = info->Size, .Handle = device};
  describe_compute(device, &whole);
  describe_arithmetic(device, &whole);
  ol_plugin_status_t status = describe_identity(device, &whole);
  if (!status)
    status = describe_memory(device, &whole);
  if (!status)
    memcpy(info, &whole, info->Size < sizeof whole ? info->Size : sizeof whole);
  return status;
}
