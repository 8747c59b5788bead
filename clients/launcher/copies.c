/* The driver makes the caller of a large pageable copy wait, even of an asynchronous one. So does
 * this: for the stream, and then for olmem's threads. */
#include "copies.h"

#include "contexts.h"
#include "pointers.h"

/* The driver takes an upload of 2 MiB without waiting for the stream. */
#define SMALLEST ((size_t)4 << 20)

static bool is_unknown_to_driver(CUdeviceptr address) {
  unsigned type = 0;
  return driver.PointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) ==
         CUDA_ERROR_INVALID_VALUE;
}

static bool is_pageable(CUdeviceptr start, size_t size) {
  return start && is_unknown_to_driver(start) && is_unknown_to_driver(start + size - 1);
}

/* Whether the range lies within one allocation of the GPU's own memory. */
static bool is_on_gpu(const gpu_t *gpu, CUdeviceptr start, size_t size) {
  unsigned type = 0;
  unsigned managed = 0;
  int ordinal = -1;
  CUpointer_attribute which[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                 CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  void *values[] = {&type, &managed, &ordinal};
  CUdeviceptr base = 0;
  size_t length = 0;
  return driver.PointerGetAttributes(3, which, values, start) == CUDA_SUCCESS &&
         type == CU_MEMORYTYPE_DEVICE && !managed && ordinal == gpu - gpus &&
         pointer_get_range(&base, &length, start) == CUDA_SUCCESS &&
         size <= length - (start - base);
}

static outcome_t copy(bool up, CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  gpu_t *gpu = NULL;
  outcome_t outcome = context_admit(stream, &gpu);
  if (outcome != SERVED)
    return outcome;
  if (!is_on_gpu(gpu, up ? to : from, size))
    return NOT_PAGEABLE;
  /* Only work in a default stream is promised to wait for the streams that it is tied to. */
  if (driver.MemcpyAsync(to, from, 1, stream) != CUDA_SUCCESS ||
      driver.StreamSynchronize(stream) != CUDA_SUCCESS)
    return INVALID;
  ol_device_handle_t device = gpu_device(gpu);
  ol_device_handle_t host = start_host();
  return olMemcpy(NULL, pointer_of(to), up ? device : host, pointer_of(from), up ? host : device,
                  size)
             ? INVALID
             : SERVED;
}

/* A copy that fails here is made again by the driver, which then gives its own error. */
bool copy_serve(direction_t direction, CUdeviceptr to, CUdeviceptr from, size_t size,
                CUstream stream, CUresult *result) {
  if (pointer_overruns(to, size, 1) || pointer_overruns(from, size, 1)) {
    *result = CUDA_ERROR_INVALID_VALUE;
    return true;
  }
  outcome_t outcome = direction == WITHIN_DEVICES ? NOT_PAGEABLE : SMALL;
  if (size >= SMALLEST && direction != WITHIN_DEVICES) {
    bool up = direction != TO_HOST && is_pageable(from, size);
    outcome = NOT_PAGEABLE;
    if (up || (direction != TO_DEVICE && is_pageable(to, size))) {
      gate_share();
      outcome = copy(up, to, from, size, stream);
      gate_leave();
    }
  }
  account_note(COPY, outcome, size);
  *result = CUDA_SUCCESS;
  return outcome == SERVED;
}
