/* Loading code objects, and finding their symbols. */
#include "amdgpu.h"
#include "metadata.h"

#include <stdlib.h>
#include <string.h>

typedef struct program_t {
  void *image; /* a copy: the runtime and its debugger point into it until it is unloaded */
  size_t size;
  olm_amdgpu_metadata_t metadata;
  hsa_code_object_reader_t reader;
  hsa_executable_t executable;
} program_t;

static ol_plugin_status_t discard(program_t *program) {
  ol_plugin_status_t status = OL_ERRC_SUCCESS;
  if (program->executable.handle)
    status = OLM_HSA_CALL(executable_destroy, program->executable);
  if (program->reader.handle)
    olm_hsa.code_object_reader_destroy(program->reader);
  olm_amdgpu_metadata_free(&program->metadata);
  free(program->image);
  free(program);
  return status;
}

/* ---- Checking ---- */

typedef struct target_search_t {
  const char *wanted;
  char first[OL_PLUGIN_TEXT_SIZE]; /* the GPU's own; any others are generic */
} target_search_t;

/* A target is a processor and its features, as in gfx90a:sramecc+:xnack-. An image that leaves a
 * feature out runs with it on or off. */
static bool runs_on(const char *wanted, const char *offered) {
  size_t length = strcspn(wanted, ":");
  if (length != strcspn(offered, ":") || strncmp(wanted, offered, length) != 0)
    return false;
  for (const char *feature = wanted + length; *feature; feature += length) {
    length = 1 + strcspn(feature + 1, ":");
    if (!memmem(offered, strlen(offered), feature, length))
      return false;
  }
  return true;
}

static hsa_status_t try_target(hsa_isa_t isa, void *data) {
  target_search_t *search = data;
  char name[sizeof search->first] = "";
  uint32_t length = 0;
  if (olm_hsa.isa_get_info_alt(isa, HSA_ISA_INFO_NAME_LENGTH, &length) || length >= sizeof name ||
      olm_hsa.isa_get_info_alt(isa, HSA_ISA_INFO_NAME, name))
    return HSA_STATUS_SUCCESS;
  if (!search->first[0])
    memcpy(search->first, name, sizeof name);
  return runs_on(search->wanted, name) ? HSA_STATUS_INFO_BREAK : HSA_STATUS_SUCCESS;
}

/* Does not touch the GPU. */
static ol_plugin_status_t read_image(const olm_amdgpu_t *gpu, const void *image, size_t size,
                                     program_t *program) {
  program->image = malloc(size ? size : 1);
  if (!program->image)
    return olm_amdgpu_out_of_host_memory();
  memcpy(program->image, image, size);
  program->size = size;
  olm_amdgpu_span_t notes;
  const char *fault = olm_amdgpu_image_check(program->image, size, &notes);
  if (fault)
    return olm_hsa_host->Fail(OL_ERRC_INVALID_BINARY, "the image cannot be loaded: %s", fault);
  ol_plugin_status_t status = olm_amdgpu_metadata_read(notes, &program->metadata);
  if (status)
    return status;
  target_search_t search = {.wanted = program->metadata.target};
  if (olm_hsa.agent_iterate_isas(gpu->agent, try_target, &search) != HSA_STATUS_INFO_BREAK)
    return olm_hsa_host->Fail(OL_ERRC_INVALID_BINARY, "the image is for %s, and the GPU is %s",
                              search.wanted, search.first);
  return OL_ERRC_SUCCESS;
}

bool olm_amdgpu_is_valid_image(void *device, const void *image, size_t size) {
  program_t *program = calloc(1, sizeof *program);
  if (!program)
    return false;
  bool is_valid = read_image(device, image, size, program) == OL_ERRC_SUCCESS;
  discard(program);
  return is_valid;
}

/* ---- Loading ---- */

static bool find_symbol(const olm_amdgpu_t *gpu, const program_t *program, const char *name,
                        hsa_symbol_kind_t wanted, hsa_executable_symbol_t *symbol) {
  hsa_symbol_kind_t kind;
  return !olm_hsa.executable_get_symbol_by_name(program->executable, name, &gpu->agent, symbol) &&
         !olm_hsa.executable_symbol_get_info(*symbol, HSA_EXECUTABLE_SYMBOL_INFO_TYPE, &kind) &&
         kind == wanted;
}

/* The descriptor gives some sizes again, and it is what the hardware goes by. */
static bool raise_size(hsa_executable_symbol_t symbol, hsa_executable_symbol_info_t attribute,
                       uint32_t *size) {
  uint32_t described = 0;
  if (olm_hsa.executable_symbol_get_info(symbol, attribute, &described) ||
      described > OLM_AMDGPU_LARGEST_SIZE)
    return false;
  if (described > *size)
    *size = described;
  return true;
}

