/* The keys are those of "Code Object Metadata" in LLVM's "User Guide for AMDGPU Backend". */
#include "metadata.h"

#include "amdgpu.h"

#include <msgpack.h>
#include <stdlib.h>
#include <string.h>

/* Those that are not listed stay zero: offsets and remainders, which these launches never have, and
 * pointers to services that olmem does not offer. */
static const char *const hidden_kinds[OLM_AMDGPU_ARGUMENT_KINDS] = {
    [OLM_AMDGPU_GROUP_COUNT_X] = "hidden_block_count_x",
    [OLM_AMDGPU_GROUP_COUNT_Y] = "hidden_block_count_y",
    [OLM_AMDGPU_GROUP_COUNT_Z] = "hidden_block_count_z",
    [OLM_AMDGPU_GROUP_SIZE_X] = "hidden_group_size_x",
    [OLM_AMDGPU_GROUP_SIZE_Y] = "hidden_group_size_y",
    [OLM_AMDGPU_GROUP_SIZE_Z] = "hidden_group_size_z",
    [OLM_AMDGPU_DIMENSIONS] = "hidden_grid_dims",
    [OLM_AMDGPU_DYNAMIC_LOCAL_SIZE] = "hidden_dynamic_lds_size",
    [OLM_AMDGPU_PRIVATE_BASE] = "hidden_private_base",
    [OLM_AMDGPU_SHARED_BASE] = "hidden_shared_base",
    [OLM_AMDGPU_QUEUE_POINTER] = "hidden_queue_ptr",
};

static ol_plugin_status_t damaged(const char *part) {
  return olm_hsa_host->Fail(OL_ERRC_INVALID_BINARY,
                            "the image cannot be loaded: its metadata has a damaged %s", part);
}

/* ---- Values. Each takes a null object as one of the wrong type. ---- */

static bool has_type(const msgpack_object *object, msgpack_object_type type) {
  return object && object->type == type;
}

static bool starts_with(const msgpack_object *object, const char *text) {
  return has_type(object, MSGPACK_OBJECT_STR) && object->via.str.size >= strlen(text) &&
         memcmp(object->via.str.ptr, text, strlen(text)) == 0;
}

static bool is_text(const msgpack_object *object, const char *text) {
  return starts_with(object, text) && object->via.str.size == strlen(text);
}

static const msgpack_object *find(const msgpack_object *map, const char *key) {
  for (uint32_t i = 0; has_type(map, MSGPACK_OBJECT_MAP) && i < map->via.map.size; i++)
    if (is_text(&map->via.map.ptr[i].key, key))
      return &map->via.map.ptr[i].val;
  return NULL;
}

static bool read_size(const msgpack_object *object, uint32_t *size) {
  if (!has_type(object, MSGPACK_OBJECT_POSITIVE_INTEGER) ||
      object->via.u64 > OLM_AMDGPU_LARGEST_SIZE)
    return false;
  *size = (uint32_t)object->via.u64;
  return true;
}

/* ---- Arguments ---- */

static olm_amdgpu_argument_kind_t kind_of(const msgpack_object *name) {
  if (!starts_with(name, "hidden_"))
    return is_text(name, "dynamic_shared_pointer") ? OLM_AMDGPU_LOCAL_POINTER : OLM_AMDGPU_VALUE;
  for (olm_amdgpu_argument_kind_t kind = 0; kind < OLM_AMDGPU_ARGUMENT_KINDS; kind++)
    if (hidden_kinds[kind] && is_text(name, hidden_kinds[kind]))
      return kind;
  return OLM_AMDGPU_ZERO;
}

static bool read_argument(const msgpack_object *map, olm_amdgpu_argument_t *argument) {
  const msgpack_object *kind = find(map, ".value_kind");
  const msgpack_object *alignment = find(map, ".pointee_align");
  *argument = (olm_amdgpu_argument_t){.kind = kind_of(kind), .pointee_alignment = 1};
  bool is_number = argument->kind != OLM_AMDGPU_VALUE && argument->kind != OLM_AMDGPU_ZERO;
  return has_type(kind, MSGPACK_OBJECT_STR) && read_size(find(map, ".offset"), &argument->offset) &&
         read_size(find(map, ".size"), &argument->size) &&
         (!is_number || argument->size <= sizeof(uint64_t)) &&
         (!alignment || read_size(alignment, &argument->pointee_alignment)) &&
         __builtin_popcount(argument->pointee_alignment) == 1;
}

static ol_plugin_status_t read_arguments(const msgpack_object *list, olm_amdgpu_kernel_t *kernel) {
  if (list && !has_type(list, MSGPACK_OBJECT_ARRAY))
    return damaged("list of arguments");
  if (!list || list->via.array.size == 0)
    return OL_ERRC_SUCCESS;
  kernel->argument_count = list->via.array.size;
  kernel->arguments = calloc(kernel->argument_count, sizeof *kernel->arguments);
  kernel->parameter_sizes = calloc(kernel->argument_count, sizeof *kernel->parameter_sizes);
  if (!kernel->arguments || !kernel->parameter_sizes)
    return olm_amdgpu_out_of_host_memory();
  for (size_t i = 0; i < kernel->argument_count; i++) {
    olm_amdgpu_argument_t *argument = &kernel->arguments[i];
    if (!read_argument(&list->via.array.ptr[i], argument) ||
        argument->offset + argument->size > kernel->block_size)
      return damaged("argument");
    if (argument->kind >= OLM_AMDGPU_ZERO)
      continue;
    if (kernel->parameter_count++ != i)
      return damaged("order of arguments");
    kernel->parameter_sizes[i] = argument->kind == OLM_AMDGPU_VALUE ? argument->size : 0;
  }
  return OL_ERRC_SUCCESS;
}

