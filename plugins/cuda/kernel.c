#include "program.h"

#include "queue.h"

#include <limits.h>
#include <stdlib.h>

static size_t count_parameters(CUfunction function) {
  size_t count = 0;
  size_t offset;
  size_t size;
  while (cu.FuncGetParamInfo &&
         cu.FuncGetParamInfo(function, count, &offset, &size) == CUDA_SUCCESS)
    count++;
  return count;
}

/* A kernel gets over 48 KiB of dynamic shared memory only if it has asked for it. Asking for the
 * most that there is costs a smaller launch nothing, and keeps the question off the launch path. */
static CUresult allow_all_shared_memory(const cuda_device_t *device, CUfunction function) {
  int most = (int)cuda_attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  int fixed = 0;
  CUresult result = cu.FuncGetAttribute(&fixed, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function);
  if (result != CUDA_SUCCESS || most <= fixed)
    return result;
  result =
      cu.FuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, most - fixed);
  /* A device that refuses can still run the kernel with the usual amount. */
  return result == CUDA_ERROR_INVALID_VALUE ? CUDA_SUCCESS : result;
}

static CUresult make_kernel(const cuda_device_t *device, CUmodule module, const char *name,
                            cuda_kernel_t **kernel) {
  CUfunction function = NULL;
  CUresult result = cu.ModuleGetFunction(&function, module, name);
  if (result == CUDA_SUCCESS)
    result = allow_all_shared_memory(device, function);
  if (result != CUDA_SUCCESS)
    return result;

  size_t count = count_parameters(function);
  cuda_kernel_t *made = calloc(1, sizeof *made + count * sizeof(size_t));
  if (!made)
    return CUDA_ERROR_OUT_OF_MEMORY;
  made->function = function;
  made->num_parameters = count;
  for (size_t i = 0; i < count; i++) {
    size_t offset = 0;
    cu.FuncGetParamInfo(function, i, &offset, &made->parameter_sizes[i]);
    made->packed_size = offset + made->parameter_sizes[i];
  }
  *kernel = made;
  return CUDA_SUCCESS;
}

ol_plugin_status_t cuda_get_kernel(void *device, void *program, const char *name, void **kernel) {
  cuda_program_t *owner = program;
  cuda_kernel_t *made = NULL;
  CUresult result = CUDA_CALL_RELAXED(device, make_kernel(device, owner->module, name, &made));
  if (result == CUDA_ERROR_NOT_FOUND || result == CUDA_ERROR_INVALID_VALUE)
    return cuda_host->Fail(OL_ERRC_NOT_FOUND, "the program has no kernel %s", name);
  if (!made)
    return cuda_fail(result, "cuModuleGetFunction");
  made->next = atomic_exchange(&owner->kernels, made);
  *kernel = made;
  return OL_ERRC_SUCCESS;
}

static CUfunction function_of(const void *kernel) {
  return ((const cuda_kernel_t *)kernel)->function;
}

ol_plugin_status_t cuda_get_best_group_size(void *device, void *kernel, size_t shared_bytes,
                                            size_t *group_size) {
  int groups = 0;
  int threads = 0;
  CUresult result =
      CUDA_CALL_RELAXED(device, cu.OccupancyMaxPotentialBlockSize(
                                    &groups, &threads, function_of(kernel), NULL, shared_bytes, 0));
  if (result == CUDA_SUCCESS)
    *group_size = (size_t)threads;
  return cuda_check(result, "cuOccupancyMaxPotentialBlockSize");
}

ol_plugin_status_t cuda_get_resident_groups(void *device, void *kernel,
                                            const ol_kernel_launch_size_args_t *shape,
                                            uint32_t *count) {
  int threads = 0;
  if (__builtin_mul_overflow((uint64_t)shape->GroupSize.x * shape->GroupSize.y, shape->GroupSize.z,
                             &threads))
    return cuda_host->Fail(OL_ERRC_INVALID_ARGUMENT, "the group size is too large");
  int groups = 0;
  CUresult result =
      CUDA_CALL_RELAXED(device, cu.OccupancyMaxActiveBlocksPerMultiprocessor(
                                    &groups, function_of(kernel), threads, shape->DynSharedMemory));
  if (result == CUDA_SUCCESS)
    *count = (uint32_t)groups * cuda_attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  return cuda_check(result, "cuOccupancyMaxActiveBlocksPerMultiprocessor");
}

