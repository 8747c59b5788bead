/* The exporter's socket, and the thread that answers on it. Both start with the first export. */
#ifndef OLM_IPC_SERVER_H
#define OLM_IPC_SERVER_H

#include "device/device.h"

/* Gives the server's name. */
ol_result_t olm_server_start(uint64_t name[2]);
/* Deals now with all that importers have said, so that what they have let go of is freed. */
void olm_server_catch_up(void);
/* Ends the device's exports, or with null all, once no request is being answered. */
void olm_server_end_exports(const olm_device_t *device);
/* Hangs up on every importer. Harmless if it never started. */
void olm_server_stop(void);

#endif
