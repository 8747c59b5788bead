/* Finding the GPUs and their memory pools, and describing them. */
#include "amdgpu.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Newer than the oldest headers that we build with. An older runtime refuses it. */
#define AGENT_INFO_NEAREST_CPU ((hsa_agent_info_t)0xA113)

enum {
  AMD_VENDOR_ID = 0x1002,
  /* What the compiler itself assumed up to code object version 4. */
  DEFAULT_STACK_SIZE = 16 << 10,
  /* Half of the private memory that gfx9 can give a work item. */
  LARGEST_STACK_SIZE = 64 << 10,
};

olm_amdgpu_system_t olm_amdgpu_system;

typedef struct pool_search_t {
  hsa_amd_segment_t segment;
  uint32_t flags;
  hsa_amd_memory_pool_t *found;
} pool_search_t;

static hsa_status_t visit_pool(hsa_amd_memory_pool_t pool, void *data) {
  const pool_search_t *search = data;
  hsa_amd_segment_t segment;
  if (olm_hsa.amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_SEGMENT, &segment) ||
      segment != search->segment)
    return HSA_STATUS_SUCCESS;
  if (segment == HSA_AMD_SEGMENT_GLOBAL) {
    bool allowed = false;
    uint32_t flags = 0;
    if (olm_hsa.amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED,
                                         &allowed) ||
        olm_hsa.amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, &flags))
      return HSA_STATUS_SUCCESS;
    /* The kernel-argument pool is fine-grained too, but uncached, so it must be asked for. */
    if (!allowed || !(flags & search->flags) ||
        (flags & ~search->flags & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT))
      return HSA_STATUS_SUCCESS;
  }
  *search->found = pool;
  return HSA_STATUS_INFO_BREAK;
}

static bool find_pool(hsa_agent_t agent, hsa_amd_segment_t segment, uint32_t flags,
                      hsa_amd_memory_pool_t *pool) {
  pool_search_t search = {segment, flags, pool};
  return olm_hsa.amd_agent_iterate_memory_pools(agent, visit_pool, &search) ==
         HSA_STATUS_INFO_BREAK;
}

bool olm_amdgpu_can_reach(hsa_agent_t agent, hsa_amd_memory_pool_t pool) {
  hsa_amd_memory_pool_access_t access;
  return olm_hsa.amd_agent_memory_pool_get_info(agent, pool, HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS,
                                                &access) == HSA_STATUS_SUCCESS &&
         access != HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED;
}

bool olm_amdgpu_has_type(hsa_agent_t agent, hsa_device_type_t wanted) {
  hsa_device_type_t type;
  return olm_hsa.agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type) == HSA_STATUS_SUCCESS &&
         type == wanted;
}

static hsa_status_t try_cpu(hsa_agent_t agent, void *data) {
  olm_amdgpu_t *gpu = data;
  gpu->cpu = agent;
  bool serves = olm_amdgpu_has_type(agent, HSA_DEVICE_TYPE_CPU) &&
                find_pool(agent, HSA_AMD_SEGMENT_GLOBAL,
                          HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED, &gpu->host_pool) &&
                find_pool(agent, HSA_AMD_SEGMENT_GLOBAL,
                          HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT, &gpu->kernarg_pool) &&
                olm_amdgpu_can_reach(gpu->agent, gpu->host_pool);
  return serves ? HSA_STATUS_INFO_BREAK : HSA_STATUS_SUCCESS;
}

static bool choose_cpu(olm_amdgpu_t *gpu) {
  hsa_agent_t nearest;
  if (olm_hsa.agent_get_info(gpu->agent, AGENT_INFO_NEAREST_CPU, &nearest) == HSA_STATUS_SUCCESS &&
      try_cpu(nearest, gpu) == HSA_STATUS_INFO_BREAK)
    return true;
  return olm_hsa.iterate_agents(try_cpu, gpu) == HSA_STATUS_INFO_BREAK;
}

static bool reaches_all_peers(const olm_amdgpu_t *gpu) {
  for (uint32_t i = 0; i < olm_amdgpu_system.count; i++) {
    const olm_amdgpu_t *other = &olm_amdgpu_system.gpus[i];
    if (other->is_peer && !(olm_amdgpu_can_reach(gpu->agent, other->device_pool) &&
                            olm_amdgpu_can_reach(other->agent, gpu->device_pool)))
      return false;
  }
  return true;
}

