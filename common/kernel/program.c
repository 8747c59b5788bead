#include "kernel/program.h"

#include "base/error.h"
#include "base/hash_table.h"
#include "base/lock.h"
#include "base/system.h"
#include "device/platform.h"
#include "kernel/launch_checks.h"
#include "queue/work.h"

#include <olmem/olmem.h>

#include <string.h>

/* Constant once it is in its program's table. */
typedef struct ol_symbol_impl_t {
  olm_hash_entry_t entry; /* by the hash of its name */
  olm_device_t *device;
  ol_symbol_kind_t kind;
  void *value; /* the plugin's kernel, or a variable's address */
  size_t size; /* of a variable */
  olm_parameters_t parameters;
  char name[];
} symbol_t;

typedef struct ol_program_impl_t {
  olm_hash_entry_t entry; /* programs_lock; by its own address */
  olm_device_t *device;   /* constant, as is the next */
  void *handle;
  olm_mutex_t symbol_lock;
  olm_hash_table_t symbols; /* symbol_lock */
} program_t;

static olm_mutex_t programs_lock = OLM_MUTEX_INIT(OLM_RANK_LEAF);
static olm_hash_table_t programs;

/* ---- Programs ---- */

static void insert_program(program_t *program) {
  olm_mutex_lock(&programs_lock);
  olm_hash_insert(&programs, &program->entry, (uintptr_t)program);
  olm_mutex_unlock(&programs_lock);
}

/* False if it is not a live program. */
static bool remove_program(const program_t *program) {
  olm_mutex_lock(&programs_lock);
  olm_hash_entry_t *found = olm_hash_find(&programs, (uintptr_t)program);
  if (found)
    olm_hash_remove(&programs, found);
  olm_mutex_unlock(&programs_lock);
  return found != NULL;
}

ol_result_t olm_program_is_valid(olm_device_t *device, const void *image, size_t size,
                                 bool *valid) {
  /* Callers ask each device in turn, so one without programs gives an answer, not an error. */
  *valid = device->ops->IsValidImage && device->ops->IsValidImage(device->handle, image, size);
  return OL_SUCCESS;
}

ol_result_t olm_program_create(olm_device_t *device, const void *image, size_t size,
                               ol_program_handle_t *program) {
  if (!device->ops->LoadProgram)
    return olm_error(OL_ERRC_UNIMPLEMENTED, "the %s backend cannot load programs or launch kernels",
                     device->ops->Name);
  program_t *made = olm_calloc(1, sizeof *made);
  if (!made)
    return olm_error_no_host_memory();
  ol_plugin_status_t status = device->ops->LoadProgram(device->handle, image, size, &made->handle);
  if (status != OL_ERRC_SUCCESS) {
    olm_free(made);
    return olm_plugin_error(status);
  }
  made->device = device;
  made->symbol_lock = (olm_mutex_t)OLM_MUTEX_INIT(OLM_RANK_SYMBOLS);
  insert_program(made);
  *program = made;
  return OL_SUCCESS;
}

static ol_plugin_status_t unload(program_t *program) {
  const olm_device_t *device = program->device;
  ol_plugin_status_t status = device->ops->UnloadProgram(device->handle, program->handle);
  for (olm_hash_entry_t *symbol; (symbol = program->symbols.oldest); olm_free(symbol))
    olm_hash_remove(&program->symbols, symbol);
  olm_free(program);
  return status;
}

ol_result_t olm_program_destroy(ol_program_handle_t program) {
  if (!remove_program(program))
    return olm_error(OL_ERRC_INVALID_ARGUMENT, "the program was already destroyed");
  /* Its kernels may still be queued, and its destructors come after them. */
  ol_result_t error = olm_queue_set_wait_idle(olm_queue_set_of(program->device));
  if (error) {
    insert_program(program);
    return error;
  }
  return olm_plugin_result(unload(program));
}

static program_t *newest_of(const olm_device_t *device) {
  olm_mutex_lock(&programs_lock);
  olm_hash_entry_t *entry = programs.newest;
  while (entry && ((program_t *)entry)->device != device)
    entry = entry->older;
  olm_mutex_unlock(&programs_lock);
  return (program_t *)entry;
}

void olm_programs_end(const olm_device_t *device) {
  for (program_t *program; (program = newest_of(device));) {
    remove_program(program);
    unload(program);
  }
}

