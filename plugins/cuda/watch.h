/* Tells compute-sanitizer, through NVTX, which bytes of a pool a kernel may touch. */
#ifndef OLM_CUDA_WATCH_H
#define OLM_CUDA_WATCH_H

#include "context.h"

void *cuda_watch_block(void *device, void *address, size_t size);
void cuda_allow_access(void *device, void *watch, void *address, size_t size);
void cuda_unwatch_block(void *device, void *watch);

/* Call before releasing device or managed memory. */
#ifdef OLM_CUDA_HAS_NVTX
void cuda_unwatch_allocation(void *device, const void *address);
#else
#define cuda_unwatch_allocation(device, address) ((void)0)
#endif

#endif
