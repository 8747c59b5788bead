/* Programs and kernels. olmem/plugin.h describes the entries. */
#ifndef OLM_CUDA_PROGRAM_H
#define OLM_CUDA_PROGRAM_H

#include "constructors.h"

typedef struct cuda_kernel {
  struct cuda_kernel *next;
  CUfunction function;
  /* Drivers before 12.4 do not describe parameters; all of the rest is then 0. */
  size_t packed_size; /* up to the end of the last parameter */
  size_t num_parameters;
  size_t parameter_sizes[];
} cuda_kernel_t;

typedef struct cuda_program {
  CUmodule module;
  cuda_call_lists_t calls;
  _Atomic(cuda_kernel_t *) kernels; /* only pushed to, until unloading; sequentially consistent */
} cuda_program_t;

/* program.c */
bool cuda_is_valid_image(void *device, const void *image, size_t size);
ol_plugin_status_t cuda_load_program(void *device, const void *image, size_t size, void **program);
ol_plugin_status_t cuda_unload_program(void *device, void *program);
ol_plugin_status_t cuda_get_global(void *device, void *program, const char *name, void **address,
                                   size_t *size);

/* kernel.c */
ol_plugin_status_t cuda_get_kernel(void *device, void *program, const char *name, void **kernel);
ol_plugin_status_t cuda_get_best_group_size(void *device, void *kernel, size_t shared_bytes,
                                            size_t *group_size);
ol_plugin_status_t cuda_get_resident_groups(void *device, void *kernel,
                                            const ol_kernel_launch_size_args_t *shape,
                                            uint32_t *count);
ol_plugin_status_t cuda_get_parameter_sizes(void *device, void *kernel, size_t *count,
                                            const size_t **sizes);
ol_plugin_status_t cuda_launch(void *device, void *queue, const ol_plugin_launch_t *launch);

#endif
