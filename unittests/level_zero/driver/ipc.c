/* Device memory as a dma-buf, for other processes. */
#include "state.h"

#include <search.h>

static void *exportable; /* soft.lock; a tsearch tree of the addresses of such allocations */

static int compare_addresses(const void *left, const void *right) {
  return ((uintptr_t)left > (uintptr_t)right) - ((uintptr_t)left < (uintptr_t)right);
}

const void *soft_chain_find(const void *chain, ze_structure_type_t type) {
  const ze_base_desc_t *link = chain;
  while (link && link->stype != type)
    link = link->pNext;
  return link;
}

void soft_ipc_note_allocation(const void *chain, void *address) {
  const ze_external_memory_export_desc_t *wish =
      soft_chain_find(chain, ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_DESC);
  if (wish && wish->flags == ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF)
    tsearch(address, &exportable, compare_addresses);
}

void soft_ipc_note_release(void *address) {
  tdelete(address, &exportable, compare_addresses);
}

/* The descriptor stays the driver's, as in Intel's. */
ze_result_t soft_ipc_export(const void *address, ze_external_memory_export_fd_t *file) {
  SOFT_LOCK();
  if (file->stype != ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_FD ||
      file->flags != ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF ||
      !tfind(address, &exportable, compare_addresses))
    return soft_refuse(ZE_RESULT_ERROR_INVALID_ARGUMENT, "an export that was not asked for ahead");
  return olm_sim_memory_export(soft.machine, address, &file->fd)
             ? ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY
             : ZE_RESULT_SUCCESS;
}

ze_result_t soft_ipc_import(uint32_t device, const ze_external_memory_import_fd_t *file,
                            void **address) {
  if (file->flags != ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF ||
      olm_sim_memory_import(soft.machine, device, file->fd, address))
    return soft_refuse(ZE_RESULT_ERROR_INVALID_ARGUMENT, "an import of what is no dma-buf");
  return ZE_RESULT_SUCCESS;
}

ze_result_t soft_ipc_get_properties(ze_device_handle_t,
                                    ze_device_external_memory_properties_t *properties) {
  properties->memoryAllocationImportTypes = ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF;
  properties->memoryAllocationExportTypes = ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF;
  return ZE_RESULT_SUCCESS;
}
