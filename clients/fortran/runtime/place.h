/* Where the memory at an address is, in the terms that a copy needs. */
#ifndef OLM_FORTRAN_PLACE_H
#define OLM_FORTRAN_PLACE_H

#include "device.h"

typedef enum olm_memory {
  OLM_MEMORY_PAGEABLE,
  OLM_MEMORY_PINNED,
  OLM_MEMORY_MANAGED,
  OLM_MEMORY_DEVICE
} olm_memory_t;

typedef struct olm_place {
  char *address; /* for a static device variable, that of its twin */
  olm_memory_t memory;
  int device; /* -1 for pageable and pinned memory */
} olm_place_t;

/* What the compiler knows. flang loses attributes, so a block is recognised in any case. */
typedef enum olm_side { OLM_SIDE_HOST, OLM_SIDE_DEVICE, OLM_SIDE_UNKNOWN } olm_side_t;

olm_place_t olm_place_of(const void *given, olm_side_t side);

static inline olm_place_t olm_host_place(void *address) {
  return (olm_place_t){address, OLM_MEMORY_PAGEABLE, -1};
}

/* The device to name in a copy. */
static inline ol_device_handle_t olm_place_handle(olm_place_t place) {
  return place.device < 0 ? olm_fortran()->host : olm_device_handle(place.device);
}

#endif
