#include "kernel.h"

#include <stdlib.h>
#include <string.h>

/* A range that any group size of a power of two divides, and that fills any device. */
#define AMPLE_WORK_ITEMS (1U << 24)

#define REFUSE(...) olm_ze.host->Fail(OL_ERRC_INVALID_ARGUMENT, __VA_ARGS__)

static size_t round_up(size_t size, size_t unit) {
  return (size + unit - 1) / unit * unit;
}

/* ---- Kernels ---- */

static ol_plugin_status_t set_up(olm_ze_kernel_t *kernel) {
  kernel->properties.stype = ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES;
  ol_plugin_status_t status =
      OLM_ZE_CALL(zeKernelGetProperties, kernel->handle, &kernel->properties);
  /* The driver makes resident only what an argument names, unless it is told that the kernel may
   * find pointers in a struct or in memory. */
  return status ? status
                : OLM_ZE_CALL(zeKernelSetIndirectAccess, kernel->handle,
                              ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST |
                                  ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE |
                                  ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED);
}

ol_plugin_status_t olm_ze_kernel_create(ze_module_handle_t module, const char *name,
                                        const olm_ze_signature_t *signature,
                                        olm_ze_kernel_t **kernel) {
  olm_ze_kernel_t *made = calloc(1, sizeof *made);
  if (!made)
    return olm_ze_out_of_host_memory();
  ze_kernel_desc_t description = {.stype = ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = name};
  ze_result_t result = olm_ze.zeKernelCreate(module, &description, &made->handle);
  if (result) {
    free(made);
    return result == ZE_RESULT_ERROR_INVALID_KERNEL_NAME
               ? olm_ze.host->Fail(OL_ERRC_NOT_FOUND, "the program has no kernel %s", name)
               : olm_ze_check(result, "zeKernelCreate");
  }
  pthread_mutex_init(&made->lock, NULL);
  ol_plugin_status_t status = set_up(made);
  if (status) {
    olm_ze_kernel_destroy(made);
    return status;
  }
  if (signature && signature->sizes && signature->count == made->properties.numKernelArgs)
    made->signature = signature;
  *kernel = made;
  return OL_ERRC_SUCCESS;
}

void olm_ze_kernel_destroy(olm_ze_kernel_t *kernel) {
  olm_ze.zeKernelDestroy(kernel->handle);
  pthread_mutex_destroy(&kernel->lock);
  free(kernel);
}

static ol_plugin_status_t sizes_unknown(void) {
  return olm_ze.host->Fail(OL_ERRC_UNSUPPORTED,
                           "the sizes of the kernel's parameters are not known: it is from a "
                           "native binary without SPIR-V, or takes an image or a sampler");
}

ol_plugin_status_t olm_ze_kernel_parameter_sizes(void *device, void *kernel, size_t *count,
                                                 const size_t **sizes) {
  (void)device;
  const olm_ze_signature_t *signature = ((olm_ze_kernel_t *)kernel)->signature;
  if (!signature)
    return sizes_unknown();
  *count = signature->count;
  *sizes = signature->sizes;
  return OL_ERRC_SUCCESS;
}

/* ---- Shapes ---- */

static ol_plugin_status_t check_no_dynamic_block(size_t bytes) {
  return bytes == 0 ? OL_ERRC_SUCCESS
                    : olm_ze.host->Fail(OL_ERRC_UNSUPPORTED,
                                        "Level Zero has no dynamic shared memory; give the kernel "
                                        "a parameter that points to local memory");
}

/* Intel's driver notes a group size before it checks it, and takes it at the second attempt. */
static ol_plugin_status_t check_group_size(const olm_ze_device_t *device,
                                           const olm_ze_kernel_t *kernel, ol_dimensions_t size) {
  const ze_kernel_properties_t *wants = &kernel->properties;
  if (wants->requiredGroupSizeX &&
      (size.x != wants->requiredGroupSizeX || size.y != wants->requiredGroupSizeY ||
       size.z != wants->requiredGroupSizeZ))
    return REFUSE("the kernel requires groups of %u x %u x %u", wants->requiredGroupSizeX,
                  wants->requiredGroupSizeY, wants->requiredGroupSizeZ);
  const ze_device_compute_properties_t *most = &device->compute;
  uint64_t items = (uint64_t)wants->maxSubgroupSize * wants->maxNumSubgroups;
  if (items == 0 || items > most->maxTotalGroupSize)
    items = most->maxTotalGroupSize;
  if (size.x > most->maxGroupSizeX || size.y > most->maxGroupSizeY ||
      size.z > most->maxGroupSizeZ || (uint64_t)size.x * size.y * size.z > items)
    return REFUSE("a group of %u x %u x %u is too large: the kernel takes %u x %u x %u, and %u "
                  "work items in all",
                  size.x, size.y, size.z, most->maxGroupSizeX, most->maxGroupSizeY,
                  most->maxGroupSizeZ, (unsigned)items);
  return OL_ERRC_SUCCESS;
}

