#include "program.h"

#include "image.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LOG_SIZE 400

static cuda_image_report_t check_image(const cuda_device_t *device, const void *image,
                                       size_t size) {
  unsigned major = cuda_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  unsigned minor = cuda_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  return cuda_image_check(image, size, major * 10 + minor);
}

bool cuda_is_valid_image(void *device, const void *image, size_t size) {
  return check_image(device, image, size).fault == NULL;
}

static ol_plugin_status_t load_module(cuda_device_t *device, const char *image, CUmodule *module) {
  char log[LOG_SIZE] = "";
  CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void *values[] = {log, (void *)(sizeof log - 1)};
  CUresult result =
      CUDA_CALL_RELAXED(device, cu.ModuleLoadDataEx(module, image, 2, options, values));
  if (result == CUDA_SUCCESS)
    return OL_ERRC_SUCCESS;
  char what[LOG_SIZE + sizeof "cuModuleLoadDataEx ()"];
  (void)snprintf(what, sizeof what, log[0] ? "cuModuleLoadDataEx (%s)" : "cuModuleLoadDataEx", log);
  return cuda_fail(result, what);
}

static ol_plugin_status_t discard(cuda_device_t *device, cuda_program_t *program) {
  CUresult result = CUDA_SUCCESS;
  if (program->module)
    result = CUDA_CALL_RELAXED(device, cu.ModuleUnload(program->module));
  if (program->calls.constructors.list)
    (void)CUDA_CALL_RELAXED(device, cu.MemFree(program->calls.constructors.list));
  if (program->calls.destructors.list)
    (void)CUDA_CALL_RELAXED(device, cu.MemFree(program->calls.destructors.list));
  for (cuda_kernel_t *kernel = program->kernels, *next; kernel; kernel = next) {
    next = kernel->next;
    free(kernel);
  }
  free(program);
  return cuda_check_release(result, "cuModuleUnload");
}

ol_plugin_status_t cuda_load_program(void *device, const void *image, size_t size, void **program) {
  cuda_image_report_t report = check_image(device, image, size);
  if (report.fault)
    return cuda_host->Fail(OL_ERRC_INVALID_BINARY, "the image cannot be loaded: %s", report.fault);

  /* The driver wants the image aligned, and PTX to end with a NUL. */
  char *copy = malloc(size + 1);
  cuda_program_t *made = calloc(1, sizeof *made);
  if (!copy || !made) {
    free(copy);
    free(made);
    return cuda_fail_no_host_memory();
  }
  memcpy(copy, image, size);
  copy[size] = '\0';

  CUmodule module = NULL;
  ol_plugin_status_t status = load_module(device, copy, &module);
  if (status == OL_ERRC_SUCCESS) {
    made->module = module;
    status = cuda_construct(device, made->module, copy, size, report.compressed, &made->calls);
  }
  free(copy);
  if (status == OL_ERRC_SUCCESS)
    *program = made;
  else
    discard(device, made);
  return status;
}

ol_plugin_status_t cuda_unload_program(void *device, void *program) {
  ol_plugin_status_t destructed = cuda_destruct(device, &((cuda_program_t *)program)->calls);
  ol_plugin_status_t discarded = discard(device, program);
  return discarded != OL_ERRC_SUCCESS ? discarded : destructed;
}

ol_plugin_status_t cuda_get_global(void *device, void *program, const char *name, void **address,
                                   size_t *size) {
  CUmodule module = ((cuda_program_t *)program)->module;
  CUdeviceptr start = 0;
  size_t bytes = 0;
  CUresult result = CUDA_CALL_RELAXED(device, cu.ModuleGetGlobal(&start, &bytes, module, name));
  /* The second is the driver's answer for a kernel's name. */
  if (result == CUDA_ERROR_NOT_FOUND || result == CUDA_ERROR_INVALID_VALUE)
    return cuda_host->Fail(OL_ERRC_NOT_FOUND, "the program has no global variable %s", name);
  if (result != CUDA_SUCCESS)
    return cuda_fail(result, "cuModuleGetGlobal");
  *address = cuda_pointer(start);
  *size = bytes;
  return OL_ERRC_SUCCESS;
}
