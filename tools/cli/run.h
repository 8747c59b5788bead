/* The parts of `olmem run`. Each returns false with the problem set. */
#ifndef OLM_RUN_H
#define OLM_RUN_H

#include <limits.h>
#include <stdbool.h>

/* The folder that has libolmem. It sets no problem. */
bool olm_run_locate_libraries(char folder[static PATH_MAX]);

/* Makes the program load the interposer in place of NVIDIA's driver. Where that cannot be done, as
 * without a driver, `obstacle` says why and the program can run as it is. Otherwise it is null. */
bool olm_run_interpose(const char **obstacle);

#endif