static ol_plugin_status_t check_groups(const olm_ze_device_t *device, const olm_ze_kernel_t *kernel,
                                       const ol_kernel_launch_size_args_t *shape) {
  ol_plugin_status_t status = check_no_dynamic_block(shape->DynSharedMemory);
  return status ? status : check_group_size(device, kernel, shape->GroupSize);
}

static ze_result_t set_group_size(const olm_ze_kernel_t *kernel, ol_dimensions_t size) {
  return olm_ze.zeKernelSetGroupSize(kernel->handle, size.x, size.y, size.z);
}

ol_plugin_status_t olm_ze_kernel_best_group_size(void *device, void *handle, size_t shared_bytes,
                                                 size_t *group_size) {
  (void)device;
  olm_ze_kernel_t *kernel = handle;
  const ze_kernel_properties_t *wants = &kernel->properties;
  ol_dimensions_t size = {wants->requiredGroupSizeX, wants->requiredGroupSizeY,
                          wants->requiredGroupSizeZ};
  ol_plugin_status_t status = check_no_dynamic_block(shared_bytes);
  if (!status && size.x == 0) {
    pthread_mutex_lock(&kernel->lock);
    status = OLM_ZE_CALL(zeKernelSuggestGroupSize, kernel->handle, AMPLE_WORK_ITEMS, 1, 1, &size.x,
                         &size.y, &size.z);
    pthread_mutex_unlock(&kernel->lock);
  }
  if (!status)
    *group_size = (size_t)size.x * size.y * size.z;
  return status;
}

ol_plugin_status_t olm_ze_kernel_resident_groups(void *device, void *handle,
                                                 const ol_kernel_launch_size_args_t *shape,
                                                 uint32_t *count) {
  olm_ze_kernel_t *kernel = handle;
  ol_plugin_status_t status = check_groups(device, kernel, shape);
  if (status)
    return status;
  pthread_mutex_lock(&kernel->lock);
  status = olm_ze_check(set_group_size(kernel, shape->GroupSize), "zeKernelSetGroupSize");
  if (!status)
    status = OLM_ZE_CALL(zeKernelSuggestMaxCooperativeGroupCount, kernel->handle, count);
  pthread_mutex_unlock(&kernel->lock);
  return status;
}

/* ---- Arguments ---- */

/* Steps through a request's arguments, be they listed or packed. */
typedef struct cursor {
  const ol_plugin_launch_t *request;
  size_t index;
  size_t packed_bytes; /* that the arguments so far take */
  const void *value;   /* null for local memory */
  size_t size;
} cursor_t;

static bool advance(cursor_t *cursor) {
  const ol_plugin_launch_t *request = cursor->request;
  const olm_ze_kernel_t *kernel = request->Kernel;
  if (cursor->index == kernel->properties.numKernelArgs)
    return false;
  size_t i = cursor->index++;
  cursor->size = kernel->signature ? kernel->signature->sizes[i] : 0;
  if (request->Packed && kernel->signature) {
    size_t offset = round_up(cursor->packed_bytes, kernel->signature->alignments[i]);
    cursor->value = cursor->size ? (const char *)request->Packed + offset : NULL;
    cursor->packed_bytes = offset + cursor->size;
  } else {
    cursor->value = request->Args[i];
    if (cursor->size == 0)
      cursor->size = request->ArgSizes[i];
  }
  return true;
}

