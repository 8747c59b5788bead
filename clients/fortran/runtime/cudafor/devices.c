/* cudafor's devices and their properties. */
#include "../driver.h"
#include "../errors.h"
#include "../flang.h"
#include "arguments.h"

#include <stdatomic.h>

/* The release of CUDA whose interface the module follows. */
enum { RUNTIME_VERSION = 12000 };

/* olmem lets all peers reach each other from the start. This is what the program has asked for. */
static atomic_bool peer_is_enabled[OLM_MAX_DEVICES][OLM_MAX_DEVICES];

OLM_EXPORT int olm_cudaGetDeviceCount(int *count) {
  *count = olm_fortran()->num_devices;
  return 0;
}

OLM_EXPORT int olm_cudaSetDevice(int device) {
  return olm_cuda_fail(olm_is_device(device) ? olm_set_current_device(device)
                                             : OLM_CUDA_INVALID_DEVICE);
}

OLM_EXPORT int olm_cudaGetDevice(int *device) {
  *device = olm_current_device();
  return 0;
}

OLM_EXPORT int olm_cudaDeviceSynchronize(void) {
  return olm_cuda_result(olSyncDevice(olm_device_handle(olm_current_device())));
}

/* Programs call this at their end, and flang may deallocate their arrays afterwards. So what is
 * live stays valid, and only what is idle goes back to the driver. */
OLM_EXPORT int olm_cudaDeviceReset(void) {
  ol_device_handle_t device = olm_device_handle(olm_current_device());
  ol_result_t error = olSyncDevice(device);
  for (int kind = 0; !error && kind < OL_ALLOC_TYPE_LAST; kind++)
    error = olMemTrim(device, (ol_alloc_type_t)kind, 0);
  return olm_cuda_result(error);
}

OLM_EXPORT int olm_cudaDriverGetVersion(int *version) {
  *version = 0;
  return olm_fortran()->is_cuda ? olm_cuda_fail(olm_driver.DriverGetVersion(version)) : 0;
}

OLM_EXPORT int olm_cudaRuntimeGetVersion(int *version) {
  *version = RUNTIME_VERSION;
  return 0;
}

/* 0 where the device does not say. */
static uint64_t number_of(int device, ol_device_info_t property) {
  uint64_t value = 0;
  olGetDeviceInfo(olm_device_handle(device), property, sizeof value, &value);
  return value;
}

static uint32_t side_of(int device, ol_device_info_t property, int index) {
  uint32_t sides[3] = {0};
  olGetDeviceInfo(olm_device_handle(device), property, sizeof sides, sides);
  return sides[index];
}

/* The numbers are CUDA's, as cudafor's cudaDevAttr constants have them. */
static uint64_t attribute_without_driver(int attribute, int device) {
  enum { THREADS = 1, BLOCK_X, BLOCK_Y, BLOCK_Z, GRID_X, GRID_Y, GRID_Z, SHARED };
  enum { CLOCK = 13, PROCESSORS = 16, MEMORY_CLOCK = 36, UNIFIED = 41, MANAGED = 83 };
  if (attribute >= BLOCK_X && attribute <= BLOCK_Z)
    return side_of(device, OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE_PER_DIMENSION, attribute - BLOCK_X);
  if (attribute >= GRID_X && attribute <= GRID_Z)
    return side_of(device, OL_DEVICE_INFO_MAX_WORK_SIZE_PER_DIMENSION, attribute - GRID_X);
  switch (attribute) {
  case THREADS:
    return number_of(device, OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE);
  case SHARED:
    return number_of(device, OL_DEVICE_INFO_WORK_GROUP_LOCAL_MEM_SIZE);
  case CLOCK:
    return 1000 * number_of(device, OL_DEVICE_INFO_MAX_CLOCK_FREQUENCY);
  case PROCESSORS:
    return number_of(device, OL_DEVICE_INFO_NUM_COMPUTE_UNITS);
  case MEMORY_CLOCK:
    return 1000 * number_of(device, OL_DEVICE_INFO_MEMORY_CLOCK_RATE);
  default:
    return attribute == UNIFIED || attribute == MANAGED;
  }
}

OLM_EXPORT int olm_cudaDeviceGetAttribute(int *value, int attribute, int device) {
  if (!olm_is_device(device))
    return olm_cuda_fail(OLM_CUDA_INVALID_DEVICE);
  if (olm_fortran()->is_cuda)
    return olm_cuda_fail(olm_driver.DeviceGetAttribute(value, attribute, device));
  uint64_t answer = attribute_without_driver(attribute, device);
  *value = answer < INT32_MAX ? (int)answer : INT32_MAX;
  return 0;
}

