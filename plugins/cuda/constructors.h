/* The constructors and destructors of a program's globals. */
#ifndef OLM_CUDA_CONSTRUCTORS_H
#define OLM_CUDA_CONSTRUCTORS_H

#include "context.h"

/* A kernel that calls the program's constructors or its destructors, and their list. */
typedef struct cuda_call_list {
  CUfunction kernel; /* null if the program has none */
  CUdeviceptr list;
} cuda_call_list_t;

typedef struct cuda_call_lists {
  cuda_call_list_t constructors;
  cuda_call_list_t destructors;
} cuda_call_lists_t;

/* Fills `calls` and runs the constructors. The image ends with a NUL. */
ol_plugin_status_t cuda_construct(cuda_device_t *device, CUmodule module, const char *image,
                                  size_t size, bool compressed, cuda_call_lists_t *calls);
ol_plugin_status_t cuda_destruct(cuda_device_t *device, const cuda_call_lists_t *calls);

#endif
