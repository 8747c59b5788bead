/* Raw, pinned and virtual memory. olmem/plugin.h describes the entries. */
#ifndef OLM_CUDA_MEMORY_H
#define OLM_CUDA_MEMORY_H

#include "context.h"

#define CUDA_PIN_FLAGS (CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP)

ol_plugin_status_t cuda_allocate(void *device, ol_alloc_type_t type, size_t size, size_t alignment,
                                 void **address);
ol_plugin_status_t cuda_release(void *device, ol_alloc_type_t type, void *address, size_t size);
ol_plugin_status_t cuda_get_memory_info(void *device, uint64_t *free_bytes);

ol_plugin_status_t cuda_register(void *device, void *address, size_t size, void **pinned);
ol_plugin_status_t cuda_unregister(void *device, void *address, size_t size);
bool cuda_is_pinned(void *device, const void *address);

/* Chunks can be exported, and registered with a network card, where the device allows. */
CUmemAllocationProp cuda_chunk_properties(const cuda_device_t *device);
/* 0 for a device without virtual memory. */
size_t cuda_granularity(const cuda_device_t *device);
ol_plugin_status_t cuda_reserve_addresses(void *device, size_t size, void **address);
ol_plugin_status_t cuda_free_addresses(void *device, void *address, size_t size);
ol_plugin_status_t cuda_create_chunk(void *device, size_t size, uint64_t *chunk);
ol_plugin_status_t cuda_destroy_chunk(void *device, uint64_t chunk, size_t size);
ol_plugin_status_t cuda_map(void *device, void *address, size_t size, uint64_t chunk);
ol_plugin_status_t cuda_unmap(void *device, void *address, size_t size);

#endif
