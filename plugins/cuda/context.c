#include "context.h"

cuda_platform_t cuda_platform;

uint32_t cuda_attribute(const cuda_device_t *device, CUdevice_attribute attribute) {
  int value = 0;
  if (cu.DeviceGetAttribute(&value, attribute, device->ordinal) != CUDA_SUCCESS || value < 0)
    return 0;
  return (uint32_t)value;
}

cuda_spare_t *cuda_spare_take(cuda_device_t *device, cuda_spare_t **list) {
  pthread_mutex_lock(&device->spare_lock);
  cuda_spare_t *spare = *list;
  if (spare)
    *list = spare->next;
  pthread_mutex_unlock(&device->spare_lock);
  return spare;
}

void cuda_spare_put(cuda_device_t *device, cuda_spare_t **list, cuda_spare_t *spare) {
  pthread_mutex_lock(&device->spare_lock);
  spare->next = *list;
  *list = spare;
  pthread_mutex_unlock(&device->spare_lock);
}

/* A context costs hundreds of megabytes, so a device gets one only when it is used. */
__attribute__((cold)) static CUresult wake(cuda_device_t *device, CUcontext *context) {
  CUresult result = CUDA_SUCCESS;
  pthread_mutex_lock(&device->wake_lock);
  *context = atomic_load_explicit(&device->context, memory_order_relaxed);
  if (!*context) {
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    bool relaxed = cu.ThreadExchangeStreamCaptureMode(&mode) == CUDA_SUCCESS;
    result = cu.DevicePrimaryCtxRetain(context, device->ordinal);
    if (result == CUDA_SUCCESS)
      cuda_peers_join(&device->peer, *context);
    if (relaxed)
      cu.ThreadExchangeStreamCaptureMode(&mode);
    if (result == CUDA_SUCCESS)
      atomic_store_explicit(&device->context, *context, memory_order_release);
  }
  pthread_mutex_unlock(&device->wake_lock);
  return result;
}

__attribute__((noinline)) CUresult cuda_switch_context(cuda_device_t *device, cuda_scope_t *scope) {
  CUcontext context = atomic_load_explicit(&device->context, memory_order_acquire);
  CUresult result = context ? CUDA_SUCCESS : wake(device, &context);
  if (result == CUDA_SUCCESS)
    result = cu.CtxPushCurrent(context);
  scope->pushed = result == CUDA_SUCCESS;
  return result;
}