/* ---- Kernels ---- */

static bool read_required_group(const msgpack_object *list, uint32_t *group) {
  bool is_sound = has_type(list, MSGPACK_OBJECT_ARRAY) && list->via.array.size == 3;
  for (size_t i = 0; i < 3 && is_sound; i++)
    is_sound = read_size(&list->via.array.ptr[i], &group[i]);
  return is_sound || !list;
}

static ol_plugin_status_t read_kernel(const msgpack_object *map, olm_amdgpu_kernel_t *kernel) {
  const msgpack_object *symbol = find(map, ".symbol");
  if (!has_type(symbol, MSGPACK_OBJECT_STR) ||
      !read_size(find(map, ".kernarg_segment_size"), &kernel->block_size) ||
      !read_size(find(map, ".group_segment_fixed_size"), &kernel->local_size) ||
      !read_size(find(map, ".private_segment_fixed_size"), &kernel->private_size) ||
      !read_size(find(map, ".max_flat_workgroup_size"), &kernel->largest_group) ||
      !read_required_group(find(map, ".reqd_workgroup_size"), kernel->required_group))
    return damaged("kernel");
  const msgpack_object *role = find(map, ".kind");
  if (is_text(role, "init"))
    kernel->role = OLM_AMDGPU_CONSTRUCTOR;
  if (is_text(role, "fini"))
    kernel->role = OLM_AMDGPU_DESTRUCTOR;
  const msgpack_object *stack = find(map, ".uses_dynamic_stack");
  kernel->has_dynamic_stack = has_type(stack, MSGPACK_OBJECT_BOOLEAN) && stack->via.boolean;
  kernel->has_clusters = find(map, ".cluster_dims") != NULL;
  kernel->symbol = strndup(symbol->via.str.ptr, symbol->via.str.size);
  if (!kernel->symbol)
    return olm_amdgpu_out_of_host_memory();
  ol_plugin_status_t status = read_arguments(find(map, ".args"), kernel);
  if (!status && kernel->role != OLM_AMDGPU_ORDINARY && kernel->parameter_count > 0)
    return damaged("constructor or destructor");
  return status;
}

static ol_plugin_status_t read_map(const msgpack_object *map, olm_amdgpu_metadata_t *metadata) {
  const msgpack_object *target = find(map, "amdhsa.target");
  if (!has_type(target, MSGPACK_OBJECT_STR) || target->via.str.size >= sizeof metadata->target)
    return damaged("target");
  memcpy(metadata->target, target->via.str.ptr, target->via.str.size);
  metadata->target[target->via.str.size] = '\0';

  const msgpack_object *list = find(map, "amdhsa.kernels");
  if (!has_type(list, MSGPACK_OBJECT_ARRAY))
    return damaged("list of kernels");
  if (list->via.array.size == 0)
    return OL_ERRC_SUCCESS;
  olm_amdgpu_kernel_t *kernels = reallocarray(
      metadata->kernels, metadata->kernel_count + list->via.array.size, sizeof *kernels);
  if (!kernels)
    return olm_amdgpu_out_of_host_memory();
  metadata->kernels = kernels;
  ol_plugin_status_t status = OL_ERRC_SUCCESS;
  for (uint32_t i = 0; i < list->via.array.size && !status; i++) {
    olm_amdgpu_kernel_t *kernel = &kernels[metadata->kernel_count++];
    *kernel = (olm_amdgpu_kernel_t){0};
    status = read_kernel(&list->via.array.ptr[i], kernel);
  }
  return status;
}

static ol_plugin_status_t read_note(olm_amdgpu_span_t note, olm_amdgpu_metadata_t *metadata) {
  msgpack_unpacked tree;
  msgpack_unpacked_init(&tree);
  /* A damaged count is what makes it run out of memory, so that gets no code of its own. */
  ol_plugin_status_t status =
      msgpack_unpack_next(&tree, note.data, note.size, NULL) == MSGPACK_UNPACK_SUCCESS
          ? read_map(&tree.data, metadata)
          : damaged("encoding");
  msgpack_unpacked_destroy(&tree);
  return status;
}

ol_plugin_status_t olm_amdgpu_metadata_read(olm_amdgpu_span_t notes,
                                            olm_amdgpu_metadata_t *metadata) {
  olm_amdgpu_span_t note;
  if (!olm_amdgpu_next_metadata(&notes, &note))
    return damaged("note, or none");
  ol_plugin_status_t status;
  do
    status = read_note(note, metadata);
  while (!status && olm_amdgpu_next_metadata(&notes, &note));
  return status;
}

void olm_amdgpu_metadata_free(olm_amdgpu_metadata_t *metadata) {
  for (size_t i = 0; i < metadata->kernel_count; i++) {
    free(metadata->kernels[i].symbol);
    free(metadata->kernels[i].arguments);
    free(metadata->kernels[i].parameter_sizes);
  }
  free(metadata->kernels);
}
