/* Operations on whole arrays, which the allocate statement and assignment both need. Each stops the
 * program on failure. */
#ifndef OLM_FORTRAN_ARRAY_H
#define OLM_FORTRAN_ARRAY_H

#include "flang.h"
#include "place.h"

static inline olm_side_t olm_side(bool is_device) {
  return is_device ? OLM_SIDE_DEVICE : OLM_SIDE_HOST;
}

bool olm_arrays_conform(const CFI_cdesc_t *a, const CFI_cdesc_t *b);
bool olm_array_is_contiguous(const CFI_cdesc_t *array);
void olm_array_require_allocated(const CFI_cdesc_t *array, const char *side,
                                 olm_location_t location);

/* Never reallocates. */
void olm_array_assign(const CFI_cdesc_t *to, olm_side_t to_side, const CFI_cdesc_t *from,
                      olm_side_t from_side, olm_location_t location);

#endif
