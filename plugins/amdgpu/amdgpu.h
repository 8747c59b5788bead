/* The GPUs, and the entries of the plugin's table. docs/backends/amdgpu.md gives the overview. */
#ifndef OLM_AMDGPU_H
#define OLM_AMDGPU_H

#include "runtime.h"

typedef struct olm_amdgpu_t {
  hsa_agent_t agent;
  hsa_agent_t cpu; /* the nearest, which owns host_pool */
  hsa_amd_memory_pool_t device_pool;
  hsa_amd_memory_pool_t host_pool;
  bool is_peer; /* all GPUs with this set can reach each other's memory */
} olm_amdgpu_t;

/* Written by olm_amdgpu_discover and olm_amdgpu_forget alone. */
typedef struct olm_amdgpu_system_t {
  olm_amdgpu_t *gpus;
  uint32_t count;
  bool has_svm; /* shared virtual memory: ordinary pages that migrate */
} olm_amdgpu_system_t;

extern olm_amdgpu_system_t olm_amdgpu_system;

/* devices.c */
ol_plugin_status_t olm_amdgpu_discover(void);
void olm_amdgpu_forget(void);
ol_plugin_status_t olm_amdgpu_describe(uint32_t index, ol_plugin_device_info_t *info);
bool olm_amdgpu_has_type(hsa_agent_t agent, hsa_device_type_t wanted);
bool olm_amdgpu_can_reach(hsa_agent_t agent, hsa_amd_memory_pool_t pool);

/* memory.c */
ol_plugin_status_t olm_amdgpu_allocate(void *device, ol_alloc_type_t type, size_t size,
                                       size_t alignment, void **address);
ol_plugin_status_t olm_amdgpu_release(void *device, ol_alloc_type_t type, void *address,
                                      size_t size);
ol_plugin_status_t olm_amdgpu_prefetch(void *device, void *queue, const void *address, size_t size,
                                       bool to_host);
ol_plugin_status_t olm_amdgpu_register(void *device, void *address, size_t size, void **pinned);
ol_plugin_status_t olm_amdgpu_unregister(void *device, void *address, size_t size);

/* ipc.c */
ol_plugin_status_t olm_amdgpu_export_allocation(void *device, void *address, size_t size,
                                                ol_plugin_export_t *export);
ol_plugin_status_t olm_amdgpu_import_allocation(void *device, const ol_plugin_export_t *export,
                                                size_t size, void **address);
ol_plugin_status_t olm_amdgpu_close_allocation(void *device, void *address, size_t size);

/* pointers.c */
/* Fails unless the GPU can reach the range. Replaces a host address with its alias, if it has one.
 */
ol_plugin_status_t olm_amdgpu_resolve(const olm_amdgpu_t *gpu, void **address, size_t size);
/* True of memory that another library allocated and did not grant to `agent`. */
bool olm_amdgpu_is_hidden(hsa_agent_t agent, const void *address);
/* Whether the runtime allocated `address` from this GPU's own memory. */
bool olm_amdgpu_owns(const olm_amdgpu_t *gpu, const void *address);
/* Whether the runtime allocated `address` from host memory. If so, `info` describes that. */
bool olm_amdgpu_find_host_allocation(const void *address, hsa_amd_pointer_info_t *info);
bool olm_amdgpu_is_pinned(void *device, const void *address);

/* copy.c */
ol_plugin_status_t olm_amdgpu_copy(void *device, void *queue, const ol_plugin_copy_t *copy);

/* fill.c */
ol_plugin_status_t olm_amdgpu_fill(void *device, void *queue, const ol_plugin_fill_t *fill);
void olm_amdgpu_fill_stop(void);

#endif
