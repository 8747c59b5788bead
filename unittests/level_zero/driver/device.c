/* The driver, its devices and contexts. */
#include "state.h"

#include <stdio.h>
#include <string.h>

#define ALL_ACCESS                                                                                 \
  (ZE_MEMORY_ACCESS_CAP_FLAG_RW | ZE_MEMORY_ACCESS_CAP_FLAG_ATOMIC |                               \
   ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT)

static ze_result_t check_stype(ze_structure_type_t given, ze_structure_type_t expected) {
  SOFT_LOCK();
  return given == expected ? ZE_RESULT_SUCCESS
                           : soft_refuse(ZE_RESULT_ERROR_INVALID_ARGUMENT, "a wrong stype");
}

/* The rule of every listing call. Returns how many items to write. */
static uint32_t settle_count(uint32_t *count, uint32_t available, const void *items) {
  SOFT_LOCK();
  if (items && *count > available)
    soft_refuse(ZE_RESULT_ERROR_INVALID_SIZE,
                "more room than items, on which Intel's 22.43 crashes");
  uint32_t room = items ? *count : 0;
  if (*count == 0 || *count > available)
    *count = available;
  return room < available ? room : available;
}

static ze_result_t init(ze_init_flags_t flags) {
  return flags == ZE_INIT_FLAG_VPU_ONLY ? ZE_RESULT_ERROR_UNINITIALIZED : ZE_RESULT_SUCCESS;
}

static ze_result_t get_drivers(uint32_t *count, ze_driver_handle_t *drivers) {
  if (settle_count(count, 1, drivers))
    drivers[0] = &soft.driver;
  return ZE_RESULT_SUCCESS;
}

static ze_result_t init_drivers(uint32_t *count, ze_driver_handle_t *drivers, void *) {
  return soft_ze_settings.api_minor < 10 ? ZE_RESULT_ERROR_UNSUPPORTED_FEATURE
                                         : get_drivers(count, drivers);
}

static ze_result_t get_api_version(ze_driver_handle_t, ze_api_version_t *version) {
  *version = (ze_api_version_t)ZE_MAKE_VERSION(1, soft_ze_settings.api_minor);
  return ZE_RESULT_SUCCESS;
}

static ze_result_t get_driver_properties(ze_driver_handle_t, ze_driver_properties_t *properties) {
  memset(&properties->uuid, 0x5a, sizeof properties->uuid);
  properties->driverVersion = 0x01030000 | 12345;
  return ZE_RESULT_SUCCESS;
}

static ze_result_t get_extensions(ze_driver_handle_t, uint32_t *count,
                                  ze_driver_extension_properties_t *extensions) {
  if (settle_count(count, !soft_ze_settings.fixed_limits, extensions))
    *extensions = (ze_driver_extension_properties_t){ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME,
                                                     ZE_RELAXED_ALLOCATION_LIMITS_EXP_VERSION_1_0};
  return ZE_RESULT_SUCCESS;
}

static ze_result_t get_extension_function(ze_driver_handle_t, const char *name, void **address) {
  *address = soft_memory_find_extension(name);
  return *address ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_INVALID_ARGUMENT;
}

static ze_result_t get_devices(ze_driver_handle_t, uint32_t *count, ze_device_handle_t *devices) {
  for (uint32_t i = 0, wanted = settle_count(count, SOFT_ZE_DEVICES, devices); i < wanted; i++)
    devices[i] = &soft.devices[i];
  return ZE_RESULT_SUCCESS;
}

static ze_result_t get_properties(ze_device_handle_t device, ze_device_properties_t *properties) {
  bool as_frequency = properties->stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2 &&
                      soft_ze_settings.api_minor >= 2;
  *properties = (ze_device_properties_t){
      .stype = properties->stype,
      .pNext = properties->pNext,
      .type = ZE_DEVICE_TYPE_GPU,
      .vendorId = soft_ze_settings.other_vendor ? 0x1234 : 0x8086,
      .coreClockRate = 1650,
      .maxMemAllocSize = soft_ze_settings.largest_allocation,
      .numEUsPerSubslice = 16,
      .numSubslicesPerSlice = 3,
      .numSlices = 2,
      .timerResolution =
          as_frequency ? SOFT_ZE_TICKS_PER_SECOND : 1000000000 / SOFT_ZE_TICKS_PER_SECOND,
      .timestampValidBits = SOFT_ZE_TIMESTAMP_BITS,
      .uuid.id = {0xab, [ZE_MAX_DEVICE_UUID_SIZE - 1] = (uint8_t)device->index},
  };
  snprintf(properties->name, sizeof properties->name, "Software GPU %u", device->index);
  return as_frequency ? ZE_RESULT_SUCCESS
                      : check_stype(properties->stype, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES);
}

static ze_result_t get_compute(ze_device_handle_t, ze_device_compute_properties_t *compute) {
  compute->maxTotalGroupSize = compute->maxGroupSizeX = SOFT_ZE_MAX_GROUP_SIZE;
  compute->maxGroupSizeY = 256;
  compute->maxGroupSizeZ = 64;
  compute->maxGroupCountX = UINT32_MAX;
  compute->maxGroupCountY = compute->maxGroupCountZ = 1000;
  compute->maxSharedLocalMemory = 1 << 16;
  return check_stype(compute->stype, ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES);
}

