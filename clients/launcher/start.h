/* Starting olmem, with the settings that depend on the process. */
#ifndef OLM_LAUNCHER_START_H
#define OLM_LAUNCHER_START_H

#include "driver.h"

#include <olmem/olmem.h>

enum { MAX_GPUS = 64 };

/* olmem's handle of a GPU, or null if it has none. The first call starts olmem, or else says why it
 * cannot. Nothing shuts it down, because a program may free memory in its exit handlers. */
ol_device_handle_t start_device(CUdevice ordinal);
/* Valid once start_device has given a handle. */
ol_device_handle_t start_host(void);

/* The file that the process records to, or null. */
const char *start_recording(void);

#endif
