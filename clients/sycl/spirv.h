/* What DPC++ expects a driver to do with a SPIR-V module, and olmem's API has no call for. */
#ifndef OLM_UR_SPIRV_H
#define OLM_UR_SPIRV_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Any other image is taken for a module without instructions. */
typedef struct olm_ur_image {
  uint32_t *words;
  size_t size; /* in bytes */
} olm_ur_image_t;

/* Overwrites the constant's default, if the module has one of that id. */
void olm_ur_spirv_specialize(olm_ur_image_t image, uint32_t id, const void *value, size_t size);

/* Leaves `size` alone unless the kernel requires one. */
void olm_ur_spirv_required_group(olm_ur_image_t image, const char *kernel, uint32_t size[3]);

#endif
