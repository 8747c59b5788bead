/* What the conformance suite leaves to each backend: formats, structs and local memory. The kernels
 * run on the CPU's OpenCL driver, which refuses an argument of any size but the parameter's. */
#include "programs.h"
#include "setup.h"

#include <stdlib.h>
#include <string.h>

static const struct fixture *open_driver(void) {
  driver_setup();
  return fixture_open();
}

static ol_program_handle_t load_features(const struct fixture *f) {
  return must_load(f->device, read_image("features.spv"));
}

/* ---- Arguments ---- */

/* Every term is another power of two, and table[3] is 40. */
static struct struct_arguments some_structs(uint32_t *out) {
  return (struct struct_arguments){
      64, {128, out, {0, 0, 256}, {0, 0, 512}}, {1, 1024}, {2048}, {0, 0, 4096}};
}
#define THEIR_SUM (64 + 128 + 256 + 512 + 1 + 1024 + 2048 + 4096 + 40)

static void check_structs(const struct fixture *f, ol_program_handle_t program) {
  uint32_t *out = must_alloc(f->device, DEVICE, sizeof *out);
  struct struct_arguments values = some_structs(out);
  assert_ok(sum_structs(f->device, program, &values));
  assert_holds(f->device, out, &(uint32_t){THEIR_SUM}, sizeof *out);
  assert_ok(olMemFree(out));
}

static void check_sizes(ol_program_handle_t program, const char *name, const size_t *expected,
                        size_t expected_count) {
  size_t count = 0;
  const size_t *sizes = NULL;
  assert_ok(olGetKernelParameterSizes(kernel_of(program, name), &count, &sizes));
  assert_int_equal(count, expected_count);
  assert_memory_equal(sizes, expected, count * sizeof *sizes);
}

TEST(takes_structs_by_value_from_each_format) {
  const struct fixture *f = open_driver();
  static const char *const names[] = {"features.spv", "features.bin", "features.zebin",
                                      "features.fat"};
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    ol_program_handle_t program = must_load(f->device, read_image(names[i]));
    check_sizes(program, "sum_structs", (size_t[]){1, 48, 9, 32, 16}, 5);
    check_sizes(program, "mirror", (size_t[]){8, 0, 4, 0}, 4);
    check_structs(f, program);
  }
}

static ol_result_t launch_packed(const struct fixture *f, ol_symbol_handle_t kernel, void *data,
                                 size_t size) {
  const ol_kernel_launch_prop_t properties[] = {
      {OL_KERNEL_LAUNCH_PROP_TYPE_PACKED_ARGUMENTS, &(ol_packed_arguments_t){data, size}},
      OL_KERNEL_LAUNCH_PROP_END};
  return olLaunchKernel(NULL, f->device, kernel, &one_work_item, properties, 0, NULL, NULL);
}

TEST(splits_packed_arguments_where_it_knows_how) {
  const struct fixture *f = open_driver();
  ol_program_handle_t program = load_features(f);
  struct struct_arguments values = some_structs(new_output(f->device, sizeof(uint32_t)));
  assert_ok(launch_packed(f, kernel_of(program, "sum_structs"), &values, sizeof values));
  assert_int_equal(*values.record.out, THEIR_SUM);
  assert_error(launch_packed(f, kernel_of(program, "mirror"), &values, sizeof values),
               OL_ERRC_UNSUPPORTED);

  ol_symbol_handle_t opaque = kernel_of(program, "take_image");
  assert_error(launch_packed(f, opaque, &values, sizeof values), OL_ERRC_UNSUPPORTED);
  assert_error(olGetKernelParameterSizes(opaque, &(size_t){0}, &(const size_t *){NULL}),
               OL_ERRC_UNSUPPORTED);
  assert_error(launch_words(NULL, f->device, opaque, 0, NULL), OL_ERRC_INVALID_ARGUMENT);
}

TEST(passes_zeros_and_follows_stored_pointers) {
  const struct fixture *f = open_driver();
  ol_program_handle_t program = load_features(f);
  uint32_t *out = must_alloc(f->device, DEVICE, sizeof *out);
  uint32_t **link = new_output(f->device, sizeof *link);
  *link = out;
  uint32_t *optional = address_of(program, "table");
  uint64_t number = 3;
  void *arguments[] = {(void *)&link, (void *)&optional, &number};
  ol_queue_handle_t queue = new_queue(f->device);
  fill_bytes(queue, optional, 1, sizeof *optional);
  assert_ok(olSyncQueue(queue));
  assert_ok(launch_words(NULL, f->device, kernel_of(program, "follow"), 3, arguments));
  assert_holds(f->device, out, &(uint32_t){0x01010104}, sizeof *out);
  optional = NULL;
  number = 0;
  assert_ok(launch_words(NULL, f->device, kernel_of(program, "follow"), 3, arguments));
  assert_holds(f->device, out, &(uint32_t){5}, sizeof *out);
  assert_ok(olMemFree(out));
}

