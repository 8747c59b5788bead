/* Finding the devices, describing them and letting go of them. olmem/plugin.h describes the
 * entries. This file uses the others, which need only context.h. */
#ifndef OLM_CUDA_DEVICE_H
#define OLM_CUDA_DEVICE_H

#include "context.h"

ol_plugin_status_t cuda_start(const ol_plugin_host_t *host, uint32_t *num_devices);
void cuda_stop(void);
void cuda_reset_device(void *device);
ol_plugin_status_t cuda_get_device(uint32_t index, ol_plugin_device_info_t *info);
ol_plugin_status_t cuda_sync_device(void *device);

#endif
