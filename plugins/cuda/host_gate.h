/* A host gate stops a stream until the host opens it. It is the hold of olmem/plugin.h. */
#ifndef OLM_CUDA_HOST_GATE_H
#define OLM_CUDA_HOST_GATE_H

#include "context.h"

ol_plugin_status_t cuda_hold_queue(void *device, void *queue, void **hold);
ol_plugin_status_t cuda_await_hold(void *device, void *hold);
void cuda_release_hold(void *device, void *hold);

void cuda_drop_gates(cuda_device_t *device);

#endif
