/* Images, programs and their symbols. */
#include "support/programs.h"

#include <glob.h>
#include <stdio.h>
#include <string.h>

static void assert_refused(ol_device_handle_t device, const void *image, size_t size) {
  bool valid = true;
  assert_ok(olIsValidBinary(device, image, size, &valid));
  assert_false(valid);
  ol_program_handle_t program = NULL;
  assert_error(olCreateProgram(device, image, size, &program), OL_ERRC_INVALID_BINARY);
  assert_null(program);
}

DEVICE_TEST(a_truncated_image_is_refused) {
  struct image image = suite_image(f);
  size_t cuts[] = {0, 20, image.size / 2};
  for (size_t i = 0; i < COUNT_OF(cuts); i++)
    assert_refused(f->device, memcpy(test_buffer(cuts[i] + 1), image.bytes, cuts[i]), cuts[i]);
}

DEVICE_TEST(a_foreign_image_is_refused) {
  suite_image(f);
  assert_refused(f->device, random_buffer(4 * KIB, 0), 4 * KIB);
  char own[64];
  snprintf(own, sizeof own, "/images/%s/", image_folder(f));
  glob_t files;
  assert_int_equal(glob(test_build_path("tests/images/*/*"), 0, NULL, &files), 0);
  for (size_t i = 0; i < files.gl_pathc; i++) {
    struct image image = read_image_file(files.gl_pathv[i]);
    if (!strstr(files.gl_pathv[i], own))
      assert_refused(f->device, image.bytes, image.size);
  }
  globfree(&files);
}

DEVICE_TEST(an_image_need_not_be_aligned) {
  struct image image = suite_image(f);
  image.bytes = memcpy((char *)test_buffer(image.size + 1) + 1, image.bytes, image.size);
  assert_int_equal(value_of(f->device, must_load(f->device, image), "the_tally"), 7);
}

DEVICE_TEST(symbols_are_found_by_name_and_kind) {
  ol_program_handle_t program = must_load(f->device, suite_image(f));
  assert_ptr_equal(kernel_of(program, "bump_tally"), kernel_of(program, "bump_tally"));
  assert_ptr_not_equal(kernel_of(program, "bump_tally"), kernel_of(program, "add_mixed"));
  ol_symbol_handle_t none = NULL;
  const char *no_kernels[] = {"absent", "", "the_tally", "bump", "malloc"};
  const char *no_globals[] = {"absent", "", "bump_tally", "the_tall", "environ"};
  for (size_t i = 0; i < COUNT_OF(no_kernels); i++) {
    assert_error(olGetSymbol(program, no_kernels[i], OL_SYMBOL_KIND_KERNEL, &none),
                 OL_ERRC_NOT_FOUND);
    assert_error(olGetSymbol(program, no_globals[i], OL_SYMBOL_KIND_GLOBAL_VARIABLE, &none),
                 OL_ERRC_NOT_FOUND);
  }
  assert_error(olGetSymbol(program, "the_tally", OL_SYMBOL_KIND_FORCE_UINT32, &none),
               OL_ERRC_INVALID_ENUMERATION);
  assert_null(none);
}

DEVICE_TEST(symbols_know_their_kind) {
  ol_program_handle_t program = must_load(f->device, suite_image(f));
  ol_symbol_handle_t kernel = kernel_of(program, "bump_tally");
  ol_symbol_handle_t global = global_of(program, "the_tally");
  ol_symbol_kind_t kind = OL_SYMBOL_KIND_KERNEL;
  size_t size = 0;
  assert_ok(olGetSymbolInfo(global, OL_SYMBOL_INFO_KIND, sizeof kind, &kind));
  assert_int_equal(kind, OL_SYMBOL_KIND_GLOBAL_VARIABLE);
  assert_ok(olGetSymbolInfo(global, OL_SYMBOL_INFO_GLOBAL_VARIABLE_SIZE, sizeof size, &size));
  assert_int_equal(size, sizeof(uint64_t));
  assert_error(olGetSymbolInfoSize(kernel, OL_SYMBOL_INFO_GLOBAL_VARIABLE_SIZE, &size),
               OL_ERRC_SYMBOL_KIND);
  assert_error(olGetSymbolInfoSize(kernel, OL_SYMBOL_INFO_LAST, &size),
               OL_ERRC_INVALID_ENUMERATION);
  assert_error(launch_words(NULL, f->device, global, 0, NULL), OL_ERRC_SYMBOL_KIND);
  assert_error(olCalculateOptimalOccupancy(f->device, global, 0, &size), OL_ERRC_SYMBOL_KIND);
  const size_t *sizes = NULL;
  assert_error(olGetKernelParameterSizes(global, &size, &sizes), OL_ERRC_SYMBOL_KIND);
}

