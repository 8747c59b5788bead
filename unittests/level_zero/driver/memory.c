/* Allocations, and Intel's extension that pins the caller's memory. */
#include "state.h"

#include <string.h>

#define PAGE 4096

static bool asks_for_any_size(const void *chain) {
  const ze_relaxed_allocation_limits_exp_desc_t *limits =
      soft_chain_find(chain, ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC);
  return limits && (limits->flags & ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE);
}

/* Gives exactly the alignment asked for, never twice that; or just a page's, if it ignores it. */
static ze_result_t allocate(ze_context_handle_t context, const void *chain, uint32_t device,
                            olm_sim_kind kind, size_t size, size_t alignment, void **address) {
  SOFT_LOCK();
  ze_result_t result = soft_object_check(context, SOFT_CONTEXT);
  if (result || (result = soft_begin()))
    return result;
  if (size == 0 || (alignment & (alignment - 1)))
    return soft_refuse(ZE_RESULT_ERROR_INVALID_ARGUMENT, "a size of 0 or an odd alignment");
  const void *file = soft_chain_find(chain, ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMPORT_FD);
  if (file)
    return soft_ipc_import(device, file, address);
  bool any_size = asks_for_any_size(chain);
  if (any_size && soft_ze_settings.fixed_limits)
    return soft_refuse(ZE_RESULT_ERROR_INVALID_ARGUMENT, "an extension that is not listed");
  if (size > soft_ze_settings.largest_allocation && !any_size)
    return ZE_RESULT_ERROR_UNSUPPORTED_SIZE;
  if (soft_ze_settings.ignores_alignment || alignment < PAGE)
    alignment = PAGE;
  if (alignment > soft_ze_settings.largest_alignment)
    return ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT;
  if (olm_sim_memory_allocate(soft.machine, device, kind, size, 2 * alignment, alignment, address))
    return kind == OLM_SIM_DEVICE ? ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY
                                  : ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
  soft_ipc_note_allocation(chain, *address);
  return ZE_RESULT_SUCCESS;
}

static ze_result_t allocate_device(ze_context_handle_t context,
                                   const ze_device_mem_alloc_desc_t *description, size_t size,
                                   size_t alignment, ze_device_handle_t device, void **address) {
  return allocate(context, description->pNext, device->index, OLM_SIM_DEVICE, size, alignment,
                  address);
}

static ze_result_t allocate_host(ze_context_handle_t context,
                                 const ze_host_mem_alloc_desc_t *description, size_t size,
                                 size_t alignment, void **address) {
  return allocate(context, description->pNext, 0, OLM_SIM_HOST, size, alignment, address);
}

static ze_result_t allocate_shared(ze_context_handle_t context,
                                   const ze_device_mem_alloc_desc_t *description,
                                   const ze_host_mem_alloc_desc_t *, size_t size, size_t alignment,
                                   ze_device_handle_t device, void **address) {
  return allocate(context, description->pNext, device ? device->index : 0, OLM_SIM_MANAGED, size,
                  alignment, address);
}

/* Intel's driver would move a resident shared allocation to the device for every submission. */
ze_result_t soft_memory_make_resident(ze_context_handle_t, ze_device_handle_t device, void *address,
                                      size_t size) {
  SOFT_LOCK();
  olm_sim_range range;
  if (!olm_sim_memory_find(soft.machine, address, &range) || range.kind != OLM_SIM_DEVICE)
    return soft_refuse(ZE_RESULT_ERROR_INVALID_ARGUMENT, "residency for other than device memory");
  if (olm_sim_device_used_bytes(soft.machine, device->index) > soft_ze_settings.resident_bytes)
    return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
  return soft_memory_check(device->index, address, size);
}

static ze_result_t release(ze_context_handle_t context, void *address) {
  SOFT_LOCK();
  ze_result_t result = soft_object_check(context, SOFT_CONTEXT);
  olm_sim_range range;
  if (!result &&
      (!olm_sim_memory_find(soft.machine, address, &range) || range.kind == OLM_SIM_REGISTERED ||
       olm_sim_memory_release(soft.machine, range.kind, address)))
    return soft_refuse(ZE_RESULT_ERROR_INVALID_ARGUMENT, "a double or interior free");
  soft_ipc_note_release(address);
  return result;
}