/* The part of cudaDeviceProp that is no attribute. */
OLM_EXPORT int olm_describe_device(int device, const CFI_cdesc_t *name, char *uuid,
                                   uint64_t *memory) {
  if (!olm_is_device(device))
    return olm_cuda_fail(OLM_CUDA_INVALID_DEVICE);
  char text[1024] = "";
  olGetDeviceInfo(olm_device_handle(device), OL_DEVICE_INFO_PRODUCT_NAME, sizeof text, text);
  olm_set_text(name->base_addr, name->elem_len, text);
  *memory = number_of(device, OL_DEVICE_INFO_GLOBAL_MEM_SIZE);
  memset(uuid, 0, 16);
  return olm_fortran()->is_cuda ? olm_cuda_fail(olm_driver.DeviceGetUuid(uuid, device)) : 0;
}

/* What olmem holds idle counts as free, since the program's next allocation can have it. */
OLM_EXPORT int olm_cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes) {
  int device = olm_current_device();
  ol_mem_stats_t stats = {.Size = sizeof stats};
  int error =
      olm_cuda_result(olMemGetStats(olm_device_handle(device), OL_ALLOC_TYPE_DEVICE, &stats));
  size_t total = number_of(device, OL_DEVICE_INFO_GLOBAL_MEM_SIZE);
  size_t unreserved = total > stats.ReservedBytes ? total - stats.ReservedBytes : 0;
  if (!error && olm_fortran()->is_cuda)
    error = olm_cuda_fail(olm_driver.MemGetInfo(&unreserved, &total));
  if (error)
    return error;
  *free_bytes = unreserved + stats.ReservedBytes - stats.LiveBytes;
  *total_bytes = total;
  return 0;
}

/* For calls that concern kernels alone, and so only the driver. */
static int enter_driver(void) {
  olm_current_device();
  return olm_fortran()->is_cuda ? 0 : OLM_CUDA_NOT_SUPPORTED;
}

OLM_EXPORT int olm_cudaDeviceGetLimit(size_t *value, int limit) {
  int error = enter_driver();
  return olm_cuda_fail(error ? error : olm_driver.CtxGetLimit(value, limit));
}

OLM_EXPORT int olm_cudaDeviceSetLimit(int limit, size_t value) {
  int error = enter_driver();
  return olm_cuda_fail(error ? error : olm_driver.CtxSetLimit(limit, value));
}

OLM_EXPORT int olm_cudaDeviceGetStreamPriorityRange(int *least, int *greatest) {
  *least = *greatest = 0;
  return enter_driver() ? 0 : olm_cuda_fail(olm_driver.CtxGetStreamPriorityRange(least, greatest));
}

OLM_EXPORT int olm_cudaDeviceCanAccessPeer(int *can, int device, int peer) {
  if (!olm_is_device(device) || !olm_is_device(peer))
    return olm_cuda_fail(OLM_CUDA_INVALID_DEVICE);
  *can = 0;
  if (device == peer || !olm_fortran()->is_cuda)
    return 0;
  return olm_cuda_fail(olm_driver.DeviceCanAccessPeer(can, device, peer));
}

OLM_EXPORT int olm_cudaDeviceEnablePeerAccess(int peer, unsigned flags) {
  int device = olm_current_device();
  void *context = NULL;
  int error = olm_is_device(peer) && peer != device ? enter_driver() : OLM_CUDA_INVALID_DEVICE;
  if (!error)
    error = olm_primary_context(peer, &context);
  if (!error)
    error = olm_driver.CtxEnablePeerAccess(context, flags);
  if (!error || error == OLM_CUDA_PEER_ENABLED)
    error = atomic_exchange(&peer_is_enabled[device][peer], true) ? OLM_CUDA_PEER_ENABLED : 0;
  return olm_cuda_fail(error);
}

OLM_EXPORT int olm_cudaDeviceDisablePeerAccess(int peer) {
  if (!olm_is_device(peer))
    return olm_cuda_fail(OLM_CUDA_INVALID_DEVICE);
  bool was_enabled = atomic_exchange(&peer_is_enabled[olm_current_device()][peer], false);
  return olm_cuda_fail(was_enabled ? 0 : OLM_CUDA_PEER_NOT_ENABLED);
}