DEVICE_TEST(a_kernel_tells_its_parameters_or_says_that_it_cannot) {
  ol_program_handle_t program = must_load(f->device, suite_image(f));
  ol_symbol_handle_t kernel = kernel_of(program, "add_mixed");
  size_t count = 99;
  const size_t *sizes = NULL;
  assert_error(olGetKernelParameterSizes(NULL, &count, &sizes), OL_ERRC_INVALID_NULL_HANDLE);
  assert_error(olGetKernelParameterSizes(kernel, NULL, &sizes), OL_ERRC_INVALID_NULL_POINTER);
  assert_error(olGetKernelParameterSizes(kernel, &count, NULL), OL_ERRC_INVALID_NULL_POINTER);
  ol_result_t error = olGetKernelParameterSizes(kernel, &count, &sizes);
  if (strcmp(image_folder(f), "host") == 0) {
    assert_contains(assert_error(error, OL_ERRC_UNSUPPORTED), "do not describe");
    assert_int_equal(count, 99);
    return;
  }
  if (error && error->Code == OL_ERRC_UNSUPPORTED)
    skip_because("%s", error->Details);
  assert_ok(error);
  assert_int_equal(count, 4);
  const size_t expected[] = {1, 8, 2, 4};
  assert_memory_equal(sizes, expected, sizeof expected);
  kernel = kernel_of(program, "bump_tally");
  assert_ok(olGetKernelParameterSizes(kernel, &count, &sizes));
  assert_int_equal(count, 0);
  assert_ok(olLaunchKernel(NULL, f->device, kernel, &one_work_item, NULL, count, (void *[]){NULL},
                           sizes));
}

DEVICE_TEST(kernels_and_copies_reach_the_same_global) {
  ol_program_handle_t program = must_load(f->device, suite_image(f));
  assert_int_equal(value_of(f->device, program, "the_tally"), 7);
  write_bytes(f->device, address_of(program, "the_tally"), &(uint64_t){40}, sizeof(uint64_t));
  ol_queue_handle_t queue = new_queue(f->device);
  uint64_t *seen = new_output(f->device, sizeof *seen);
  assert_ok(launch_words(queue, f->device, kernel_of(program, "bump_tally"), 0, NULL));
  assert_ok(
      olMemcpy(queue, seen, f->host, address_of(program, "the_tally"), f->device, sizeof *seen));
  assert_ok(olSyncQueue(queue));
  assert_int_equal(*seen, 41);
}

DEVICE_TEST(each_load_has_globals_of_its_own) {
  ol_program_handle_t first = must_load(f->device, suite_image(f));
  ol_program_handle_t second = must_load(f->device, suite_image(f));
  assert_ok(launch_words(NULL, f->device, kernel_of(second, "bump_tally"), 0, NULL));
  assert_int_equal(value_of(f->device, first, "the_tally"), 7);
  assert_int_equal(value_of(f->device, second, "the_tally"), 8);
  assert_ok(olDestroyProgram(second));
  assert_error(olDestroyProgram(second), OL_ERRC_INVALID_ARGUMENT);
  assert_int_equal(value_of(f->device, must_load(f->device, suite_image(f)), "the_tally"), 7);
}

/* The queue is destroyed too, and must still be waited for. */
DEVICE_TEST(destroying_a_program_waits_for_its_kernels) {
  ol_program_handle_t program = must_load(f->device, suite_image(f));
  ol_symbol_handle_t kernel = kernel_of(program, "report_shape");
  uint32_t *shape = new_output(f->device, 6 * sizeof *shape);
  ol_queue_handle_t queue = NULL;
  assert_ok(olCreateQueue(f->device, &queue));
  struct gate *gate = hold_queue(queue);
  assert_ok(launch_words(queue, f->device, kernel, 1, (void *[]){&shape}));
  assert_ok(olDestroyQueue(queue));
  open_gate_after(gate, 20);
  assert_ok(olDestroyProgram(program));
  assert_int_equal(shape[5], 1);
}
