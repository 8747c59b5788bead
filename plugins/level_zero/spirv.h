/* Reads the parameters of kernels from SPIR-V, as Level Zero tells only how many there are. */
#ifndef OLM_ZE_SPIRV_H
#define OLM_ZE_SPIRV_H

#include "driver.h"
#include "image.h"

/* Constant once it has been read. */
typedef struct olm_ze_signature {
  struct olm_ze_signature *next;
  char *name;
  uint32_t function; /* its id in the module */
  size_t count;
  /* A pointer to local memory has the size 0. Both are null if a parameter has no size that we
   * know, as an image or a sampler has not. */
  size_t *sizes;
  size_t *alignments;
} olm_ze_signature_t;

typedef struct olm_ze_spirv {
  olm_ze_signature_t *kernels;
  bool has_constructors; /* or destructors */
} olm_ze_spirv_t;

/* A module that is truncated, or has no 64-bit kernels, is OL_ERRC_INVALID_BINARY. On failure there
 * is nothing to clear. */
ol_plugin_status_t olm_ze_spirv_read(olm_ze_bytes_t bytes, olm_ze_spirv_t *module);
void olm_ze_spirv_clear(olm_ze_spirv_t *module);

#endif