/* ---- Shapes ---- */

TEST(each_launch_keeps_its_own_local_memory_and_group_size) {
  const struct fixture *f = open_driver();
  ol_program_handle_t program = load_features(f);
  ol_queue_handle_t queue = new_queue(f->device);
  static const uint32_t sizes[] = {200, 8};
  uint32_t *outs[COUNT_OF(sizes)];
  struct gate *gate = hold_queue(queue);
  for (size_t i = 0; i < COUNT_OF(sizes); i++) {
    outs[i] = new_output(f->device, sizeof(uint32_t) * 2 * sizes[i]);
    assert_ok(mirror(queue, f->device, program, outs[i], sizes[i], sizeof(uint64_t) * sizes[i]));
  }
  open_gate(gate);
  assert_ok(olSyncQueue(queue));
  for (size_t i = 0; i < COUNT_OF(sizes); i++)
    for (uint32_t item = 0; item < 2 * sizes[i]; item++)
      assert_int_equal(outs[i][item],
                       sizes[i] - 1 - item % sizes[i] + 100 + item / sizes[i] * 1000);
}

TEST(refuses_at_the_call_what_the_device_cannot_run) {
  const struct fixture *f = open_driver();
  ol_program_handle_t program = load_features(f);
  uint32_t *out = new_output(f->device, KIB);
  assert_ok(mirror(NULL, f->device, program, out, 8, 62 * KIB));
  assert_contains(
      assert_error(mirror(NULL, f->device, program, out, 8, 63 * KIB), OL_ERRC_INVALID_ARGUMENT),
      "65536 bytes of local memory");
  assert_error(mirror(NULL, f->device, program, out, 8, SIZE_MAX), OL_ERRC_INVALID_ARGUMENT);
  assert_error(mirror(NULL, f->device, program, out, SOFT_ZE_MAX_GROUP_SIZE + 1, KIB),
               OL_ERRC_INVALID_ARGUMENT);

  ol_kernel_launch_size_args_t shape = {2, {1, 1000, 1}, {4, 2, 1}, 0};
  assert_ok(launch_fixed_group(f->device, program, shape));
  shape.NumGroups.y++;
  assert_error(launch_fixed_group(f->device, program, shape), OL_ERRC_INVALID_ARGUMENT);
  shape = (ol_kernel_launch_size_args_t){2, {1, 1, 1}, {4, 2, 1}, .DynSharedMemory = 64};
  assert_error(launch_fixed_group(f->device, program, shape), OL_ERRC_UNSUPPORTED);
}

TEST(says_which_groups_suit_a_kernel) {
  const struct fixture *f = open_driver();
  ol_program_handle_t program = load_features(f);
  size_t size = 0;
  assert_ok(olCalculateOptimalOccupancy(f->device, kernel_of(program, "mirror"), 0, &size));
  assert_int_equal(size, SOFT_ZE_MAX_GROUP_SIZE);
  ol_symbol_handle_t kernel = kernel_of(program, "fixed_group");
  assert_ok(olCalculateOptimalOccupancy(f->device, kernel, 0, &size));
  assert_int_equal(size, 8);

  ol_kernel_launch_size_args_t shape = {2, {1, 1, 1}, {4, 2, 1}, 0};
  const ol_kernel_launch_prop_t together[] = {
      {OL_KERNEL_LAUNCH_PROP_TYPE_IS_COOPERATIVE, &(bool){true}}, OL_KERNEL_LAUNCH_PROP_END};
  assert_ok(olGetKernelMaxCooperativeGroupCount(f->device, kernel, &shape, &shape.NumGroups.y));
  assert_ok(olLaunchKernel(NULL, f->device, kernel, &shape, together, 0, NULL, NULL));
  shape.NumGroups.y++;
  assert_error(olLaunchKernel(NULL, f->device, kernel, &shape, together, 0, NULL, NULL),
               OL_ERRC_OUT_OF_RESOURCES);
  assert_int_equal(soft_ze_census().cooperative_launches, 1);
}

