#include "program.h"

#include "kernel.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Without the first, Intel's compiler keeps no symbols of variables. Without the second, a kernel
 * reaches only 4 GiB of a block. */
#define KEEP_GLOBALS "-ze-take-global-address"
#define REACH_FAR "-ze-opt-greater-than-4GB-buffer-required"

typedef struct program {
  ze_module_handle_t module; /* constant, as is the next */
  olm_ze_spirv_t spirv;
  _Atomic(olm_ze_kernel_t *) kernels; /* sequentially consistent; read only to unload */
} program_t;

static ol_plugin_status_t inspect(const olm_ze_device_t *device, olm_ze_image_t image,
                                  olm_ze_spirv_t *spirv) {
  if (!device->module.spirvVersionSupported && !image.is_native && !image.fault)
    image.fault = "the device takes no SPIR-V";
  if (image.fault)
    return olm_ze.host->Fail(OL_ERRC_INVALID_BINARY, "the image cannot be loaded: %s", image.fault);
  return image.spirv.size > 0 ? olm_ze_spirv_read(image.spirv, spirv) : OL_ERRC_SUCCESS;
}

bool olm_ze_program_is_valid(void *device, const void *image, size_t size) {
  olm_ze_spirv_t spirv = {0};
  bool valid = inspect(device, olm_ze_image_open(image, size), &spirv) == OL_ERRC_SUCCESS;
  olm_ze_spirv_clear(&spirv);
  return valid;
}

/* The driver gives its log whole or not at all. */
static ol_plugin_status_t report_build(ze_result_t result, ze_module_build_log_handle_t log) {
  size_t size = 0;
  char *text = NULL;
  if (log && !olm_ze.zeModuleBuildLogGetString(log, &size, NULL) && (text = calloc(size + 1, 1)))
    olm_ze.zeModuleBuildLogGetString(log, &size, text);
  char what[400] = "zeModuleCreate";
  if (text && text[0])
    (void)snprintf(what, sizeof what, "zeModuleCreate (%.380s)", text);
  free(text);
  return olm_ze_check(result, what);
}

static ol_plugin_status_t build(const olm_ze_device_t *device, const void *image, size_t size,
                                bool is_native, ze_module_handle_t *module) {
  /* The driver reads the image as aligned words. */
  void *copy = malloc(size);
  if (!copy)
    return olm_ze_out_of_host_memory();
  char options[sizeof KEEP_GLOBALS + sizeof REACH_FAR];
  (void)snprintf(options, sizeof options, "%s %s",
                 olm_ze_device_is_intel(device) ? KEEP_GLOBALS : "",
                 olm_ze.relaxes_limits ? REACH_FAR : "");
  ze_module_desc_t description = {.stype = ZE_STRUCTURE_TYPE_MODULE_DESC,
                                  .format = is_native ? ZE_MODULE_FORMAT_NATIVE
                                                      : ZE_MODULE_FORMAT_IL_SPIRV,
                                  .inputSize = size,
                                  .pInputModule = memcpy(copy, image, size),
                                  .pBuildFlags = is_native ? "" : options};
  ze_module_build_log_handle_t log = NULL;
  ze_result_t result =
      olm_ze.zeModuleCreate(olm_ze.context, device->handle, &description, module, &log);
  ol_plugin_status_t status = result ? report_build(result, log) : OL_ERRC_SUCCESS;
  if (log)
    olm_ze.zeModuleBuildLogDestroy(log);
  free(copy);
  return status;
}

ol_plugin_status_t olm_ze_program_load(void *device, const void *image, size_t size,
                                       void **program) {
  program_t *made = calloc(1, sizeof *made);
  if (!made)
    return olm_ze_out_of_host_memory();
  olm_ze_image_t opened = olm_ze_image_open(image, size);
  ol_plugin_status_t status = inspect(device, opened, &made->spirv);
  if (!status && made->spirv.has_constructors)
    status = olm_ze.host->Fail(OL_ERRC_UNSUPPORTED, "the program has device constructors or "
                                                    "destructors, which Level Zero does not run");
  if (!status)
    status = build(device, image, size, opened.is_native, &made->module);
  if (status) {
    olm_ze_spirv_clear(&made->spirv);
    free(made);
    return status;
  }
  *program = made;
  return OL_ERRC_SUCCESS;
}

ol_plugin_status_t olm_ze_program_unload(void *device, void *handle) {
  (void)device;
  program_t *program = handle;
  for (olm_ze_kernel_t *kernel = program->kernels, *next; kernel; kernel = next) {
    next = kernel->next;
    olm_ze_kernel_destroy(kernel);
  }
  ze_result_t result = olm_ze.zeModuleDestroy(program->module);
  olm_ze_spirv_clear(&program->spirv);
  free(program);
  return olm_ze_check_release(result, "zeModuleDestroy");
}

ol_plugin_status_t olm_ze_program_get_global(void *device, void *program, const char *name,
                                             void **address, size_t *size) {
  (void)device;
  ze_result_t result =
      olm_ze.zeModuleGetGlobalPointer(((program_t *)program)->module, name, size, address);
  /* The second is the answer of Intel's older drivers. */
  if (result == ZE_RESULT_ERROR_INVALID_GLOBAL_NAME || result == ZE_RESULT_ERROR_INVALID_ARGUMENT)
    return olm_ze.host->Fail(OL_ERRC_NOT_FOUND, "the program has no global variable %s", name);
  return olm_ze_check(result, "zeModuleGetGlobalPointer");
}

ol_plugin_status_t olm_ze_program_get_kernel(void *device, void *handle, const char *name,
                                             void **kernel) {
  (void)device;
  program_t *program = handle;
  const olm_ze_signature_t *signature = program->spirv.kernels;
  while (signature && strcmp(signature->name, name) != 0)
    signature = signature->next;
  olm_ze_kernel_t *made = NULL;
  ol_plugin_status_t status = olm_ze_kernel_create(program->module, name, signature, &made);
  if (made) {
    made->next = atomic_exchange(&program->kernels, made);
    *kernel = made;
  }
  return status;
}
