/* Starts and stops the plugins, and makes their devices. */
#ifndef OLM_DEVICE_DISCOVERY_H
#define OLM_DEVICE_DISCOVERY_H

#include "device/platform.h"

/* Fills olm_devices from the backends that `args` selects. Stop also undoes a failed start. */
ol_result_t olm_platforms_start(const ol_init_args_t *args, const ol_plugin_host_t *host);
void olm_platforms_stop(void);

ol_result_t olm_platforms_iterate(ol_plugin_iterate_cb_t callback, void *user_data);

#endif
