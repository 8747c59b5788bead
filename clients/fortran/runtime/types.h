/* flang 22's records of derived types, as its module __fortran_type_info declares them. */
#ifndef OLM_FORTRAN_TYPES_H
#define OLM_FORTRAN_TYPES_H

#include "flang.h"

/* A pointer component is a descriptor, of which only the start is needed here. */
#define OLM_POINTER(type, name, rank, is_derived)                                                  \
  struct {                                                                                         \
    const type *address;                                                                           \
    size_t element_size;                                                                           \
    int64_t rest[1 + 3 * (rank) + 2 * (is_derived)];                                               \
  } name

typedef struct olm_type_value {
  int64_t genre;
  int64_t value;
} olm_type_value_t;

enum { OLM_GENRE_DATA = 1, OLM_GENRE_ALLOCATABLE = 3 };

typedef struct olm_component {
  OLM_POINTER(char, name, 0, 0);
  uint8_t genre, category, kind, rank;
  size_t offset;
  olm_type_value_t length;
  OLM_POINTER(struct olm_type, type, 0, 1);
  OLM_POINTER(void, length_values, 1, 1);
  OLM_POINTER(olm_type_value_t, bounds, 2, 1); /* lower and upper, for each dimension */
  const void *initial_value;
} olm_component_t;

typedef struct olm_type {
  OLM_POINTER(void, bindings, 1, 1);
  OLM_POINTER(char, name, 0, 0);
  size_t size;
  OLM_POINTER(void, uninstantiated, 0, 1);
  OLM_POINTER(void, kinds, 1, 0);
  OLM_POINTER(void, length_kinds, 1, 0);
  OLM_POINTER(olm_component_t, components, 1, 1);
} olm_type_t;

static inline size_t olm_count_components(const olm_type_t *type) {
  return olm_count_elements((const CFI_cdesc_t *)&type->components);
}

/* For a type or a component. */
#define OLM_IS_NAMED(record, text)                                                                 \
  ((record)->name.element_size == strlen(text) &&                                                  \
   memcmp((record)->name.address, text, (record)->name.element_size) == 0)

#endif
