/* Questions about a pointer. The driver knows only the memory that olmem's blocks are cut from. */
#ifndef OLM_LAUNCHER_POINTERS_H
#define OLM_LAUNCHER_POINTERS_H

#include "driver.h"

#include <stdbool.h>

bool pointer_is_served(const void *address);
/* Whether the range starts in a block and runs past its end. The driver refuses that in memory of
 * its own, but here it would write into the block's neighbour. */
bool pointer_overruns(CUdeviceptr start, size_t count, size_t unit);

CUresult pointer_get_range(CUdeviceptr *base, size_t *size, CUdeviceptr address);
/* Follows the driver's call, and returns its result. */
CUresult pointer_correct_attributes(CUresult result, unsigned count,
                                    const CUpointer_attribute *which, void **values,
                                    CUdeviceptr address);
CUresult pointer_set_attribute(const void *value, CUpointer_attribute which, CUdeviceptr address);
CUresult pointer_get_host_flags(unsigned *flags, void *address);
CUresult pointer_get_ipc_handle(CUipcMemHandle *handle, CUdeviceptr address);

#endif
