/* What is particular to CUDA's programs and launches. The conformance suite has the rest. */
#include "image_file.h"
#include "rig.h"

#include "support/programs.h"

static ol_program_handle_t load(ol_device_handle_t device, const char *name) {
  return must_load(device, read_image(name));
}

static const char *cubin_of(const char *stem) {
  open_driver();
  int major = 0;
  assert_cuda(cu.DeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0));
  char *name = test_buffer(64);
  snprintf(name, 64, "%s.sm_%d0.cubin", stem, major);
  return name;
}

static ol_symbol_handle_t load_kernel(ol_device_handle_t device, const char *name) {
  return kernel_of(load(device, "kernels.ptx"), name);
}

static void run_with_a_global(const struct fixture *f, const char *name) {
  ol_program_handle_t program = load(f->device, name);
  assert_int_equal(value_of(f->device, program, "the_tally"), 7);
  write_bytes(f->device, address_of(program, "the_tally"), &(uint64_t){40}, sizeof(uint64_t));
  ol_symbol_handle_t kernel = kernel_of(program, "bump_tally");
  ol_queue_handle_t queue = new_queue(f->device);
  assert_ok(olLaunchKernel(queue, f->device, kernel, &one_work_item, NULL, 0, NULL, NULL));
  assert_ok(olSyncQueue(queue));
  assert_ok(olLaunchKernel(NULL, f->device, kernel, &one_work_item, NULL, 0, NULL, NULL));
  assert_int_equal(value_of(f->device, program, "the_tally"), 42);
  assert_ok(olDestroyProgram(program));
}

DEVICE_TEST(ptx_runs_without_its_nul) {
  run_with_a_global(f, "kernels.ptx");
}

DEVICE_TEST(a_cubin_runs) {
  run_with_a_global(f, cubin_of("kernels"));
}

DEVICE_TEST(the_output_of_an_older_toolkit_runs) {
  run_with_a_global(f, cubin_of("12.2/kernels"));
  run_with_a_global(f, "12.0/kernels.fatbin");
}

DEVICE_TEST(a_fatbin_runs) {
  run_with_a_global(f, "kernels.fatbin");
}

DEVICE_TEST(a_compressed_fatbin_runs) {
  open_driver();
  if (standin)
    skip_because("the stand-in cannot decompress");
  run_with_a_global(f, "kernels.compressed.fatbin");
  struct image image = read_image("constructors.compressed.fatbin");
  ol_program_handle_t program = NULL;
  assert_error(olCreateProgram(f->device, image.bytes, image.size, &program), OL_ERRC_UNSUPPORTED);
}

static void construct_and_destruct(ol_device_handle_t device, const char *name) {
  uint64_t *report = new_output(device, sizeof(uint64_t));
  ol_program_handle_t program = load(device, name);
  assert_int_equal(value_of(device, program, "the_trail"), 123);
  write_bytes(device, address_of(program, "the_report"), &report, sizeof report);
  assert_ok(olDestroyProgram(program));
  assert_int_equal(*report, 12345);
}

DEVICE_TEST(constructors_and_destructors_run_by_priority) {
  construct_and_destruct(f->device, "constructors.ptx");
}

DEVICE_TEST(constructors_are_found_in_binaries) {
  construct_and_destruct(f->device, "constructors.fatbin");
  construct_and_destruct(f->device, cubin_of("constructors"));
}

DEVICE_TEST(bad_images_are_refused) {
  struct image image = read_image("kernels.ptx");
  ol_program_handle_t program = NULL;
  size_t cuts[] = {0, 20, image.size - 4};
  for (size_t i = 0; i < COUNT_OF(cuts); i++) {
    bool valid = true;
    assert_ok(olIsValidBinary(f->device, image.bytes, cuts[i], &valid));
    assert_false(valid);
    assert_error(olCreateProgram(f->device, image.bytes, cuts[i], &program),
                 OL_ERRC_INVALID_BINARY);
  }
  /* Only the driver's compiler can tell, and its words are passed on. */
  const char text[] = ".version 7.0\n.target sm_75\n.address_size 64\nnonsense here;";
  const char *details =
      assert_error(olCreateProgram(f->device, text, sizeof text, &program), OL_ERRC_INVALID_BINARY);
  assert_contains(details, "syntax error");
  assert_null(program);
}

