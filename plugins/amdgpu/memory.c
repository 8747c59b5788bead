/* Raw memory of the three kinds, registration and prefetch. A GPU faults on memory that it was not
 * granted, and a grant replaces the one before, so each allocation is granted once, to all. */
#include "amdgpu.h"
#include "scheduler.h"

#include <stdlib.h>

/* Newer than the oldest headers that we build with. An older runtime refuses it. */
#define AGENT_INFO_MEMORY_AVAIL ((hsa_agent_info_t)0xA015)

static bool is_svm(ol_alloc_type_t type) {
  return type == OL_ALLOC_TYPE_MANAGED && olm_amdgpu_system.has_svm;
}

static ol_plugin_status_t grant(const olm_amdgpu_t *owner, ol_alloc_type_t type, void *address) {
  hsa_agent_t *agents = malloc(olm_amdgpu_system.count * sizeof *agents);
  if (!agents)
    return olm_amdgpu_out_of_host_memory();
  uint32_t count = 0;
  for (uint32_t i = 0; i < olm_amdgpu_system.count; i++) {
    const olm_amdgpu_t *gpu = &olm_amdgpu_system.gpus[i];
    if (type == OL_ALLOC_TYPE_DEVICE ? owner->is_peer && gpu->is_peer
                                     : olm_amdgpu_can_reach(gpu->agent, owner->host_pool))
      agents[count++] = gpu->agent;
  }
  ol_plugin_status_t status = OL_ERRC_SUCCESS;
  if (type != OL_ALLOC_TYPE_DEVICE || count > 1) /* a GPU has its own memory from the start */
    status = OLM_HSA_CALL(amd_agents_allow_access, count, agents, NULL, address);
  free(agents);
  return status;
}

ol_plugin_status_t olm_amdgpu_allocate_from(const olm_amdgpu_t *gpu, hsa_amd_memory_pool_t pool,
                                            ol_alloc_type_t type, size_t size, void **address) {
  void *memory = NULL;
  hsa_status_t result = olm_hsa.amd_memory_pool_allocate(pool, size, 0, &memory);
  ol_plugin_status_t status = olm_hsa_check("hsa_amd_memory_pool_allocate", result);
  if (status) /* an "invalid" allocation is one larger than the whole pool */
    return result == HSA_STATUS_ERROR_INVALID_ALLOCATION ? OL_ERRC_OUT_OF_RESOURCES : status;
  status = grant(gpu, type, memory);
  if (status) {
    olm_hsa.amd_memory_pool_free(memory);
    return status;
  }
  *address = memory;
  return OL_ERRC_SUCCESS;
}

static ol_plugin_status_t grant_svm(void *address, size_t size) {
  const uint32_t count = olm_amdgpu_system.count;
  hsa_amd_svm_attribute_pair_t *attributes = malloc(count * sizeof *attributes);
  if (!attributes)
    return olm_amdgpu_out_of_host_memory();
  for (uint32_t i = 0; i < count; i++)
    attributes[i] = (hsa_amd_svm_attribute_pair_t){HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE,
                                                   olm_amdgpu_system.gpus[i].agent.handle};
  hsa_status_t result = olm_hsa.amd_svm_attributes_set(address, size, attributes, count);
  free(attributes);
  ol_plugin_status_t status = olm_hsa_check("hsa_amd_svm_attributes_set", result);
  /* The runtime has one code for all that the kernel refuses. New pages can only lack memory. */
  return result == HSA_STATUS_ERROR ? OL_ERRC_OUT_OF_RESOURCES : status;
}

static ol_plugin_status_t allocate_svm(size_t size, size_t alignment, void **address) {
  void *pages = NULL;
  ol_plugin_status_t status = olm_hsa_host->MapPages(size, alignment, false, &pages);
  if (status)
    return status;
  status = grant_svm(pages, size);
  if (status) {
    olm_hsa_host->UnmapPages(pages, size);
    return status;
  }
  *address = pages;
  return OL_ERRC_SUCCESS;
}

