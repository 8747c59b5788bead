/* Assignment statements that involve a device. */
#include "allocate.h"
#include "array.h"
#include "section.h"

#include <string.h>

/* The compiler's numbering. */
enum { HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE };

OLM_EXPORT void CUF(DataTransferDescDescNoRealloc)(CFI_cdesc_t *to, CFI_cdesc_t *from,
                                                   unsigned mode, const char *file, int line) {
  olm_array_assign(to, mode != DEVICE_TO_HOST, from, mode != HOST_TO_DEVICE,
                   (olm_location_t){file, line});
}

CUF_ALIAS(DataTransferDescDescNoRealloc, DataTransferCstDesc);

static size_t descriptor_size(const CFI_cdesc_t *array) {
  size_t addendum = array->extra & OLM_HAS_ADDENDUM ? sizeof(void *) : 0;
  return sizeof *array + array->rank * sizeof(CFI_dim_t) + addendum;
}

static bool needs_new_storage(const CFI_cdesc_t *to, const CFI_cdesc_t *from) {
  return to->attribute == CFI_attribute_allocatable && to->rank == from->rank &&
         (!to->base_addr || !olm_arrays_conform(to, from));
}

OLM_EXPORT void CUF(DataTransferDescDesc)(CFI_cdesc_t *to, CFI_cdesc_t *from, unsigned mode,
                                          const char *file, int line) {
  olm_location_t location = {file, line};
  olm_array_require_allocated(from, "source", location);
  olm_descriptor_t old = {0};
  if (needs_new_storage(to, from)) {
    /* The source may be a section of the old storage, so that is freed last. */
    memcpy(old.bytes, to, descriptor_size(to));
    to->base_addr = NULL;
    memcpy(to->dim, from->dim, to->rank * sizeof(CFI_dim_t));
    if (to->elem_len == 0)
      to->elem_len = from->elem_len;
    olm_array_allocate(to, location);
  }
  CUF(DataTransferDescDescNoRealloc)(to, from, mode, file, line);
  if (old.array.base_addr)
    olm_array_deallocate(&old.array, location);
}

CUF_ALIAS(DataTransferDescDesc, DataTransferGlobalDescDesc);

OLM_EXPORT void CUF(DataTransferPtrPtr)(void *to, void *from, size_t size, unsigned mode,
                                        const char *file, int line) {
  olm_section_t target = {
      .first = to, .device = olm_device_holding(to, mode != DEVICE_TO_HOST), .element_size = size};
  olm_section_t source = {.first = from,
                          .device = olm_device_holding(from, mode != HOST_TO_DEVICE),
                          .element_size = size};
  olm_fortran_check((olm_location_t){file, line}, olm_section_assign(&target, &source, 0));
}
