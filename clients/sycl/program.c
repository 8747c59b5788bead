#include "program.h"

#include "queue.h"

#include <stdlib.h>
#include <string.h>

/* ---- Notes ---- */

/* An array of bytes starts with its length in bits. */
static bool add_note(ur_program_handle_t program, const ur_program_metadata_t *given) {
  if (given->type != UR_PROGRAM_METADATA_TYPE_BYTE_ARRAY || given->size < sizeof(uint64_t))
    return true;
  size_t size = given->size - sizeof(uint64_t);
  size_t key_size = strlen(given->pName) + 1;
  olm_ur_note_t *note = calloc(1, sizeof *note + size + 1 + key_size);
  if (!note)
    return false;
  note->next = program->notes;
  note->key = memcpy(note->value + size + 1, given->pName, key_size);
  note->size = size;
  memcpy(note->value, (const char *)given->value.pData + sizeof(uint64_t), size);
  program->notes = note;
  return true;
}

const olm_ur_note_t *olm_ur_program_note(ur_program_handle_t program, const char *name,
                                         const char *subject) {
  size_t length = strlen(name);
  const olm_ur_note_t *note = program->notes;
  while (note && (strncmp(note->key, name, length) != 0 || note->key[length] != '@' ||
                  strcmp(note->key + length + 1, subject) != 0))
    note = note->next;
  return note;
}

/* ---- Life ---- */

/* `step` is 0 if the devices have one image among them. */
static ur_result_t create(ur_context_handle_t context, uint32_t count,
                          const ur_device_handle_t *devices, const uint8_t *const *images,
                          const size_t *sizes, size_t step,
                          const ur_program_properties_t *properties, ur_program_handle_t *made) {
  ur_program_handle_t program = olm_ur_object_create(
      sizeof *program + context->platform->device_count * sizeof *program->builds);
  if (!program)
    return UR_RESULT_ERROR_OUT_OF_HOST_MEMORY;
  urContextRetain(context);
  program->context = context;
  bool whole = true;
  for (uint32_t i = 0; whole && i < count; i++) {
    olm_ur_image_t *image = &program->builds[devices[i]->index].image;
    *image = (olm_ur_image_t){realloc(image->words, sizes[i * step]), sizes[i * step]};
    if ((whole = image->words))
      memcpy(image->words, images[i * step], image->size);
  }
  for (uint32_t i = 0; whole && properties && i < properties->count; i++)
    whole = add_note(program, &properties->pMetadatas[i]);
  if (!whole) {
    urProgramRelease(program);
    return UR_RESULT_ERROR_OUT_OF_HOST_MEMORY;
  }
  *made = program;
  return UR_RESULT_SUCCESS;
}

ur_result_t urProgramCreateWithIL(ur_context_handle_t context, const void *image, size_t size,
                                  const ur_program_properties_t *properties,
                                  ur_program_handle_t *made) {
  return create(context, context->device_count, context->devices, &(const uint8_t *){image}, &size,
                0, properties, made);
}

ur_result_t urProgramCreateWithBinary(ur_context_handle_t context, uint32_t count,
                                      ur_device_handle_t *devices, size_t *sizes,
                                      const uint8_t **images,
                                      const ur_program_properties_t *properties,
                                      ur_program_handle_t *made) {
  return create(context, count, devices, images, sizes, 1, properties, made);
}

ur_result_t urProgramRetain(ur_program_handle_t program) {
  return olm_ur_retain(&program->object);
}

ur_result_t urProgramRelease(ur_program_handle_t program) {
  if (!olm_ur_release(&program->object))
    return UR_RESULT_SUCCESS;
  for (uint32_t i = 0; i < program->context->platform->device_count; i++) {
    if (program->builds[i].loaded)
      olDestroyProgram(program->builds[i].loaded);
    free(program->builds[i].image.words);
  }
  for (olm_ur_note_t *note = program->notes, *next; note; note = next) {
    next = note->next;
    free(note);
  }
  urContextRelease(program->context);
  free(program);
  return UR_RESULT_SUCCESS;
}

/* ---- Building ---- */

/* DPC++ also names constants that the optimizer has removed, so a missing one is no error. */
ur_result_t urProgramSetSpecializationConstants(ur_program_handle_t program, uint32_t count,
                                                const ur_specialization_constant_info_t *values) {
  for (uint32_t device = 0; device < program->context->platform->device_count; device++)
    for (uint32_t i = 0; i < count; i++)
      olm_ur_spirv_specialize(program->builds[device].image, values[i].id, values[i].pValue,
                              values[i].size);
  return UR_RESULT_SUCCESS;
}

/* olmem takes no options. Those that DPC++ passes tune the code, or repeat its target. */
ur_result_t urProgramBuildExp(ur_program_handle_t program, uint32_t count,
                              ur_device_handle_t *devices, const char *) {
  for (uint32_t i = 0; i < count; i++) {
    olm_ur_build_t *build = &program->builds[devices[i]->index];
    if (build->loaded || !build->image.words)
      continue;
    ol_result_t error =
        olCreateProgram(devices[i]->handle, build->image.words, build->image.size, &build->loaded);
    build->log = error ? error->Details : NULL;
    if (error)
      return UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE;
  }
  return UR_RESULT_SUCCESS;
}

ur_result_t urProgramBuild(ur_context_handle_t context, ur_program_handle_t program,
                           const char *options) {
  return urProgramBuildExp(program, context->device_count, context->devices, options);
}

