/* Arguments, local memory and constructors. These cases also run on hardware. */
#include "kernels/kernels.h"
#include "support/programs.h"

static ol_symbol_handle_t load_kernel(const struct fixture *f, const char *name) {
  return kernel_of(must_load(f->device, suite_image(f)), name);
}

static ol_result_t launch_shape(const struct fixture *f, ol_symbol_handle_t kernel,
                                ol_dimensions_t groups, ol_dimensions_t size) {
  const ol_kernel_launch_size_args_t shape = {3, groups, size, 0};
  return olLaunchKernel(NULL, f->device, kernel, &shape, NULL, 0, NULL, NULL);
}

DEVICE_TEST(constructors_run_at_load_and_destructors_at_unload_by_priority) {
  uint32_t *epitaph = new_output(f->device, sizeof *epitaph);
  ol_program_handle_t program = must_load(f->device, suite_image(f));
  assert_holds(f->device, address_of(program, "history"), &(uint32_t){12}, sizeof(uint32_t));
  write_bytes(f->device, address_of(program, "epitaph"), (void *)&epitaph, sizeof epitaph);
  assert_ok(olDestroyProgram(program));
  assert_int_equal(*epitaph, 1234);
}

DEVICE_TEST(a_struct_larger_than_a_page_is_passed_by_value) {
  ol_program_handle_t program = must_load(f->device, suite_image(f));
  uint64_t *sum = new_output(f->device, sizeof *sum);
  uint8_t a = 1;
  wide_t wide = {.first = 20, .rest = {[0] = 300, [599] = 4000}};
  assert_ok(olLaunchKernel(NULL, f->device, kernel_of(program, "add_wide"), &one_work_item, NULL, 3,
                           (void *[]){&a, &wide, (void *)&sum},
                           (size_t[]){sizeof a, sizeof wide, sizeof sum}));
  assert_int_equal(*sum, 4321);
}

static ol_result_t sum_local(const struct fixture *f, ol_symbol_handle_t kernel, uint32_t *sum,
                             uint32_t words, size_t last_size) {
  ol_kernel_launch_size_args_t shape = one_work_item;
  shape.DynSharedMemory = words * sizeof words;
  return olLaunchKernel(NULL, f->device, kernel, &shape, NULL, 4,
                        (void *[]){(void *)&sum, &words, NULL, NULL},
                        (size_t[]){sizeof sum, sizeof words, shape.DynSharedMemory, last_size});
}

DEVICE_TEST(fixed_unnamed_and_named_local_memory_do_not_overlap) {
  ol_symbol_handle_t kernel = load_kernel(f, "sum_local");
  uint32_t *sum = new_output(f->device, sizeof *sum);
  for (uint32_t words = 1; words < 5000; words = words * 3 + 2) {
    assert_ok(sum_local(f, kernel, sum, words, words * sizeof words));
    assert_int_equal(*sum, OWN_LOCAL_WORDS + (2 + 3 + 4) * words);
  }
  size_t count = 0;
  const size_t *sizes = NULL;
  assert_ok(olGetKernelParameterSizes(kernel, &count, &sizes));
  assert_int_equal(count, 4);
  assert_memory_equal(sizes, ((size_t[]){8, 4, 0, 0}), count * sizeof *sizes);
}

DEVICE_TEST(more_local_memory_than_a_group_has_is_refused) {
  ol_symbol_handle_t kernel = load_kernel(f, "sum_local");
  uint32_t *sum = new_output(f->device, sizeof *sum);
  uint64_t limit = 0;
  assert_ok(
      olGetDeviceInfo(f->device, OL_DEVICE_INFO_WORK_GROUP_LOCAL_MEM_SIZE, sizeof limit, &limit));
  /* The kernel's own words and the unnamed one take 32 bytes with padding, and the next block 16.
   */
  assert_ok(sum_local(f, kernel, sum, 1, limit - 48));
  assert_error(sum_local(f, kernel, sum, 1, limit - 47), OL_ERRC_INVALID_ARGUMENT);
  assert_error(sum_local(f, kernel, sum, 1, SIZE_MAX), OL_ERRC_INVALID_ARGUMENT);
  assert_error(sum_local(f, kernel, sum, limit / 4, 4), OL_ERRC_INVALID_ARGUMENT);
  size_t best = 0;
  assert_error(olCalculateOptimalOccupancy(f->device, kernel, limit, &best),
               OL_ERRC_INVALID_ARGUMENT);
}

