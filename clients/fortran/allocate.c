#include "allocate.h"

#include "array.h"
#include "section.h"

#include <stdlib.h>
#include <string.h>

/* flang's allocators can only return null, so the reason travels here. */
static _Thread_local ol_result_t last_failure;

static void *allocate_in(olm_slot_t slot, size_t size, const int64_t *stream) {
  void *block = NULL;
  last_failure = olm_fortran_block_allocate(slot, size, stream, &block);
  return block;
}

static void *allocate_pinned(size_t size, int64_t *stream) {
  return allocate_in(OLM_SLOT_PINNED, size, stream);
}

static void *allocate_device(size_t size, int64_t *stream) {
  return allocate_in(OLM_SLOT_DEVICE, size, stream);
}

static void *allocate_managed(size_t size, int64_t *stream) {
  return allocate_in(OLM_SLOT_MANAGED, size, stream);
}

static void release(void *block) {
  olm_fortran_check((olm_location_t){NULL, 0}, olm_fortran_block_release(block));
}

/* With pinned=, a pinned array may have been given ordinary memory. */
static void release_pinned(void *block) {
  if (olm_fortran_block_base(block))
    release(block);
  else
    free(block);
}

/* Every compiled file calls this from a constructor. */
OLM_EXPORT void CUF(RegisterAllocator)(void) {
  olm_flang_allocators[OLM_SLOT_PINNED] = (olm_flang_allocator_t){allocate_pinned, release_pinned};
  olm_flang_allocators[OLM_SLOT_DEVICE] = (olm_flang_allocator_t){allocate_device, release};
  olm_flang_allocators[OLM_SLOT_MANAGED] = (olm_flang_allocator_t){allocate_managed, release};
  olm_flang_allocators[OLM_SLOT_UNIFIED] = (olm_flang_allocator_t){allocate_managed, release};
}

/* Default initialisation */

/* Gives the value of a new element, over a background that shows in the bytes that have none. */
static void make_element(const CFI_cdesc_t *array, char *value, int background,
                         olm_location_t location) {
  const void *type = olm_derived_type_of(array);
  olm_descriptor_t scalar = {0};
  memcpy(scalar.bytes, array, sizeof *array);
  memcpy(scalar.bytes + sizeof *array, &type, sizeof type);
  scalar.array.rank = 0;
  scalar.array.base_addr = memset(value, background, array->elem_len);
  __real__FortranAInitialize(&scalar.array, location.file, location.line);
}

/* flang would write each component of each element from the CPU. This makes one, and fills. */
static void initialise_on_device(const CFI_cdesc_t *array, olm_location_t location) {
  size_t size = array->elem_len;
  char *values = malloc(2 * size + 1);
  if (!values)
    olm_fortran_stop(location, "no host memory is left to initialise an element in");
  make_element(array, values, 0, location);
  make_element(array, values + size, 0xff, location);
  bool has_default = false;
  for (size_t i = 0; i < size; i++)
    has_default |= values[i] == values[size + i];
  if (has_default) {
    olm_section_t target = olm_section_of(array, true);
    olm_section_t value = {.first = values, .device = olm_fortran()->host, .element_size = size};
    olm_fortran_check(location, olm_section_assign(&target, &value, 0));
  }
  free(values);
}

OLM_EXPORT void __wrap__FortranAInitialize(const CFI_cdesc_t *array, const char *file, int line) {
  if (olm_derived_type_of(array) && olm_fortran_block_is_on_device(array->base_addr))
    initialise_on_device(array, (olm_location_t){file, line});
  else
    __real__FortranAInitialize(array, file, line);
}

/* Statements */

typedef struct statement {
  olm_location_t location;
  int64_t *stream;
  bool *pinned;
  bool has_stat;
  const CFI_cdesc_t *errmsg;
} statement_t;

static int report(const statement_t *statement, int stat, const char *message) {
  if (!statement->has_stat)
    olm_fortran_stop(statement->location, "%s", message);
  const CFI_cdesc_t *errmsg = statement->errmsg;
  if (errmsg && errmsg->base_addr) {
    memset(errmsg->base_addr, ' ', errmsg->elem_len);
    memcpy(errmsg->base_addr, message, strnlen(message, errmsg->elem_len));
  }
  return stat;
}

/* Gets storage from a slot and leaves it uninitialised. flang's routine for pointers takes no
 * stream, and both would initialise, so it is shown an allocatable without its derived type. */
static int get_storage(CFI_cdesc_t *array, olm_slot_t slot, const statement_t *statement) {
  CFI_attribute_t attribute = array->attribute;
  unsigned char extra = array->extra;
  array->base_addr = NULL;
  array->attribute = CFI_attribute_allocatable;
  array->extra = 0;
  olm_set_slot(array, slot);
  int stat =
      _FortranAAllocatableAllocate(array, statement->stream, true, NULL, statement->location.file,
                                   statement->location.line, memcpy);
  array->attribute = attribute;
  array->extra = extra;
  return stat;
}

