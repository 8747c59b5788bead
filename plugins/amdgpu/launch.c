/* Turning a launch into a dispatch packet and its block of arguments. */
#include "amdgpu.h"
#include "metadata.h"
#include "scheduler.h"

#include <hsa/amd_hsa_queue.h>
#include <inttypes.h>
#include <string.h>

/* Metadata gives 1 for a local pointer from any language but OpenCL, whatever it points to. */
enum { LEAST_LOCAL_ALIGNMENT = 16 };

typedef struct dispatch_t {
  olm_amdgpu_command_t command;
  const olm_amdgpu_kernel_t *kernel;
  ol_kernel_launch_size_args_t shape;
  uint32_t local_size;
  char block[]; /* the parameters, until there is pinned memory to put them in */
} dispatch_t;

/* ---- On the way to the hardware ---- */

static uint16_t count_dimensions(const ol_kernel_launch_size_args_t *shape) {
  if (shape->Dimensions >= 3 || shape->NumGroups.z > 1 || shape->GroupSize.z > 1)
    return 3;
  return shape->Dimensions == 2 || shape->NumGroups.y > 1 || shape->GroupSize.y > 1 ? 2 : 1;
}

/* The host is little-endian, as the GPU is, so a shorter number is the start of a longer one. */
static void write_number(char *block, const olm_amdgpu_argument_t *argument, uint64_t value) {
  memcpy(block + argument->offset, &value, argument->size);
}

static void write_hidden_arguments(const dispatch_t *dispatch, const hsa_queue_t *queue,
                                   char *block) {
  const ol_kernel_launch_size_args_t *shape = &dispatch->shape;
  const amd_queue_t *whole_queue = (const amd_queue_t *)queue;
  const uint64_t values[OLM_AMDGPU_ARGUMENT_KINDS] = {
      [OLM_AMDGPU_GROUP_COUNT_X] = shape->NumGroups.x,
      [OLM_AMDGPU_GROUP_COUNT_Y] = shape->NumGroups.y,
      [OLM_AMDGPU_GROUP_COUNT_Z] = shape->NumGroups.z,
      [OLM_AMDGPU_GROUP_SIZE_X] = shape->GroupSize.x,
      [OLM_AMDGPU_GROUP_SIZE_Y] = shape->GroupSize.y,
      [OLM_AMDGPU_GROUP_SIZE_Z] = shape->GroupSize.z,
      [OLM_AMDGPU_DIMENSIONS] = count_dimensions(shape),
      [OLM_AMDGPU_DYNAMIC_LOCAL_SIZE] = shape->DynSharedMemory,
      [OLM_AMDGPU_PRIVATE_BASE] = whole_queue->private_segment_aperture_base_hi,
      [OLM_AMDGPU_SHARED_BASE] = whole_queue->group_segment_aperture_base_hi,
      [OLM_AMDGPU_QUEUE_POINTER] = (uintptr_t)queue,
  };
  const olm_amdgpu_kernel_t *kernel = dispatch->kernel;
  for (size_t i = kernel->parameter_count; i < kernel->argument_count; i++)
    if (kernel->arguments[i].kind != OLM_AMDGPU_ZERO)
      write_number(block, &kernel->arguments[i], values[kernel->arguments[i].kind]);
}

static hsa_status_t start_dispatch(olm_amdgpu_command_t *command, olm_amdgpu_step_t *step) {
  dispatch_t *dispatch = (dispatch_t *)command;
  const olm_amdgpu_kernel_t *kernel = dispatch->kernel;
  hsa_status_t status = olm_amdgpu_step_reserve(step, kernel->block_size);
  if (status)
    return status;
  write_hidden_arguments(dispatch, step->engine->queue, dispatch->block);
  void *block =
      kernel->block_size ? memcpy(step->buffer, dispatch->block, kernel->block_size) : NULL;

  ol_dimensions_t groups = dispatch->shape.NumGroups;
  ol_dimensions_t size = dispatch->shape.GroupSize;
  uint32_t stack = kernel->has_dynamic_stack ? olm_amdgpu_system.stack_size : 0;
  const hsa_kernel_dispatch_packet_t packet = {
      .setup = (uint16_t)(count_dimensions(&dispatch->shape)
                          << HSA_KERNEL_DISPATCH_PACKET_SETUP_DIMENSIONS),
      .workgroup_size_x = (uint16_t)size.x,
      .workgroup_size_y = (uint16_t)size.y,
      .workgroup_size_z = (uint16_t)size.z,
      .grid_size_x = groups.x * size.x,
      .grid_size_y = groups.y * size.y,
      .grid_size_z = groups.z * size.z,
      .private_segment_size = kernel->private_size + stack,
      .group_segment_size = dispatch->local_size,
      .kernel_object = kernel->descriptor,
      .kernarg_address = block};
  olm_amdgpu_push_dispatch(step, packet);
  return HSA_STATUS_SUCCESS;
}

