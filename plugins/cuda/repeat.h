/* The plugin's one kernel, which repeats a row. The driver's copies cannot read a row twice. */
#ifndef OLM_CUDA_REPEAT_H
#define OLM_CUDA_REPEAT_H

#include "context.h"

bool cuda_can_repeat(void *device, bool may_wait);
/* A cuda_work_t for a copy whose SrcPitch is 0. */
CUresult cuda_submit_repeat(const cuda_device_t *device, CUstream stream, const void *copy);
void cuda_unload_repeat(cuda_device_t *device);

#endif
