/* What the kernels, their twins and the tests agree on. */
#ifndef AMDGPU_TEST_KERNELS_H
#define AMDGPU_TEST_KERNELS_H

#include <stdint.h>

/* Larger than a page, which is the least that an argument block gets. */
typedef struct wide_t {
  uint16_t first;
  uint64_t rest[600];
} wide_t;

enum { OWN_LOCAL_WORDS = 5, SMALL_GROUP = 128 };

#endif
