#include "host.h"

#include "program.h"

#include <string.h>

const ol_plugin_host_t *olm_host;

static ol_plugin_status_t start(const ol_plugin_host_t *host, uint32_t *count) {
  olm_host = host;
  *count = 1;
  return OL_ERRC_SUCCESS;
}

static void stop(void) {
  olm_host = NULL;
}

/* No device reads this memory, so all three kinds are pages that cost nothing until touched. */
static ol_plugin_status_t allocate(void *device, ol_alloc_type_t type, size_t size,
                                   size_t alignment, void **address) {
  (void)device;
  (void)type;
  return olm_host->MapPages(size, alignment, false, address);
}

static ol_plugin_status_t release(void *device, ol_alloc_type_t type, void *address, size_t size) {
  (void)device;
  (void)type;
  olm_host->UnmapPages(address, size);
  return OL_ERRC_SUCCESS;
}

static ol_plugin_status_t copy(void *device, void *queue, const ol_plugin_copy_t *request) {
  (void)device;
  (void)queue;
  for (size_t row = 0; row < request->Height; row++)
    memmove((char *)request->Dst + row * request->DstPitch,
            (const char *)request->Src + row * request->SrcPitch, request->Width);
  return OL_ERRC_SUCCESS;
}

static ol_plugin_status_t load_program(void *device, const void *image, size_t size,
                                       void **program) {
  (void)device;
  return olm_host_load_program(olm_host, image, size, program);
}

static ol_plugin_status_t get_best_group_size(void *device, void *kernel, size_t shared_bytes,
                                              size_t *group_size) {
  (void)device, (void)kernel, (void)shared_bytes;
  *group_size = 1;
  return OL_ERRC_SUCCESS;
}

static ol_plugin_status_t launch(void *device, void *queue, const ol_plugin_launch_t *request) {
  (void)device, (void)queue;
  olm_host_run_kernel(request->Kernel, request->Args, request->Shape);
  return OL_ERRC_SUCCESS;
}

const ol_plugin_t *olPluginGetTable(void) {
  static const ol_plugin_t table = {
      .Size = sizeof table,
      .Version = OL_PLUGIN_VERSION,
      .Name = "Host",
      .Vendor = "olmem",
      .Backend = OL_PLATFORM_BACKEND_HOST,
      .Start = start,
      .Stop = stop,
      .GetDevice = olm_host_describe,
      .Allocate = allocate,
      .Release = release,
      .Copy = copy,
      .Register = olm_host_lock,
      .Unregister = olm_host_unlock,
      .IsValidImage = olm_host_is_valid_image,
      .LoadProgram = load_program,
      .UnloadProgram = olm_host_unload_program,
      .GetGlobal = olm_host_get_global,
      .GetKernel = olm_host_get_kernel,
      .GetBestGroupSize = get_best_group_size,
      .GetResidentGroups = olm_host_get_resident_groups,
      .Launch = launch,
  };
  return &table;
}