DEVICE_TEST(all_of_the_shared_memory_can_be_had) {
  ol_symbol_handle_t kernel = load_kernel(f->device, "measure_shared");
  uint64_t *size = new_output(f->device, sizeof(uint64_t));
  ol_kernel_launch_size_args_t shape = one_work_item;
  size_t amounts[] = {256, 64 * KIB, KIB, 10 * MIB, 4 * GIB + 256};
  for (size_t i = 0; i < COUNT_OF(amounts); i++) {
    shape.DynSharedMemory = amounts[i];
    ol_result_t error = olLaunchKernel(NULL, f->device, kernel, &shape, NULL, 1, (void *[]){&size},
                                       (size_t[]){sizeof size});
    assert_error(error, amounts[i] < MIB ? OL_ERRC_SUCCESS : OL_ERRC_INVALID_ARGUMENT);
    assert_int_equal(*size, amounts[i] < MIB ? amounts[i] : KIB);
  }
  size_t group_size = 0;
  assert_ok(olCalculateOptimalOccupancy(f->device, kernel, 64 * KIB, &group_size));
  assert_in_range(group_size, 32, 1024);
}

DEVICE_TEST(a_cooperative_launch_takes_what_fits_at_once) {
  ol_symbol_handle_t kernel = load_kernel(f->device, "bump_tally");
  ol_kernel_launch_size_args_t shape = {1, {1, 1, 1}, {256, 1, 1}, 0};
  bool cooperative = true;
  ol_kernel_launch_prop_t properties[] = {{OL_KERNEL_LAUNCH_PROP_TYPE_IS_COOPERATIVE, &cooperative},
                                          OL_KERNEL_LAUNCH_PROP_END};
  assert_ok(olGetKernelMaxCooperativeGroupCount(f->device, kernel, &shape, &shape.NumGroups.x));
  assert_ok(olLaunchKernel(NULL, f->device, kernel, &shape, properties, 0, NULL, NULL));
  shape.NumGroups.x *= 2;
  assert_error(olLaunchKernel(NULL, f->device, kernel, &shape, properties, 0, NULL, NULL),
               OL_ERRC_OUT_OF_RESOURCES);
  cooperative = false;
  assert_ok(olLaunchKernel(NULL, f->device, kernel, &shape, properties, 0, NULL, NULL));
}

/* The queue is private and was idle, so only the launch can tell olmem that it is busy. */
DEVICE_TEST(a_launch_counts_as_work) {
  ol_program_handle_t program = load(f->device, "kernels.ptx");
  ol_symbol_handle_t kernel = kernel_of(program, "spin_until");
  ol_queue_handle_t queue = new_queue(f->device);
  uint64_t *flag = new_output(f->device, sizeof(uint64_t));
  void *block = must_alloc(f->device, OL_ALLOC_TYPE_DEVICE, KIB);
  assert_ok(olSyncQueue(queue));
  uint64_t nanoseconds = 500000000;
  assert_ok(olLaunchKernel(queue, f->device, kernel, &one_work_item, NULL, 2,
                           (void *[]){&flag, &nanoseconds}, (size_t[]){8, 8}));
  assert_ok(olMemFree(block));
  void *next = must_alloc(f->device, OL_ALLOC_TYPE_DEVICE, KIB);
  bool idle = false;
  assert_ok(olQueryQueue(queue, &idle));
  assert_true(next != block || idle);
  assert_ok(olMemFree(next));

  assert_ok(olDestroyProgram(program));
  assert_ok(olQueryQueue(queue, &idle));
  assert_true(idle);
}
