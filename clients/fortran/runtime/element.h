/* Assignment of one element to another of a different type, kind or length. */
#ifndef OLM_FORTRAN_ELEMENT_H
#define OLM_FORTRAN_ELEMENT_H

#include "flang.h"

typedef struct olm_element {
  CFI_type_t type;
  size_t size;
} olm_element_t;

static inline olm_element_t olm_element_of(const CFI_cdesc_t *array) {
  return (olm_element_t){array->type, array->elem_len};
}

/* Whether the bytes can be copied as they are. */
static inline bool olm_elements_match(olm_element_t a, olm_element_t b) {
  return a.type == b.type && a.size == b.size;
}

bool olm_element_converts(olm_element_t to, olm_element_t from);
void olm_element_convert(olm_element_t to_type, void *to, olm_element_t from_type,
                         const void *from);

#endif
