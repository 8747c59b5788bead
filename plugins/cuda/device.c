/* None of this wakes a device. */
#include "device.h"

#include "host_gate.h"
#include "memory.h"
#include "queue.h"
#include "repeat.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NVIDIA_PCI_ID 0x10de

static bool can_reach(const cuda_device_t *from, const cuda_device_t *owner) {
  int can = 0;
  return from == owner ||
         (cu.DeviceCanAccessPeer(&can, from->ordinal, owner->ordinal) == CUDA_SUCCESS && can);
}

static bool find_accessors(cuda_device_t *device) {
  device->accessors = calloc(cuda_platform.num_devices, sizeof *device->accessors);
  if (!device->accessors)
    return false;
  for (uint32_t i = 0; i < cuda_platform.num_devices; i++) {
    const cuda_device_t *peer = &cuda_platform.devices[i];
    if (!can_reach(peer, device))
      continue;
    CUmemAccessDesc *access = &device->accessors[device->num_accessors++];
    access->location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    access->location.id = peer->ordinal;
    access->flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
  }
  return true;
}

static ol_plugin_status_t find_devices(int count) {
  for (int i = 0; i < count; i++) {
    cuda_device_t *device = &cuda_platform.devices[i];
    CUresult result = cu.DeviceGet(&device->ordinal, i);
    if (result != CUDA_SUCCESS)
      return cuda_fail(result, "cuDeviceGet");
    pthread_mutex_init(&device->wake_lock, NULL);
    pthread_mutex_init(&device->spare_lock, NULL);
    cuda_platform.num_devices++;

    device->max_pitch = cuda_attribute(device, CU_DEVICE_ATTRIBUTE_MAX_PITCH);
    device->chunk_properties = cuda_chunk_properties(device);
    device->prefetches = cuda_attribute(device, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS);
    if (!cuda_attribute(device, CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED) ||
        !cuda_attribute(device, CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM))
      cuda_platform.pins_in_place = false;
  }
  for (int i = 0; i < count; i++)
    if (!find_accessors(&cuda_platform.devices[i]))
      return cuda_fail_no_host_memory();
  return OL_ERRC_SUCCESS;
}

ol_plugin_status_t cuda_start(const ol_plugin_host_t *host, uint32_t *num_devices) {
  uint64_t stream_waits = 1;
  ol_plugin_status_t status = host->ReadCount("OLMEM_CUDA_STREAM_WAITS", 1, &stream_waits);
  if (status == OL_ERRC_SUCCESS)
    status = cuda_driver_open(host);
  if (status != OL_ERRC_SUCCESS)
    return status;

  int count = 0;
  CUresult result = cu.DeviceGetCount(&count);
  if (result != CUDA_SUCCESS)
    return cuda_fail(result, "cuDeviceGetCount");
  if (count <= 0)
    return host->Fail(OL_ERRC_NOT_FOUND, "the NVIDIA driver has no devices");

  cuda_platform = (cuda_platform_t){.devices = calloc((size_t)count, sizeof(cuda_device_t)),
                                    .pins_in_place = true,
                                    .stream_waits = stream_waits};
  if (!cuda_platform.devices)
    return cuda_fail_no_host_memory();
  status = find_devices(count);
  if (status == OL_ERRC_SUCCESS)
    *num_devices = cuda_platform.num_devices;
  else
    cuda_stop();
  return status;
}

void cuda_reset_device(void *device) {
  cuda_device_t *self = device;
  if (!atomic_load_explicit(&self->context, memory_order_acquire))
    return;
  cuda_drop_spare_queues_and_events(self);
  cuda_unload_repeat(self);
  cuda_drop_gates(self);
  self->spare_gates = NULL; /* they lay in the batches */
  cuda_peers_leave(&self->peer);
  pthread_mutex_lock(&self->wake_lock);
  atomic_store_explicit(&self->context, NULL, memory_order_release);
  cu.DevicePrimaryCtxRelease(self->ordinal);
  pthread_mutex_unlock(&self->wake_lock);
}

void cuda_stop(void) {
  for (uint32_t i = 0; i < cuda_platform.num_devices; i++) {
    cuda_device_t *device = &cuda_platform.devices[i];
    cuda_reset_device(device);
    pthread_mutex_destroy(&device->spare_lock);
    pthread_mutex_destroy(&device->wake_lock);
    free(device->accessors);
  }
  free(cuda_platform.devices);
  cuda_platform = (cuda_platform_t){0};
}

ol_plugin_status_t cuda_sync_device(void *device) {
  return cuda_check(CUDA_CALL_RELAXED(device, cu.CtxSynchronize()), "cuCtxSynchronize");
}

/* The form that nvidia-smi prints and CUDA_VISIBLE_DEVICES takes. */
static void format_uid(const CUuuid *uuid, char *text, size_t size) {
  size_t length = (size_t)snprintf(text, size, "GPU");
  for (size_t i = 0; i < sizeof uuid->bytes; i++) {
    bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
    length += (size_t)snprintf(text + length, size - length, "%s%02x", starts_group ? "-" : "",
                               (unsigned char)uuid->bytes[i]);
  }
}

