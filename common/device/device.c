#include "device/device.h"

olm_device_t *olm_devices[OLM_MAX_DEVICES];
uint32_t olm_device_count;

/* Where a property lies in ol_plugin_device_info_t. */
typedef struct field {
  size_t offset;
  size_t size;
} field_t;

#define FIELD(name)                                                                                \
  { offsetof(ol_plugin_device_info_t, name), sizeof(((ol_plugin_device_info_t *)NULL)->name) }

static const field_t fields[OL_DEVICE_INFO_LAST] = {
    [OL_DEVICE_INFO_TYPE] = FIELD(Type),
    [OL_DEVICE_INFO_NAME] = FIELD(Name),
    [OL_DEVICE_INFO_PRODUCT_NAME] = FIELD(ProductName),
    [OL_DEVICE_INFO_UID] = FIELD(Uid),
    [OL_DEVICE_INFO_VENDOR] = FIELD(Vendor),
    [OL_DEVICE_INFO_DRIVER_VERSION] = FIELD(DriverVersion),
    [OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE] = FIELD(MaxWorkGroupSize),
    [OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE_PER_DIMENSION] = FIELD(MaxWorkGroupSizePerDimension),
    [OL_DEVICE_INFO_MAX_WORK_SIZE] = FIELD(MaxWorkSize),
    [OL_DEVICE_INFO_MAX_WORK_SIZE_PER_DIMENSION] = FIELD(MaxWorkSizePerDimension),
    [OL_DEVICE_INFO_VENDOR_ID] = FIELD(VendorId),
    [OL_DEVICE_INFO_NUM_COMPUTE_UNITS] = FIELD(NumComputeUnits),
    [OL_DEVICE_INFO_MAX_CLOCK_FREQUENCY] = FIELD(MaxClockFrequency),
    [OL_DEVICE_INFO_MEMORY_CLOCK_RATE] = FIELD(MemoryClockRate),
    [OL_DEVICE_INFO_ADDRESS_BITS] = FIELD(AddressBits),
    [OL_DEVICE_INFO_MAX_MEM_ALLOC_SIZE] = FIELD(MaxMemAllocSize),
    [OL_DEVICE_INFO_GLOBAL_MEM_SIZE] = FIELD(GlobalMemSize),
    [OL_DEVICE_INFO_WORK_GROUP_LOCAL_MEM_SIZE] = FIELD(WorkGroupLocalMemSize),
    [OL_DEVICE_INFO_SINGLE_FP_CONFIG] = FIELD(SingleFpConfig),
    [OL_DEVICE_INFO_DOUBLE_FP_CONFIG] = FIELD(DoubleFpConfig),
    [OL_DEVICE_INFO_HALF_FP_CONFIG] = FIELD(HalfFpConfig),
    [OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_CHAR] = FIELD(NativeVectorWidth[0]),
    [OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_SHORT] = FIELD(NativeVectorWidth[1]),
    [OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_INT] = FIELD(NativeVectorWidth[2]),
    [OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_LONG] = FIELD(NativeVectorWidth[3]),
    [OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_FLOAT] = FIELD(NativeVectorWidth[4]),
    [OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_DOUBLE] = FIELD(NativeVectorWidth[5]),
    [OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_HALF] = FIELD(NativeVectorWidth[6]),
    [OL_DEVICE_INFO_COOPERATIVE_LAUNCH_SUPPORT] = FIELD(CooperativeLaunch),
};

bool olm_device_is_host(const olm_device_t *device) {
  return device->ops->Backend == OL_PLATFORM_BACKEND_HOST;
}

ol_result_t olm_device_iterate(ol_device_iterate_cb_t callback, void *user_data) {
  for (uint32_t i = 0; i < olm_device_count; i++)
    if (!callback(olm_devices[i], user_data))
      break;
  return OL_SUCCESS;
}

ol_result_t olm_device_get_info(const olm_device_t *device, ol_device_info_t property,
                                olm_query_t query) {
  switch (property) {
  case OL_DEVICE_INFO_PLATFORM:
    return OLM_ANSWER(query, ol_platform_handle_t, device->platform);
  case OL_DEVICE_INFO_SINGLE_FP_SUPPORT:
    return OLM_ANSWER(query, bool, device->info.SingleFpConfig != 0);
  case OL_DEVICE_INFO_DOUBLE_FP_SUPPORT:
    return OLM_ANSWER(query, bool, device->info.DoubleFpConfig != 0);
  case OL_DEVICE_INFO_HALF_FP_SUPPORT:
    return OLM_ANSWER(query, bool, device->info.HalfFpConfig != 0);
  default:
    break;
  }
  if ((uint32_t)property >= OL_DEVICE_INFO_LAST)
    return olm_query_unknown("device", property);
  const char *value = (const char *)&device->info + fields[property].offset;
  if (fields[property].size == OL_PLUGIN_TEXT_SIZE)
    return olm_query_answer_text(query, value);
  return olm_query_answer(query, value, fields[property].size);
}
