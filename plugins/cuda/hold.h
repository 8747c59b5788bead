/* Stopping a stream until the host lets it go. olmem/plugin.h describes the entries. */
#ifndef OLM_CUDA_HOLD_H
#define OLM_CUDA_HOLD_H

#include "context.h"

ol_plugin_status_t cuda_hold_queue(void *device, void *queue, void **hold);
ol_plugin_status_t cuda_await_hold(void *device, void *hold);
void cuda_release_hold(void *device, void *hold);

void cuda_drop_holds(cuda_device_t *device);

#endif
