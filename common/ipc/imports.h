/* The blocks of other processes that this one has mapped. The memory manager does not know them. */
#ifndef OLM_IPC_IMPORTS_H
#define OLM_IPC_IMPORTS_H

#include "ipc/protocol.h"
#include "memory/memory.h"

ol_result_t olm_imports_open(olm_device_t *device, const olm_ipc_handle_t *handle, void **out);
/* The handle that the block around the address came by. False if it is no import. */
bool olm_imports_find_handle(const void *address, olm_ipc_handle_t *handle);

bool olm_imports_find(const void *address, olm_block_info_t *info);
/* See olm_sharing_hooks_t. */
ol_result_t olm_imports_free(olm_timeline_t *timeline, void *address);
ol_result_t olm_imports_record_use(const void *address, const olm_timeline_t *timeline,
                                   bool as_owner);

/* Once the device's work is done: closes its imports, or with null all. */
void olm_imports_end(const olm_device_t *device);

#endif
