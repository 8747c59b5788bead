/* Programs, which are Level Zero's modules. These are entries of the plugin table. */
#ifndef OLM_ZE_PROGRAM_H
#define OLM_ZE_PROGRAM_H

#include "driver.h"

bool olm_ze_program_is_valid(void *device, const void *image, size_t size);
ol_plugin_status_t olm_ze_program_load(void *device, const void *image, size_t size,
                                       void **program);
ol_plugin_status_t olm_ze_program_unload(void *device, void *handle);
ol_plugin_status_t olm_ze_program_get_global(void *device, void *program, const char *name,
                                             void **address, size_t *size);
ol_plugin_status_t olm_ze_program_get_kernel(void *device, void *handle, const char *name,
                                             void **kernel);

#endif
