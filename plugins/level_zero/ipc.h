/* Sharing device memory with other processes. These are entries of the plugin table. */
#ifndef OLM_ZE_IPC_H
#define OLM_ZE_IPC_H

#include "driver.h"

ol_plugin_status_t olm_ze_export_allocation(void *device, void *address, size_t size,
                                            ol_plugin_export_t *export);
ol_plugin_status_t olm_ze_import_allocation(void *device, const ol_plugin_export_t *export,
                                            size_t size, void **address);
ol_plugin_status_t olm_ze_close_allocation(void *device, void *address, size_t size);

#endif
