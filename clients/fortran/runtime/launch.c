/* Kernel launches with chevrons. As in CUDA, one that the device refuses sets the last error. */
#include "errors.h"
#include "flang.h"
#include "program.h"

/* A grid of `*` is as large as can be resident at once. */
enum { STAR = -1 };

static ol_result_t fill_grid(ol_device_handle_t device, ol_symbol_handle_t kernel,
                             ol_kernel_launch_size_args_t *shape) {
  uint32_t *sides[] = {&shape->NumGroups.x, &shape->NumGroups.y, &shape->NumGroups.z};
  uint32_t *open = NULL;
  uint64_t others = 1;
  for (int d = 2; d >= 0; d--) {
    if (*sides[d] == (uint32_t)STAR) {
      open = sides[d];
      *open = 1;
    }
    others *= *sides[d];
  }
  if (!open || others == 0)
    return OL_SUCCESS;
  uint32_t resident = 0;
  ol_result_t error = olGetKernelMaxCooperativeGroupCount(device, kernel, shape, &resident);
  *open = resident > others ? (uint32_t)(resident / others) : 1;
  return error;
}

static void note_refusal(ol_result_t error, bool is_cooperative) {
  int code = olm_cuda_result(error);
  if (code == OLM_CUDA_INVALID_VALUE)
    olm_cuda_fail(OLM_CUDA_INVALID_CONFIGURATION);
  else if (code == OLM_CUDA_NO_MEMORY && is_cooperative)
    olm_cuda_fail(OLM_CUDA_COOPERATIVE_TOO_LARGE);
}

OLM_EXPORT void olm_fortran_launch(const void *procedure, int grid_x, int grid_y, int grid_z,
                                   int block_x, int block_y, int block_z, int shared_bytes,
                                   const int64_t *given_stream, void *arguments, int size,
                                   const char *file, int line) {
  olm_stream_t stream;
  if (olm_cuda_result(olm_stream_find(given_stream ? *given_stream : olm_thread_stream, &stream)))
    return;
  olm_kernel_t kernel;
  ol_result_t error = olm_kernel_find(procedure, stream.device, &kernel);
  /* Programs seldom look at the last error, and without its kernels none can be right. */
  if (error && error->Code != OL_ERRC_BACKEND_FAILURE)
    olm_fortran_check((olm_location_t){file, line}, error);
  if (olm_cuda_result(error))
    return;
  if ((size_t)size != kernel.symbol->size)
    olm_fortran_stop((olm_location_t){file, line}, "the kernel does not match its interface");

  /* The driver does not print through flang's buffer. */
  if (kernel.may_print)
    flush_(&(const int){OLM_OUTPUT_UNIT});

  ol_device_handle_t device = olm_device_handle(stream.device);
  ol_kernel_launch_size_args_t shape = {3,
                                        {(uint32_t)grid_x, (uint32_t)grid_y, (uint32_t)grid_z},
                                        {(uint32_t)block_x, (uint32_t)block_y, (uint32_t)block_z},
                                        (size_t)shared_bytes};
  bool is_cooperative = kernel.symbol->kind == OLM_SYMBOL_GRID_KERNEL;
  ol_kernel_launch_prop_t cooperative[] = {
      {OL_KERNEL_LAUNCH_PROP_TYPE_IS_COOPERATIVE, &is_cooperative}, OL_KERNEL_LAUNCH_PROP_END};
  error = fill_grid(device, kernel.loaded, &shape);
  if (!error)
    error = olm_descriptors_publish(&stream);
  if (!error)
    error =
        olLaunchKernel(stream.queue, device, kernel.loaded, &shape,
                       is_cooperative ? cooperative : NULL, 1, &arguments, &kernel.symbol->size);
  note_refusal(error, is_cooperative);
}

/* The body that the host has for a kernel or a device procedure. */
OLM_EXPORT void olm_fortran_refuse_call(const char *file, int line) {
  olm_fortran_stop((olm_location_t){file, line},
                   "host code has called this device procedure; a kernel needs chevrons and an "
                   "explicit interface");
}
