#ifndef OLM_UR_DEVICE_H
#define OLM_UR_DEVICE_H

#include "adapter.h"

/* Takes one with a handle, and fills in the rest. */
void olm_ur_device_init(ur_device_handle_t device);

/* 0 where the compiler chooses one for each kernel. */
uint32_t olm_ur_sub_group_size(ur_device_handle_t device);

#endif