ol_plugin_status_t olm_amdgpu_allocate(void *device, ol_alloc_type_t type, size_t size,
                                       size_t alignment, void **address) {
  const olm_amdgpu_t *gpu = device;
  if (is_svm(type))
    return allocate_svm(size, alignment, address);
  return olm_amdgpu_allocate_from(
      gpu, type == OL_ALLOC_TYPE_DEVICE ? gpu->device_pool : gpu->host_pool, type, size, address);
}

ol_plugin_status_t olm_amdgpu_release(void *device, ol_alloc_type_t type, void *address,
                                      size_t size) {
  (void)device;
  if (!is_svm(type))
    return OLM_HSA_CALL(amd_memory_pool_free, address);
  olm_hsa_host->UnmapPages(address, size); /* the kernel drops the grants with the pages */
  return OL_ERRC_SUCCESS;
}

ol_plugin_status_t olm_amdgpu_get_memory_info(void *device, uint64_t *free_bytes) {
  olm_amdgpu_t *gpu = device;
  bool is_done;
  ol_plugin_status_t status = olm_amdgpu_query(gpu, NULL, &is_done);
  if (!status && olm_hsa.agent_get_info(gpu->agent, AGENT_INFO_MEMORY_AVAIL, free_bytes))
    return olm_hsa_host->Fail(OL_ERRC_UNSUPPORTED, "ROCm tells the free memory from 5.3 on");
  return status;
}

typedef struct prefetch_t {
  olm_amdgpu_command_t command;
  void *address;
  size_t size;
  hsa_agent_t target;
} prefetch_t;

static hsa_status_t start_prefetch(olm_amdgpu_command_t *command, olm_amdgpu_step_t *step) {
  const prefetch_t *prefetch = (prefetch_t *)command;
  return olm_hsa.amd_svm_prefetch_async(prefetch->address, prefetch->size, prefetch->target, 0,
                                        NULL, step->signal);
}

ol_plugin_status_t olm_amdgpu_prefetch(void *device, void *queue, const void *address, size_t size,
                                       bool to_host) {
  static const olm_amdgpu_command_type_t type = {
      .name = "a prefetch", .engine = OLM_AMDGPU_PREFETCH, .start = start_prefetch};
  olm_amdgpu_t *gpu = device;
  if (!olm_amdgpu_system.has_svm) /* managed memory is then pinned on the host */
    return OL_ERRC_SUCCESS;
  prefetch_t *made = olm_amdgpu_command_create(&type, gpu, sizeof *made);
  if (!made)
    return olm_amdgpu_out_of_host_memory();
  made->address = (void *)address;
  made->size = size;
  made->target = to_host ? gpu->cpu : gpu->agent;
  return olm_amdgpu_submit_and_release(queue, &made->command);
}

/* What the runtime allocated is pinned already, and is only granted. A new runtime refuses to lock
 * it, and an old one unmaps it from every GPU at the unlock. */
ol_plugin_status_t olm_amdgpu_register(void *device, void *address, size_t size, void **pinned) {
  const olm_amdgpu_t *gpu = device;
  void *alias = address;
  hsa_amd_pointer_info_t info;
  ol_plugin_status_t status;
  if (olm_amdgpu_find_host_allocation(address, &info)) {
    status = grant(gpu, OL_ALLOC_TYPE_HOST, info.agentBaseAddress);
    if (!status)
      status = olm_amdgpu_resolve(gpu, &alias, size);
  } else {
    /* Naming no agent means all. The pool makes the range coherent, which a plain lock does not. */
    status =
        OLM_HSA_CALL(amd_memory_lock_to_pool, address, size, NULL, 0, gpu->host_pool, 0, &alias);
  }
  if (!status)
    *pinned = alias;
  return status;
}

ol_plugin_status_t olm_amdgpu_unregister(void *device, void *address, size_t size) {
  (void)device;
  (void)size;
  hsa_amd_pointer_info_t info;
  if (olm_amdgpu_find_host_allocation(address, &info))
    return OL_ERRC_SUCCESS;
  return OLM_HSA_CALL(amd_memory_unlock, address);
}
