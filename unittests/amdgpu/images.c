/* Which code objects load. The runtime's loader crashes on most damage if it is simply asked. */
#include "kfd/fake_kfd.h"
#include "support/programs.h"

#include <elf.h>
#include <stdio.h>
#include <string.h>

static struct image variant(const char *name) {
  char path[64];
  (void)snprintf(path, sizeof path, "tests/amdgpu/images/%s", name);
  return read_image_file(test_build_path(path));
}

static bool is_valid(const struct fixture *f, struct image image) {
  bool valid = false;
  assert_ok(olIsValidBinary(f->device, image.bytes, image.size, &valid));
  return valid;
}

static const char *refusal_of(const struct fixture *f, struct image image) {
  ol_program_handle_t program = NULL;
  return assert_error(olCreateProgram(f->device, image.bytes, image.size, &program),
                      OL_ERRC_INVALID_BINARY);
}

/* Versions 4 and 5 have different hidden arguments. The suite's own image has version 6. */
DEVICE_TEST(every_version_loads_and_runs) {
  struct image images[] = {variant("version4"), variant("version5_debug"), suite_image(f)};
  uint32_t *out = new_output(f->device, 6 * sizeof *out);
  for (uint32_t i = 0; i < COUNT_OF(images); i++) {
    assert_int_equal(images[i].bytes[EI_ABIVERSION], 2 + i);
    const ol_kernel_launch_size_args_t shape = {1, {7, 1, 3 + i}, {32, 2, 1}, 0};
    ol_symbol_handle_t kernel = kernel_of(must_load(f->device, images[i]), "report_shape");
    assert_ok(olLaunchKernel(NULL, f->device, kernel, &shape, NULL, 1, (void *[]){(void *)&out},
                             (size_t[]){sizeof out}));
    assert_memory_equal(out, ((uint32_t[]){7, 1, 3 + i, 32, 2, 1}), 6 * sizeof *out);
  }
}

DEVICE_TEST(an_image_that_cannot_run_here_is_refused_with_the_reason) {
  static const char *const reasons[][2] = {
      {"other_gpu", "gfx906, and the GPU is amdgcn-amd-amdhsa--gfx900:xnack-"},
      {"other_feature", "gfx900:xnack+"},
      {"stripped", "stripped"},
      {"unlinked", "not linked"}};
  for (size_t i = 0; i < COUNT_OF(reasons); i++) {
    assert_false(is_valid(f, variant(reasons[i][0])));
    assert_contains(refusal_of(f, variant(reasons[i][0])), reasons[i][1]);
  }
  assert_contains(refusal_of(f, variant("unresolved")), "VARIABLE_UNDEFINED");
}

DEVICE_TEST(checking_an_image_leaves_the_gpu_asleep) {
  fake_kfd_stats_t before = fake_kfd_stats();
  assert_true(is_valid(f, suite_image(f)));
  assert_int_equal(fake_kfd_stats().compute_queues, before.compute_queues);
  assert_int_equal(fake_kfd_stats().allocations, before.allocations);
}

DEVICE_TEST(every_truncation_is_refused) {
  struct image image = variant("plain");
  while (--image.size > 0) {
    assert_false(is_valid(f, image));
    refusal_of(f, image);
  }
}

/* An image without constructors, as damage that no check can see must not be run. */
DEVICE_TEST(no_damaged_byte_crashes_the_loader) {
  struct image image = variant("plain");
  struct random random = random_start(0);
  size_t refused = 0;
  for (size_t i = 0; i < image.size; i++) {
    const unsigned char original = image.bytes[i];
    bool is_in_padding = i >= 64 && i + 64 <= image.size && !original &&
                         memcmp(image.bytes + i - 64, image.bytes + i - 63, 127) == 0;
    if (is_in_padding)
      continue;
    image.bytes[i] ^= (unsigned char)(1 + random_below(&random, 255));
    ol_program_handle_t program = NULL;
    ol_result_t error = olCreateProgram(f->device, image.bytes, image.size, &program);
    if (error)
      assert_error(error, OL_ERRC_INVALID_BINARY);
    else
      assert_ok(olDestroyProgram(program));
    refused += error != NULL;
    image.bytes[i] = original;
  }
  assert_true(refused > 500);
}