static hsa_status_t read_group_limits(olm_amdgpu_t *gpu) {
  hsa_status_t status =
      olm_hsa.agent_get_info(gpu->agent, HSA_AGENT_INFO_WORKGROUP_MAX_SIZE, &gpu->largest_group);
  hsa_amd_memory_pool_t local;
  if (!status && find_pool(gpu->agent, HSA_AMD_SEGMENT_GROUP, 0, &local))
    status =
        olm_hsa.amd_memory_pool_get_info(local, HSA_AMD_MEMORY_POOL_INFO_SIZE, &gpu->local_size);
  return status;
}

static hsa_status_t add_gpu(hsa_agent_t agent, void *data) {
  olm_amdgpu_system_t *system = data;
  olm_amdgpu_t gpu = {.agent = agent};
  if (!olm_amdgpu_has_type(agent, HSA_DEVICE_TYPE_GPU) ||
      !find_pool(agent, HSA_AMD_SEGMENT_GLOBAL, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED,
                 &gpu.device_pool) ||
      !choose_cpu(&gpu))
    return HSA_STATUS_SUCCESS;
  gpu.is_peer = reaches_all_peers(&gpu);
  hsa_status_t status = read_group_limits(&gpu);
  if (status)
    return status;

  olm_amdgpu_t *gpus = realloc(system->gpus, (system->count + 1) * sizeof *gpus);
  if (!gpus)
    return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  gpus[system->count++] = gpu;
  system->gpus = gpus;
  return HSA_STATUS_SUCCESS;
}

static ol_plugin_status_t read_stack_size(void) {
  static const char name[] = "OLMEM_AMDGPU_STACK_SIZE";
  uint64_t size = DEFAULT_STACK_SIZE;
  ol_plugin_status_t status = olm_hsa_host->ReadSize(name, &size);
  if (!status && size > LARGEST_STACK_SIZE)
    return olm_hsa_host->Fail(OL_ERRC_INVALID_VALUE, "%s is more than %d", name,
                              LARGEST_STACK_SIZE);
  olm_amdgpu_system.stack_size = (uint32_t)size;
  return status;
}

ol_plugin_status_t olm_amdgpu_discover(void) {
  ol_plugin_status_t status = read_stack_size();
  if (!status)
    status = OLM_HSA_CALL(iterate_agents, add_gpu, &olm_amdgpu_system);
  if (status)
    return status;
  if (olm_amdgpu_system.count == 0)
    return olm_hsa_host->Fail(OL_ERRC_NOT_FOUND, "the HSA runtime has no GPU with its own memory");
  bool svm = false;
  olm_amdgpu_system.has_svm =
      olm_hsa.amd_svm_attributes_get && olm_hsa.amd_svm_attributes_set &&
      olm_hsa.amd_svm_prefetch_async &&
      olm_hsa.system_get_info(HSA_AMD_SYSTEM_INFO_SVM_SUPPORTED, &svm) == HSA_STATUS_SUCCESS && svm;
  return OL_ERRC_SUCCESS;
}

void olm_amdgpu_forget(void) {
  free(olm_amdgpu_system.gpus);
  olm_amdgpu_system = (olm_amdgpu_system_t){0};
}

/* The runtime does not check an output's width, so each has exactly the type of its attribute. */
static ol_plugin_status_t describe_agent(hsa_agent_t agent, ol_plugin_device_info_t *info) {
  uint16_t group[3];
  hsa_dim3_t grid;
  uint32_t domain;
  uint32_t location;
  const struct {
    int attribute;
    void *value;
  } queries[] = {
      {HSA_AGENT_INFO_NAME, info->Name},
      {HSA_AGENT_INFO_VENDOR_NAME, info->Vendor},
      {HSA_AGENT_INFO_WORKGROUP_MAX_DIM, group},
      {HSA_AGENT_INFO_GRID_MAX_SIZE, &info->MaxWorkSize},
      {HSA_AGENT_INFO_GRID_MAX_DIM, &grid},
      {HSA_AMD_AGENT_INFO_PRODUCT_NAME, info->ProductName},
      {HSA_AMD_AGENT_INFO_UUID, info->Uid},
      {HSA_AMD_AGENT_INFO_DOMAIN, &domain},
      {HSA_AMD_AGENT_INFO_BDFID, &location},
      {HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT, &info->NumComputeUnits},
      {HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY, &info->MaxClockFrequency},
      {HSA_AMD_AGENT_INFO_MEMORY_MAX_FREQUENCY, &info->MemoryClockRate},
  };
  for (size_t i = 0; i < sizeof queries / sizeof *queries; i++) {
    ol_plugin_status_t status = OLM_HSA_CALL(
        agent_get_info, agent, (hsa_agent_info_t)queries[i].attribute, queries[i].value);
    if (status)
      return status;
  }
  info->MaxWorkGroupSizePerDimension = (ol_dimensions_t){group[0], group[1], group[2]};
  info->MaxWorkSizePerDimension = (ol_dimensions_t){grid.x, grid.y, grid.z};
  if (!info->ProductName[0])
    memcpy(info->ProductName, info->Name, sizeof info->ProductName);
  /* Every card without a serial number gets this one, so its PCI address tells it apart. */
  if (strcmp(info->Uid, "GPU-XX") == 0)
    (void)snprintf(info->Uid, sizeof info->Uid, "GPU-%04x:%02x:%02x.%x", domain, location >> 8,
                   location >> 3 & 0x1f, location & 7);
  return OL_ERRC_SUCCESS;
}

