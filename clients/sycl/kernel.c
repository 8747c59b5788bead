#include "kernel.h"

#include "device.h"

#include <stdlib.h>
#include <string.h>

/* ---- Life ---- */

static ol_result_t find_entry(ur_kernel_handle_t kernel, ur_device_handle_t device) {
  const olm_ur_build_t *build = &kernel->program->builds[device->index];
  olm_ur_entry_t *entry = &kernel->entries[device->index];
  if (!build->loaded)
    return OL_SUCCESS;
  olm_ur_spirv_required_group(build->image, kernel->name, entry->required_group);
  const olm_ur_note_t *note =
      olm_ur_program_note(kernel->program, kernel->name, "reqd_work_group_size");
  if (note && note->size <= sizeof entry->required_group) {
    entry->required_group[1] = entry->required_group[2] = 1;
    memcpy(entry->required_group, note->value, note->size);
  }
  ol_result_t error =
      olGetSymbol(build->loaded, kernel->name, OL_SYMBOL_KIND_KERNEL, &entry->symbol);
  return error ? error
               : olCalculateOptimalOccupancy(device->handle, entry->symbol, 0,
                                             &entry->best_group_size);
}

ur_result_t urKernelCreate(ur_program_handle_t program, const char *name,
                           ur_kernel_handle_t *made) {
  ur_platform_handle_t platform = program->context->platform;
  ur_kernel_handle_t kernel =
      olm_ur_object_create(sizeof *kernel + platform->device_count * sizeof *kernel->entries);
  if (!kernel)
    return UR_RESULT_ERROR_OUT_OF_HOST_MEMORY;
  urProgramRetain(program);
  kernel->program = program;
  kernel->name = strdup(name);
  ur_result_t result = kernel->name ? UR_RESULT_SUCCESS : UR_RESULT_ERROR_OUT_OF_HOST_MEMORY;
  for (uint32_t i = 0; !result && i < platform->device_count; i++)
    result = olm_ur_check(find_entry(kernel, &platform->devices[i]));
  if (result)
    urKernelRelease(kernel);
  else
    *made = kernel;
  return result;
}

ur_result_t urKernelRetain(ur_kernel_handle_t kernel) {
  return olm_ur_retain(&kernel->object);
}

ur_result_t urKernelRelease(ur_kernel_handle_t kernel) {
  if (!olm_ur_release(&kernel->object))
    return UR_RESULT_SUCCESS;
  for (uint32_t i = 0; i < kernel->argument_count; i++)
    free(kernel->arguments[i].value);
  free(kernel->arguments);
  free(kernel->name);
  urProgramRelease(kernel->program);
  free(kernel);
  return UR_RESULT_SUCCESS;
}

/* ---- Arguments ---- */

static ur_result_t find_argument(ur_kernel_handle_t kernel, uint32_t index,
                                 olm_ur_argument_t **argument) {
  if (index >= OLM_UR_MAX_ARGUMENTS)
    return UR_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX;
  if (index >= kernel->argument_count) {
    olm_ur_argument_t *grown = reallocarray(kernel->arguments, index + 1, sizeof *grown);
    if (!grown)
      return UR_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    kernel->arguments = grown;
    while (kernel->argument_count <= index)
      grown[kernel->argument_count++] = (olm_ur_argument_t){0};
  }
  *argument = &kernel->arguments[index];
  return UR_RESULT_SUCCESS;
}

ur_result_t urKernelSetArgValue(ur_kernel_handle_t kernel, uint32_t index, size_t size,
                                const ur_kernel_arg_value_properties_t *, const void *value) {
  olm_ur_argument_t *argument;
  ur_result_t result = find_argument(kernel, index, &argument);
  if (result)
    return result;
  if (size > argument->capacity) {
    void *grown = realloc(argument->value, size);
    if (!grown)
      return UR_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    argument->value = grown;
    argument->capacity = size;
  }
  argument->kind = OLM_UR_VALUE;
  argument->size = size;
  memcpy(argument->value, value, size);
  return UR_RESULT_SUCCESS;
}

ur_result_t urKernelSetArgPointer(ur_kernel_handle_t kernel, uint32_t index,
                                  const ur_kernel_arg_pointer_properties_t *, const void *pointer) {
  return urKernelSetArgValue(kernel, index, sizeof pointer, NULL, &pointer);
}