static int allocate(CFI_cdesc_t *array, const statement_t *statement) {
  olm_location_t location = statement->location;
  olm_slot_t slot = olm_slot_of(array);
  bool is_pointer = array->attribute == CFI_attribute_pointer;
  if (statement->pinned)
    *statement->pinned = false;
  if (slot == OLM_SLOT_MALLOC && is_pointer)
    return _FortranAPointerAllocate(array, statement->has_stat, statement->errmsg, location.file,
                                    location.line, memcpy);
  /* An array that is allocated already gets flang's own error. */
  if (slot == OLM_SLOT_MALLOC || (array->base_addr && !is_pointer))
    return _FortranAAllocatableAllocate(array, NULL, statement->has_stat, statement->errmsg,
                                        location.file, location.line, memcpy);

  last_failure = OL_SUCCESS;
  int stat = get_storage(array, slot, statement);
  if (statement->pinned && slot == OLM_SLOT_PINNED) {
    *statement->pinned = stat == CFI_SUCCESS;
    if (stat != CFI_SUCCESS)
      stat = get_storage(array, OLM_SLOT_MALLOC, statement);
  }
  if (stat != CFI_SUCCESS)
    return report(statement, stat, last_failure ? last_failure->Details : "allocation failed");
  __wrap__FortranAInitialize(array, location.file, location.line);
  return CFI_SUCCESS;
}

void olm_array_allocate(CFI_cdesc_t *array, olm_location_t location) {
  allocate(array, &(statement_t){.location = location});
}

OLM_EXPORT int CUF(AllocatableAllocate)(CFI_cdesc_t *array, int64_t *stream, bool *pinned,
                                        bool has_stat, const CFI_cdesc_t *errmsg, const char *file,
                                        int line, bool on_device) {
  (void)on_device;
  return allocate(array, &(statement_t){{file, line}, stream, pinned, has_stat, errmsg});
}

OLM_EXPORT int CUF(AllocatableAllocateSource)(CFI_cdesc_t *array, const CFI_cdesc_t *source,
                                              int64_t *stream, bool *pinned, bool has_stat,
                                              const CFI_cdesc_t *errmsg, const char *file, int line,
                                              bool source_on_device) {
  int stat = allocate(array, &(statement_t){{file, line}, stream, pinned, has_stat, errmsg});
  if (stat != CFI_SUCCESS)
    return stat;
  /* Between memories that the CPU can reach, flang copies allocatable components too. */
  if (olm_derived_type_of(array) && !source_on_device &&
      !olm_fortran_block_is_on_device(array->base_addr))
    _FortranAAssignTemporary(array, source, file, line);
  else
    olm_array_assign(array, false, source, source_on_device, (olm_location_t){file, line});
  return CFI_SUCCESS;
}

/* The descriptor tells a pointer from an allocatable, and a global has no twin to keep in step. */
CUF_ALIAS(AllocatableAllocate, AllocatableAllocateSync);
CUF_ALIAS(AllocatableAllocate, PointerAllocate);
CUF_ALIAS(AllocatableAllocate, PointerAllocateSync);
CUF_ALIAS(AllocatableAllocateSource, AllocatableAllocateSourceSync);
CUF_ALIAS(AllocatableAllocateSource, PointerAllocateSource);
CUF_ALIAS(AllocatableAllocateSource, PointerAllocateSourceSync);

static bool is_whole_block(const CFI_cdesc_t *array) {
  size_t size = array->elem_len;
  for (int d = 0; d < array->rank; d++)
    size *= array->dim[d].extent > 0 ? (size_t)array->dim[d].extent : 0;
  size_t allocated = 0;
  return olm_fortran_block_base(array->base_addr) == array->base_addr &&
         !olGetMemInfo(array->base_addr, OL_MEM_INFO_SIZE, sizeof allocated, &allocated) &&
         allocated == (size ? size : 1);
}

/* flang sends a device pointer to the routine for allocatables, which would refuse it. */
OLM_EXPORT int CUF(AllocatableDeallocate)(CFI_cdesc_t *array, bool has_stat,
                                          const CFI_cdesc_t *errmsg, const char *file, int line) {
  if (array->attribute != CFI_attribute_pointer)
    return __real__FortranAAllocatableDeallocate(array, has_stat, errmsg, file, line);
  if (!array->base_addr)
    return _FortranAPointerDeallocate(array, has_stat, errmsg, file, line);
  if (!is_whole_block(array))
    return report(&(statement_t){.location = {file, line}, .has_stat = has_stat, .errmsg = errmsg},
                  OLM_STAT_BAD_POINTER, "the pointer is not associated with a whole allocation");
  /* Pointer assignment can lose the slot. Any but malloc's frees a block of any kind. */
  olm_set_slot(array, OLM_SLOT_DEVICE);
  array->attribute = CFI_attribute_allocatable;
  int stat = __real__FortranAAllocatableDeallocate(array, has_stat, errmsg, file, line);
  array->attribute = CFI_attribute_pointer;
  return stat;
}

OLM_EXPORT __typeof__(CUF(AllocatableDeallocate)) __wrap__FortranAAllocatableDeallocate
    __attribute__((alias("_FortranACUFAllocatableDeallocate")));

void olm_array_deallocate(CFI_cdesc_t *array, olm_location_t location) {
  CUF(AllocatableDeallocate)(array, false, NULL, location.file, location.line);
}

/* Local variables of fixed or automatic size */

OLM_EXPORT void *CUF(MemAlloc)(size_t size, unsigned kind, const char *file, int line) {
  /* The compiler numbers these differently from the slots. */
  static const olm_slot_t slots[] = {OLM_SLOT_DEVICE, OLM_SLOT_MANAGED, OLM_SLOT_UNIFIED,
                                     OLM_SLOT_PINNED};
  olm_location_t location = {file, line};
  if (kind >= sizeof slots / sizeof *slots)
    olm_fortran_stop(location, "%u is no kind of memory", kind);
  void *block = NULL;
  olm_fortran_check(location, olm_fortran_block_allocate(slots[kind], size, NULL, &block));
  return block;
}

OLM_EXPORT void CUF(MemFree)(void *block, unsigned kind, const char *file, int line) {
  (void)kind;
  olm_fortran_check((olm_location_t){file, line}, olm_fortran_block_release(block));
}