/* Without in-order lists, the driver runs what lies between two barriers last to first. */
TEST(kernels_keep_their_order_on_an_old_driver) {
  driver_setup()->api_minor = 3;
  const struct fixture *f = fixture_open();
  ol_program_handle_t program = load_features(f);
  ol_queue_handle_t queue = new_queue(f->device);
  uint32_t *counter = new_output(f->device, sizeof *counter);
  uint32_t **link = new_output(f->device, sizeof *link);
  *link = counter;
  uint64_t one = 1;
  for (int i = 0; i < 10; i++) {
    if (i == 3)
      fill_bytes(queue, counter, 0, sizeof *counter);
    assert_ok(launch_words(queue, f->device, kernel_of(program, "follow"), 3,
                           (void *[]){(void *)&link, (void *)&counter, &one}));
  }
  assert_ok(olSyncQueue(queue));
  assert_int_equal(*counter, 7);
}

/* ---- Loading ---- */

TEST(builds_for_large_blocks_if_there_can_be_any) {
  for (int fixed = 0; fixed < 2; fixed++) {
    driver_setup()->fixed_limits = fixed;
    load_features(fixture_open());
    assert_int_equal(soft_ze_census().far_reaching_modules, !fixed);
    fixture_close();
  }
}

TEST(refuses_a_program_whose_constructors_would_not_run) {
  const struct fixture *f = open_driver();
  struct image image = read_image("constructor.spv");
  ol_program_handle_t program;
  assert_contains(assert_error(olCreateProgram(f->device, image.bytes, image.size, &program),
                               OL_ERRC_UNSUPPORTED),
                  "constructors");
}

/* From a block of just that size and an odd address, so that a sanitizer sees a stray read. */
static bool is_valid(ol_device_handle_t device, const unsigned char *bytes, size_t size) {
  unsigned char *copy = malloc(size + 1);
  bool valid = false;
  assert_ok(olIsValidBinary(device, memcpy(copy + 1, bytes, size), size, &valid));
  free(copy);
  return valid;
}

TEST(no_cut_of_an_image_is_valid) {
  const struct fixture *f = open_driver();
  struct image spirv = read_image("features.spv");
  struct image native = read_image("features.zebin");
  struct image archive = read_image("features.fat");
  assert_true(is_valid(f->device, spirv.bytes, spirv.size));
  /* Clang follows the kernels with copies of them that nothing calls. */
  for (size_t size = 0; size < spirv.size / 2; size++)
    assert_that(!is_valid(f->device, spirv.bytes, size), "%zu bytes of SPIR-V are valid", size);
  assert_false(is_valid(f->device, spirv.bytes, spirv.size - sizeof(uint32_t)));
  for (size_t size = 0; size < native.size; size += 7)
    assert_that(!is_valid(f->device, native.bytes, size), "%zu bytes of a zebin are valid", size);
  assert_false(is_valid(f->device, archive.bytes, archive.size - 2));
  assert_false(is_valid(f->device, archive.bytes, archive.size / 2));
}

TEST(survives_damage_anywhere_in_an_image) {
  const struct fixture *f = open_driver();
  struct random random = random_start(0);
  static const char *const names[] = {"features.spv", "features.zebin", "features.fat"};
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    struct image image = read_image(names[i]);
    unsigned refused = 0;
    for (int round = 0; round < 3000; round++) {
      unsigned char *byte = image.bytes + random_below(&random, image.size);
      unsigned char flipped = (unsigned char)random_next(&random);
      *byte ^= flipped;
      refused += !is_valid(f->device, image.bytes, image.size);
      *byte ^= flipped;
    }
    assert_true(refused > 0);
  }
}

TEST(a_failed_load_or_launch_leaves_all_usable) {
  const struct fixture *f = open_driver();
  struct image image = read_image("features.spv");
  ol_program_handle_t program;
  soft_ze_fail_call(0, ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY);
  assert_error(olCreateProgram(f->device, image.bytes, image.size, &program),
               OL_ERRC_OUT_OF_RESOURCES);
  program = load_features(f);
  ol_symbol_handle_t kernel;
  soft_ze_fail_call(0, ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED);
  assert_error(olGetSymbol(program, "mirror", OL_SYMBOL_KIND_KERNEL, &kernel),
               OL_ERRC_INVALID_BINARY);
  ol_queue_handle_t queue = new_queue(f->device);
  uint32_t *out = new_output(f->device, KIB);
  assert_ok(mirror(queue, f->device, program, out, 8, KIB));
  soft_ze_fail_call(0, ZE_RESULT_ERROR_UNKNOWN);
  assert_contains(
      assert_error(mirror(queue, f->device, program, out, 8, KIB), OL_ERRC_BACKEND_FAILURE),
      "LaunchKernel");
  assert_ok(olSyncQueue(queue));
  check_structs(f, program);
}
