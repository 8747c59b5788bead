/* Finds plugin modules and opens them. A module that cannot be used stays listed, with a reason. */
#ifndef OLM_DEVICE_LOADER_H
#define OLM_DEVICE_LOADER_H

#include "device/platform.h"

/* Finds and loads every module. The list is in the order of the devices, and is the caller's to
 * unload, even after an error. */
ol_result_t olm_loader_load(olm_platform_list_t *platforms);
void olm_loader_unload(olm_platform_list_t *platforms);

#endif