static ol_plugin_status_t check_arguments(const olm_ze_device_t *device,
                                          const ol_plugin_launch_t *request) {
  const olm_ze_kernel_t *kernel = request->Kernel;
  if (request->Packed && !kernel->signature)
    return sizes_unknown();
  if (!request->Packed && request->NumArgs < kernel->properties.numKernelArgs)
    return REFUSE("the kernel takes %u arguments, not %zu", kernel->properties.numKernelArgs,
                  request->NumArgs);
  const size_t most_local = device->compute.maxSharedLocalMemory;
  size_t local = kernel->properties.localMemSize;
  cursor_t cursor = {.request = request};
  while (advance(&cursor)) {
    if (request->Packed && !cursor.value)
      return olm_ze.host->Fail(OL_ERRC_UNSUPPORTED,
                               "packed arguments cannot give the size of local memory");
    if (cursor.size == 0 || (cursor.value && cursor.size > UINT32_MAX))
      return REFUSE("argument %zu cannot have %zu bytes", cursor.index - 1, cursor.size);
    if (!cursor.value && (cursor.size > most_local || (local += cursor.size) > most_local))
      return REFUSE("a group has %zu bytes of local memory, and the kernel's own %u and its "
                    "arguments come to more",
                    most_local, kernel->properties.localMemSize);
  }
  if (cursor.packed_bytes > request->PackedSize)
    return REFUSE("the kernel takes %zu bytes of arguments, not %zu", cursor.packed_bytes,
                  request->PackedSize);
  return OL_ERRC_SUCCESS;
}

/* Under the kernel's lock. */
static ze_result_t prepare(const ol_plugin_launch_t *request) {
  const olm_ze_kernel_t *kernel = request->Kernel;
  ze_result_t result = set_group_size(kernel, request->Shape->GroupSize);
  for (cursor_t argument = {.request = request}; !result && advance(&argument);) {
    /* The driver reads a whole pointer for any parameter that is one, whatever its size is said to
     * be. Intel's older ones refuse a null pointer unless it is given as no value, which for any
     * other parameter means zeros too. */
    uintptr_t word = 0;
    const void *value = argument.value;
    if (value && argument.size <= sizeof word)
      value = memcpy(&word, value, argument.size);
    if (argument.size == sizeof word && word == 0)
      value = NULL;
    result = olm_ze.zeKernelSetArgumentValue(kernel->handle, (uint32_t)argument.index - 1,
                                             argument.size, value);
  }
  return result;
}

/* ---- Launches ---- */

static bool exceeds(ol_dimensions_t groups, uint32_t most) {
  uint64_t plane = (uint64_t)groups.x * groups.y;
  return plane > most || plane * groups.z > most;
}

/* How many groups fit depends on the local memory that the arguments ask for. */
static ol_plugin_status_t check_all_resident(const ol_plugin_launch_t *request) {
  olm_ze_kernel_t *kernel = request->Kernel;
  uint32_t most = 0;
  pthread_mutex_lock(&kernel->lock);
  ol_plugin_status_t status = olm_ze_check(prepare(request), "zeKernelSetArgumentValue");
  if (!status)
    status = OLM_ZE_CALL(zeKernelSuggestMaxCooperativeGroupCount, kernel->handle, &most);
  pthread_mutex_unlock(&kernel->lock);
  if (!status && exceeds(request->Shape->NumGroups, most))
    return olm_ze.host->Fail(OL_ERRC_OUT_OF_RESOURCES,
                             "a cooperative launch of this kernel can have at most %u groups",
                             most);
  return status;
}

static ol_plugin_status_t check_shape(const olm_ze_device_t *device,
                                      const ol_plugin_launch_t *request) {
  const ze_device_compute_properties_t *most = &device->compute;
  ol_dimensions_t groups = request->Shape->NumGroups;
  if (groups.x > most->maxGroupCountX || groups.y > most->maxGroupCountY ||
      groups.z > most->maxGroupCountZ)
    return REFUSE("a launch can have at most %u x %u x %u groups", most->maxGroupCountX,
                  most->maxGroupCountY, most->maxGroupCountZ);
  return check_groups(device, request->Kernel, request->Shape);
}

ol_plugin_status_t olm_ze_launch_check(const olm_ze_device_t *device,
                                       const ol_plugin_launch_t *request) {
  ol_plugin_status_t status = check_shape(device, request);
  if (!status)
    status = check_arguments(device, request);
  return status || !request->Cooperative ? status : check_all_resident(request);
}

ze_result_t olm_ze_launch_append(const ol_plugin_launch_t *request, ze_command_list_handle_t list) {
  olm_ze_kernel_t *kernel = request->Kernel;
  ol_dimensions_t count = request->Shape->NumGroups;
  ze_group_count_t groups = {count.x, count.y, count.z};
  pthread_mutex_lock(&kernel->lock);
  ze_result_t result = prepare(request);
  if (!result)
    result = (request->Cooperative ? olm_ze.zeCommandListAppendLaunchCooperativeKernel
                                   : olm_ze.zeCommandListAppendLaunchKernel)(
        list, kernel->handle, &groups, NULL, 0, NULL);
  pthread_mutex_unlock(&kernel->lock);
  return result;
}
