/* What a device says of itself. */
#include "device.h"

#include <stdio.h>
#include <string.h>

/* Properties that olmem has under another name, as a number or a bool. */
typedef struct alias {
  ur_device_info_t name;
  ol_device_info_t source;
  size_t size;
} alias_t;

#define ALIAS(name, source, type)                                                                  \
  { UR_DEVICE_INFO_##name, OL_DEVICE_INFO_##source, sizeof(type) }
#define VECTOR_WIDTHS(type)                                                                        \
  ALIAS(NATIVE_VECTOR_WIDTH_##type, NATIVE_VECTOR_WIDTH_##type, uint32_t),                         \
      ALIAS(PREFERRED_VECTOR_WIDTH_##type, NATIVE_VECTOR_WIDTH_##type, uint32_t)

static const alias_t aliases[] = {
    ALIAS(VENDOR_ID, VENDOR_ID, uint32_t),
    ALIAS(MAX_COMPUTE_UNITS, NUM_COMPUTE_UNITS, uint32_t),
    ALIAS(NUM_COMPUTE_UNITS, NUM_COMPUTE_UNITS, uint32_t),
    ALIAS(MAX_WORK_GROUP_SIZE, MAX_WORK_GROUP_SIZE, size_t),
    ALIAS(MAX_CLOCK_FREQUENCY, MAX_CLOCK_FREQUENCY, uint32_t),
    ALIAS(MEMORY_CLOCK_RATE, MEMORY_CLOCK_RATE, uint32_t),
    ALIAS(ADDRESS_BITS, ADDRESS_BITS, uint32_t),
    ALIAS(MAX_MEM_ALLOC_SIZE, MAX_MEM_ALLOC_SIZE, uint64_t),
    ALIAS(GLOBAL_MEM_SIZE, GLOBAL_MEM_SIZE, uint64_t),
    ALIAS(LOCAL_MEM_SIZE, WORK_GROUP_LOCAL_MEM_SIZE, uint64_t),
    /* The two APIs give these flags the same bits. */
    ALIAS(SINGLE_FP_CONFIG, SINGLE_FP_CONFIG, uint32_t),
    ALIAS(DOUBLE_FP_CONFIG, DOUBLE_FP_CONFIG, uint32_t),
    ALIAS(HALF_FP_CONFIG, HALF_FP_CONFIG, uint32_t),
    VECTOR_WIDTHS(CHAR),
    VECTOR_WIDTHS(SHORT),
    VECTOR_WIDTHS(INT),
    VECTOR_WIDTHS(LONG),
    VECTOR_WIDTHS(FLOAT),
    VECTOR_WIDTHS(DOUBLE),
    VECTOR_WIDTHS(HALF),
};

/* Properties that are the same on every device. A size of 0 is an empty list. */
typedef struct constant {
  ur_device_info_t name;
  size_t size;
  uint64_t value;
} constant_t;

#define NUMBER(name, type, value)                                                                  \
  { UR_DEVICE_INFO_##name, sizeof(type), value }
#define YES(name) NUMBER(name, ur_bool_t, true)
#define NO(name) NUMBER(name, ur_bool_t, false)
#define EMPTY(name)                                                                                \
  { UR_DEVICE_INFO_##name, 0, 0 }
#define NO_TEXT(name) NUMBER(name, char, 0)

#define QUEUE_FLAGS (UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE | UR_QUEUE_FLAG_PROFILING_ENABLE)
#define ACCESS UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ACCESS
#define ATOMIC_ACCESS (ACCESS | UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ATOMIC_ACCESS)
#define ALL_ORDERS (UR_MEMORY_ORDER_CAPABILITY_FLAG_SEQ_CST * 2 - 1)
#define SCOPES_UP_TO_DEVICE (UR_MEMORY_SCOPE_CAPABILITY_FLAG_DEVICE * 2 - 1)

/* Where olmem does not know, a limit is the least that SYCL allows, and a size is 0. */
static const constant_t constants[] = {
    // clang-format off
    YES(AVAILABLE), YES(ENDIAN_LITTLE), YES(COMPILER_AVAILABLE), YES(ATOMIC_64),
    YES(PREFERRED_INTEROP_USER_SYNC), YES(GLOBAL_VARIABLE_SUPPORT), YES(USE_NATIVE_ASSERT),
    YES(TIMESTAMP_RECORDING_SUPPORT_EXP), YES(ASYNC_USM_ALLOCATIONS_SUPPORT_EXP),
    YES(MULTI_DEVICE_COMPILE_SUPPORT_EXP), YES(USM_CONTEXT_MEMCPY_SUPPORT_EXP),

    NO(HOST_UNIFIED_MEMORY), NO(LINKER_AVAILABLE), NO(ERROR_CORRECTION_SUPPORT), NO(IMAGE_SUPPORT),
    NO(IMAGE_SRGB), NO(SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS), NO(BUILD_ON_SUBDEVICE),
    NO(ASYNC_BARRIER), NO(MEM_CHANNEL_SUPPORT), NO(HOST_PIPE_READ_WRITE_SUPPORT),
    NO(VIRTUAL_MEMORY_SUPPORT), NO(ESIMD_SUPPORT), NO(USM_POOL_SUPPORT),
    NO(BFLOAT16_CONVERSIONS_NATIVE), NO(KERNEL_SET_SPECIALIZATION_CONSTANTS),
    NO(COMMAND_BUFFER_SUPPORT_EXP), NO(BINDLESS_IMAGES_SUPPORT_EXP), NO(USM_P2P_SUPPORT_EXP),
    NO(ENQUEUE_NATIVE_COMMAND_SUPPORT_EXP), NO(LOW_POWER_EVENTS_SUPPORT_EXP),

    EMPTY(SUPPORTED_PARTITIONS), EMPTY(PARTITION_TYPE), NO_TEXT(BUILT_IN_KERNELS),
    NO_TEXT(IL_VERSION),
    // clang-format on
    NUMBER(REFERENCE_COUNT, uint32_t, 1),
    NUMBER(PARENT_DEVICE, void *, 0),
    NUMBER(PARTITION_MAX_SUB_DEVICES, uint32_t, 0),
    NUMBER(PARTITION_AFFINITY_DOMAIN, uint32_t, 0),
    NUMBER(MAX_WORK_ITEM_DIMENSIONS, uint32_t, 3),
    NUMBER(MAX_PARAMETER_SIZE, size_t, 1024),
    NUMBER(MAX_CONSTANT_BUFFER_SIZE, uint64_t, 64 << 10),
    NUMBER(MAX_CONSTANT_ARGS, uint32_t, 8),
    NUMBER(PRINTF_BUFFER_SIZE, size_t, 1 << 20),
    NUMBER(MEM_BASE_ADDR_ALIGN, uint32_t, 128 * 8),
    NUMBER(GLOBAL_MEM_CACHE_TYPE, uint32_t, UR_DEVICE_MEM_CACHE_TYPE_READ_WRITE_CACHE),
    NUMBER(GLOBAL_MEM_CACHELINE_SIZE, uint32_t, 0),
    NUMBER(GLOBAL_MEM_CACHE_SIZE, uint64_t, 0),
    NUMBER(LOCAL_MEM_TYPE, uint32_t, UR_DEVICE_LOCAL_MEM_TYPE_LOCAL),
    NUMBER(PROFILING_TIMER_RESOLUTION, size_t, 1000),
    NUMBER(EXECUTION_CAPABILITIES, uint32_t, UR_DEVICE_EXEC_CAPABILITY_FLAG_KERNEL),
    NUMBER(QUEUE_PROPERTIES, uint32_t, QUEUE_FLAGS),
    NUMBER(QUEUE_ON_HOST_PROPERTIES, uint32_t, QUEUE_FLAGS),
    NUMBER(QUEUE_ON_DEVICE_PROPERTIES, uint32_t, 0),
    NUMBER(MAX_COMPUTE_QUEUE_INDICES, uint32_t, 1),
    NUMBER(USM_HOST_SUPPORT, uint32_t, ACCESS),
    NUMBER(USM_DEVICE_SUPPORT, uint32_t, ATOMIC_ACCESS),
    NUMBER(USM_SINGLE_SHARED_SUPPORT, uint32_t, ATOMIC_ACCESS),
    NUMBER(USM_CROSS_SHARED_SUPPORT, uint32_t, 0),
    NUMBER(USM_SYSTEM_SHARED_SUPPORT, uint32_t, 0),
    NUMBER(ATOMIC_MEMORY_ORDER_CAPABILITIES, uint32_t, ALL_ORDERS),
    NUMBER(ATOMIC_FENCE_ORDER_CAPABILITIES, uint32_t, ALL_ORDERS),
    NUMBER(ATOMIC_MEMORY_SCOPE_CAPABILITIES, uint32_t, SCOPES_UP_TO_DEVICE),
    NUMBER(ATOMIC_FENCE_SCOPE_CAPABILITIES, uint32_t, SCOPES_UP_TO_DEVICE),
    NUMBER(COMMAND_BUFFER_UPDATE_CAPABILITIES_EXP, uint32_t, 0),
    NUMBER(MAX_READ_IMAGE_ARGS, uint32_t, 0),
    NUMBER(MAX_WRITE_IMAGE_ARGS, uint32_t, 0),
    NUMBER(MAX_SAMPLERS, uint32_t, 0),
    NUMBER(IMAGE2D_MAX_WIDTH, size_t, 0),
    NUMBER(IMAGE2D_MAX_HEIGHT, size_t, 0),
    NUMBER(IMAGE3D_MAX_WIDTH, size_t, 0),
    NUMBER(IMAGE3D_MAX_HEIGHT, size_t, 0),
    NUMBER(IMAGE3D_MAX_DEPTH, size_t, 0),
    NUMBER(IMAGE_MAX_BUFFER_SIZE, size_t, 0),
    NUMBER(IMAGE_MAX_ARRAY_SIZE, size_t, 0),
};

/* A number of any width is the low bytes of the widest. */
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "DPC++ has no other hosts");

static uint64_t number_of(ur_device_handle_t device, ol_device_info_t name) {
  uint64_t number = 0;
  olGetDeviceInfo(device->handle, name, sizeof number, &number);
  return number;
}

static ur_result_t answer_text(olm_ur_query_t query, ur_device_handle_t device,
                               ol_device_info_t name) {
  char text[256];
  ol_result_t error = olGetDeviceInfo(device->handle, name, sizeof text, text);
  return error ? olm_ur_fail_with(error) : olm_ur_answer_text(query, text);
}

/* SYCL takes its aspects from here, and whether it may pass SPIR-V. */
static ur_result_t answer_extensions(olm_ur_query_t query, ur_device_handle_t device) {
  char text[128];
  /* Like LLVM, olmem reports no half precision on CUDA, though every GPU since 2016 has it. */
  bool has_half = device->platform->backend == UR_BACKEND_CUDA ||
                  number_of(device, OL_DEVICE_INFO_HALF_FP_SUPPORT);
  (void)snprintf(text, sizeof text, "cl_khr_subgroups%s%s%s",
                 device->platform->backend == UR_BACKEND_LEVEL_ZERO ? " cl_khr_il_program" : "",
                 number_of(device, OL_DEVICE_INFO_DOUBLE_FP_SUPPORT) ? " cl_khr_fp64" : "",
                 has_half ? " cl_khr_fp16" : "");
  return olm_ur_answer_text(query, text);
}

void olm_ur_device_init(ur_device_handle_t device) {
  uint32_t items[3] = {0};
  device->max_group_size = (uint32_t)number_of(device, OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE);
  olGetDeviceInfo(device->handle, OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE_PER_DIMENSION,
                  sizeof device->max_group, device->max_group);
  /* olmem gives the product of the two limits, unless that overflows. */
  olGetDeviceInfo(device->handle, OL_DEVICE_INFO_MAX_WORK_SIZE_PER_DIMENSION, sizeof items, items);
  for (size_t i = 0; i < 3; i++) {
    uint32_t size = device->max_group[i];
    device->max_groups[i] =
        size && items[i] >= size && items[i] < UINT32_MAX ? items[i] / size : INT32_MAX;
  }
  olm_ur_object_init(&device->object);
  olm_ur_object_init(&device->default_pool.object);
  olGetDefaultMemPool(device->handle, OL_ALLOC_TYPE_DEVICE, &device->default_pool.handle);
  olm_ur_clock_init(&device->clock);
}

uint32_t olm_ur_sub_group_size(ur_device_handle_t device) {
  switch (device->platform->backend) {
  case UR_BACKEND_CUDA:
    return 32;
  case UR_BACKEND_LEVEL_ZERO:
    return 0;
  default:
    return 1;
  }
}

static ur_result_t answer_shape(olm_ur_query_t query, ur_device_handle_t device,
                                ur_device_info_t name) {
  const uint32_t *group = device->max_group, *groups = device->max_groups;
  uint32_t sub_group = olm_ur_sub_group_size(device);
  switch (name) {
  case UR_DEVICE_INFO_MAX_WORK_ITEM_SIZES:
    return OLM_UR_ANSWER(query, size_t, group[0], group[1], group[2]);
  case UR_DEVICE_INFO_MAX_WORK_GROUPS_3D:
    return OLM_UR_ANSWER(query, size_t, groups[0], groups[1], groups[2]);
  /* Every Intel GPU has sub-groups of 16 and of 32. */
  case UR_DEVICE_INFO_SUB_GROUP_SIZES_INTEL:
    return sub_group ? OLM_UR_ANSWER(query, uint32_t, sub_group)
                     : OLM_UR_ANSWER(query, uint32_t, 16, 32);
  case UR_DEVICE_INFO_MAX_NUM_SUB_GROUPS:
    return OLM_UR_ANSWER(query, uint32_t, device->max_group_size / (sub_group ? sub_group : 16));
  default:
    return UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION;
  }
}

static uint32_t launch_capabilities(ur_device_handle_t device) {
  bool cooperative = number_of(device, OL_DEVICE_INFO_COOPERATIVE_LAUNCH_SUPPORT);
  bool dynamic_block = device->platform->backend == UR_BACKEND_CUDA;
  return (cooperative ? UR_KERNEL_LAUNCH_PROPERTIES_FLAG_COOPERATIVE : 0U) |
         (dynamic_block ? UR_KERNEL_LAUNCH_PROPERTIES_FLAG_WORK_GROUP_MEMORY : 0U);
}

ur_result_t urDeviceGetInfo(ur_device_handle_t device, ur_device_info_t name, size_t capacity,
                            void *value, size_t *size) {
  olm_ur_query_t query = {capacity, value, size};
  for (size_t i = 0; i < sizeof aliases / sizeof *aliases; i++)
    if (aliases[i].name == name)
      return olm_ur_answer(query, &(uint64_t){number_of(device, aliases[i].source)},
                           aliases[i].size);
  for (size_t i = 0; i < sizeof constants / sizeof *constants; i++)
    if (constants[i].name == name)
      return olm_ur_answer(query, &constants[i].value, constants[i].size);
  switch (name) {
  case UR_DEVICE_INFO_TYPE:
    return OLM_UR_ANSWER(query, ur_device_type_t,
                         number_of(device, OL_DEVICE_INFO_TYPE) == OL_DEVICE_TYPE_GPU
                             ? UR_DEVICE_TYPE_GPU
                             : UR_DEVICE_TYPE_CPU);
  case UR_DEVICE_INFO_PLATFORM:
    return OLM_UR_ANSWER(query, ur_platform_handle_t, device->platform);
  case UR_DEVICE_INFO_NAME:
    return answer_text(query, device, OL_DEVICE_INFO_PRODUCT_NAME);
  case UR_DEVICE_INFO_VENDOR:
    return answer_text(query, device, OL_DEVICE_INFO_VENDOR);
  case UR_DEVICE_INFO_VERSION:
  case UR_DEVICE_INFO_DRIVER_VERSION:
  case UR_DEVICE_INFO_BACKEND_RUNTIME_VERSION:
    return answer_text(query, device, OL_DEVICE_INFO_DRIVER_VERSION);
  case UR_DEVICE_INFO_PROFILE:
    return olm_ur_answer_text(query, "FULL_PROFILE");
  case UR_DEVICE_INFO_EXTENSIONS:
    return answer_extensions(query, device);
  /* olmem does not know it, but DPC++ builds no program for an Intel GPU without one. */
  case UR_DEVICE_INFO_DEVICE_ID:
    return device->platform->backend == UR_BACKEND_LEVEL_ZERO
               ? OLM_UR_ANSWER(query, uint32_t, 0)
               : UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION;
  case UR_DEVICE_INFO_PROGRAM_SET_SPECIALIZATION_CONSTANTS:
    return OLM_UR_ANSWER(query, ur_bool_t, device->platform->backend == UR_BACKEND_LEVEL_ZERO);
  case UR_DEVICE_INFO_KERNEL_LAUNCH_CAPABILITIES:
    return OLM_UR_ANSWER(query, uint32_t, launch_capabilities(device));
  default:
    return answer_shape(query, device, name);
  }
}

/* Profiling times are on the host's clock. */
ur_result_t urDeviceGetGlobalTimestamps(ur_device_handle_t, uint64_t *on_device,
                                        uint64_t *on_host) {
  uint64_t now = olm_ur_now();
  if (on_device)
    *on_device = now;
  if (on_host)
    *on_host = now;
  return UR_RESULT_SUCCESS;
}

ur_result_t urDeviceSelectBinary(ur_device_handle_t device, const ur_device_binary_t *binaries,
                                 uint32_t count, uint32_t *selected) {
  /* In order of preference. */
  static const struct {
    ur_backend_t backend;
    const char *target;
  } formats[] = {{UR_BACKEND_CUDA, UR_DEVICE_BINARY_TARGET_NVPTX64},
                 {UR_BACKEND_LEVEL_ZERO, UR_DEVICE_BINARY_TARGET_SPIRV64_GEN},
                 {UR_BACKEND_LEVEL_ZERO, UR_DEVICE_BINARY_TARGET_SPIRV64}};
  for (size_t format = 0; format < sizeof formats / sizeof *formats; format++)
    for (uint32_t i = 0; i < count; i++)
      if (formats[format].backend == device->platform->backend &&
          strcmp(formats[format].target, binaries[i].pDeviceTargetSpec) == 0) {
        *selected = i;
        return UR_RESULT_SUCCESS;
      }
  return UR_RESULT_ERROR_INVALID_BINARY;
}