static ze_result_t get_module(ze_device_handle_t, ze_device_module_properties_t *module) {
  bool runs_kernels = soft_opencl_driver() != NULL;
  module->spirvVersionSupported = runs_kernels ? ZE_MAKE_VERSION(1, 2) : 0;
  module->flags = ZE_DEVICE_MODULE_FLAG_FP16 | (runs_kernels ? ZE_DEVICE_MODULE_FLAG_FP64 : 0);
  module->fp16flags = ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST | ZE_DEVICE_FP_FLAG_INF_NAN;
  module->fp32flags = module->fp16flags | ZE_DEVICE_FP_FLAG_DENORM | ZE_DEVICE_FP_FLAG_FMA;
  module->fp64flags = runs_kernels ? module->fp32flags : 0;
  return check_stype(module->stype, ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES);
}

/* The copy engine comes first, to catch a caller that assumes ordinal 0. */
static ze_result_t get_groups(ze_device_handle_t, uint32_t *count,
                              ze_command_queue_group_properties_t *groups) {
  ze_result_t result = ZE_RESULT_SUCCESS;
  for (uint32_t i = 0, wanted = settle_count(count, 2, groups); !result && i < wanted; i++) {
    bool computes = i == SOFT_ZE_COMPUTE_GROUP;
    groups[i].flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
    if (computes)
      groups[i].flags |= ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE |
                         ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COOPERATIVE_KERNELS;
    groups[i].maxMemoryFillPatternSize = computes ? SOFT_ZE_MAX_PATTERN : 1;
    groups[i].numQueues = soft_engine_count();
    result = check_stype(groups[i].stype, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES);
  }
  return result;
}

/* Two tiles, with half of the memory each. */
static ze_result_t get_memories(ze_device_handle_t, uint32_t *count,
                                ze_device_memory_properties_t *memories) {
  ze_result_t result = ZE_RESULT_SUCCESS;
  for (uint32_t i = 0, wanted = settle_count(count, 2, memories); !result && i < wanted; i++) {
    memories[i].maxClockRate = 2133;
    memories[i].totalSize = SOFT_ZE_CAPACITY / 2;
    result = check_stype(memories[i].stype, ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES);
  }
  return result;
}

static ze_result_t get_access(ze_device_handle_t, ze_device_memory_access_properties_t *access) {
  access->hostAllocCapabilities = access->deviceAllocCapabilities = ALL_ACCESS;
  access->sharedSingleDeviceAllocCapabilities = access->sharedCrossDeviceAllocCapabilities =
      soft_ze_settings.isolated ? ZE_MEMORY_ACCESS_CAP_FLAG_RW : ALL_ACCESS;
  access->sharedSystemAllocCapabilities = 0;
  return check_stype(access->stype, ZE_STRUCTURE_TYPE_DEVICE_MEMORY_ACCESS_PROPERTIES);
}

static ze_result_t can_access_peer(ze_device_handle_t device, ze_device_handle_t peer,
                                   ze_bool_t *can) {
  *can = device == peer || !soft_ze_settings.isolated;
  return ZE_RESULT_SUCCESS;
}

static ze_result_t create_context(ze_driver_handle_t, const ze_context_desc_t *description,
                                  ze_context_handle_t *context) {
  ze_result_t result = check_stype(description->stype, ZE_STRUCTURE_TYPE_CONTEXT_DESC);
  SOFT_LOCK();
  if (!result)
    result = soft_begin();
  if (!result)
    *context = soft_object_create(SOFT_CONTEXT, NULL, sizeof(soft_object_t));
  return result;
}

static ze_result_t destroy_context(ze_context_handle_t context) {
  SOFT_LOCK();
  ze_result_t result = soft_object_check(context, SOFT_CONTEXT);
  return result ? result : soft_object_destroy(context);
}

ze_result_t zeGetGlobalProcAddrTable(ze_api_version_t version, ze_global_dditable_t *pDdiTable) {
  pDdiTable->pfnInit = init;
  soft_table_extend(pDdiTable, version, 10, 1, (void (*)(void))init_drivers);
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetDriverProcAddrTable(ze_api_version_t, ze_driver_dditable_t *pDdiTable) {
  pDdiTable->pfnGet = get_drivers;
  pDdiTable->pfnGetApiVersion = get_api_version;
  pDdiTable->pfnGetProperties = get_driver_properties;
  pDdiTable->pfnGetExtensionProperties = get_extensions;
  pDdiTable->pfnGetExtensionFunctionAddress = get_extension_function;
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetDeviceProcAddrTable(ze_api_version_t version, ze_device_dditable_t *pDdiTable) {
  pDdiTable->pfnGet = get_devices;
  pDdiTable->pfnGetProperties = get_properties;
  pDdiTable->pfnGetComputeProperties = get_compute;
  pDdiTable->pfnGetModuleProperties = get_module;
  pDdiTable->pfnGetCommandQueueGroupProperties = get_groups;
  pDdiTable->pfnGetMemoryProperties = get_memories;
  pDdiTable->pfnGetMemoryAccessProperties = get_access;
  pDdiTable->pfnGetExternalMemoryProperties = soft_ipc_get_properties;
  pDdiTable->pfnCanAccessPeer = can_access_peer;
  soft_table_extend(pDdiTable, version, 14, 22, (void (*)(void))soft_device_synchronize);
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetContextProcAddrTable(ze_api_version_t, ze_context_dditable_t *pDdiTable) {
  pDdiTable->pfnCreate = create_context;
  pDdiTable->pfnDestroy = destroy_context;
  pDdiTable->pfnMakeMemoryResident = soft_memory_make_resident;
  return ZE_RESULT_SUCCESS;
}
