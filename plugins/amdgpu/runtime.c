#include "runtime.h"

#include <dlfcn.h>
#include <string.h>

#define LIBRARY "libhsa-runtime64.so.1"

olm_hsa_t olm_hsa;
const ol_plugin_host_t *olm_hsa_host;

typedef struct entry_t {
  const char *name;
  void *slot;
  bool required;
} entry_t;

#define REQUIRED_ENTRY(name) {"hsa_" #name, &olm_hsa.name, true},
#define OPTIONAL_ENTRY(name) {"hsa_" #name, &olm_hsa.name, false},

static const entry_t entries[] = {OLM_HSA_REQUIRED(REQUIRED_ENTRY)
                                      OLM_HSA_OPTIONAL(OPTIONAL_ENTRY)};

static ol_plugin_status_t resolve(void *library) {
  for (size_t i = 0; i < sizeof entries / sizeof *entries; i++) {
    void *function = dlsym(library, entries[i].name);
    if (!function && entries[i].required)
      return olm_hsa_host->Fail(OL_ERRC_UNSUPPORTED, LIBRARY " lacks %s", entries[i].name);
    memcpy(entries[i].slot, (const void *)&function, sizeof function);
  }
  return OL_ERRC_SUCCESS;
}

ol_plugin_status_t olm_hsa_open(const ol_plugin_host_t *host) {
  olm_hsa_host = host;
  /* The runtime is never unloaded: it keeps state in static objects past hsa_shut_down. */
  const int mode = RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE;
  void *library = dlopen(LIBRARY, mode);
  if (!library) {
    /* AMD's own packages are off the library path. */
    ol_plugin_status_t missing = host->Fail(OL_ERRC_NOT_FOUND, "%s", dlerror());
    library = dlopen("/opt/rocm/lib/" LIBRARY, mode);
    if (!library)
      return missing;
  }
  ol_plugin_status_t status = resolve(library);
  dlclose(library);
  if (status)
    return status;

  hsa_status_t result = olm_hsa.init();
  if (result == HSA_STATUS_ERROR_OUT_OF_RESOURCES) /* its answer to every failure to start */
    return host->Fail(OL_ERRC_NOT_FOUND,
                      "hsa_init failed with 0x%x: no AMD GPU, or no access to /dev/kfd", result);
  return olm_hsa_check("hsa_init", result);
}

const char *olm_hsa_describe(hsa_status_t status) {
  const char *text = NULL;
  return olm_hsa.status_string(status, &text) == HSA_STATUS_SUCCESS ? text : "unknown status";
}

ol_plugin_status_t olm_hsa_check(const char *call, hsa_status_t status) {
  if (status == HSA_STATUS_SUCCESS)
    return OL_ERRC_SUCCESS;
  return olm_hsa_host->Fail(status == HSA_STATUS_ERROR_OUT_OF_RESOURCES ? OL_ERRC_OUT_OF_RESOURCES
                                                                        : OL_ERRC_BACKEND_FAILURE,
                            "%s failed with 0x%x (%s)", call, status, olm_hsa_describe(status));
}