static ol_plugin_status_t find_descriptor(const olm_amdgpu_t *gpu, const program_t *program,
                                          olm_amdgpu_kernel_t *kernel) {
  hsa_executable_symbol_t symbol;
  if (!find_symbol(gpu, program, kernel->symbol, HSA_SYMBOL_KIND_KERNEL, &symbol))
    return OL_ERRC_SUCCESS; /* it is hidden, or the linker has dropped it */
  if (!raise_size(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_SIZE,
                  &kernel->block_size) ||
      !raise_size(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE,
                  &kernel->local_size) ||
      !raise_size(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE,
                  &kernel->private_size))
    return olm_hsa_host->Fail(OL_ERRC_INVALID_BINARY, "the kernel descriptor %s is damaged",
                              kernel->symbol);
  return OLM_HSA_CALL(executable_symbol_get_info, symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT,
                      &kernel->descriptor);
}

static ol_plugin_status_t load(const olm_amdgpu_t *gpu, program_t *program) {
  olm_amdgpu_image_lower_version(program->image);
  ol_plugin_status_t status = OLM_HSA_CALL(code_object_reader_create_from_memory, program->image,
                                           program->size, &program->reader);
  if (!status)
    status = OLM_HSA_CALL(executable_create_alt, HSA_PROFILE_FULL,
                          HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, NULL, &program->executable);
  if (status)
    return status;
  hsa_status_t result = olm_hsa.executable_load_agent_code_object(program->executable, gpu->agent,
                                                                  program->reader, NULL, NULL);
  if (result && result != HSA_STATUS_ERROR_OUT_OF_RESOURCES)
    return olm_hsa_host->Fail(OL_ERRC_INVALID_BINARY,
                              "the runtime's loader refused the image with 0x%x (%s)", result,
                              olm_hsa_describe(result));
  status = olm_hsa_check("hsa_executable_load_agent_code_object", result);
  if (!status)
    status = OLM_HSA_CALL(executable_freeze, program->executable, NULL);
  for (size_t i = 0; i < program->metadata.kernel_count && !status; i++)
    status = find_descriptor(gpu, program, &program->metadata.kernels[i]);
  return status;
}

/* The compiler makes one kernel that calls all constructors in order, and one for destructors. */
static ol_plugin_status_t run_kernels(olm_amdgpu_t *gpu, const program_t *program,
                                      olm_amdgpu_role_t role) {
  static const ol_kernel_launch_size_args_t one_item = {
      .Dimensions = 1, .NumGroups = {1, 1, 1}, .GroupSize = {1, 1, 1}};
  ol_plugin_status_t status = OL_ERRC_SUCCESS;
  for (size_t i = 0; i < program->metadata.kernel_count && !status; i++) {
    olm_amdgpu_kernel_t *kernel = &program->metadata.kernels[i];
    const ol_plugin_launch_t launch = {.Size = sizeof launch, .Kernel = kernel, .Shape = &one_item};
    if (kernel->role == role && kernel->descriptor)
      status = olm_amdgpu_launch(gpu, NULL, &launch);
  }
  return status;
}

ol_plugin_status_t olm_amdgpu_load_program(void *device, const void *image, size_t size,
                                           void **program) {
  program_t *made = calloc(1, sizeof *made);
  if (!made)
    return olm_amdgpu_out_of_host_memory();
  ol_plugin_status_t status = read_image(device, image, size, made);
  if (!status)
    status = load(device, made);
  if (!status)
    status = run_kernels(device, made, OLM_AMDGPU_CONSTRUCTOR);
  if (status)
    discard(made);
  else
    *program = made;
  return status;
}

ol_plugin_status_t olm_amdgpu_unload_program(void *device, void *program) {
  ol_plugin_status_t destructed = run_kernels(device, program, OLM_AMDGPU_DESTRUCTOR);
  ol_plugin_status_t discarded = discard(program);
  return discarded ? discarded : destructed;
}

/* ---- Symbols ---- */

ol_plugin_status_t olm_amdgpu_get_global(void *device, void *program, const char *name,
                                         void **address, size_t *size) {
  hsa_executable_symbol_t symbol;
  if (!find_symbol(device, program, name, HSA_SYMBOL_KIND_VARIABLE, &symbol))
    return olm_hsa_host->Fail(OL_ERRC_NOT_FOUND, "the program has no global variable %s", name);
  uint64_t start = 0;
  uint32_t bytes = 0;
  ol_plugin_status_t status = OLM_HSA_CALL(executable_symbol_get_info, symbol,
                                           HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS, &start);
  if (!status)
    status = OLM_HSA_CALL(executable_symbol_get_info, symbol,
                          HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SIZE, &bytes);
  if (status)
    return status;
  *address = (void *)(uintptr_t)start;
  *size = bytes;
  return OL_ERRC_SUCCESS;
}

ol_plugin_status_t olm_amdgpu_get_kernel(void *device, void *program, const char *name,
                                         void **kernel) {
  (void)device;
  const olm_amdgpu_metadata_t *metadata = &((program_t *)program)->metadata;
  size_t length = strlen(name);
  for (size_t i = 0; i < metadata->kernel_count; i++) {
    olm_amdgpu_kernel_t *candidate = &metadata->kernels[i];
    if (candidate->descriptor && strncmp(candidate->symbol, name, length) == 0 &&
        strcmp(candidate->symbol + length, ".kd") == 0) {
      *kernel = candidate;
      return OL_ERRC_SUCCESS;
    }
  }
  return olm_hsa_host->Fail(OL_ERRC_NOT_FOUND, "the program has no kernel %s", name);
}
