/* The driver's stream-ordered memory belongs to no context, and so outlives one. olmem ends all its
 * blocks with the context, but mapped memory needs none either: it just has to stay mapped. */
#ifndef OLM_LAUNCHER_SURVIVORS_H
#define OLM_LAUNCHER_SURVIVORS_H

#include "driver.h"

/* The plugin's cuMemUnmap and cuMemAddressFree. They are put off while the range has a block. */
CUresult survivors_unmap(CUdeviceptr start, size_t size);
CUresult survivors_free_addresses(CUdeviceptr start, size_t size);

/* Follows the removal of a survivor, and makes the calls that it alone was holding up. */
void survivors_catch_up(void);

#endif