ur_result_t urKernelSetArgLocal(ur_kernel_handle_t kernel, uint32_t index, size_t size,
                                const ur_kernel_arg_local_properties_t *) {
  olm_ur_argument_t *argument;
  ur_result_t result = find_argument(kernel, index, &argument);
  if (result)
    return result;
  argument->kind = OLM_UR_LOCAL;
  argument->size = size;
  return UR_RESULT_SUCCESS;
}

ur_result_t urKernelSetArgMemObj(ur_kernel_handle_t kernel, uint32_t index,
                                 const ur_kernel_arg_mem_obj_properties_t *properties,
                                 ur_mem_handle_t buffer) {
  if (!buffer)
    return urKernelSetArgPointer(kernel, index, NULL, NULL);
  olm_ur_argument_t *argument;
  ur_result_t result = find_argument(kernel, index, &argument);
  if (result)
    return result;
  argument->kind = OLM_UR_BUFFER;
  argument->buffer = buffer;
  argument->writes = !properties || properties->memoryAccess != UR_MEM_FLAG_READ_ONLY;
  return UR_RESULT_SUCCESS;
}

/* olmem's kernels can always follow pointers, and the cache's setting is a hint. */
ur_result_t urKernelSetExecInfo(ur_kernel_handle_t, ur_kernel_exec_info_t, size_t,
                                const ur_kernel_exec_info_properties_t *, const void *) {
  return UR_RESULT_SUCCESS;
}

/* ---- Queries ---- */

ur_result_t urKernelGetInfo(ur_kernel_handle_t kernel, ur_kernel_info_t name, size_t capacity,
                            void *value, size_t *size) {
  olm_ur_query_t query = {capacity, value, size};
  switch (name) {
  case UR_KERNEL_INFO_FUNCTION_NAME:
    return olm_ur_answer_text(query, kernel->name);
  case UR_KERNEL_INFO_ATTRIBUTES:
    return olm_ur_answer_text(query, "");
  case UR_KERNEL_INFO_REFERENCE_COUNT:
    return OLM_UR_ANSWER(query, uint32_t, kernel->object.references);
  case UR_KERNEL_INFO_CONTEXT:
    return OLM_UR_ANSWER(query, ur_context_handle_t, kernel->program->context);
  case UR_KERNEL_INFO_PROGRAM:
    return OLM_UR_ANSWER(query, ur_program_handle_t, kernel->program);
  default:
    return UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION;
  }
}

ur_result_t urKernelGetGroupInfo(ur_kernel_handle_t kernel, ur_device_handle_t device,
                                 ur_kernel_group_info_t name, size_t capacity, void *value,
                                 size_t *size) {
  olm_ur_query_t query = {capacity, value, size};
  const olm_ur_entry_t *entry = &kernel->entries[device->index];
  const uint32_t *required = entry->required_group;
  uint32_t sub_group = olm_ur_sub_group_size(device);
  switch (name) {
  /* olmem does not tell the largest size that works, but its best is one that does. */
  case UR_KERNEL_GROUP_INFO_WORK_GROUP_SIZE:
    return OLM_UR_ANSWER(query, size_t, entry->best_group_size);
  case UR_KERNEL_GROUP_INFO_COMPILE_WORK_GROUP_SIZE:
    return OLM_UR_ANSWER(query, size_t, required[0], required[1], required[2]);
  case UR_KERNEL_GROUP_INFO_PREFERRED_WORK_GROUP_SIZE_MULTIPLE:
    return OLM_UR_ANSWER(query, size_t, sub_group ? sub_group : 32);
  default:
    return UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION;
  }
}

ur_result_t urKernelGetSubGroupInfo(ur_kernel_handle_t kernel, ur_device_handle_t device,
                                    ur_kernel_sub_group_info_t name, size_t capacity, void *value,
                                    size_t *size) {
  olm_ur_query_t query = {capacity, value, size};
  uint32_t sub_group = olm_ur_sub_group_size(device);
  if (sub_group && name == UR_KERNEL_SUB_GROUP_INFO_MAX_SUB_GROUP_SIZE)
    return OLM_UR_ANSWER(query, uint32_t, sub_group);
  if (sub_group && name == UR_KERNEL_SUB_GROUP_INFO_MAX_NUM_SUB_GROUPS)
    return OLM_UR_ANSWER(query, uint32_t,
                         (uint32_t)kernel->entries[device->index].best_group_size / sub_group);
  return UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION;
}
