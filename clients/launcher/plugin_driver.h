/* The driver as olmem's CUDA plugin sees it: without the hooks, and in the program's contexts. */
#ifndef OLM_LAUNCHER_PLUGIN_DRIVER_H
#define OLM_LAUNCHER_PLUGIN_DRIVER_H

#include "driver.h"

#include <stdbool.h>

/* The plugin calls this in place of dlsym, if its libcuda.so.1 has it. */
EXPORT void *olmem_run_find(const char *symbol);

/* Whether olmem got this address from the driver, which would therefore let anyone free it. */
bool plugin_owns(CUdeviceptr address);

/* Whether all the device memory that olmem has had was mapped, and none from cuMemAlloc. */
bool plugin_only_maps(void);

#endif
