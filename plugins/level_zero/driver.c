#include "driver.h"

#include <dlfcn.h>
#include <level_zero/loader/ze_loader.h>
#include <stdlib.h>
#include <string.h>

#define LOADER_NAME "libze_loader.so.1"
#define MAX_DRIVERS 16

/* The argument of zeInitDrivers (API 1.10). */
typedef struct init_request {
  uint32_t stype;
  const void *next;
  uint32_t flags;
} init_request_t;
enum { INIT_REQUEST_STYPE = 0x00020021, INIT_REQUEST_GPU = 1 };

olm_ze_driver_t olm_ze;

#define RESULT(name, status)                                                                       \
  { #name, ZE_RESULT_ERROR_##name, status }
static const struct {
  const char *name;
  ze_result_t result;
  ol_plugin_status_t status;
} known_results[] = {
    RESULT(DEVICE_LOST, OL_PLUGIN_DEVICE_LOST),
    RESULT(DEVICE_REQUIRES_RESET, OL_PLUGIN_DEVICE_LOST),
    RESULT(OUT_OF_HOST_MEMORY, OL_ERRC_OUT_OF_RESOURCES),
    RESULT(OUT_OF_DEVICE_MEMORY, OL_ERRC_OUT_OF_RESOURCES),
    /* More than the device's largest allocation. */
    RESULT(UNSUPPORTED_SIZE, OL_ERRC_OUT_OF_RESOURCES),
    RESULT(UNSUPPORTED_FEATURE, OL_ERRC_UNSUPPORTED),
    RESULT(UNINITIALIZED, OL_ERRC_BACKEND_FAILURE),
    RESULT(INVALID_ARGUMENT, OL_ERRC_INVALID_ARGUMENT),
    RESULT(INVALID_SIZE, OL_ERRC_INVALID_SIZE),
    RESULT(OVERLAPPING_REGIONS, OL_ERRC_INVALID_ARGUMENT),
    RESULT(INVALID_GROUP_SIZE_DIMENSION, OL_ERRC_INVALID_ARGUMENT),
    RESULT(INVALID_KERNEL_ARGUMENT_SIZE, OL_ERRC_INVALID_ARGUMENT),
    RESULT(MODULE_BUILD_FAILURE, OL_ERRC_INVALID_BINARY),
    RESULT(MODULE_LINK_FAILURE, OL_ERRC_INVALID_BINARY),
    RESULT(INVALID_NATIVE_BINARY, OL_ERRC_INVALID_BINARY),
    /* The program needs a symbol of another. */
    RESULT(INVALID_MODULE_UNLINKED, OL_ERRC_INVALID_BINARY),
    /* The driver's compiler is not installed. */
    RESULT(DEPENDENCY_UNAVAILABLE, OL_ERRC_BACKEND_FAILURE),
    RESULT(HANDLE_OBJECT_IN_USE, OL_ERRC_BACKEND_FAILURE),
    RESULT(UNKNOWN, OL_ERRC_BACKEND_FAILURE),
};

ol_plugin_status_t olm_ze_check(ze_result_t result, const char *what) {
  if (result == ZE_RESULT_SUCCESS)
    return OL_ERRC_SUCCESS;
  for (size_t i = 0; i < sizeof known_results / sizeof *known_results; i++)
    if (known_results[i].result == result)
      return olm_ze.host->Fail(known_results[i].status, "%s: ZE_RESULT_ERROR_%s (0x%08x)", what,
                               known_results[i].name, (unsigned)result);
  return olm_ze.host->Fail(OL_ERRC_BACKEND_FAILURE, "%s: Level Zero error 0x%08x", what,
                           (unsigned)result);
}

ol_plugin_status_t olm_ze_check_release(ze_result_t result, const char *what) {
  return result == ZE_RESULT_ERROR_UNINITIALIZED ? OL_ERRC_SUCCESS : olm_ze_check(result, what);
}

ol_plugin_status_t olm_ze_out_of_host_memory(void) {
  return olm_ze.host->Fail(OL_ERRC_OUT_OF_RESOURCES, "out of host memory");
}

bool olm_ze_driver_has_api(uint32_t major, uint32_t minor) {
  return (uint32_t)olm_ze.api_version >= ZE_MAKE_VERSION(major, minor);
}

/* `slot` is the address of a function pointer. */
static bool resolve(void *loader, const char *name, void *slot) {
  void *address = dlsym(loader, name);
  memcpy(slot, &address, sizeof address);
  return address != NULL;
}

static ol_plugin_status_t resolve_core_calls(void *loader) {
#define ENTRY(name) {#name, &olm_ze.name},
  static const struct {
    const char *name;
    void *slot;
  } calls[] = {OLM_ZE_CORE_CALLS(ENTRY)};
  for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
    if (!resolve(loader, calls[i].name, calls[i].slot))
      return olm_ze.host->Fail(OL_ERRC_UNSUPPORTED, LOADER_NAME " lacks %s", calls[i].name);
  return OL_ERRC_SUCCESS;
}

/* A loader exports all that it knows of, whatever the driver under it can do. */
static void resolve_newer_calls(void *loader) {
#define RESOLVE(name) resolve(loader, #name, &olm_ze.name)
  if (olm_ze_driver_has_api(1, 6))
    RESOLVE(zeCommandListHostSynchronize);
  if (olm_ze_driver_has_api(1, 9)) {
    RESOLVE(zeCommandListIsImmediate);
    RESOLVE(zeCommandListGetContextHandle);
    RESOLVE(zeCommandListGetDeviceHandle);
  }
  if (olm_ze_driver_has_api(1, 14))
    RESOLVE(zeDeviceSynchronize);
}

static bool lists_extension(const char *name) {
  uint32_t count = 0;
  if (olm_ze.zeDriverGetExtensionProperties(olm_ze.handle, &count, NULL) || count == 0)
    return false;
  ze_driver_extension_properties_t *extensions = calloc(count, sizeof *extensions);
  bool found = false;
  if (extensions && !olm_ze.zeDriverGetExtensionProperties(olm_ze.handle, &count, extensions))
    for (uint32_t i = 0; i < count && !found; i++)
      found = strcmp(extensions[i].name, name) == 0;
  free(extensions);
  return found;
}

static bool resolve_extension(const char *name, void *slot) {
  void *address = NULL;
  if (olm_ze.zeDriverGetExtensionFunctionAddress(olm_ze.handle, name, &address))
    address = NULL;
  memcpy(slot, &address, sizeof address);
  return address != NULL;
}

static void resolve_pinning(void *loader) {
#define RESOLVE_EXTENSION(name) resolve_extension(#name, &olm_ze.name)
  __typeof__(zelLoaderTranslateHandle) *translate;
  void *bare = NULL;
  if (resolve(loader, "zelLoaderTranslateHandle", &translate) &&
      translate(ZEL_HANDLE_DRIVER, olm_ze.handle, &bare) == ZE_RESULT_SUCCESS &&
      RESOLVE_EXTENSION(zexDriverImportExternalPointer) &&
      RESOLVE_EXTENSION(zexDriverReleaseImportedPointer) &&
      RESOLVE_EXTENSION(zexDriverGetHostPointerBaseAddress)) {
    olm_ze.bare_handle = bare;
    return;
  }
  olm_ze.zexDriverImportExternalPointer = NULL;
  olm_ze.zexDriverReleaseImportedPointer = NULL;
}

static ol_plugin_status_t list_drivers(void *loader, ze_driver_handle_t *drivers, uint32_t *count) {
  ze_result_t (*init_drivers)(uint32_t *, ze_driver_handle_t *, init_request_t *);
  init_request_t request = {.stype = INIT_REQUEST_STYPE, .flags = INIT_REQUEST_GPU};
  *count = 0;
  if (resolve(loader, "zeInitDrivers", &init_drivers) &&
      init_drivers(count, NULL, &request) == ZE_RESULT_SUCCESS && olm_ze_limit(count, MAX_DRIVERS))
    return olm_ze_check(init_drivers(count, drivers, &request), "zeInitDrivers");

  /* The deprecated pair is all that an old driver answers to, under a new loader too. */
  ze_result_t result = olm_ze.zeInit(ZE_INIT_FLAG_GPU_ONLY);
  if (result)
    return olm_ze_check(result, "no Level Zero GPU driver started: zeInit");
  *count = 0;
  ol_plugin_status_t status = OLM_ZE_CALL(zeDriverGet, count, NULL);
  if (status || !olm_ze_limit(count, MAX_DRIVERS))
    return status;
  return OLM_ZE_CALL(zeDriverGet, count, drivers);
}

/* Memory and events cannot pass between drivers, so the plugin serves one. */
static ol_plugin_status_t choose_driver(void *loader) {
  ze_driver_handle_t drivers[MAX_DRIVERS] = {0};
  uint32_t count;
  ol_plugin_status_t status = list_drivers(loader, drivers, &count);
  if (status)
    return status;
  for (uint32_t i = 0; i < count; i++) {
    uint32_t devices = 0;
    if (olm_ze.zeDeviceGet(drivers[i], &devices, NULL) == ZE_RESULT_SUCCESS && devices > 0) {
      olm_ze.handle = drivers[i];
      return OLM_ZE_CALL(zeDriverGetApiVersion, olm_ze.handle, &olm_ze.api_version);
    }
  }
  return olm_ze.host->Fail(OL_ERRC_NOT_FOUND, "no Level Zero driver has a device");
}

/* Intel's driver opens libraries with RTLD_DEEPBIND as it starts, even with no GPU present, and
 * these sanitizers end a process that does. */
static bool start_may_be_fatal(void) {
  bool sanitized = dlsym(RTLD_DEFAULT, "__asan_init") || dlsym(RTLD_DEFAULT, "__tsan_init") ||
                   dlsym(RTLD_DEFAULT, "__msan_init");
  bool disarmed = getenv("NEOReadDebugKeys") && getenv("DisableDeepBind");
  return sanitized && !disarmed && !getenv("ZE_ENABLE_ALT_DRIVERS");
}

ol_plugin_status_t olm_ze_driver_open(const ol_plugin_host_t *host) {
  olm_ze = (olm_ze_driver_t){.host = host};
  /* Never closed: Level Zero has no call that shuts a driver down. */
  void *loader = dlopen(LOADER_NAME, RTLD_NOW | RTLD_LOCAL);
  if (!loader)
    return host->Fail(OL_ERRC_NOT_FOUND, "no Level Zero loader: %s", dlerror());
  if (start_may_be_fatal())
    return host->Fail(
        OL_ERRC_UNSUPPORTED,
        "under a sanitizer Intel's driver needs NEOReadDebugKeys=1 DisableDeepBind=1");
  ol_plugin_status_t status = resolve_core_calls(loader);
  if (!status)
    status = choose_driver(loader);
  if (status)
    return status;
  resolve_newer_calls(loader);
  resolve_pinning(loader);
  olm_ze.relaxes_limits = lists_extension(ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME);
  /* Not the driver's default context, which crashes a loader that wraps handles. */
  ze_context_desc_t description = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
  return OLM_ZE_CALL(zeContextCreate, olm_ze.handle, &description, &olm_ze.context);
}

void olm_ze_driver_close(void) {
  olm_ze.zeContextDestroy(olm_ze.context);
}
