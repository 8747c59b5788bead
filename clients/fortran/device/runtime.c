/* The parts of flang's runtime that ordinary device code calls. */
#include <flang/ISO_Fortran_binding.h>

#include <stdbool.h>
#include <stdint.h>

int vprintf(const char *format, const void *arguments);
void *malloc(size_t size);
void free(void *address);
double __nv_hypot(double x, double y);

/* The host sees a failed launch. */
_Noreturn void _FortranAReportFatalUserError(const char *message, const char *file, int line) {
  struct {
    const char *file;
    int64_t line;
    const char *message;
  } arguments = {file ? file : "", line, message};
  vprintf("%s:%lld: %s\n", &arguments);
  __builtin_trap();
}

_Noreturn void _FortranAStopStatement(int code, bool is_error, bool is_quiet) {
  (void)code, (void)is_error, (void)is_quiet;
  __builtin_trap();
}

_Noreturn void _FortranAStopStatementText(const char *text, size_t length, bool is_error,
                                          bool is_quiet) {
  (void)is_error;
  for (size_t i = 0; !is_quiet && i < length; i++)
    vprintf("%c", &(int64_t){text[i]});
  vprintf("\n", NULL);
  __builtin_trap();
}

static size_t count_elements(const CFI_cdesc_t *array) {
  size_t count = 1;
  for (int d = 0; d < array->rank; d++)
    count *= array->dim[d].extent > 0 ? (size_t)array->dim[d].extent : 0;
  return count;
}

static char *element_at(const CFI_cdesc_t *array, size_t index) {
  char *address = array->base_addr;
  for (int d = 0; d < array->rank; d++) {
    address += (ptrdiff_t)(index % (size_t)array->dim[d].extent) * array->dim[d].sm;
    index /= (size_t)array->dim[d].extent;
  }
  return address;
}

static bool overlap(const CFI_cdesc_t *a, const CFI_cdesc_t *b) {
  uintptr_t bounds[2][2];
  for (int side = 0; side < 2; side++) {
    const CFI_cdesc_t *array = side ? b : a;
    bounds[side][0] = (uintptr_t)array->base_addr;
    bounds[side][1] = bounds[side][0] + array->elem_len;
    for (int d = 0; d < array->rank; d++)
      bounds[side][array->dim[d].sm > 0] +=
          (uintptr_t)((array->dim[d].extent - 1) * array->dim[d].sm);
  }
  return bounds[0][0] < bounds[1][1] && bounds[1][0] < bounds[0][1];
}

/* Characters are cut, or padded with blanks. */
static void copy_element(char *to, size_t to_size, const char *from, size_t from_size) {
  for (size_t i = 0; i < to_size; i++)
    to[i] = i < from_size ? from[i] : ' ';
}

/* For what flang does not expand in place, which is mostly sides that may overlap. */
void _FortranAAssign(CFI_cdesc_t *to, const CFI_cdesc_t *from, const char *file, int line) {
  size_t count = count_elements(to);
  size_t size = from->elem_len;
  if (!to->base_addr || (from->rank > 0 && count != count_elements(from)))
    _FortranAReportFatalUserError("device code cannot allocate on assignment", file, line);
  char *copy = NULL;
  if (count > 0 && size > 0 && overlap(to, from)) {
    copy = malloc(count * size);
    if (!copy)
      _FortranAReportFatalUserError("the device's heap is full", file, line);
    for (size_t i = 0; i < count; i++)
      copy_element(copy + i * size, size, element_at(from, i), size);
  }
  for (size_t i = 0; i < count; i++)
    copy_element(element_at(to, i), to->elem_len, copy ? copy + i * size : element_at(from, i),
                 size);
  if (copy)
    free(copy);
}

void _FortranAAssignTemporary(CFI_cdesc_t *to, const CFI_cdesc_t *from, const char *file,
                              int line) {
  _FortranAAssign(to, from, file, line);
}

/* For Cray pointers. */
void _FortranAPointerAssociateScalar(CFI_cdesc_t *pointer, void *target) {
  pointer->base_addr = target;
}

/* For a scalar mold, or an array of no given size. The caller frees the result. */
void _FortranATransfer(CFI_cdesc_t *result, const CFI_cdesc_t *source, const CFI_cdesc_t *mold,
                       const char *file, int line) {
  size_t given = count_elements(source) * source->elem_len;
  size_t unit = mold->elem_len;
  size_t count = mold->rank == 0 ? 1 : unit ? (given + unit - 1) / unit : 0;
  char *bytes = malloc(count * unit + 1);
  if (!bytes)
    _FortranAReportFatalUserError("the device's heap is full", file, line);
  for (size_t i = 0; i < given && i < count * unit; i++)
    bytes[i] = element_at(source, i / source->elem_len)[i % source->elem_len];
  result->base_addr = bytes;
  result->elem_len = unit;
  if (mold->rank > 0)
    result->dim[0] = (CFI_dim_t){1, (CFI_index_t)count, (CFI_index_t)unit};
}

#define NORM(kind, type)                                                                           \
  type _FortranANorm2_##kind(const CFI_cdesc_t *array, const char *file, int line, int dim) {      \
    (void)file, (void)line, (void)dim;                                                             \
    double norm = 0;                                                                               \
    for (size_t i = 0; i < count_elements(array); i++)                                             \
      norm = __nv_hypot(norm, *(const type *)element_at(array, i));                                \
    return (type)norm;                                                                             \
  }

NORM(4, float)
NORM(8, double)