/* ---- Symbols ---- */

static uint64_t hash_of(const char *name) {
  uint64_t hash = 0;
  for (; *name; name++)
    hash = hash * 31 + (unsigned char)*name;
  return hash;
}

static ol_result_t ask_for_parameters(const symbol_t *kernel, olm_parameters_t *parameters) {
  const olm_device_t *device = kernel->device;
  if (!device->ops->GetParameterSizes)
    return olm_error(OL_ERRC_UNSUPPORTED,
                     "the images of the %s backend do not describe a kernel's parameters",
                     device->ops->Name);
  return olm_plugin_result(device->ops->GetParameterSizes(device->handle, kernel->value,
                                                          &parameters->count, &parameters->sizes));
}

static ol_result_t add_symbol(program_t *program, const char *name, ol_symbol_kind_t kind,
                              symbol_t **out) {
  OLM_ASSERT_HELD(&program->symbol_lock);
  size_t name_size = strlen(name) + 1;
  symbol_t *symbol = olm_calloc(1, sizeof *symbol + name_size);
  if (!symbol)
    return olm_error_no_host_memory();
  olm_device_t *device = program->device;
  ol_plugin_status_t status =
      kind == OL_SYMBOL_KIND_KERNEL
          ? device->ops->GetKernel(device->handle, program->handle, name, &symbol->value)
          : device->ops->GetGlobal(device->handle, program->handle, name, &symbol->value,
                                   &symbol->size);
  if (status != OL_ERRC_SUCCESS) {
    olm_free(symbol);
    return olm_plugin_error(status);
  }
  symbol->device = device;
  symbol->kind = kind;
  memcpy(symbol->name, name, name_size);
  if (kind == OL_SYMBOL_KIND_KERNEL)
    (void)ask_for_parameters(symbol, &symbol->parameters);
  olm_hash_insert(&program->symbols, &symbol->entry, hash_of(name));
  *out = symbol;
  return OL_SUCCESS;
}

ol_result_t olm_program_get_symbol(ol_program_handle_t program, const char *name,
                                   ol_symbol_kind_t kind, ol_symbol_handle_t *symbol) {
  if (kind != OL_SYMBOL_KIND_KERNEL && kind != OL_SYMBOL_KIND_GLOBAL_VARIABLE)
    return olm_error(OL_ERRC_INVALID_ENUMERATION, "%u is not a kind of symbol", (unsigned)kind);
  olm_mutex_lock(&program->symbol_lock);
  symbol_t *found = (symbol_t *)olm_hash_find(&program->symbols, hash_of(name));
  while (found && (found->kind != kind || strcmp(found->name, name) != 0))
    found = (symbol_t *)olm_hash_find_next(&found->entry);
  ol_result_t error = found ? OL_SUCCESS : add_symbol(program, name, kind, &found);
  if (!error)
    *symbol = found;
  olm_mutex_unlock(&program->symbol_lock);
  return error;
}

ol_result_t olm_symbol_get_info(ol_symbol_handle_t symbol, ol_symbol_info_t property,
                                olm_query_t query) {
  if (property == OL_SYMBOL_INFO_KIND)
    return OLM_ANSWER(query, ol_symbol_kind_t, symbol->kind);
  if ((uint32_t)property >= OL_SYMBOL_INFO_LAST)
    return olm_query_unknown("symbol", property);
  if (symbol->kind != OL_SYMBOL_KIND_GLOBAL_VARIABLE)
    return olm_error(OL_ERRC_SYMBOL_KIND, "%s is a kernel, not a global variable", symbol->name);
  return property == OL_SYMBOL_INFO_GLOBAL_VARIABLE_ADDRESS
             ? OLM_ANSWER(query, void *, symbol->value)
             : OLM_ANSWER(query, size_t, symbol->size);
}

/* ---- Kernels ---- */

static ol_result_t check_kernel(const olm_device_t *device, const symbol_t *kernel) {
  if (kernel->kind != OL_SYMBOL_KIND_KERNEL)
    return olm_error(OL_ERRC_SYMBOL_KIND, "%s is a global variable, not a kernel", kernel->name);
  if (kernel->device != device)
    return olm_error(OL_ERRC_INVALID_DEVICE, "the kernel %s was loaded on another device",
                     kernel->name);
  return OL_SUCCESS;
}