DEVICE_TEST(packed_arguments_cannot_name_local_memory) {
  ol_packed_arguments_t packed = {test_buffer(64), 64};
  const ol_kernel_launch_prop_t properties[] = {
      {OL_KERNEL_LAUNCH_PROP_TYPE_PACKED_ARGUMENTS, &packed},
      {OL_KERNEL_LAUNCH_PROP_TYPE_NONE, NULL}};
  assert_error(olLaunchKernel(NULL, f->device, load_kernel(f, "sum_local"), &one_work_item,
                              properties, 0, NULL, NULL),
               OL_ERRC_UNSUPPORTED);
}

static size_t best_group(const struct fixture *f, ol_symbol_handle_t kernel) {
  size_t size = 0;
  assert_ok(olCalculateOptimalOccupancy(f->device, kernel, 0, &size));
  return size;
}

static const ol_dimensions_t one = {1, 1, 1};

DEVICE_TEST(a_kernel_takes_no_larger_group_than_it_was_compiled_for) {
  ol_symbol_handle_t kernel = load_kernel(f, "small_group");
  assert_int_equal(best_group(f, kernel), SMALL_GROUP);
  assert_ok(launch_shape(f, kernel, one, (ol_dimensions_t){SMALL_GROUP / 4, 2, 2}));
  static const ol_dimensions_t too_large[] = {
      {SMALL_GROUP + 1, 1, 1}, {SMALL_GROUP / 4, 2, 3}, {1 << 16, 1 << 16, 1}, {1, 1, 65537}};
  for (size_t i = 0; i < COUNT_OF(too_large); i++)
    assert_error(launch_shape(f, kernel, one, too_large[i]), OL_ERRC_INVALID_ARGUMENT);
}

DEVICE_TEST(a_grid_whose_size_would_wrap_is_refused) {
  assert_error(launch_shape(f, load_kernel(f, "small_group"), (ol_dimensions_t){1, 1 << 26, 1},
                            (ol_dimensions_t){1, 64, 1}),
               OL_ERRC_INVALID_ARGUMENT);
}

DEVICE_TEST(a_required_group_size_is_enforced) {
  ol_symbol_handle_t kernel = load_kernel(f, "required_group");
  assert_int_equal(best_group(f, kernel), 64);
  assert_ok(launch_shape(f, kernel, (ol_dimensions_t){3, 2, 1}, (ol_dimensions_t){8, 4, 2}));
  assert_contains(assert_error(launch_shape(f, kernel, one, (ol_dimensions_t){64, 1, 1}),
                               OL_ERRC_INVALID_ARGUMENT),
                  "8 by 4 by 2");
}

DEVICE_TEST(a_descriptor_is_neither_a_kernel_nor_a_variable) {
  ol_program_handle_t program = must_load(f->device, suite_image(f));
  ol_symbol_handle_t symbol = NULL;
  assert_error(olGetSymbol(program, "trap.kd", OL_SYMBOL_KIND_KERNEL, &symbol), OL_ERRC_NOT_FOUND);
  assert_error(olGetSymbol(program, "trap.kd", OL_SYMBOL_KIND_GLOBAL_VARIABLE, &symbol),
               OL_ERRC_NOT_FOUND);
  assert_error(olGetSymbol(program, "tra", OL_SYMBOL_KIND_KERNEL, &symbol), OL_ERRC_NOT_FOUND);
}
