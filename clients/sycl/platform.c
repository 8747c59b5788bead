/* The adapter's start and end, and its platforms, devices and contexts. */
#include "../backend.h"
#include "account.h"
#include "device.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* As many as olmem has. */
#define MAX_DEVICES 256

struct ur_adapter_handle_t_ {
  olm_ur_object_t object;
  pthread_mutex_t lock; /* for starting and stopping, which alone write the rest */
  uint32_t users;
  bool started;
  uint32_t platform_count, device_count;
  struct ur_platform_handle_t_ platforms[MAX_DEVICES];
  struct ur_device_handle_t_ devices[MAX_DEVICES];
};

static struct ur_adapter_handle_t_ adapter = {.lock = PTHREAD_MUTEX_INITIALIZER};
ol_device_handle_t olm_ur_host;

/* SYCL goes by the backend to choose a kernel's image, and users to choose a device. */
static ur_backend_t backend_of(ol_device_handle_t device) {
  switch (olm_backend_of(device)) {
  case OL_PLATFORM_BACKEND_CUDA:
    return UR_BACKEND_CUDA;
  case OL_PLATFORM_BACKEND_AMDGPU:
    return UR_BACKEND_HIP;
  case OL_PLATFORM_BACKEND_LEVEL_ZERO:
    return UR_BACKEND_LEVEL_ZERO;
  default:
    return UR_BACKEND_OFFLOAD;
  }
}

/* olmem lists a platform's devices together, and the host last. */
static bool add_device(ol_device_handle_t handle, void *) {
  ol_platform_handle_t owner = NULL;
  olGetDeviceInfo(handle, OL_DEVICE_INFO_PLATFORM, sizeof(void *), &owner);
  ur_device_handle_t device = &adapter.devices[adapter.device_count++];
  if (adapter.platform_count == 0 || adapter.platforms[adapter.platform_count - 1].handle != owner)
    adapter.platforms[adapter.platform_count++] = (struct ur_platform_handle_t_){
        .handle = owner, .backend = backend_of(handle), .devices = device};
  ur_platform_handle_t platform = &adapter.platforms[adapter.platform_count - 1];
  *device = (struct ur_device_handle_t_){
      .handle = handle, .platform = platform, .index = platform->device_count++};
  olm_ur_object_init(&platform->object);
  olm_ur_device_init(device);
  olm_ur_host = handle;
  return adapter.device_count < MAX_DEVICES;
}

/* After a failure there are no platforms, and SYCL would not say why. */
static void start(void) {
  olm_ur_object_init(&adapter.object);
  ol_result_t error = olInit(NULL);
  adapter.started = !error;
  if (error || (error = olIterateDevices(add_device, NULL)))
    (void)fprintf(stderr, "olmem: %s\n", error->Details);
}

static void stop(void) {
  for (uint32_t i = 0; i < adapter.device_count; i++)
    olm_ur_clock_destroy(&adapter.devices[i].clock);
  adapter.device_count = adapter.platform_count = 0;
  if (adapter.started) {
    olm_ur_account_print();
    olShutDown();
  }
}

ur_result_t urAdapterRetain(ur_adapter_handle_t) {
  pthread_mutex_lock(&adapter.lock);
  if (adapter.users++ == 0)
    start();
  pthread_mutex_unlock(&adapter.lock);
  return UR_RESULT_SUCCESS;
}

ur_result_t urAdapterRelease(ur_adapter_handle_t) {
  pthread_mutex_lock(&adapter.lock);
  if (--adapter.users == 0)
    stop();
  pthread_mutex_unlock(&adapter.lock);
  return UR_RESULT_SUCCESS;
}

ur_result_t urAdapterGet(uint32_t capacity, ur_adapter_handle_t *adapters, uint32_t *count) {
  if (adapters && capacity > 0)
    urAdapterRetain(&adapter);
  return olm_ur_list(&adapter, sizeof adapter, 1, capacity, adapters, count);
}

ur_result_t urAdapterGetInfo(ur_adapter_handle_t, ur_adapter_info_t name, size_t capacity,
                             void *value, size_t *size) {
  if (name != UR_ADAPTER_INFO_BACKEND)
    return UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION;
  return OLM_UR_ANSWER(((olm_ur_query_t){capacity, value, size}), ur_backend_t, UR_BACKEND_OFFLOAD);
}

/* ---- Platforms ---- */

ur_result_t urPlatformGet(ur_adapter_handle_t, uint32_t capacity, ur_platform_handle_t *platforms,
                          uint32_t *count) {
  return olm_ur_list(adapter.platforms, sizeof *adapter.platforms, adapter.platform_count, capacity,
                     platforms, count);
}

