/* The conformance suite's kernels, for the host and the simulated device. */
#include <olmem/OffloadAPI.h>

#include <string.h>

#define ARGUMENT(type, index) (*(type *)arguments[index])

uint64_t the_tally = 7;

void bump_tally(void) {
  the_tally++;
}

void add_mixed(void **arguments) {
  *ARGUMENT(uint64_t *, 1) =
      (uint64_t)ARGUMENT(uint8_t, 0) + ARGUMENT(uint16_t, 2) + ARGUMENT(uint32_t, 3);
}

void stamp_words(void **arguments) {
  for (uint64_t i = 0; i < ARGUMENT(uint64_t, 1); i++)
    ARGUMENT(uint32_t *, 0)[i] = ARGUMENT(uint32_t, 2) + (uint32_t)i;
}

void report_shape(void **arguments, const ol_kernel_launch_size_args_t *shape) {
  memcpy(ARGUMENT(uint32_t *, 0), &shape->NumGroups, sizeof shape->NumGroups);
  memcpy(ARGUMENT(uint32_t *, 0) + 3, &shape->GroupSize, sizeof shape->GroupSize);
}