ol_plugin_status_t cuda_get_parameter_sizes(void *device, void *kernel, size_t *count,
                                            const size_t **sizes) {
  (void)device;
  if (!cu.FuncGetParamInfo)
    return cuda_host->Fail(OL_ERRC_UNSUPPORTED,
                           "a driver before CUDA 12.4 does not describe a kernel's parameters");
  const cuda_kernel_t *described = kernel;
  *count = described->num_parameters;
  *sizes = described->parameter_sizes;
  return OL_ERRC_SUCCESS;
}

static CUresult launch_with(CUstream stream, const ol_plugin_launch_t *launch, void **arguments,
                            void **extra) {
  CUfunction function = function_of(launch->Kernel);
  ol_dimensions_t groups = launch->Shape->NumGroups;
  ol_dimensions_t size = launch->Shape->GroupSize;
  unsigned shared = (unsigned)launch->Shape->DynSharedMemory;
  if (!launch->Cooperative)
    return cu.LaunchKernel(function, groups.x, groups.y, groups.z, size.x, size.y, size.z, shared,
                           stream, arguments, extra);
  CUlaunchAttribute cooperative = {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
  CUlaunchConfig config = {groups.x, groups.y, groups.z, size.x,       size.y,
                           size.z,   shared,   stream,   &cooperative, 1};
  return cu.LaunchKernelEx(&config, function, arguments, extra);
}

static CUresult submit_launch(const cuda_device_t *device, CUstream stream, const void *work) {
  (void)device;
  const ol_plugin_launch_t *launch = work;
  const cuda_kernel_t *kernel = launch->Kernel;
  /* A struct of arguments may end in padding, which the driver refuses. */
  size_t packed_size = cu.FuncGetParamInfo ? kernel->packed_size : launch->PackedSize;
  if (!launch->Packed || packed_size == 0)
    return launch_with(stream, launch, launch->NumArgs ? launch->Args : NULL, NULL);
  void *packed[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, (void *)launch->Packed,
                    CU_LAUNCH_PARAM_BUFFER_SIZE, &packed_size, CU_LAUNCH_PARAM_END};
  return launch_with(stream, launch, NULL, packed);
}

__attribute__((noinline)) static ol_plugin_status_t launch_any(void *device, void *queue,
                                                               const ol_plugin_launch_t *launch) {
  if (launch->Shape->DynSharedMemory > INT_MAX)
    return cuda_host->Fail(OL_ERRC_INVALID_ARGUMENT, "no GPU has that much shared memory");
  size_t packed_size = ((const cuda_kernel_t *)launch->Kernel)->packed_size;
  if (launch->Packed && launch->PackedSize < packed_size)
    return cuda_host->Fail(OL_ERRC_INVALID_ARGUMENT,
                           "the kernel takes %zu bytes of arguments, not %zu", packed_size,
                           launch->PackedSize);
  return cuda_submit(device, queue, submit_launch, launch, "cuLaunchKernel");
}

/* Most launches go straight to the driver, whose own time is so short that a detour would show. */
__attribute__((flatten)) ol_plugin_status_t cuda_launch(void *device, void *queue,
                                                        const ol_plugin_launch_t *launch) {
  if (!queue || launch->Packed || launch->Cooperative || launch->Shape->DynSharedMemory > INT_MAX)
    return launch_any(device, queue, launch);
  void **arguments = launch->NumArgs ? launch->Args : NULL;
  return cuda_check(
      CUDA_CALL(device, launch_with(cuda_queue_stream(queue), launch, arguments, NULL)),
      "cuLaunchKernel");
}
