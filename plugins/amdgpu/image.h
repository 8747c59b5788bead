/* The ELF side of a code object. The runtime's loader ignores the size that it is given and trusts
 * every offset and index, so all that it will follow is checked here first. */
#ifndef OLM_AMDGPU_IMAGE_H
#define OLM_AMDGPU_IMAGE_H

#include <stdbool.h>
#include <stddef.h>

typedef struct olm_amdgpu_span_t {
  const char *data;
  size_t size;
} olm_amdgpu_span_t;

/* Returns what is wrong with the image, or null and its notes. It must be aligned as by malloc. */
const char *olm_amdgpu_image_check(const void *image, size_t size, olm_amdgpu_span_t *notes);

/* Takes the next metadata off the checked notes. Each object file that was linked in has one. */
bool olm_amdgpu_next_metadata(olm_amdgpu_span_t *notes, olm_amdgpu_span_t *metadata);

/* Labels a checked image with the oldest version that describes it, for older runtimes' sake. */
void olm_amdgpu_image_lower_version(void *image);

#endif
