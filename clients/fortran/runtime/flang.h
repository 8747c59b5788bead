/* What this runtime uses of flang 22's own, and how it names what compiled code calls. */
#ifndef OLM_FORTRAN_FLANG_H
#define OLM_FORTRAN_FLANG_H

#include <flang/ISO_Fortran_binding.h>

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define OLM_EXPORT __attribute__((visibility("default")))
#define CUF(name) _FortranACUF##name
#define CUF_ALIAS(original, name)                                                                  \
  OLM_EXPORT __typeof__(CUF(original)) CUF(name) __attribute__((alias("_FortranACUF" #original)))

/* Rows of flang's allocator table. Row 0 is malloc. */
typedef enum olm_slot {
  OLM_SLOT_MALLOC,
  OLM_SLOT_PINNED,
  OLM_SLOT_DEVICE,
  OLM_SLOT_MANAGED,
  OLM_SLOT_UNIFIED,
  OLM_SLOT_COUNT
} olm_slot_t;

/* A null stream means none, which differs from a pointer to the default stream, 0. An allocate
 * statement that knows of no CUDA attribute passes -1 for the pointer. */
typedef struct olm_flang_allocator {
  void *(*allocate)(size_t size, int64_t *stream);
  void (*release)(void *address);
} olm_flang_allocator_t;

extern olm_flang_allocator_t
    olm_flang_allocators[OLM_SLOT_COUNT] __asm__("_ZN7Fortran7runtime17allocatorRegistryE");

/* A descriptor's `extra` byte holds this bit, and above it the allocator's row. With the bit, the
 * dimensions are followed by a pointer to the derived type, which may be null. */
#define OLM_HAS_ADDENDUM 1

static inline olm_slot_t olm_slot_of(const CFI_cdesc_t *array) {
  return (olm_slot_t)(array->extra >> 1 & 7);
}

static inline void olm_set_slot(CFI_cdesc_t *array, olm_slot_t slot) {
  array->extra = (unsigned char)((array->extra & ~(7U << 1)) | (unsigned)slot << 1);
}

static inline const void *olm_derived_type_of(const CFI_cdesc_t *array) {
  const void *type = NULL;
  if (array->extra & OLM_HAS_ADDENDUM)
    memcpy(&type, &array->dim[array->rank], sizeof type);
  return type;
}

static inline size_t olm_descriptor_size(const CFI_cdesc_t *array) {
  size_t addendum = array->extra & OLM_HAS_ADDENDUM ? sizeof(void *) : 0;
  return sizeof *array + array->rank * sizeof(CFI_dim_t) + addendum;
}

static inline size_t olm_count_elements(const CFI_cdesc_t *array) {
  size_t count = 1;
  for (int d = 0; d < array->rank; d++)
    count *= array->dim[d].extent > 0 ? (size_t)array->dim[d].extent : 0;
  return count;
}

/* Sets the strides of a contiguous array, and gives its size. False if that is too large. */
static inline bool olm_lay_out(CFI_cdesc_t *array, size_t *size) {
  ptrdiff_t bytes = (ptrdiff_t)array->elem_len > 0 ? (ptrdiff_t)array->elem_len : 0;
  array->elem_len = (size_t)bytes;
  bool overflows = false;
  bool is_empty = bytes == 0;
  for (int d = 0; d < array->rank; d++) {
    CFI_dim_t *dim = &array->dim[d];
    dim->sm = bytes;
    dim->extent = dim->extent > 0 ? dim->extent : 0;
    is_empty |= dim->extent == 0;
    overflows |= __builtin_mul_overflow(bytes, dim->extent, &bytes);
  }
  *size = (size_t)bytes;
  return is_empty || !overflows;
}

/* Cuts the text, or pads it with blanks. */
static inline void olm_set_text(char *variable, size_t length, const char *text) {
  memset(variable, ' ', length);
  memcpy(variable, text, strnlen(text, length));
}

/* A descriptor of any rank, with room for its addendum. */
typedef union olm_descriptor {
  CFI_cdesc_t array;
  char bytes[sizeof(CFI_cdesc_t) + CFI_MAX_RANK * sizeof(CFI_dim_t) + 2 * sizeof(void *)];
} olm_descriptor_t;

/* stat= of a deallocate whose pointer is not associated with a whole allocation. */
#define OLM_STAT_BAD_POINTER 110

typedef void *olm_flang_copy_t(void *to, const void *from, size_t size);

int _FortranAAllocatableAllocate(CFI_cdesc_t *array, int64_t *stream, bool has_stat,
                                 const CFI_cdesc_t *errmsg, const char *file, int line,
                                 olm_flang_copy_t *copy);
int _FortranAPointerAllocate(CFI_cdesc_t *array, bool has_stat, const CFI_cdesc_t *errmsg,
                             const char *file, int line, olm_flang_copy_t *copy);
int _FortranAPointerDeallocate(CFI_cdesc_t *array, bool has_stat, const CFI_cdesc_t *errmsg,
                               const char *file, int line);
void _FortranAAssignTemporary(CFI_cdesc_t *to, const CFI_cdesc_t *from, const char *file, int line);
#define OLM_OUTPUT_UNIT 6
void flush_(const int *unit);
_Noreturn void _FortranAReportFatalUserError(const char *message, const char *file, int line);

/* The program is linked with --wrap for these two, so its calls come to the __wrap_ forms. */
int __real__FortranAAllocatableDeallocate(CFI_cdesc_t *array, bool has_stat,
                                          const CFI_cdesc_t *errmsg, const char *file, int line);
void __real__FortranAInitialize(const CFI_cdesc_t *array, const char *file, int line);

#endif