static ol_plugin_status_t describe_identity(const cuda_device_t *device,
                                            ol_plugin_device_info_t *info) {
  CUresult result = cu.DeviceGetName(info->Name, (int)sizeof info->Name - 1, device->ordinal);
  if (result != CUDA_SUCCESS)
    return cuda_fail(result, "cuDeviceGetName");
  CUuuid uuid;
  result = cu.DeviceGetUuid(&uuid, device->ordinal);
  if (result != CUDA_SUCCESS)
    return cuda_fail(result, "cuDeviceGetUuid");

  format_uid(&uuid, info->Uid, sizeof info->Uid);
  memcpy(info->ProductName, info->Name, sizeof info->ProductName);
  (void)snprintf(info->Vendor, sizeof info->Vendor, "NVIDIA");
  (void)snprintf(info->DriverVersion, sizeof info->DriverVersion, "%d", cu.version);
  info->Type = OL_DEVICE_TYPE_GPU;
  info->VendorId = NVIDIA_PCI_ID;
  return OL_ERRC_SUCCESS;
}

static uint32_t work_size(const cuda_device_t *device, CUdevice_attribute groups, uint32_t items) {
  uint64_t size = (uint64_t)cuda_attribute(device, groups) * items;
  return size < UINT32_MAX ? (uint32_t)size : UINT32_MAX;
}

static void describe_processor(const cuda_device_t *device, ol_plugin_device_info_t *info) {
  ol_dimensions_t group = {cuda_attribute(device, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X),
                           cuda_attribute(device, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y),
                           cuda_attribute(device, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)};
  info->MaxWorkGroupSize = cuda_attribute(device, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  info->MaxWorkGroupSizePerDimension = group;
  info->MaxWorkSize = UINT32_MAX;
  info->MaxWorkSizePerDimension =
      (ol_dimensions_t){work_size(device, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, group.x),
                        work_size(device, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, group.y),
                        work_size(device, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, group.z)};
  info->NumComputeUnits = cuda_attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  info->MaxClockFrequency = cuda_attribute(device, CU_DEVICE_ATTRIBUTE_CLOCK_RATE) / 1000;
  info->CooperativeLaunch = cuda_attribute(device, CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH);

  ol_device_fp_capability_flags_t ieee =
      OL_DEVICE_FP_CAPABILITY_FLAG_CORRECTLY_ROUNDED_DIVIDE_SQRT |
      OL_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_NEAREST | OL_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_ZERO |
      OL_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_INF | OL_DEVICE_FP_CAPABILITY_FLAG_INF_NAN |
      OL_DEVICE_FP_CAPABILITY_FLAG_DENORM | OL_DEVICE_FP_CAPABILITY_FLAG_FMA;
  info->SingleFpConfig = ieee;
  info->DoubleFpConfig = ieee;
  /* Half precision is reported as absent, as LLVM's CUDA backend does; it is the last width. */
  for (size_t i = 0; i + 1 < sizeof info->NativeVectorWidth / sizeof(uint32_t); i++)
    info->NativeVectorWidth[i] = 1;
}

static ol_plugin_status_t describe_memory(const cuda_device_t *device,
                                          ol_plugin_device_info_t *info) {
  size_t capacity = 0;
  CUresult result = cu.DeviceTotalMem(&capacity, device->ordinal);
  if (result != CUDA_SUCCESS)
    return cuda_fail(result, "cuDeviceTotalMem");
  info->GlobalMemSize = capacity;
  info->MaxMemAllocSize = capacity;
  info->WorkGroupLocalMemSize =
      cuda_attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK);
  info->MemoryClockRate = cuda_attribute(device, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) / 1000;
  info->AddressBits = 64;
  info->Alignment = 256;
  info->MaxFillPattern = sizeof(uint32_t);
  info->Granularity = cuda_granularity(device);

  info->Flags = OL_PLUGIN_DEVICE_RELEASE_WAITS | OL_PLUGIN_DEVICE_COPIES_PAGEABLE |
                OL_PLUGIN_DEVICE_PREFERS_PINNED | OL_PLUGIN_DEVICE_COPIES_TO_PEERS |
                OL_PLUGIN_DEVICE_SYNC_SPINS;
  if (info->Granularity)
    info->Flags |= OL_PLUGIN_DEVICE_VIRTUAL_MEMORY | OL_PLUGIN_DEVICE_DOUBLE_MAPPING;
  return OL_ERRC_SUCCESS;
}

ol_plugin_status_t cuda_get_device(uint32_t index, ol_plugin_device_info_t *info) {
  cuda_device_t *device = &cuda_platform.devices[index];
  info->Handle = device;
  describe_processor(device, info);
  ol_plugin_status_t status = describe_identity(device, info);
  return status == OL_ERRC_SUCCESS ? describe_memory(device, info) : status;
}
