/* An importer's mapping of the memory under another process's block. */
#ifndef OLM_IPC_MAPPING_H
#define OLM_IPC_MAPPING_H

#include "device/device.h"
#include "ipc/connection.h"

/* With only `device` set, it is empty. */
typedef struct olm_ipc_mapping {
  olm_device_t *device;
  olm_ipc_layout_t layout;
  char *base;                   /* of the span; null if it has no addresses */
  struct olm_ipc_chunk *chunks; /* last first */
} olm_ipc_mapping_t;

/* Fetches and maps the whole span. Needs the connection's lock. Close it after an error too. */
ol_result_t olm_ipc_mapping_open(olm_ipc_mapping_t *mapping, olm_connection_t *connection,
                                 const olm_ipc_handle_t *handle, uint64_t hold);
/* False if the driver refused a step, from which a later call goes on. */
bool olm_ipc_mapping_close(olm_ipc_mapping_t *mapping);
/* Frees the records of what the driver would not close. */
void olm_ipc_mapping_abandon(olm_ipc_mapping_t *mapping);
/* Whether closing would wait for all of the device's work. */
bool olm_ipc_mapping_close_waits(const olm_ipc_mapping_t *mapping);

#endif
