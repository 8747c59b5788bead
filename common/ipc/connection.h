/* An importer's connection to one exporter, which all its imports from there share. */
#ifndef OLM_IPC_CONNECTION_H
#define OLM_IPC_CONNECTION_H

#include "ipc/protocol.h"

typedef struct olm_connection olm_connection_t;

/* Gives a reference to the connection to the handle's exporter, and a new number for a hold. It
 * does not connect yet. Null means no host memory. */
olm_connection_t *olm_connection_open(const olm_ipc_handle_t *handle, uint64_t *hold);
/* The last one hangs up, which ends every hold. */
void olm_connection_close(olm_connection_t *connection);

/* One import at a time fetches, between these two. */
void olm_connection_lock(olm_connection_t *connection);
void olm_connection_unlock(olm_connection_t *connection);
/* Waits for the reply, up to the setting's time. The files are the caller's, after an error too. */
ol_result_t olm_connection_fetch(olm_connection_t *connection, const olm_ipc_request_t *request,
                                 olm_ipc_reply_t *reply, olm_ipc_files_t *files);

/* Ends a hold, if there is one. It does not wait: false means to try again later. */
bool olm_connection_release(olm_connection_t *connection, uint64_t hold);

#endif
