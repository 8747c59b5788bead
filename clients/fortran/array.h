/* Operations on whole arrays, which the allocate statement and assignment both need. Each stops the
 * program on failure. */
#ifndef OLM_FORTRAN_ARRAY_H
#define OLM_FORTRAN_ARRAY_H

#include "device.h"

bool olm_arrays_conform(const CFI_cdesc_t *a, const CFI_cdesc_t *b);
void olm_array_require_allocated(const CFI_cdesc_t *array, const char *side,
                                 olm_location_t location);

/* Never reallocates. The flags say which sides the compiler calls a device's. */
void olm_array_assign(const CFI_cdesc_t *to, bool to_device, const CFI_cdesc_t *from,
                      bool from_device, olm_location_t location);

#endif
