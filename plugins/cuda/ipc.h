/* Sharing device memory with other processes. olmem/plugin.h describes the entries. */
#ifndef OLM_CUDA_IPC_H
#define OLM_CUDA_IPC_H

#include "context.h"

ol_plugin_status_t cuda_export_allocation(void *device, void *address, size_t size,
                                          ol_plugin_export_t *export);
ol_plugin_status_t cuda_import_allocation(void *device, const ol_plugin_export_t *export,
                                          size_t size, void **address);
ol_plugin_status_t cuda_close_allocation(void *device, void *address, size_t size);

ol_plugin_status_t cuda_export_chunk(void *device, uint64_t chunk, int *descriptor);
ol_plugin_status_t cuda_import_chunk(void *device, int descriptor, uint64_t *chunk);

#endif
