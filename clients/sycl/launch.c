/* A launch: its shape, and its arguments as the device's images expect them. */
#include "buffer.h"
#include "kernel.h"

#include <stdio.h>
#include <stdlib.h>

/* A multiple of every GPU's sub-group. */
#define GROUP_UNIT 32
/* Smaller groups keep a GPU busy starting them, and larger ones leave it idle as they end. */
#define GOOD_GROUP_SIZE 256
/* The widest alignment of SYCL's types, that of a double16. */
#define LOCAL_ALIGNMENT 128

/* ---- Shapes ---- */

static size_t smaller(size_t one, size_t other) {
  return one < other ? one : other;
}

/* The first divisor from `good` up to the limit that fills its sub-groups. Failing that, the
 * largest within the limit. */
static size_t divisor_of(size_t items, size_t good, size_t limit) {
  size_t unit = good < GROUP_UNIT ? 1 : GROUP_UNIT;
  for (size_t size = (good + unit - 1) / unit * unit; size <= limit; size += unit)
    if (items % size == 0)
      return size;
  size_t size = smaller(items, limit);
  while (size > 1 && items % size != 0)
    size--;
  return size ? size : 1;
}

/* The smallest group that leaves no more groups than the device can have, or else 1. */
static size_t least_group(size_t items, size_t most_groups, size_t limit) {
  for (size_t size = (items - 1) / most_groups + 1; size <= limit; size++)
    if (items % size == 0)
      return size;
  return 1;
}

/* Each dimension gets what it must have. The first varies fastest in memory, so it then gets as
 * much of the rest as it can take. */
ur_result_t urKernelGetSuggestedLocalWorkSize(ur_kernel_handle_t kernel, ur_queue_handle_t queue,
                                              uint32_t dimensions, const size_t *,
                                              const size_t *range, size_t *group) {
  ur_device_handle_t device = queue->device;
  const olm_ur_entry_t *entry = &kernel->entries[device->index];
  size_t total = 1;
  for (uint32_t i = 0; i < dimensions; i++) {
    group[i] = entry->required_group[i]
                   ? entry->required_group[i]
                   : least_group(range[i], device->max_groups[i], device->max_group[i]);
    total *= group[i];
  }
  for (uint32_t i = 0; i < dimensions && !entry->required_group[0]; i++) {
    size_t room = smaller(entry->best_group_size, 2 * GOOD_GROUP_SIZE) / total;
    size_t factor = divisor_of(range[i] / group[i], (GOOD_GROUP_SIZE - 1) / total + 1,
                               smaller(room, device->max_group[i] / group[i]));
    group[i] *= factor;
    total *= factor;
  }
  return UR_RESULT_SUCCESS;
}

/* For a bad group size SYCL finds the reason itself, and throws the error that it specifies. */
static ur_result_t find_shape(ur_kernel_handle_t kernel, ur_queue_handle_t queue,
                              uint32_t dimensions, const size_t *range, const size_t *group,
                              ol_kernel_launch_size_args_t *shape) {
  const uint32_t *required = kernel->entries[queue->device->index].required_group;
  size_t suggested[3];
  if (!group) {
    urKernelGetSuggestedLocalWorkSize(kernel, queue, dimensions, NULL, range, suggested);
    group = suggested;
  }
  uint32_t sizes[3] = {1, 1, 1}, counts[3] = {1, 1, 1};
  for (uint32_t i = 0; i < dimensions; i++) {
    if (group[i] == 0 || group[i] > queue->device->max_group[i] || range[i] % group[i] != 0 ||
        (required[i] && group[i] != required[i]))
      return UR_RESULT_ERROR_INVALID_WORK_GROUP_SIZE;
    if (range[i] / group[i] > UINT32_MAX)
      return olm_ur_fail(UR_RESULT_ERROR_INVALID_VALUE, "a range of %zu has too many groups of %zu",
                         range[i], group[i]);
    sizes[i] = (uint32_t)group[i];
    counts[i] = (uint32_t)(range[i] / group[i]);
  }
  if ((uint64_t)sizes[0] * sizes[1] * sizes[2] > queue->device->max_group_size)
    return UR_RESULT_ERROR_INVALID_WORK_GROUP_SIZE;
  *shape = (ol_kernel_launch_size_args_t){
      dimensions, {counts[0], counts[1], counts[2]}, {sizes[0], sizes[1], sizes[2]}, 0};
  return UR_RESULT_SUCCESS;
}

ur_result_t urKernelSuggestMaxCooperativeGroupCount(ur_kernel_handle_t kernel,
                                                    ur_device_handle_t device, uint32_t dimensions,
                                                    const size_t *group, size_t local_bytes,
                                                    uint32_t *count) {
  ol_kernel_launch_size_args_t shape = {dimensions,
                                        {1, 1, 1},
                                        {(uint32_t)group[0],
                                         dimensions > 1 ? (uint32_t)group[1] : 1,
                                         dimensions > 2 ? (uint32_t)group[2] : 1},
                                        local_bytes};
  return olm_ur_check(olGetKernelMaxCooperativeGroupCount(
      device->handle, kernel->entries[device->index].symbol, &shape, count));
}

/* ---- Launches ---- */

typedef struct launch {
  ur_kernel_handle_t kernel;
  ol_symbol_handle_t symbol;
  ol_kernel_launch_size_args_t shape;
  bool cooperative;
  uint32_t offset[3];
} launch_t;

/* What an argument's value is kept in, if it is found only at the launch. */
typedef union late_value {
  char *address;
  uint32_t offset;
} late_value_t;

