#include "driver.h"

#include <dlfcn.h>
#include <string.h>

#define DRIVER_NAME "libcuda.so.1"
#define OLDEST_VERSION 12000

cuda_driver_t cu;
const ol_plugin_host_t *cuda_host;

static const struct entry {
  const char *symbol;
  void *slot;
} entries[] = {
#define CUDA_LIST_ENTRY(name, suffix, version) {"cu" #name suffix, (void *)&cu.name},
    CUDA_ENTRIES(CUDA_LIST_ENTRY)
#undef CUDA_LIST_ENTRY
};

/* Under `olmem run` the library is an interposer, whose hooks call olmem. It offers a way past
 * them. */
static bool find_entry(void *library, const char *symbol, void *slot) {
  void *(*find_past_hooks)(const char *) =
      (void *(*)(const char *))dlsym(library, "olmem_run_find");
  void *function = find_past_hooks ? find_past_hooks(symbol) : dlsym(library, symbol);
  memcpy(slot, (const void *)&function, sizeof function);
  return function != NULL;
}

/* Returns the first needed symbol that the driver lacks, or null. */
static const char *find_entries(void *library) {
  for (size_t i = 0; i < sizeof entries / sizeof entries[0]; i++)
    if (!find_entry(library, entries[i].symbol, entries[i].slot))
      return entries[i].symbol;
  find_entry(library, "cuFuncGetParamInfo", (void *)&cu.FuncGetParamInfo);
  return NULL;
}

ol_plugin_status_t cuda_driver_open(const ol_plugin_host_t *host) {
  cuda_host = host;
  /* The driver runs threads and exit handlers of its own, so it is never unloaded. */
  void *library = dlopen(DRIVER_NAME, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (!library)
    return host->Fail(OL_ERRC_NOT_FOUND, "no NVIDIA driver: %s", dlerror());
  const char *missing = find_entries(library);
  dlclose(library);
  if (missing)
    return host->Fail(OL_ERRC_UNSUPPORTED, DRIVER_NAME " lacks %s; CUDA 12.0 or later is needed",
                      missing);

  CUresult result = cu.Init(0);
  if (result != CUDA_SUCCESS)
    return cuda_fail(result, "cuInit");
  result = cu.DriverGetVersion(&cu.version);
  if (result != CUDA_SUCCESS)
    return cuda_fail(result, "cuDriverGetVersion");
  if (cu.version < OLDEST_VERSION)
    return host->Fail(OL_ERRC_UNSUPPORTED, "the driver is for CUDA %d.%d; 12.0 or later is needed",
                      cu.version / 1000, cu.version % 1000 / 10);
  return OL_ERRC_SUCCESS;
}

bool cuda_is_lost(CUresult result) {
  /* Codes that the headers of CUDA 12.0 do not name. */
  enum { CONTAINED = 226, TENSOR_MEMORY_LEAK = 721 };
  switch ((int)result) {
  case CUDA_ERROR_DEINITIALIZED:
  case CUDA_ERROR_CONTEXT_IS_DESTROYED:
  case CUDA_ERROR_ECC_UNCORRECTABLE:
  case CUDA_ERROR_ILLEGAL_ADDRESS:
  case CUDA_ERROR_LAUNCH_TIMEOUT:
  case CUDA_ERROR_ASSERT:
  case CUDA_ERROR_HARDWARE_STACK_ERROR:
  case CUDA_ERROR_ILLEGAL_INSTRUCTION:
  case CUDA_ERROR_MISALIGNED_ADDRESS:
  case CUDA_ERROR_INVALID_ADDRESS_SPACE:
  case CUDA_ERROR_INVALID_PC:
  case CUDA_ERROR_LAUNCH_FAILED:
  case CUDA_ERROR_MPS_CLIENT_TERMINATED:
  case CUDA_ERROR_EXTERNAL_DEVICE:
  case CONTAINED:
  case TENSOR_MEMORY_LEAK:
    return true;
  default:
    return false;
  }
}

static ol_plugin_status_t status_of(CUresult result) {
  if (cuda_is_lost(result))
    return OL_PLUGIN_DEVICE_LOST;
  switch (result) {
  case CUDA_ERROR_OUT_OF_MEMORY:
  case CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES:
  case CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE:
    return OL_ERRC_OUT_OF_RESOURCES;
  case CUDA_ERROR_INVALID_VALUE:
  case CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED:
  case CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED:
    return OL_ERRC_INVALID_ARGUMENT;
  case CUDA_ERROR_NOT_SUPPORTED:
  case CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED:
  case CUDA_ERROR_STREAM_CAPTURE_IMPLICIT:
    return OL_ERRC_UNSUPPORTED;
  case CUDA_ERROR_INVALID_IMAGE:
  case CUDA_ERROR_INVALID_PTX:
  case CUDA_ERROR_INVALID_SOURCE:
  case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
  case CUDA_ERROR_NO_BINARY_FOR_GPU:
    return OL_ERRC_INVALID_BINARY;
  case CUDA_ERROR_NOT_FOUND:
    return OL_ERRC_NOT_FOUND;
  default:
    return OL_ERRC_BACKEND_FAILURE;
  }
}

ol_plugin_status_t cuda_fail(CUresult result, const char *what) {
  const char *name = NULL;
  if (cu.GetErrorName(result, &name) != CUDA_SUCCESS || !name)
    name = result == CUDA_ERROR_STUB_LIBRARY ? "CUDA_ERROR_STUB_LIBRARY" : "a CUDA error";
  return cuda_host->Fail(status_of(result), "%s failed with %s (%d)", what, name, (int)result);
}

ol_plugin_status_t cuda_fail_no_host_memory(void) {
  return cuda_host->Fail(OL_ERRC_OUT_OF_RESOURCES, "out of host memory");
}