static ze_result_t describe(ze_context_handle_t, const void *address,
                            ze_memory_allocation_properties_t *properties,
                            ze_device_handle_t *device) {
  static const ze_memory_type_t types[] = {[OLM_SIM_DEVICE] = ZE_MEMORY_TYPE_DEVICE,
                                           [OLM_SIM_HOST] = ZE_MEMORY_TYPE_HOST,
                                           [OLM_SIM_MANAGED] = ZE_MEMORY_TYPE_SHARED,
                                           [OLM_SIM_REGISTERED] = ZE_MEMORY_TYPE_UNKNOWN};
  olm_sim_range range;
  bool known = olm_sim_memory_find(soft.machine, address, &range);
  properties->type = known ? types[range.kind] : ZE_MEMORY_TYPE_UNKNOWN;
  if (device)
    *device = known && range.kind == OLM_SIM_DEVICE ? &soft.devices[range.device] : NULL;
  return properties->pNext ? soft_ipc_export(address, properties->pNext) : ZE_RESULT_SUCCESS;
}

static ze_result_t get_range(ze_context_handle_t, const void *address, void **base, size_t *size) {
  olm_sim_range range;
  if (!olm_sim_memory_find(soft.machine, address, &range))
    return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  if (base)
    *base = range.base;
  if (size)
    *size = range.size;
  return ZE_RESULT_SUCCESS;
}

ze_result_t soft_memory_check(uint32_t device, const void *address, size_t size) {
  const char *fault = NULL;
  olm_sim_range range;
  if (!olm_sim_memory_find(soft.machine, address, &range)) {
    if (olm_sim_memory_is_device_address(soft.machine, address))
      fault = "device memory that is not allocated";
    else if (soft_ze_settings.other_vendor)
      fault = "pageable memory";
  } else if (range.kind == OLM_SIM_DEVICE && range.device != device && soft_ze_settings.isolated) {
    fault = "a peer's memory that is out of reach";
  } else if (range.kind != OLM_SIM_REGISTERED &&
             size > range.size - ((uintptr_t)address - (uintptr_t)range.base)) {
    fault = "a range that runs past its allocation";
  }
  return fault ? soft_refuse(ZE_RESULT_ERROR_INVALID_ARGUMENT, fault) : ZE_RESULT_SUCCESS;
}

static ze_result_t import_pointer(ze_driver_handle_t driver, void *address, size_t size) {
  SOFT_LOCK();
  if (driver != &soft.driver)
    return soft_refuse(ZE_RESULT_ERROR_INVALID_ARGUMENT, "a handle that the loader wrapped");
  ze_result_t result = soft_begin();
  if (!result && olm_sim_memory_register(soft.machine, 0, address, size))
    return soft_refuse(ZE_RESULT_ERROR_OVERLAPPING_REGIONS, "an import over known memory");
  return result;
}

static ze_result_t release_pointer(ze_driver_handle_t, void *address) {
  SOFT_LOCK();
  if (olm_sim_memory_release(soft.machine, OLM_SIM_REGISTERED, address))
    return soft_refuse(ZE_RESULT_ERROR_INVALID_ARGUMENT, "a release of what is not imported");
  return ZE_RESULT_SUCCESS;
}

static ze_result_t get_pointer_base(ze_driver_handle_t, void *address, void **base) {
  olm_sim_range range;
  if (!olm_sim_memory_find(soft.machine, address, &range) || range.kind != OLM_SIM_REGISTERED)
    return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  *base = range.base;
  return ZE_RESULT_SUCCESS;
}

void *soft_memory_find_extension(const char *name) {
  if (soft_ze_settings.lacks_import)
    return NULL;
  if (strcmp(name, "zexDriverImportExternalPointer") == 0)
    return (void *)import_pointer;
  if (strcmp(name, "zexDriverReleaseImportedPointer") == 0)
    return (void *)release_pointer;
  if (strcmp(name, "zexDriverGetHostPointerBaseAddress") == 0)
    return (void *)get_pointer_base;
  return NULL;
}

ze_result_t zeGetMemProcAddrTable(ze_api_version_t, ze_mem_dditable_t *pDdiTable) {
  pDdiTable->pfnAllocDevice = allocate_device;
  pDdiTable->pfnAllocHost = allocate_host;
  pDdiTable->pfnAllocShared = allocate_shared;
  pDdiTable->pfnGetAddressRange = get_range;
  pDdiTable->pfnFree = release;
  pDdiTable->pfnGetAllocProperties = describe;
  return ZE_RESULT_SUCCESS;
}