/* ---- In the call. What the hardware would refuse stops its queue for good, so we refuse it. ----
 */

static uint32_t largest_group(const olm_amdgpu_t *gpu, const olm_amdgpu_kernel_t *kernel) {
  return (uint32_t)olm_amdgpu_min(kernel->largest_group, gpu->largest_group);
}

static ol_plugin_status_t check_shape(const olm_amdgpu_t *gpu, const olm_amdgpu_kernel_t *kernel,
                                      const ol_kernel_launch_size_args_t *shape) {
  const uint32_t groups[] = {shape->NumGroups.x, shape->NumGroups.y, shape->NumGroups.z};
  const uint32_t size[] = {shape->GroupSize.x, shape->GroupSize.y, shape->GroupSize.z};
  const uint32_t *required = kernel->required_group;
  if (required[0] && memcmp(required, size, sizeof size) != 0)
    return olm_hsa_host->Fail(OL_ERRC_INVALID_ARGUMENT,
                              "the kernel requires groups of %" PRIu32 " by %" PRIu32
                              " by %" PRIu32,
                              required[0], required[1], required[2]);
  uint64_t items = 1;
  for (size_t i = 0; i < 3; i++) {
    items *= size[i];
    if (items > largest_group(gpu, kernel))
      return olm_hsa_host->Fail(OL_ERRC_INVALID_ARGUMENT,
                                "the kernel takes groups of at most %" PRIu32 " work items",
                                largest_group(gpu, kernel));
    if ((uint64_t)groups[i] * size[i] > UINT32_MAX)
      return olm_hsa_host->Fail(OL_ERRC_INVALID_ARGUMENT,
                                "a grid has at most %" PRIu32 " work items in each dimension",
                                UINT32_MAX);
  }
  return OL_ERRC_SUCCESS;
}

/* Adds `size` bytes at `start` to a group's local memory. */
static ol_plugin_status_t take_local_memory(const olm_amdgpu_t *gpu, uint32_t start, size_t size,
                                            uint32_t *end) {
  if (start > gpu->local_size || size > gpu->local_size - start)
    return olm_hsa_host->Fail(OL_ERRC_INVALID_ARGUMENT,
                              "%zu bytes of local memory after the first %" PRIu32
                              " are more than a group's %zu",
                              size, start, gpu->local_size);
  *end = start + (uint32_t)size;
  return OL_ERRC_SUCCESS;
}

static ol_plugin_status_t write_local_pointer(dispatch_t *dispatch,
                                              const olm_amdgpu_argument_t *parameter, size_t size) {
  uint32_t mask = (parameter->pointee_alignment - 1) | (LEAST_LOCAL_ALIGNMENT - 1);
  uint32_t start = (dispatch->local_size + mask) & ~mask;
  write_number(dispatch->block, parameter, start);
  return take_local_memory(dispatch->command.gpu, start, size, &dispatch->local_size);
}

static ol_plugin_status_t write_listed(dispatch_t *dispatch, const ol_plugin_launch_t *launch) {
  const olm_amdgpu_kernel_t *kernel = dispatch->kernel;
  ol_plugin_status_t status = OL_ERRC_SUCCESS;
  for (size_t i = 0; i < kernel->parameter_count && !status; i++) {
    const olm_amdgpu_argument_t *parameter = &kernel->arguments[i];
    if (parameter->kind == OLM_AMDGPU_LOCAL_POINTER)
      status = write_local_pointer(dispatch, parameter, launch->ArgSizes[i]);
    else if (parameter->size > 0)
      memcpy(dispatch->block + parameter->offset, launch->Args[i], parameter->size);
  }
  return status;
}

