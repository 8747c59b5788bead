#include "array.h"

#include "section.h"

/* 0 for other types. */
static size_t character_size(const CFI_cdesc_t *array) {
  switch (array->type) {
  case CFI_type_char:
    return 1;
  case CFI_type_char16_t:
    return 2;
  case CFI_type_char32_t:
    return 4;
  default:
    return 0;
  }
}

bool olm_arrays_conform(const CFI_cdesc_t *a, const CFI_cdesc_t *b) {
  for (int d = 0; a->rank == b->rank && d < a->rank; d++) {
    if (a->dim[d].extent != b->dim[d].extent && (a->dim[d].extent > 0 || b->dim[d].extent > 0))
      return false;
  }
  return a->rank == b->rank;
}

void olm_array_require_allocated(const CFI_cdesc_t *array, const char *side,
                                 olm_location_t location) {
  if (!array->base_addr && array->attribute != CFI_attribute_other)
    olm_fortran_stop(location, "the %s of an assignment is not allocated", side);
}

void olm_array_assign(const CFI_cdesc_t *to, bool to_device, const CFI_cdesc_t *from,
                      bool from_device, olm_location_t location) {
  olm_array_require_allocated(from, "source", location);
  olm_array_require_allocated(to, "target", location);
  if (from->rank > 0 && !olm_arrays_conform(to, from))
    olm_fortran_stop(location, "the two sides of an assignment differ in shape");
  if (to->elem_len != from->elem_len && !character_size(to))
    olm_fortran_stop(location, "elements of %zu bytes cannot be assigned to elements of %zu",
                     from->elem_len, to->elem_len);
  olm_section_t target = olm_section_of(to, to_device);
  olm_section_t source = olm_section_of(from, from_device);
  olm_fortran_check(location, olm_section_assign(&target, &source, character_size(to)));
}
