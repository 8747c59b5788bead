/* The arguments of cudafor's generic functions, which come as descriptors of any type and rank. */
#ifndef OLM_FORTRAN_CUDAFOR_ARGUMENTS_H
#define OLM_FORTRAN_CUDAFOR_ARGUMENTS_H

#include "../flang.h"
#include "../place.h"

/* Memory, and the unit that counts are in: a variable's element, or a byte for a C pointer. */
typedef struct olm_buffer {
  olm_place_t place;
  size_t unit;
} olm_buffer_t;

/* Whether it is a scalar of type c_ptr or c_devptr. */
bool olm_is_c_pointer(const CFI_cdesc_t *argument);

/* False if it is null, not allocated or not contiguous. */
bool olm_read_buffer(const CFI_cdesc_t *argument, olm_buffer_t *buffer);

/* False if the count is negative or the size too large. */
static inline bool olm_count_bytes(int64_t count, size_t unit, size_t *size) {
  return count >= 0 && !__builtin_mul_overflow((size_t)count, unit, size);
}

/* An integer of any kind; `otherwise` if the argument is absent. */
int64_t olm_read_integer(const CFI_cdesc_t *argument, int64_t otherwise);

static inline bool olm_is_device(int device) {
  return device >= 0 && device < olm_fortran()->num_devices;
}

#endif
