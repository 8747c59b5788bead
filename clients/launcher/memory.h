/* Allocation and free. */
#ifndef OLM_LAUNCHER_MEMORY_H
#define OLM_LAUNCHER_MEMORY_H

#include "driver.h"

#include <stdbool.h>

/* Each sets `result` and gives true, or gives false for the driver to make the allocation. */
bool memory_alloc(CUdeviceptr *out, size_t size, CUresult *result);
bool memory_alloc_pinned(void **out, size_t size, unsigned flags, CUresult *result);
bool memory_alloc_ordered(CUdeviceptr *out, size_t size, CUstream stream, CUresult *result);

/* These take the driver's memory too. */
CUresult memory_free(CUdeviceptr address);
CUresult memory_free_pinned(void *address);
CUresult memory_free_ordered(CUdeviceptr address, CUstream stream);

/* Comes before the stream is destroyed. */
void memory_forget_stream(CUstream stream);

CUresult memory_get_info(size_t *available, size_t *total);

/* Follows the driver's call, and returns its result. */
CUresult memory_yield_to_driver_pool(CUresult result);

#endif
