#include "ipc/ipc.h"

#include "ipc/closing.h"
#include "ipc/exports.h"
#include "ipc/imports.h"
#include "ipc/server.h"

#include <string.h>

ol_result_t olm_ipc_export(const void *address, ol_mem_ipc_handle_t *handle) {
  olm_block_info_t block;
  if (!olm_find_callers_block(address, &block))
    return olm_error(OL_ERRC_NOT_FOUND, "the address is not inside a live block");
  if (block.base != address)
    return olm_error(OL_ERRC_INVALID_ARGUMENT,
                     "the address lies inside a block; export its start, and send the offset too");
  olm_ipc_handle_t contents = {.magic = OLM_IPC_MAGIC};
  if (!olm_imports_find_handle(address, &contents)) {
    ol_result_t error = olm_exports_add(&block, &contents);
    if (!error)
      error = olm_server_start(contents.server);
    if (error)
      return error;
  }
  memcpy(handle, &contents, sizeof *handle);
  return OL_SUCCESS;
}

ol_result_t olm_ipc_import(olm_device_t *device, const ol_mem_ipc_handle_t *handle, void **out) {
  olm_ipc_handle_t contents;
  memcpy(&contents, handle, sizeof contents);
  if (memcmp(contents.magic, OLM_IPC_MAGIC, sizeof contents.magic) != 0)
    return olm_error(OL_ERRC_INVALID_ARGUMENT,
                     "this is no handle from olMemExport, or one from another version of olmem");
  return olm_imports_open(device, &contents, out);
}

bool olm_ipc_find(const void *address, olm_block_info_t *info) {
  return olm_memory_find(address, info) || olm_imports_find(address, info);
}

static void catch_up(olm_touch_t touch, bool may_wait) {
  olm_closing_collect(touch, may_wait);
  olm_server_catch_up();
}

const olm_sharing_hooks_t olm_ipc_hooks = {olm_imports_free, olm_imports_record_use, catch_up};

void olm_ipc_collect(void) {
  olm_closing_collect(OLM_TOUCH_ROUTINE, false);
}

void olm_ipc_end(const olm_device_t *device) {
  olm_imports_end(device);
  olm_server_end_exports(device);
  if (!device)
    olm_server_stop();
}
