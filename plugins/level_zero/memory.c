#include "memory.h"

#include "device.h"

static ze_result_t allocate(const olm_ze_device_t *device, ol_alloc_type_t type, size_t size,
                            size_t alignment, void **address) {
  ze_relaxed_allocation_limits_exp_desc_t any_size = {
      .stype = ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC,
      .flags = ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE};
  const void *limits = olm_ze.relaxes_limits ? &any_size : NULL;
  ze_device_mem_alloc_desc_t on_device = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC,
                                          .pNext = limits};
  ze_host_mem_alloc_desc_t on_host = {.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC,
                                      .pNext = limits};
  ze_external_memory_export_desc_t exportable = {.stype =
                                                     ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_DESC,
                                                 .pNext = limits,
                                                 .flags = ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF};
  if (type == OL_ALLOC_TYPE_DEVICE && device->shares_dma_bufs)
    on_device.pNext = &exportable;
  if (type == OL_ALLOC_TYPE_DEVICE)
    return olm_ze.zeMemAllocDevice(olm_ze.context, &on_device, size, alignment, device->handle,
                                   address);
  if (type == OL_ALLOC_TYPE_MANAGED && device->shared_access)
    return olm_ze.zeMemAllocShared(olm_ze.context, &on_device, &on_host, size, alignment,
                                   device->handle, address);
  return olm_ze.zeMemAllocHost(olm_ze.context, &on_host, size, alignment, address);
}

/* A driver may put off finding the pages until a command needs them, too late for a trim to help.
 * Any failure but a lack of memory leaves it to do just that. */
static ol_plugin_status_t make_resident(const olm_ze_device_t *device, void *block, size_t size) {
  ze_result_t result =
      olm_ze.zeContextMakeMemoryResident(olm_ze.context, device->handle, block, size);
  if (result != ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY &&
      result != ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY)
    return OL_ERRC_SUCCESS;
  olm_ze.zeMemFree(olm_ze.context, block);
  return olm_ze_check(result, "zeContextMakeMemoryResident");
}

ol_plugin_status_t olm_ze_memory_allocate(void *device, ol_alloc_type_t type, size_t size,
                                          size_t alignment, void **address) {
  void *block = NULL;
  ze_result_t result = allocate(device, type, size, alignment, &block);
  /* A driver's largest alignment cannot be queried, and ours is only a wish. */
  if (result == ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT)
    result = allocate(device, type, size, 0, &block);
  ol_plugin_status_t status = olm_ze_check(result, "zeMemAlloc");
  if (!status && type == OL_ALLOC_TYPE_DEVICE)
    status = make_resident(device, block, size);
  if (!status)
    *address = block;
  return status;
}

ol_plugin_status_t olm_ze_memory_release(void *device, ol_alloc_type_t type, void *address,
                                         size_t size) {
  (void)device, (void)type, (void)size;
  return olm_ze_check_release(olm_ze.zeMemFree(olm_ze.context, address), "zeMemFree");
}

static bool is_imported(const void *address) {
  void *base;
  return olm_ze.zexDriverGetHostPointerBaseAddress &&
         olm_ze.zexDriverGetHostPointerBaseAddress(olm_ze.bare_handle, (void *)address, &base) ==
             ZE_RESULT_SUCCESS;
}

/* The standard extension for this takes whole pages, no two ranges sharing one. Intel's takes
 * bytes, and is in its old drivers too. */
ol_plugin_status_t olm_ze_memory_register(void *device, void *address, size_t size, void **pinned) {
  (void)device;
  if (!olm_ze.zexDriverImportExternalPointer)
    return olm_ze.host->Fail(OL_ERRC_UNSUPPORTED, "this Level Zero driver cannot pin host memory: "
                                                  "it lacks zexDriverImportExternalPointer");
  /* Imports are not counted: a second would succeed, and its release would end the first. */
  if (is_imported(address))
    return olm_ze.host->Fail(OL_ERRC_INVALID_ARGUMENT,
                             "another library has pinned %p; register it without the lock flag",
                             address);
  ol_plugin_status_t status =
      OLM_ZE_CALL(zexDriverImportExternalPointer, olm_ze.bare_handle, address, size);
  if (!status)
    *pinned = address;
  return status;
}

ol_plugin_status_t olm_ze_memory_unregister(void *device, void *address, size_t size) {
  (void)device, (void)size;
  return olm_ze_check_release(olm_ze.zexDriverReleaseImportedPointer(olm_ze.bare_handle, address),
                              "zexDriverReleaseImportedPointer");
}

ze_memory_type_t olm_ze_memory_type(const void *address) {
  ze_memory_allocation_properties_t properties = {
      .stype = ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES};
  if (olm_ze.zeMemGetAllocProperties(olm_ze.context, address, &properties, NULL))
    return ZE_MEMORY_TYPE_UNKNOWN;
  return properties.type;
}

bool olm_ze_memory_is_pinned(void *device, const void *address) {
  (void)device;
  ze_memory_type_t type = olm_ze_memory_type(address);
  return type == ZE_MEMORY_TYPE_UNKNOWN ? is_imported(address) : type != ZE_MEMORY_TYPE_DEVICE;
}
