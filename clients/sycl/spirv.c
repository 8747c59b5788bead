#include "spirv.h"

#include <string.h>

/* From the SPIR-V specification. */
enum {
  MAGIC = 0x07230203,
  HEADER_WORDS = 5,
  OP_ENTRY_POINT = 15,
  OP_EXECUTION_MODE = 16,
  OP_SPEC_CONSTANT_TRUE = 48,
  OP_SPEC_CONSTANT_FALSE = 49,
  OP_SPEC_CONSTANT = 50,
  OP_FUNCTION = 54,
  OP_DECORATE = 71,
  DECORATION_SPEC_ID = 1,
  MODE_LOCAL_SIZE = 17,
};

static size_t length_of(const uint32_t *instruction) {
  return *instruction >> 16;
}

static bool is(const uint32_t *instruction, uint32_t opcode, size_t least_length) {
  return (*instruction & 0xffff) == opcode && length_of(instruction) >= least_length;
}

/* Steps through the whole instructions before the first function, from null to null. */
static uint32_t *next(olm_ur_image_t image, const uint32_t *instruction) {
  size_t count = image.size / sizeof *image.words;
  size_t at =
      instruction ? (size_t)(instruction - image.words) + length_of(instruction) : HEADER_WORDS;
  if (at >= count || image.words[0] != MAGIC)
    return NULL;
  uint32_t *found = image.words + at;
  bool whole = length_of(found) > 0 && length_of(found) <= count - at;
  return whole && !is(found, OP_FUNCTION, 1) ? found : NULL;
}

void olm_ur_spirv_specialize(olm_ur_image_t image, uint32_t id, const void *value, size_t size) {
  uint32_t target = 0;
  for (uint32_t *at = NULL; (at = next(image, at));) {
    if (is(at, OP_DECORATE, 4) && at[2] == DECORATION_SPEC_ID && at[3] == id)
      target = at[1];
    if (length_of(at) < 3 || at[2] != target)
      continue;
    if (is(at, OP_SPEC_CONSTANT_TRUE, 3) || is(at, OP_SPEC_CONSTANT_FALSE, 3))
      *at = 3 << 16 | (*(const char *)value ? OP_SPEC_CONSTANT_TRUE : OP_SPEC_CONSTANT_FALSE);
    if (is(at, OP_SPEC_CONSTANT, 4) && size <= (length_of(at) - 3) * sizeof *at) {
      at[3] = 0;
      memcpy(at + 3, value, size);
    }
  }
}

void olm_ur_spirv_required_group(olm_ur_image_t image, const char *kernel, uint32_t size[3]) {
  size_t name_size = strlen(kernel) + 1;
  uint32_t function = 0;
  for (uint32_t *at = NULL; (at = next(image, at));) {
    if (is(at, OP_ENTRY_POINT, 4) && name_size <= (length_of(at) - 3) * sizeof *at &&
        memcmp(at + 3, kernel, name_size) == 0)
      function = at[2];
    if (is(at, OP_EXECUTION_MODE, 6) && at[1] == function && at[2] == MODE_LOCAL_SIZE)
      memcpy(size, at + 3, 3 * sizeof *at);
  }
}
