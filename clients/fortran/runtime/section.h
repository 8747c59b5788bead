/* Assignment between array sections, wherever each lives, as few fills and pitched copies. */
#ifndef OLM_FORTRAN_SECTION_H
#define OLM_FORTRAN_SECTION_H

#include "element.h"
#include "place.h"

typedef struct olm_section {
  olm_place_t first; /* the first element in Fortran's order, not the lowest address */
  olm_element_t element;
  int rank;
  size_t extent[CFI_MAX_RANK];
  ptrdiff_t stride[CFI_MAX_RANK]; /* in bytes; may be negative */
} olm_section_t;

olm_section_t olm_section_of(const CFI_cdesc_t *array, olm_side_t side);

/* `from` is a scalar or has the shape of `to`, and its elements convert. They may overlap. Returns
 * when the data has landed, having first waited as olm_wait_before_transfer does. */
ol_result_t olm_section_assign(const olm_section_t *to, const olm_section_t *from);

/* Waits for the thread's default stream, as a blocking copy in CUDA does, for the default streams
 * of the two sides' devices, and for the streams that they were allocated on. */
ol_result_t olm_wait_before_transfer(olm_place_t to, olm_place_t from);

/* Copies plain bytes in that way. */
ol_result_t olm_copy_bytes(olm_place_t to, olm_place_t from, size_t size);

#endif
