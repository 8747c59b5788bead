/* The blocks that this process has exported. The memory manager neither moves nor reuses one's
 * memory until its owner has freed it and the last hold has ended. */
#ifndef OLM_IPC_EXPORTS_H
#define OLM_IPC_EXPORTS_H

#include "ipc/pieces.h"

typedef struct olm_export olm_export_t;

/* Fills in the handle's address and secret, which are the same each time for one block. */
ol_result_t olm_exports_add(const olm_block_info_t *block, olm_ipc_handle_t *handle);
/* For a free that the manager hears of only later: makes the handle of its block stale at once.
 * False if there is none. */
bool olm_exports_revoke(const void *allocation);

/* The server calls the rest, one at a time. */

/* Null unless the handle is of a block that its owner has not freed. */
olm_export_t *olm_export_hold(const olm_ipc_handle_t *handle);
void olm_export_release(olm_export_t *export);
/* Null once the export has been ended. */
const olm_pieces_t *olm_export_pieces(const olm_export_t *export);
/* Ends those of a device, or with null all, whatever holds they have. */
void olm_exports_end(const olm_device_t *device);

#endif
