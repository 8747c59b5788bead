/* The containers that a program comes in: SPIR-V, and the native binaries of Intel's compiler. */
#ifndef OLM_ZE_IMAGE_H
#define OLM_ZE_IMAGE_H

#include <stdbool.h>
#include <stddef.h>

typedef struct olm_ze_bytes {
  const unsigned char *start; /* need not be aligned */
  size_t size;
} olm_ze_bytes_t;

typedef struct olm_ze_image {
  const char *fault; /* null if the container is sound */
  bool is_native;
  /* All of the image, or the source that a native binary keeps. Empty if it keeps none. */
  olm_ze_bytes_t spirv;
} olm_ze_image_t;

/* Checks the bounds of the container alone, not the SPIR-V or the machine code within. */
olm_ze_image_t olm_ze_image_open(const void *start, size_t size);

#endif
