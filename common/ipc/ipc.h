/* Sharing blocks between processes, as the rest of the library sees it. docs/sharing.md is the
 * contract. Callers have made the null checks of the API. */
#ifndef OLM_IPC_IPC_H
#define OLM_IPC_IPC_H

#include "memory/memory.h"

ol_result_t olm_ipc_export(const void *address, ol_mem_ipc_handle_t *handle);
ol_result_t olm_ipc_import(olm_device_t *device, const ol_mem_ipc_handle_t *handle, void **out);

/* As olm_memory_find, but it knows imports too. */
bool olm_ipc_find(const void *address, olm_block_info_t *info);
extern const olm_sharing_hooks_t olm_ipc_hooks;

/* Call after a queue was synced: closes the imports that were waiting for it. */
void olm_ipc_collect(void);

/* Ends a device's exports and imports, or with null all of them and the threads. Call once its work
 * is done, while its blocks are still live. */
void olm_ipc_end(const olm_device_t *device);

#endif