ol_result_t olm_kernel_get_parameter_sizes(ol_symbol_handle_t kernel, size_t *count,
                                           const size_t **sizes) {
  olm_parameters_t parameters = {0};
  ol_result_t error = check_kernel(kernel->device, kernel);
  if (!error)
    error = ask_for_parameters(kernel, &parameters);
  if (error)
    return error;
  *count = parameters.count;
  /* Never null, since olLaunchKernel takes both of its arrays or neither. */
  static const size_t none[1];
  *sizes = parameters.count > 0 ? parameters.sizes : none;
  return OL_SUCCESS;
}

static ol_result_t check_cooperative(const olm_device_t *device) {
  return device->info.CooperativeLaunch
             ? OL_SUCCESS
             : olm_error(OL_ERRC_UNSUPPORTED, "the device has no cooperative launch");
}

static ol_result_t read_property(const ol_kernel_launch_prop_t *property,
                                 ol_plugin_launch_t *launch) {
  bool packs = property->type == OL_KERNEL_LAUNCH_PROP_TYPE_PACKED_ARGUMENTS;
  if (!packs && property->type != OL_KERNEL_LAUNCH_PROP_TYPE_IS_COOPERATIVE)
    return olm_error(OL_ERRC_INVALID_ENUMERATION, "%u is not a launch property",
                     (unsigned)property->type);
  if (!property->data)
    return olm_error(OL_ERRC_INVALID_NULL_POINTER, "a launch property has no data");
  if (!packs) {
    launch->Cooperative = *(const bool *)property->data;
    return OL_SUCCESS;
  }
  const ol_packed_arguments_t *packed = property->data;
  if (launch->NumArgs > 0)
    return olm_error(OL_ERRC_INVALID_ARGUMENT, "the arguments are both packed and listed");
  if (!packed->Data && packed->Size > 0)
    return olm_error(OL_ERRC_INVALID_NULL_POINTER, "the packed arguments have a size but no data");
  launch->Packed = packed->Size > 0 ? packed->Data : NULL;
  launch->PackedSize = packed->Size;
  return OL_SUCCESS;
}

ol_result_t olm_kernel_launch(ol_queue_handle_t queue, olm_device_t *device,
                              ol_symbol_handle_t kernel, const ol_kernel_launch_size_args_t *shape,
                              const ol_kernel_launch_prop_t *properties, size_t count,
                              void **arguments, const size_t *sizes) {
  if (queue && queue->device != device)
    return olm_error(OL_ERRC_INVALID_DEVICE, "the queue belongs to another device");
  ol_plugin_launch_t launch = {.Size = sizeof launch,
                               .Kernel = kernel->value,
                               .Shape = shape,
                               .NumArgs = count,
                               .Args = arguments,
                               .ArgSizes = sizes};
  ol_result_t error = check_kernel(device, kernel);
  for (; !error && properties && properties->type != OL_KERNEL_LAUNCH_PROP_TYPE_NONE; properties++)
    error = read_property(properties, &launch);
  if (!error && launch.Cooperative)
    error = check_cooperative(device);
  if (!error)
    error = olm_launch_check(&launch, kernel->parameters);
  if (!error && !device->platform->plugin.CreateQueue)
    error = olm_launch_check_listed(&launch);
  if (error)
    return error;
  return olm_queue_submit(queue, device, (olm_command_t){OLM_COMMAND_LAUNCH, .launch = &launch});
}

ol_result_t olm_kernel_best_group_size(olm_device_t *device, ol_symbol_handle_t kernel,
                                       size_t shared_memory, size_t *group_size) {
  ol_result_t error = check_kernel(device, kernel);
  if (error)
    return error;
  return olm_plugin_result(
      device->ops->GetBestGroupSize(device->handle, kernel->value, shared_memory, group_size));
}

ol_result_t olm_kernel_max_cooperative_groups(olm_device_t *device, ol_symbol_handle_t kernel,
                                              const ol_kernel_launch_size_args_t *shape,
                                              uint32_t *count) {
  ol_result_t error = check_kernel(device, kernel);
  if (!error)
    error = check_cooperative(device);
  if (error)
    return error;
  return olm_plugin_result(
      device->ops->GetResidentGroups(device->handle, kernel->value, shape, count));
}
