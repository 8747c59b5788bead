#include "allocate.h"

#include "array.h"
#include "blocks.h"
#include "section.h"

#include <stdlib.h>
#include <string.h>

/* The allocators that flang's own runtime calls */

static void *allocate_in(olm_slot_t slot, size_t size, const int64_t *stream) {
  void *block = NULL;
  if (olm_block_allocate(slot, size, (intptr_t)stream == -1 ? NULL : stream, &block))
    return NULL;
  /* It may go on to copy a component into the block, piece by piece. */
  olm_block_note_range(block, size);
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

/* The descriptor's slot may not be that of the memory: after pinned=, or after move_alloc. */
static void release(void *block) {
  if (olm_block_base(block))
    olm_fortran_check(OLM_NOWHERE, olm_block_release(block));
  else
    free(block);
}

OLM_EXPORT void CUF(RegisterAllocator)(void) {
  olm_flang_allocators[OLM_SLOT_PINNED] = (olm_flang_allocator_t){allocate_pinned, release};
  olm_flang_allocators[OLM_SLOT_DEVICE] = (olm_flang_allocator_t){allocate_device, release};
  olm_flang_allocators[OLM_SLOT_MANAGED] = (olm_flang_allocator_t){allocate_managed, release};
  olm_flang_allocators[OLM_SLOT_UNIFIED] = (olm_flang_allocator_t){allocate_managed, release};
}

__attribute__((constructor(101))) static void register_allocators(void) {
  CUF(RegisterAllocator)();
}

/* Comes before each statement that may allocate, with the attribute that the source declares. */
OLM_EXPORT void olm_fortran_mark(CFI_cdesc_t *array, int slot) {
  olm_set_slot(array, (olm_slot_t)slot);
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
  char *values = olm_fortran_calloc(location, 2, size);
  make_element(array, values, 0, location);
  make_element(array, values + size, 0xff, location);
  bool has_default = false;
  for (size_t i = 0; i < size; i++)
    has_default |= values[i] == values[size + i];
  if (has_default) {
    olm_section_t target = olm_section_of(array, OLM_SIDE_DEVICE);
    olm_section_t value = {.first = olm_host_place(values), .element = target.element};
    olm_fortran_check(location, olm_section_assign(&target, &value));
  }
  free(values);
}

OLM_EXPORT void __wrap__FortranAInitialize(const CFI_cdesc_t *array, const char *file, int line) {
  if (!olm_derived_type_of(array))
    return;
  if (olm_block_is_on_device(array->base_addr))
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
  if (errmsg && errmsg->base_addr)
    olm_set_text(errmsg->base_addr, errmsg->elem_len, message);
  return stat;
}

static int get_storage(CFI_cdesc_t *array, olm_slot_t slot, const statement_t *statement) {
  size_t size = 0;
  array->base_addr = NULL;
  if (!olm_lay_out(array, &size))
    return report(statement, CFI_ERROR_MEM_ALLOCATION, "the array has more than 2^63 bytes");
  ol_result_t error = olm_block_allocate(slot, size, statement->stream, &array->base_addr);
  if (statement->pinned && slot == OLM_SLOT_PINNED) {
    *statement->pinned = !error;
    if (error)
      array->base_addr = malloc(size ? size : 1);
    if (array->base_addr)
      return CFI_SUCCESS;
  }
  if (error)
    return report(statement, CFI_ERROR_MEM_ALLOCATION, error->Details);
  /* flang's runtime copies derived types piece by piece. */
  if (array->type == CFI_type_struct)
    olm_block_note_range(array->base_addr, size);
  return CFI_SUCCESS;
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

  int stat = get_storage(array, slot, statement);
  if (stat == CFI_SUCCESS)
    __wrap__FortranAInitialize(array, location.file, location.line);
  return stat;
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
  if (olm_derived_type_of(array) && !source_on_device && !olm_block_is_on_device(array->base_addr))
    _FortranAAssignTemporary(array, source, file, line);
  else
    olm_array_assign(array, OLM_SIDE_UNKNOWN, source, olm_side(source_on_device),
                     (olm_location_t){file, line});
  return CFI_SUCCESS;
}

/* The descriptor tells a pointer from an allocatable, and a launch publishes a global one. */
CUF_ALIAS(AllocatableAllocate, AllocatableAllocateSync);
CUF_ALIAS(AllocatableAllocate, PointerAllocate);
CUF_ALIAS(AllocatableAllocate, PointerAllocateSync);
CUF_ALIAS(AllocatableAllocateSource, AllocatableAllocateSourceSync);
CUF_ALIAS(AllocatableAllocateSource, PointerAllocateSource);
CUF_ALIAS(AllocatableAllocateSource, PointerAllocateSourceSync);

static bool is_whole_block(const CFI_cdesc_t *array) {
  size_t size = array->elem_len * olm_count_elements(array);
  size_t allocated = 0;
  return olm_block_base(array->base_addr) == array->base_addr &&
         !olGetMemInfo(array->base_addr, OL_MEM_INFO_SIZE, sizeof allocated, &allocated) &&
         allocated == (size ? size : 1);
}

/* Most device arrays need nothing else of flang's runtime. */
static bool release_on_stream(CFI_cdesc_t *array, olm_location_t location) {
  ol_queue_handle_t queue = NULL;
  if (olm_slot_of(array) == OLM_SLOT_MALLOC || !array->base_addr || olm_derived_type_of(array) ||
      olMemGetQueue(array->base_addr, &queue) || !queue)
    return false;
  olm_fortran_check(location, olMemFreeAsync(queue, array->base_addr));
  array->base_addr = NULL;
  return true;
}

/* flang sends a device pointer to the routine for allocatables, which would refuse it. */
OLM_EXPORT int CUF(AllocatableDeallocate)(CFI_cdesc_t *array, bool has_stat,
                                          const CFI_cdesc_t *errmsg, const char *file, int line) {
  if (array->attribute != CFI_attribute_pointer)
    return release_on_stream(array, (olm_location_t){file, line})
               ? CFI_SUCCESS
               : __real__FortranAAllocatableDeallocate(array, has_stat, errmsg, file, line);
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
  olm_fortran_check(location, olm_block_allocate(slots[kind], size, NULL, &block));
  return block;
}

OLM_EXPORT void CUF(MemFree)(void *block, unsigned kind, const char *file, int line) {
  (void)kind;
  olm_fortran_check((olm_location_t){file, line}, olm_block_release(block));
}
