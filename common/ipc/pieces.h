/* The memory under an exported block, as an importer is given it. */
#ifndef OLM_IPC_PIECES_H
#define OLM_IPC_PIECES_H

#include "ipc/protocol.h"
#include "memory/memory.h"

/* It stays true until the block's free is finished. */
typedef struct olm_pieces {
  olm_device_t *device;
  olm_ipc_layout_t layout;
  olm_extent_t *extents; /* of device memory */
  int file;              /* of pages; the pool's */
} olm_pieces_t;

/* It fails, and says why, for a block that cannot be shared. */
ol_result_t olm_pieces_find(const olm_block_info_t *block, olm_pieces_t *pieces);
void olm_pieces_clear(olm_pieces_t *pieces);

/* Puts the next pieces, after `fetched` bytes of the span, in a reply. The files are the caller's,
 * after an error too. */
ol_result_t olm_pieces_export(const olm_pieces_t *pieces, size_t fetched, olm_ipc_reply_t *reply,
                              olm_ipc_files_t *files);

#endif
