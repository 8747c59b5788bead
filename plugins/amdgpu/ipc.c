/* Sharing device memory with other processes. The runtime's handles are plain bytes. */
#include "amdgpu.h"

#include <stdlib.h>
#include <string.h>

typedef struct token_t {
  hsa_amd_ipc_memory_t handle;
  size_t size; /* the runtime takes only its own figure, which may be rounded up */
} token_t;

_Static_assert(sizeof(token_t) <= OL_PLUGIN_EXPORT_SIZE, "a token fits in an export");

ol_plugin_status_t olm_amdgpu_export_allocation(void *device, void *address, size_t size,
                                                ol_plugin_export_t *export) {
  (void)device;
  (void)size;
  hsa_amd_pointer_info_t info = {.size = sizeof info};
  ol_plugin_status_t status = OLM_HSA_CALL(amd_pointer_info, address, &info, NULL, NULL, NULL);
  if (status)
    return status;
  token_t token = {.size = info.sizeInBytes};
  status = OLM_HSA_CALL(amd_ipc_memory_create, address, token.size, &token.handle);
  if (!status)
    memcpy(export->Data, &token, sizeof token);
  return status;
}

ol_plugin_status_t olm_amdgpu_import_allocation(void *device, const ol_plugin_export_t *export,
                                                size_t size, void **address) {
  (void)size;
  const olm_amdgpu_t *gpu = device;
  hsa_agent_t *agents = malloc(olm_amdgpu_system.count * sizeof *agents);
  if (!agents)
    return olm_hsa_host->Fail(OL_ERRC_OUT_OF_RESOURCES, "out of host memory");
  uint32_t count = 0;
  for (const olm_amdgpu_t *other = olm_amdgpu_system.gpus;
       other < olm_amdgpu_system.gpus + olm_amdgpu_system.count; other++)
    if (other == gpu || (gpu->is_peer && other->is_peer))
      agents[count++] = other->agent;

  token_t token;
  memcpy(&token, export->Data, sizeof token);
  void *memory = NULL;
  ol_plugin_status_t status =
      OLM_HSA_CALL(amd_ipc_memory_attach, &token.handle, token.size, count, agents, &memory);
  free(agents);
  if (!status)
    *address = memory;
  return status;
}

ol_plugin_status_t olm_amdgpu_close_allocation(void *device, void *address, size_t size) {
  (void)device;
  (void)size;
  return OLM_HSA_CALL(amd_ipc_memory_detach, address);
}
