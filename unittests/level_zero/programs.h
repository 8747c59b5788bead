/* The images that kernels/ is built into. */
#ifndef OLMEM_TEST_LEVEL_ZERO_PROGRAMS_H
#define OLMEM_TEST_LEVEL_ZERO_PROGRAMS_H

#include "support/programs.h"

#include <stdio.h>

static inline struct image read_image(const char *name) {
  char path[64];
  snprintf(path, sizeof path, "tests/level_zero/%s", name);
  return read_image_file(test_build_path(path));
}

/* As features.cl has them. */
struct record {
  uint8_t tag;
  uint32_t *out;
  uint16_t weights[3];
  _Alignas(16) uint32_t vector[4];
};

struct struct_arguments {
  uint8_t first;
  struct record record;
  struct __attribute__((packed)) {
    uint8_t tag;
    uint64_t wide;
  } tight;
  struct {
    _Alignas(32) uint32_t value;
  } roomy;
  _Alignas(16) uint32_t vector[4];
};

/* Launches sum_structs with one work item. */
static inline ol_result_t sum_structs(ol_device_handle_t device, ol_program_handle_t program,
                                      struct struct_arguments *values) {
  void *addresses[] = {&values->first, &values->record, &values->tight, &values->roomy,
                       values->vector};
  const size_t sizes[] = {sizeof values->first, sizeof values->record, sizeof values->tight,
                          sizeof values->roomy, sizeof values->vector};
  return olLaunchKernel(NULL, device, kernel_of(program, "sum_structs"), &one_work_item, NULL,
                        COUNT_OF(sizes), addresses, sizes);
}

/* Launches two groups of mirror, which has 1 KiB of local memory of its own. */
static inline ol_result_t mirror(ol_queue_handle_t queue, ol_device_handle_t device,
                                 ol_program_handle_t program, uint32_t *out, uint32_t group_size,
                                 size_t word_bytes) {
  const ol_kernel_launch_size_args_t shape = {1, {2, 1, 1}, {group_size, 1, 1}, 0};
  uint32_t seed = 100;
  return olLaunchKernel(queue, device, kernel_of(program, "mirror"), &shape, NULL, 4,
                        (void *[]){&out, NULL, &seed, NULL},
                        (size_t[]){sizeof out, group_size, sizeof seed, word_bytes});
}

static inline ol_result_t launch_fixed_group(ol_device_handle_t device, ol_program_handle_t program,
                                             ol_kernel_launch_size_args_t shape) {
  return olLaunchKernel(NULL, device, kernel_of(program, "fixed_group"), &shape, NULL, 0, NULL,
                        NULL);
}

#endif
