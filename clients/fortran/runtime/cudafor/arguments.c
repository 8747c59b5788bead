#include "arguments.h"

#include "../array.h"
#include "../element.h"
#include "../types.h"

bool olm_is_c_pointer(const CFI_cdesc_t *argument) {
  const olm_type_t *type = olm_derived_type_of(argument);
  if (argument->rank > 0 || !type)
    return argument->rank == 0 && argument->type == CFI_type_cptr;
  return OLM_IS_NAMED(type, "__builtin_c_ptr") || OLM_IS_NAMED(type, "__builtin_c_devptr");
}

bool olm_read_buffer(const CFI_cdesc_t *argument, olm_buffer_t *buffer) {
  void *address = argument->base_addr;
  buffer->unit = argument->elem_len;
  if (address && olm_is_c_pointer(argument)) {
    address = *(void **)address;
    buffer->unit = 1;
  }
  buffer->place = olm_place_of(address, OLM_SIDE_UNKNOWN);
  return address && olm_array_is_contiguous(argument);
}

int64_t olm_read_integer(const CFI_cdesc_t *argument, int64_t otherwise) {
  const olm_element_t wide = {CFI_type_int64_t, sizeof(int64_t)};
  if (!argument)
    return otherwise;
  if (argument->rank > 0 || !olm_element_converts(wide, olm_element_of(argument)))
    olm_fortran_stop(OLM_NOWHERE, "a stream or a direction must be an integer");
  int64_t value = 0;
  olm_element_convert(wide, &value, olm_element_of(argument), argument->base_addr);
  return value;
}
