/* Memory travels as a dma-buf. The driver's own IPC handles hide a descriptor that old drivers
 * leave to the caller to pass on, and that newer ones fetch with the right to trace the exporter.
 */
#include "ipc.h"

#include "device.h"
#include "memory.h"

#include <errno.h>
#include <fcntl.h>

static ol_plugin_status_t refuse(void) {
  return olm_ze.host->Fail(OL_ERRC_UNSUPPORTED, "this device cannot share memory as a dma-buf");
}

ol_plugin_status_t olm_ze_export_allocation(void *device, void *address, size_t size,
                                            ol_plugin_export_t *export) {
  (void)size;
  if (!((const olm_ze_device_t *)device)->shares_dma_bufs)
    return refuse();
  ze_external_memory_export_fd_t file = {.stype = ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_FD,
                                         .flags = ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF};
  ze_memory_allocation_properties_t properties = {
      .stype = ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES, .pNext = &file};
  ol_plugin_status_t status =
      OLM_ZE_CALL(zeMemGetAllocProperties, olm_ze.context, address, &properties, NULL);
  if (status)
    return status;
  /* The driver keeps its descriptor, and gives the same one next time. */
  int copy = fcntl(file.fd, F_DUPFD_CLOEXEC, 0);
  if (copy < 0)
    return olm_ze.host->Fail(errno == EMFILE ? OL_ERRC_OUT_OF_RESOURCES : OL_ERRC_BACKEND_FAILURE,
                             "cannot keep the driver's dma-buf: %m");
  export->Descriptor = copy;
  return OL_ERRC_SUCCESS;
}

/* An allocation that is spread over several tiles is several dma-bufs, and only one is exported. */
static ol_plugin_status_t check_whole(void *memory, size_t size) {
  size_t mapped = 0;
  ol_plugin_status_t status =
      OLM_ZE_CALL(zeMemGetAddressRange, olm_ze.context, memory, NULL, &mapped);
  if (!status && mapped < size)
    return olm_ze.host->Fail(OL_ERRC_UNSUPPORTED, "the driver shared only part of the memory; "
                                                  "set ZE_FLAT_DEVICE_HIERARCHY=FLAT");
  return status;
}

ol_plugin_status_t olm_ze_import_allocation(void *device, const ol_plugin_export_t *export,
                                            size_t size, void **address) {
  const olm_ze_device_t *importer = device;
  if (!importer->shares_dma_bufs)
    return refuse();
  ze_external_memory_import_fd_t file = {.stype = ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMPORT_FD,
                                         .flags = ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF,
                                         .fd = export->Descriptor};
  ze_device_mem_alloc_desc_t description = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC,
                                            .pNext = &file};
  void *memory = NULL;
  ol_plugin_status_t status = OLM_ZE_CALL(zeMemAllocDevice, olm_ze.context, &description, size, 0,
                                          importer->handle, &memory);
  if (status)
    return status;
  status = check_whole(memory, size);
  if (status)
    olm_ze.zeMemFree(olm_ze.context, memory);
  else
    *address = memory;
  return status;
}

ol_plugin_status_t olm_ze_close_allocation(void *device, void *address, size_t size) {
  return olm_ze_memory_release(device, OL_ALLOC_TYPE_DEVICE, address, size);
}