ur_result_t urProgramGetBuildInfo(ur_program_handle_t program, ur_device_handle_t device,
                                  ur_program_build_info_t name, size_t capacity, void *value,
                                  size_t *size) {
  const olm_ur_build_t *build = &program->builds[device->index];
  if (name != UR_PROGRAM_BUILD_INFO_LOG)
    return UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION;
  return olm_ur_answer_text((olm_ur_query_t){capacity, value, size}, build->log ? build->log : "");
}

/* DPC++ asks for the binaries to put them in its cache on disk. They are the images. */
ur_result_t urProgramGetInfo(ur_program_handle_t program, ur_program_info_t name, size_t capacity,
                             void *value, size_t *size) {
  olm_ur_query_t query = {capacity, value, size};
  ur_platform_handle_t platform = program->context->platform;
  ur_device_handle_t devices[platform->device_count];
  size_t sizes[platform->device_count];
  uint32_t count = 0;
  for (uint32_t i = 0; i < platform->device_count; i++)
    if ((sizes[count] = program->builds[i].image.size))
      devices[count++] = &platform->devices[i];
  switch (name) {
  case UR_PROGRAM_INFO_REFERENCE_COUNT:
    return OLM_UR_ANSWER(query, uint32_t, program->object.references);
  case UR_PROGRAM_INFO_CONTEXT:
    return OLM_UR_ANSWER(query, ur_context_handle_t, program->context);
  case UR_PROGRAM_INFO_NUM_DEVICES:
    return OLM_UR_ANSWER(query, uint32_t, count);
  case UR_PROGRAM_INFO_DEVICES:
    return olm_ur_answer(query, devices, count * sizeof(void *));
  case UR_PROGRAM_INFO_BINARY_SIZES:
    return olm_ur_answer(query, sizes, count * sizeof *sizes);
  case UR_PROGRAM_INFO_BINARIES:
    for (uint32_t i = 0; value && i < count && i < capacity / sizeof(void *); i++)
      memcpy(((void **)value)[i], program->builds[devices[i]->index].image.words, sizes[i]);
    return olm_ur_answer((olm_ur_query_t){.size = size}, sizes, count * sizeof(void *));
  default:
    return UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION;
  }
}

/* ---- Device globals ---- */

ur_result_t urProgramGetGlobalVariablePointer(ur_device_handle_t device,
                                              ur_program_handle_t program, const char *name,
                                              size_t *size, void **address) {
  const olm_ur_note_t *symbol_name = olm_ur_program_note(program, name, "global_id_mapping");
  ol_symbol_handle_t symbol = NULL;
  ol_result_t error =
      olGetSymbol(program->builds[device->index].loaded, symbol_name ? symbol_name->value : name,
                  OL_SYMBOL_KIND_GLOBAL_VARIABLE, &symbol);
  if (!error && size)
    error = olGetSymbolInfo(symbol, OL_SYMBOL_INFO_GLOBAL_VARIABLE_SIZE, sizeof *size, size);
  if (!error)
    error =
        olGetSymbolInfo(symbol, OL_SYMBOL_INFO_GLOBAL_VARIABLE_ADDRESS, sizeof *address, address);
  return olm_ur_check(error);
}

static ur_result_t copy_global(olm_ur_request_t request, ur_program_handle_t program,
                               const char *name, size_t offset, void *host, size_t count) {
  ol_device_handle_t device = request.queue->device->handle;
  size_t size = 0;
  void *start = NULL;
  ur_result_t result =
      urProgramGetGlobalVariablePointer(request.queue->device, program, name, &size, &start);
  if (result)
    return result;
  if (offset > size || count > size - offset)
    return olm_ur_fail(UR_RESULT_ERROR_INVALID_VALUE,
                       "%zu bytes at offset %zu run past the end of a device global of %zu", count,
                       offset, size);
  char *global = (char *)start + offset;
  olm_ur_command_t command;
  result = olm_ur_begin(&command, request);
  if (!result && count > 0)
    result = olm_ur_check(request.type == UR_COMMAND_DEVICE_GLOBAL_VARIABLE_READ
                              ? olMemcpy(command.lane, host, olm_ur_host, global, device, count)
                              : olMemcpy(command.lane, global, device, host, olm_ur_host, count));
  return olm_ur_end(&command, result);
}

ur_result_t urEnqueueDeviceGlobalVariableRead(ur_queue_handle_t queue, ur_program_handle_t program,
                                              const char *name, bool blocking, size_t count,
                                              size_t offset, void *to, uint32_t wait_count,
                                              const ur_event_handle_t *waits,
                                              ur_event_handle_t *event) {
  return copy_global((olm_ur_request_t){queue, UR_COMMAND_DEVICE_GLOBAL_VARIABLE_READ, wait_count,
                                        waits, event, blocking},
                     program, name, offset, to, count);
}

ur_result_t urEnqueueDeviceGlobalVariableWrite(ur_queue_handle_t queue, ur_program_handle_t program,
                                               const char *name, bool blocking, size_t count,
                                               size_t offset, const void *from, uint32_t wait_count,
                                               const ur_event_handle_t *waits,
                                               ur_event_handle_t *event) {
  return copy_global((olm_ur_request_t){queue, UR_COMMAND_DEVICE_GLOBAL_VARIABLE_WRITE, wait_count,
                                        waits, event, blocking},
                     program, name, offset, (void *)from, count);
}
