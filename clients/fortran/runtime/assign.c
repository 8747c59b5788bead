/* Assignment statements that involve a device. */
#include "allocate.h"
#include "array.h"
#include "section.h"

/* As in olmem_flang/statements.py. */
enum { TO_DEVICE = 1, FROM_DEVICE = 2, REALLOCATE = 4, DEFERRED_LENGTH = 8 };

static size_t length_after(const CFI_cdesc_t *to, const CFI_cdesc_t *from, int flags) {
  return flags & DEFERRED_LENGTH ? from->elem_len : to->elem_len;
}

static bool needs_new_storage(const CFI_cdesc_t *to, const CFI_cdesc_t *from, int flags) {
  if (!(flags & REALLOCATE))
    return false;
  if (!to->base_addr)
    return to->rank == from->rank;
  return (to->rank == from->rank && !olm_arrays_conform(to, from)) ||
         length_after(to, from, flags) != to->elem_len;
}

OLM_EXPORT void olm_fortran_assign(CFI_cdesc_t *to, const CFI_cdesc_t *from, int flags,
                                   const char *file, int line) {
  olm_location_t location = {file, line};
  olm_array_require_allocated(from, "source", location);
  olm_descriptor_t old = {0};
  if (needs_new_storage(to, from, flags)) {
    /* The source may be a section of the old storage, so that is freed last. */
    memcpy(old.bytes, to, olm_descriptor_size(to));
    to->base_addr = NULL;
    to->elem_len = length_after(to, from, flags);
    memcpy(to->dim, from->dim, from->rank * sizeof(CFI_dim_t));
    olm_array_allocate(to, location);
  }
  olm_array_assign(to, olm_side(flags & TO_DEVICE), from, olm_side(flags & FROM_DEVICE), location);
  if (old.array.base_addr)
    olm_array_deallocate(&old.array, location);
}

/* The entries that flang's own CUDA passes call */

static int flags_of(unsigned mode) {
  enum { HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE };
  return (mode != DEVICE_TO_HOST ? TO_DEVICE : 0) | (mode != HOST_TO_DEVICE ? FROM_DEVICE : 0);
}

OLM_EXPORT void CUF(DataTransferDescDescNoRealloc)(CFI_cdesc_t *to, CFI_cdesc_t *from,
                                                   unsigned mode, const char *file, int line) {
  olm_fortran_assign(to, from, flags_of(mode), file, line);
}

OLM_EXPORT void CUF(DataTransferDescDesc)(CFI_cdesc_t *to, CFI_cdesc_t *from, unsigned mode,
                                          const char *file, int line) {
  int flags = flags_of(mode);
  if (to->attribute == CFI_attribute_allocatable)
    flags |= REALLOCATE | (to->elem_len == 0 ? DEFERRED_LENGTH : 0);
  olm_fortran_assign(to, from, flags, file, line);
}

CUF_ALIAS(DataTransferDescDesc, DataTransferCstDesc);
CUF_ALIAS(DataTransferDescDesc, DataTransferGlobalDescDesc);

OLM_EXPORT void CUF(DataTransferPtrPtr)(void *to, void *from, size_t size, unsigned mode,
                                        const char *file, int line) {
  int flags = flags_of(mode);
  olm_fortran_check((olm_location_t){file, line},
                    olm_copy_bytes(olm_place_of(to, olm_side(flags & TO_DEVICE)),
                                   olm_place_of(from, olm_side(flags & FROM_DEVICE)), size));
}
