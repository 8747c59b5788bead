/* Large copies between pageable memory and a GPU. */
#ifndef OLM_LAUNCHER_COPIES_H
#define OLM_LAUNCHER_COPIES_H

#include "driver.h"

#include <stdbool.h>

typedef enum direction { TO_DEVICE, TO_HOST, EITHER_WAY, WITHIN_DEVICES } direction_t;

/* Sets `result` and gives true, or gives false for the driver to make the copy. */
bool copy_serve(direction_t direction, CUdeviceptr to, CUdeviceptr from, size_t size,
                CUstream stream, CUresult *result);

#endif
