#include "device.h"

#include "../../backend.h"
#include "driver.h"
#include "flang.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

/* Written once, under `once`, and before `started` is released. */
static olm_fortran_t runtime;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static atomic_bool started;

/* Relaxed: the driver gives every thread the same handle. */
static _Atomic(void *) primary_contexts[OLM_MAX_DEVICES];
/* Where there is no driver to keep it. */
static _Thread_local int current;

static ol_platform_handle_t platform_of(ol_device_handle_t device) {
  ol_platform_handle_t platform = NULL;
  olGetDeviceInfo(device, OL_DEVICE_INFO_PLATFORM, sizeof(void *), &platform);
  return platform;
}

/* GPUs are listed first, then simulated devices, and the host last. */
static bool note_device(ol_device_handle_t device, void *unused) {
  (void)unused;
  bool belongs = !runtime.num_devices || platform_of(device) == platform_of(runtime.devices[0]);
  if (belongs && runtime.num_devices < OLM_MAX_DEVICES)
    runtime.devices[runtime.num_devices++] = device;
  runtime.host = device;
  return true;
}

static bool read_flag(const char *name) {
  const char *value = getenv(name);
  if (!value || strcmp(value, "") == 0 || strcmp(value, "0") == 0)
    return false;
  if (strcmp(value, "1") != 0)
    olm_fortran_stop(OLM_NOWHERE, "%s is '%s', but must be 0 or 1", name, value);
  return true;
}

static void start(void) {
  runtime.device_is_managed = read_flag("NV_CUDAFOR_DEVICE_IS_MANAGED");
  olm_fortran_check(OLM_NOWHERE, olInit(NULL));
  olm_fortran_check(OLM_NOWHERE, olIterateDevices(note_device, NULL));
  ol_platform_backend_t backend = olm_backend_of(runtime.devices[0]);
  runtime.is_cuda = backend == OL_PLATFORM_BACKEND_CUDA && olm_driver_open();
  runtime.is_other_gpu =
      backend == OL_PLATFORM_BACKEND_AMDGPU || backend == OL_PLATFORM_BACKEND_LEVEL_ZERO;
  atomic_store_explicit(&started, true, memory_order_release);
}

const olm_fortran_t *olm_fortran(void) {
  if (!atomic_load_explicit(&started, memory_order_acquire))
    pthread_once(&once, start);
  return &runtime;
}

int olm_primary_context(int device, void **context) {
  *context = atomic_load_explicit(&primary_contexts[device], memory_order_relaxed);
  if (*context)
    return 0;
  int error = olm_driver.DevicePrimaryCtxRetain(context, device);
  if (!error)
    atomic_store_explicit(&primary_contexts[device], *context, memory_order_relaxed);
  return error;
}

int olm_set_current_device(int device) {
  if (!olm_fortran()->is_cuda) {
    current = device;
    return 0;
  }
  void *context = NULL;
  int error = olm_primary_context(device, &context);
  return error ? error : olm_driver.CtxSetCurrent(context);
}

int olm_current_device(void) {
  if (!olm_fortran()->is_cuda)
    return current;
  int device = 0;
  if (olm_driver.CtxGetDevice(&device) == 0)
    return device;
  /* If this fails, so does the caller's next use of the device, with the reason. */
  olm_set_current_device(0);
  return 0;
}

OLM_EXPORT void CUF(Init)(void) {
  olm_fortran();
}
