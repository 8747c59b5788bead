/* The allocate and deallocate statements, and device variables that need neither. */
#ifndef OLM_FORTRAN_ALLOCATE_H
#define OLM_FORTRAN_ALLOCATE_H

#include "flang.h"
#include "stop.h"

/* The bounds are already in the descriptor. Both stop the program on failure. */
void olm_array_allocate(CFI_cdesc_t *array, olm_location_t location);
void olm_array_deallocate(CFI_cdesc_t *array, olm_location_t location);

#endif