static ur_result_t read_properties(launch_t *launch, uint32_t count,
                                   const ur_kernel_launch_property_t *properties) {
  for (uint32_t i = 0; i < count; i++) {
    if (properties[i].id == UR_KERNEL_LAUNCH_PROPERTY_ID_COOPERATIVE)
      launch->cooperative = properties[i].value.cooperative;
    else if (properties[i].id == UR_KERNEL_LAUNCH_PROPERTY_ID_WORK_GROUP_MEMORY)
      launch->shape.DynSharedMemory = properties[i].value.workgroup_mem_size;
    else if (properties[i].id == UR_KERNEL_LAUNCH_PROPERTY_ID_CLUSTER_DIMENSION)
      return UR_RESULT_ERROR_UNSUPPORTED_FEATURE;
  }
  return UR_RESULT_SUCCESS;
}

/* For NVIDIA, DPC++ gives a kernel that uses its global ids a twin with the offset as its last
 * parameter. Level Zero takes an offset through a call that olmem lacks. */
static ur_result_t apply_offset(launch_t *launch, ur_device_handle_t device, const size_t *offset) {
  size_t bits = 0;
  for (size_t i = 0; offset && i < launch->shape.Dimensions; i++) {
    launch->offset[i] = (uint32_t)offset[i];
    bits |= offset[i];
  }
  if (bits == 0)
    return UR_RESULT_SUCCESS;
  if (device->platform->backend != UR_BACKEND_CUDA || bits > UINT32_MAX)
    return olm_ur_fail(UR_RESULT_ERROR_UNSUPPORTED_FEATURE,
                       "olmem takes a range's offset only on CUDA, and up to 32 bits");
  char *name;
  if (asprintf(&name, "%s_with_offset", launch->kernel->name) < 0)
    return UR_RESULT_ERROR_OUT_OF_HOST_MEMORY;
  ol_result_t error = olGetSymbol(launch->kernel->program->builds[device->index].loaded, name,
                                  OL_SYMBOL_KIND_KERNEL, &launch->symbol);
  free(name);
  return olm_ur_check(error && error->Code != OL_ERRC_NOT_FOUND ? error : OL_SUCCESS);
}

/* For NVIDIA, a local accessor is an offset into the launch's one block of local memory. */
static uint32_t place_local(ol_kernel_launch_size_args_t *shape, size_t size) {
  size_t alignment = LOCAL_ALIGNMENT;
  while (alignment > 1 && size % alignment != 0)
    alignment /= 2;
  size_t offset = (shape->DynSharedMemory + alignment - 1) / alignment * alignment;
  /* A size that overflows stays too large, and olmem refuses it. */
  shape->DynSharedMemory = offset > UINT32_MAX || size > UINT32_MAX ? UINT32_MAX : offset + size;
  return (uint32_t)offset;
}

static ur_result_t run(launch_t *launch, const olm_ur_command_t *command) {
  ur_device_handle_t device = command->request.queue->device;
  uint32_t count = launch->kernel->argument_count;
  void *values[count + 1];
  size_t sizes[count + 1];
  late_value_t late[count + 1];
  for (uint32_t i = 0; i < count; i++) {
    const olm_ur_argument_t *argument = &launch->kernel->arguments[i];
    values[i] = argument->kind == OLM_UR_VALUE ? argument->value : NULL;
    sizes[i] = argument->size;
    if (argument->kind == OLM_UR_BUFFER) {
      ur_result_t result =
          olm_ur_buffer_acquire(argument->buffer, command, argument->writes, &late[i].address);
      if (result)
        return result;
      values[i] = &late[i];
      sizes[i] = sizeof late[i].address;
    } else if (argument->kind == OLM_UR_LOCAL && device->platform->backend == UR_BACKEND_CUDA) {
      late[i].offset = place_local(&launch->shape, argument->size);
      values[i] = &late[i];
      sizes[i] = sizeof late[i].offset;
    }
  }
  /* olmem ignores it unless the kernel has such a parameter. */
  values[count] = launch->offset;
  sizes[count] = sizeof launch->offset;
  ol_kernel_launch_prop_t properties[] = {
      {OL_KERNEL_LAUNCH_PROP_TYPE_IS_COOPERATIVE, &launch->cooperative}, OL_KERNEL_LAUNCH_PROP_END};
  return olm_ur_check(olLaunchKernel(command->lane, device->handle, launch->symbol, &launch->shape,
                                     properties, count + 1, values, sizes));
}

ur_result_t urEnqueueKernelLaunch(ur_queue_handle_t queue, ur_kernel_handle_t kernel,
                                  uint32_t dimensions, const size_t *offset, const size_t *range,
                                  const size_t *group, uint32_t property_count,
                                  const ur_kernel_launch_property_t *properties,
                                  uint32_t wait_count, const ur_event_handle_t *waits,
                                  ur_event_handle_t *event) {
  if (dimensions < 1 || dimensions > 3)
    return UR_RESULT_ERROR_INVALID_WORK_DIMENSION;
  bool empty = false;
  for (uint32_t i = 0; i < dimensions; i++)
    empty |= range[i] == 0;
  launch_t launch = {.kernel = kernel, .symbol = kernel->entries[queue->device->index].symbol};
  ur_result_t result = empty ? UR_RESULT_SUCCESS
                             : find_shape(kernel, queue, dimensions, range, group, &launch.shape);
  if (result || (result = read_properties(&launch, property_count, properties)) ||
      (result = apply_offset(&launch, queue->device, offset)))
    return result;
  olm_ur_command_t command;
  result = olm_ur_begin(&command, (olm_ur_request_t){queue, UR_COMMAND_KERNEL_LAUNCH, wait_count,
                                                     waits, event, false});
  if (!result && !empty)
    result = run(&launch, &command);
  return olm_ur_end(&command, result);
}
