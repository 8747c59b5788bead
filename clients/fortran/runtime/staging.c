/* Copies that stand in for a device variable during one statement. olmem_flang/staging.py says
 * when. Each call describes the variable or its stand-in in `copy`, and is ended by an unstage. */
#include "array.h"
#include "blocks.h"

#include <stdlib.h>

static olm_place_t describe(CFI_cdesc_t *copy, const CFI_cdesc_t *variable) {
  olm_place_t place = olm_place_of(variable->base_addr, OLM_SIDE_DEVICE);
  memcpy(copy, variable, olm_descriptor_size(variable));
  copy->base_addr = place.address;
  return place;
}

static size_t make_contiguous(CFI_cdesc_t *copy, olm_location_t location) {
  if (copy->rank > 0 && copy->dim[copy->rank - 1].extent == -1)
    olm_fortran_stop(location, "host code cannot use a device array of assumed size here; "
                               "assign the section that is needed to a host array first");
  size_t size = 0;
  olm_lay_out(copy, &size);
  return size;
}

/* In host memory. */
OLM_EXPORT void olm_fortran_stage(CFI_cdesc_t *copy, const CFI_cdesc_t *variable, const char *file,
                                  int line) {
  olm_location_t location = {file, line};
  if (describe(copy, variable).memory != OLM_MEMORY_DEVICE &&
      !(variable->base_addr && olm_fortran()->device_is_managed))
    return;
  copy->base_addr = olm_fortran_calloc(location, 1, make_contiguous(copy, location));
  olm_array_assign(copy, OLM_SIDE_HOST, variable, OLM_SIDE_DEVICE, location);
}

/* Contiguous, in the variable's own kind of memory. */
OLM_EXPORT void olm_fortran_pack(CFI_cdesc_t *copy, const CFI_cdesc_t *variable, const char *file,
                                 int line) {
  olm_location_t location = {file, line};
  olm_place_t place = describe(copy, variable);
  if (!variable->base_addr || olm_array_is_contiguous(variable))
    return;
  olm_slot_t slot = place.memory == OLM_MEMORY_DEVICE ? OLM_SLOT_DEVICE : OLM_SLOT_MANAGED;
  olm_fortran_check(
      location, olm_block_allocate(slot, make_contiguous(copy, location), NULL, &copy->base_addr));
  olm_array_assign(copy, OLM_SIDE_DEVICE, variable, OLM_SIDE_DEVICE, location);
}

OLM_EXPORT void olm_fortran_unstage(const CFI_cdesc_t *copy, const CFI_cdesc_t *variable,
                                    int is_written, const char *file, int line) {
  olm_location_t location = {file, line};
  if (copy->base_addr == olm_place_of(variable->base_addr, OLM_SIDE_HOST).address)
    return;
  /* A kernel on any stream may have been given a packed copy. */
  bool is_packed = olm_block_base(copy->base_addr);
  if (is_packed)
    olm_fortran_check(location, olSyncDevice(olm_device_handle(olm_current_device())));
  if (is_written)
    olm_array_assign(variable, OLM_SIDE_DEVICE, copy, olm_side(is_packed), location);
  if (is_packed)
    olm_fortran_check(location, olMemFree(copy->base_addr));
  else
    free(copy->base_addr);
}
