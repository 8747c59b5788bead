#include "array.h"

#include "section.h"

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

bool olm_array_is_contiguous(const CFI_cdesc_t *array) {
  ptrdiff_t stride = (ptrdiff_t)array->elem_len;
  bool is_contiguous = true;
  for (int d = 0; d < array->rank; d++) {
    if (array->dim[d].extent == 0)
      return true;
    is_contiguous &= array->dim[d].extent == 1 || array->dim[d].sm == stride;
    stride *= array->dim[d].extent;
  }
  return is_contiguous;
}

static void flatten(olm_section_t *section, size_t count) {
  section->rank = 1;
  section->extent[0] = count;
  section->stride[0] = (ptrdiff_t)section->element.size;
}

void olm_array_assign(const CFI_cdesc_t *to, olm_side_t to_side, const CFI_cdesc_t *from,
                      olm_side_t from_side, olm_location_t location) {
  olm_array_require_allocated(from, "source", location);
  olm_array_require_allocated(to, "target", location);
  olm_section_t target = olm_section_of(to, to_side);
  olm_section_t source = olm_section_of(from, from_side);
  /* An object of an extended type starts with its parent. */
  if (to->type == CFI_type_struct && from->type == CFI_type_struct && to->elem_len < from->elem_len)
    source.element = target.element;
  if (!olm_element_converts(target.element, source.element))
    olm_fortran_stop(location, "a transfer cannot convert between these two types; "
                               "convert in a host variable");
  if (from->rank > 0 && !olm_arrays_conform(to, from)) {
    /* Other CUDA Fortran runtimes copy in storage order, and programs rely on it. */
    if (!olm_array_is_contiguous(to) || !olm_array_is_contiguous(from))
      olm_fortran_stop(location, "the two sides of an assignment differ in shape");
    size_t wanted = olm_count_elements(to);
    size_t given = olm_count_elements(from);
    flatten(&target, wanted < given ? wanted : given);
    flatten(&source, target.extent[0]);
  }
  olm_fortran_check(location, olm_section_assign(&target, &source));
}