static ur_result_t answer_platform_text(olm_ur_query_t query, ur_platform_handle_t platform,
                                        const char *prefix, ol_platform_info_t name) {
  char text[256];
  char *rest = stpcpy(text, prefix);
  ol_result_t error = olGetPlatformInfo(platform->handle, name, sizeof text - strlen(prefix), rest);
  return error ? olm_ur_fail_with(error) : olm_ur_answer_text(query, text);
}

ur_result_t urPlatformGetInfo(ur_platform_handle_t platform, ur_platform_info_t name,
                              size_t capacity, void *value, size_t *size) {
  olm_ur_query_t query = {capacity, value, size};
  switch (name) {
  case UR_PLATFORM_INFO_NAME:
    return answer_platform_text(query, platform, "olmem ", OL_PLATFORM_INFO_NAME);
  case UR_PLATFORM_INFO_VENDOR_NAME:
    return answer_platform_text(query, platform, "", OL_PLATFORM_INFO_VENDOR_NAME);
  case UR_PLATFORM_INFO_VERSION:
    return answer_platform_text(query, platform, "", OL_PLATFORM_INFO_VERSION);
  case UR_PLATFORM_INFO_EXTENSIONS:
    return olm_ur_answer_text(query, "");
  case UR_PLATFORM_INFO_PROFILE:
    return olm_ur_answer_text(query, "FULL_PROFILE");
  case UR_PLATFORM_INFO_BACKEND:
    return OLM_UR_ANSWER(query, ur_backend_t, platform->backend);
  case UR_PLATFORM_INFO_ADAPTER:
    return OLM_UR_ANSWER(query, ur_adapter_handle_t, &adapter);
  default:
    return UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION;
  }
}

ur_result_t urPlatformGetApiVersion(ur_platform_handle_t, ur_api_version_t *version) {
  *version = UR_API_VERSION_CURRENT;
  return UR_RESULT_SUCCESS;
}

/* olmem takes no build options. */
ur_result_t urPlatformGetBackendOption(ur_platform_handle_t, const char *, const char **option) {
  *option = "";
  return UR_RESULT_SUCCESS;
}

/* ---- Devices; device.c describes them ---- */

ur_result_t urDeviceGet(ur_platform_handle_t platform, ur_device_type_t wanted, uint32_t capacity,
                        ur_device_handle_t *devices, uint32_t *count) {
  ur_device_type_t type = UR_DEVICE_TYPE_ALL;
  urDeviceGetInfo(platform->devices, UR_DEVICE_INFO_TYPE, sizeof type, &type, NULL);
  bool match = wanted == type || wanted == UR_DEVICE_TYPE_ALL || wanted == UR_DEVICE_TYPE_DEFAULT;
  return olm_ur_list(platform->devices, sizeof *platform->devices,
                     match ? platform->device_count : 0, capacity, devices, count);
}

ur_result_t urDeviceRetain(ur_device_handle_t) {
  return UR_RESULT_SUCCESS;
}

ur_result_t urDeviceRelease(ur_device_handle_t) {
  return UR_RESULT_SUCCESS;
}

/* ---- Contexts, which are only lists of devices ---- */

ur_result_t urContextCreate(uint32_t count, const ur_device_handle_t *devices,
                            const ur_context_properties_t *, ur_context_handle_t *made) {
  ur_context_handle_t context = olm_ur_object_create(sizeof *context + count * sizeof(void *));
  if (!context)
    return UR_RESULT_ERROR_OUT_OF_HOST_MEMORY;
  context->platform = devices[0]->platform;
  context->device_count = count;
  memcpy(context->devices, devices, count * sizeof(void *));
  *made = context;
  return UR_RESULT_SUCCESS;
}

ur_result_t urContextRetain(ur_context_handle_t context) {
  return olm_ur_retain(&context->object);
}

ur_result_t urContextRelease(ur_context_handle_t context) {
  if (olm_ur_release(&context->object))
    free(context);
  return UR_RESULT_SUCCESS;
}

ur_result_t urContextGetInfo(ur_context_handle_t context, ur_context_info_t name, size_t capacity,
                             void *value, size_t *size) {
  olm_ur_query_t query = {capacity, value, size};
  switch (name) {
  case UR_CONTEXT_INFO_NUM_DEVICES:
    return OLM_UR_ANSWER(query, uint32_t, context->device_count);
  case UR_CONTEXT_INFO_DEVICES:
    return olm_ur_answer(query, context->devices, context->device_count * sizeof(void *));
  case UR_CONTEXT_INFO_REFERENCE_COUNT:
    return OLM_UR_ANSWER(query, uint32_t, context->object.references);
  case UR_CONTEXT_INFO_USM_MEMCPY2D_SUPPORT:
  case UR_CONTEXT_INFO_USM_FILL2D_SUPPORT:
    return OLM_UR_ANSWER(query, ur_bool_t, true);
  default:
    return UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION;
  }
}