static ol_plugin_status_t describe_memory(const olm_amdgpu_t *gpu, ol_plugin_device_info_t *info) {
  _Static_assert(sizeof(size_t) == sizeof info->GlobalMemSize, "pool sizes are size_t");
  ol_plugin_status_t status = OLM_HSA_CALL(amd_memory_pool_get_info, gpu->device_pool,
                                           HSA_AMD_MEMORY_POOL_INFO_SIZE, &info->GlobalMemSize);
  if (!status)
    status = OLM_HSA_CALL(amd_memory_pool_get_info, gpu->device_pool,
                          HSA_AMD_MEMORY_POOL_INFO_ALLOC_MAX_SIZE, &info->MaxMemAllocSize);
  if (!status)
    status = OLM_HSA_CALL(amd_memory_pool_get_info, gpu->device_pool,
                          HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALIGNMENT, &info->Alignment);
  return status;
}

static ol_plugin_status_t describe_runtime(ol_plugin_device_info_t *info) {
  uint16_t major;
  uint16_t minor;
  ol_plugin_status_t status = OLM_HSA_CALL(system_get_info, HSA_SYSTEM_INFO_VERSION_MAJOR, &major);
  if (!status)
    status = OLM_HSA_CALL(system_get_info, HSA_SYSTEM_INFO_VERSION_MINOR, &minor);
  if (!status)
    (void)snprintf(info->DriverVersion, sizeof info->DriverVersion, "HSA %u.%u", major, minor);
  return status;
}

/* The same on every GPU that the runtime supports, which has no query for it. */
static void describe_arithmetic(ol_plugin_device_info_t *info) {
  const ol_device_fp_capability_flags_t ieee =
      OL_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_NEAREST | OL_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_ZERO |
      OL_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_INF | OL_DEVICE_FP_CAPABILITY_FLAG_INF_NAN |
      OL_DEVICE_FP_CAPABILITY_FLAG_DENORM | OL_DEVICE_FP_CAPABILITY_FLAG_FMA;
  info->HalfFpConfig = ieee;
  info->SingleFpConfig = ieee | OL_DEVICE_FP_CAPABILITY_FLAG_CORRECTLY_ROUNDED_DIVIDE_SQRT;
  info->DoubleFpConfig = info->SingleFpConfig;
  for (size_t i = 0; i < sizeof info->NativeVectorWidth / sizeof *info->NativeVectorWidth; i++)
    info->NativeVectorWidth[i] = 1;
}

ol_plugin_status_t olm_amdgpu_describe(uint32_t index, ol_plugin_device_info_t *info) {
  olm_amdgpu_t *gpu = &olm_amdgpu_system.gpus[index];
  info->Handle = gpu;
  info->Flags =
      OL_PLUGIN_DEVICE_PREFERS_PINNED | (gpu->is_peer ? OL_PLUGIN_DEVICE_COPIES_TO_PEERS : 0);
  info->Type = OL_DEVICE_TYPE_GPU;
  info->VendorId = AMD_VENDOR_ID;
  info->AddressBits = 64;
  info->MaxWorkGroupSize = gpu->largest_group;
  info->WorkGroupLocalMemSize = gpu->local_size;
  info->MaxFillPattern = sizeof(uint32_t);
  describe_arithmetic(info);
  ol_plugin_status_t status = describe_agent(gpu->agent, info);
  if (!status)
    status = describe_memory(gpu, info);
  return status ? status : describe_runtime(info);
}
