#include "place.h"

#include "blocks.h"
#include "driver.h"
#include "program.h"

#include <dlfcn.h>

/* For memory that another allocator gave. */
static olm_place_t ask_driver(char *address) {
  enum { MEMORY_TYPE = 2, IS_MANAGED = 8, DEVICE_ORDINAL = 9 };
  enum { HOST = 1, DEVICE = 2 };
  int attributes[] = {MEMORY_TYPE, IS_MANAGED, DEVICE_ORDINAL};
  int type = 0;
  int is_managed = 0;
  int device = olm_current_device();
  void *values[] = {&type, &is_managed, &device};
  if (olm_driver.PointerGetAttributes(3, attributes, values, address) == 0 && type == DEVICE)
    return (olm_place_t){address, is_managed ? OLM_MEMORY_MANAGED : OLM_MEMORY_DEVICE, device};
  return (olm_place_t){address, type == HOST ? OLM_MEMORY_PINNED : OLM_MEMORY_PAGEABLE, -1};
}

olm_place_t olm_place_of(const void *given, olm_side_t side) {
  const olm_fortran_t *runtime = olm_fortran();
  char *address = olm_twin_address(given);
  ol_alloc_type_t kind = OL_ALLOC_TYPE_HOST;
  if (olGetMemInfo(address, OL_MEM_INFO_TYPE, sizeof kind, &kind) == OL_SUCCESS) {
    if (kind == OL_ALLOC_TYPE_HOST)
      return (olm_place_t){address, OLM_MEMORY_PINNED, -1};
    olm_memory_t memory = kind == OL_ALLOC_TYPE_DEVICE ? OLM_MEMORY_DEVICE : OLM_MEMORY_MANAGED;
    return (olm_place_t){address, memory, olm_block_device(address)};
  }
  if (address == given && runtime->is_cuda && side != OLM_SIDE_HOST)
    return ask_driver(address);
  /* Other vendors' drivers are not asked. What lies in the program's image is the host's. */
  Dl_info image;
  if (address != given ||
      (side == OLM_SIDE_DEVICE && runtime->is_other_gpu && !dladdr(address, &image)))
    return (olm_place_t){address, OLM_MEMORY_DEVICE, olm_current_device()};
  return olm_host_place(address);
}