static ol_plugin_status_t write_packed(dispatch_t *dispatch, const ol_plugin_launch_t *launch) {
  const olm_amdgpu_kernel_t *kernel = dispatch->kernel;
  for (size_t i = 0; i < kernel->parameter_count; i++) {
    const olm_amdgpu_argument_t *parameter = &kernel->arguments[i];
    if (parameter->kind == OLM_AMDGPU_LOCAL_POINTER)
      return olm_hsa_host->Fail(OL_ERRC_UNSUPPORTED,
                                "packed arguments cannot give the size of local argument %zu", i);
    if (parameter->offset + parameter->size > launch->PackedSize)
      return olm_hsa_host->Fail(OL_ERRC_INVALID_ARGUMENT,
                                "argument %zu ends at byte %" PRIu32 ", and %zu are packed", i,
                                parameter->offset + parameter->size, launch->PackedSize);
    memcpy(dispatch->block + parameter->offset, (const char *)launch->Packed + parameter->offset,
           parameter->size);
  }
  return OL_ERRC_SUCCESS;
}

ol_plugin_status_t olm_amdgpu_launch(void *device, void *queue, const ol_plugin_launch_t *launch) {
  static const olm_amdgpu_command_type_t type = {
      .name = "a launch", .engine = OLM_AMDGPU_COMPUTE, .start = start_dispatch};
  olm_amdgpu_t *gpu = device;
  const olm_amdgpu_kernel_t *kernel = launch->Kernel;
  if (kernel->has_clusters)
    return olm_hsa_host->Fail(OL_ERRC_UNSUPPORTED, "the kernel needs clusters of groups");
  /* The compiler puts the unnamed dynamic block straight after the kernel's own variables. */
  uint32_t local_size = 0;
  ol_plugin_status_t status = check_shape(gpu, kernel, launch->Shape);
  if (!status)
    status =
        take_local_memory(gpu, kernel->local_size, launch->Shape->DynSharedMemory, &local_size);
  if (status)
    return status;

  dispatch_t *made = olm_amdgpu_command_create(&type, gpu, sizeof *made + kernel->block_size);
  if (!made)
    return olm_amdgpu_out_of_host_memory();
  made->kernel = kernel;
  made->shape = *launch->Shape;
  made->local_size = local_size;
  status = launch->Packed ? write_packed(made, launch) : write_listed(made, launch);
  if (!status)
    status = olm_amdgpu_submit(queue, &made->command, NULL);
  olm_amdgpu_command_release(&made->command);
  return status;
}

/* ---- Queries ---- */

ol_plugin_status_t olm_amdgpu_get_parameter_sizes(void *device, void *kernel, size_t *count,
                                                  const size_t **sizes) {
  (void)device;
  *count = ((olm_amdgpu_kernel_t *)kernel)->parameter_count;
  *sizes = ((olm_amdgpu_kernel_t *)kernel)->parameter_sizes;
  return OL_ERRC_SUCCESS;
}

/* The compiler has fitted the registers to the largest group, which also gets the most work items
 * out of each group's local memory. */
ol_plugin_status_t olm_amdgpu_get_best_group_size(void *device, void *kernel, size_t shared_bytes,
                                                  size_t *group_size) {
  const olm_amdgpu_kernel_t *described = kernel;
  const uint32_t *required = described->required_group;
  uint32_t local_size;
  ol_plugin_status_t status =
      take_local_memory(device, described->local_size, shared_bytes, &local_size);
  if (!status)
    *group_size = required[0] ? (size_t)required[0] * required[1] * required[2]
                              : largest_group(device, described);
  return status;
}

/* A grid's barrier must first be set up by a kernel of the language's runtime. */
ol_plugin_status_t olm_amdgpu_get_resident_groups(void *device, void *kernel,
                                                  const ol_kernel_launch_size_args_t *shape,
                                                  uint32_t *count) {
  (void)device;
  (void)kernel;
  (void)shape;
  (void)count;
  return olm_hsa_host->Fail(OL_ERRC_UNSUPPORTED, "the AMDGPU backend has no cooperative launch");
}
