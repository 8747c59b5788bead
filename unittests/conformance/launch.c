/* Kernel launches: their arguments, their shapes and their place in a queue. */
#include "support/blocks.h"
#include "support/programs.h"

#include <string.h>

static ol_symbol_handle_t load_kernel(const struct fixture *f, const char *name) {
  return kernel_of(must_load(f->device, suite_image(f)), name);
}

static ol_result_t launch_shape(ol_queue_handle_t queue, ol_device_handle_t device,
                                ol_symbol_handle_t kernel, ol_kernel_launch_size_args_t shape,
                                uint32_t *out) {
  return olLaunchKernel(queue, device, kernel, &shape, NULL, 1, (void *[]){&out},
                        (size_t[]){sizeof out});
}

static ol_result_t stamp(ol_queue_handle_t queue, ol_device_handle_t device,
                         ol_symbol_handle_t kernel, uint32_t *words, uint64_t count,
                         uint32_t seed) {
  const ol_kernel_launch_size_args_t shape = {1, {3, 1, 1}, {32, 1, 1}, 0};
  return olLaunchKernel(queue, device, kernel, &shape, NULL, 3, (void *[]){&words, &count, &seed},
                        (size_t[]){sizeof words, sizeof count, sizeof seed});
}

static void assert_stamped(const uint32_t *words, size_t count, uint32_t seed) {
  for (size_t i = 0; i < count; i++)
    assert_that(words[i] == seed + i, "word %zu is %u, with a seed of %u", i, words[i], seed);
}

/* ---- Arguments ---- */

/* As add_mixed lays them out, with more padding at the end than it needs. */
struct mixed {
  uint8_t a;
  uint64_t *sum;
  uint16_t b;
  uint32_t c;
  uint64_t padding;
};

struct mixed_call {
  struct mixed values;
  void *addresses[5];
  size_t sizes[5];
};

static struct mixed_call *new_mixed_call(ol_device_handle_t device) {
  struct mixed_call *call = test_buffer(sizeof *call);
  struct mixed *values = &call->values;
  *call = (struct mixed_call){{1, new_output(device, sizeof(uint64_t)), 300, 70000, 0},
                              {&values->a, &values->sum, &values->b, &values->c, &values->padding},
                              {1, 8, 2, 4, 8}};
  return call;
}

static ol_result_t launch_mixed(ol_queue_handle_t queue, ol_device_handle_t device,
                                ol_symbol_handle_t kernel, struct mixed_call *call, size_t count) {
  return olLaunchKernel(queue, device, kernel, &one_work_item, NULL, count, call->addresses,
                        call->sizes);
}

static void skip_unless_described(ol_symbol_handle_t kernel) {
  ol_result_t error = olGetKernelParameterSizes(kernel, &(size_t){0}, &(const size_t *){NULL});
  if (error)
    skip_because("%s", error->Details);
}

DEVICE_TEST(arguments_of_every_size_arrive_and_extra_ones_are_ignored) {
  ol_symbol_handle_t kernel = load_kernel(f, "add_mixed");
  struct mixed_call *call = new_mixed_call(f->device);
  assert_ok(launch_mixed(NULL, f->device, kernel, call, 4));
  assert_int_equal(*call->values.sum, 70301);
  call->values.a = 200;
  assert_ok(launch_mixed(NULL, f->device, kernel, call, 5));
  assert_int_equal(*call->values.sum, 70500);
}

DEVICE_TEST(arguments_are_copied_at_the_call) {
  ol_symbol_handle_t kernel = load_kernel(f, "add_mixed");
  struct mixed_call *call = new_mixed_call(f->device);
  const uint64_t *sum = call->values.sum;
  ol_queue_handle_t queue = new_queue(f->device);
  struct gate *gate = hold_queue(queue);
  assert_ok(launch_mixed(queue, f->device, kernel, call, 4));
  memset(call, 0xff, sizeof *call);
  assert_int_equal(*sum, 0);
  open_gate(gate);
  assert_ok(olSyncQueue(queue));
  assert_int_equal(*sum, 70301);
}

DEVICE_TEST(too_few_or_too_small_arguments_are_refused) {
  ol_symbol_handle_t kernel = load_kernel(f, "add_mixed");
  skip_unless_described(kernel);
  struct mixed_call *call = new_mixed_call(f->device);
  assert_error(launch_mixed(NULL, f->device, kernel, call, 3), OL_ERRC_INVALID_ARGUMENT);
  assert_error(launch_words(NULL, f->device, kernel, 0, NULL), OL_ERRC_INVALID_ARGUMENT);
  call->sizes[1] = 4;
  assert_error(launch_mixed(NULL, f->device, kernel, call, 4), OL_ERRC_INVALID_ARGUMENT);
  assert_int_equal(*call->values.sum, 0);
}

DEVICE_TEST(a_missing_argument_is_refused_at_the_call) {
  ol_symbol_handle_t kernel = load_kernel(f, "add_mixed");
  if (has_vendor_driver(f->device))
    skip_unless_described(kernel);
  struct mixed_call *call = new_mixed_call(f->device);
  call->addresses[2] = NULL;
  assert_error(launch_mixed(new_queue(f->device), f->device, kernel, call, 4),
               OL_ERRC_INVALID_NULL_POINTER);
}

DEVICE_TEST(packed_arguments_arrive_or_are_refused_at_the_call) {
  ol_symbol_handle_t kernel = load_kernel(f, "add_mixed");
  struct mixed *values = &new_mixed_call(f->device)->values;
  ol_queue_handle_t queue = new_queue(f->device);
  ol_packed_arguments_t packed = {values, sizeof *values};
  const ol_kernel_launch_prop_t properties[] = {
      {OL_KERNEL_LAUNCH_PROP_TYPE_PACKED_ARGUMENTS, &packed}, OL_KERNEL_LAUNCH_PROP_END};
  if (has_vendor_driver(f->device))
    skip_unless_described(kernel);
  ol_result_t error =
      olLaunchKernel(queue, f->device, kernel, &one_work_item, properties, 0, NULL, NULL);
  assert_ok(olSyncQueue(queue));
  if (strcmp(image_folder(f), "host") == 0) {
    assert_error(error, OL_ERRC_UNSUPPORTED);
    return;
  }
  if (error && error->Code == OL_ERRC_UNSUPPORTED)
    skip_because("%s", error->Details);
  assert_ok(error);
  assert_int_equal(*values->sum, 70301);
  packed.Size = offsetof(struct mixed, c);
  assert_error(olLaunchKernel(queue, f->device, kernel, &one_work_item, properties, 0, NULL, NULL),
               OL_ERRC_INVALID_ARGUMENT);
}

DEVICE_TEST(a_kernel_writes_each_kind_of_memory) {
  enum { COUNT = 1000 };
  ol_symbol_handle_t kernel = load_kernel(f, "stamp_words");
  uint32_t seen[COUNT];
  FOR_EACH_KIND(kind) {
    uint32_t *words = must_alloc(f->device, kind, sizeof seen);
    bool is_out_of_reach = kind == DEVICE && strcmp(f->backend, "sim") == 0;
    assert_error(stamp(NULL, f->device, kernel, words, COUNT, kind),
                 is_out_of_reach ? OL_ERRC_UNSUPPORTED : OL_ERRC_SUCCESS);
    read_bytes(f->device, seen, words, sizeof seen);
    if (!is_out_of_reach)
      assert_stamped(seen, COUNT, kind);
    assert_ok(olMemFree(words));
  }
}

/* ---- Shapes and properties ---- */

DEVICE_TEST(a_kernel_sees_all_three_dimensions) {
  ol_symbol_handle_t kernel = load_kernel(f, "report_shape");
  uint32_t *seen = new_output(f->device, 6 * sizeof *seen);
  ol_queue_handle_t queue = new_queue(f->device);
  for (size_t dimensions = 3; dimensions > 0; dimensions--) {
    uint32_t expected[] = {(uint32_t)dimensions, 5, 3, 8, 4, 2};
    ol_kernel_launch_size_args_t shape = {dimensions, {expected[0], 5, 3}, {8, 4, 2}, 0};
    assert_ok(launch_shape(queue, f->device, kernel, shape, seen));
    assert_ok(olSyncQueue(queue));
    assert_memory_equal(seen, expected, sizeof expected);
  }
}

DEVICE_TEST(an_impossible_shape_is_refused) {
  ol_symbol_handle_t kernel = load_kernel(f, "report_shape");
  uint32_t *seen = new_output(f->device, 6 * sizeof *seen);
  ol_queue_handle_t queue = new_queue(f->device);
  const ol_kernel_launch_size_args_t shapes[] = {{1, {0, 1, 1}, {1, 1, 1}, 0},
                                                 {1, {1, 1, 1}, {1, 1, 0}, 0},
                                                 {1, {1, 1, 1}, {1 << 20, 1, 1}, 0},
                                                 {3, {1, 1, 1}, {64, 64, 64}, 0},
                                                 {2, {1, 1, 1}, {1 << 16, 1 << 16, 1}, 0}};
  /* The host leaves the groups to the kernel, so none is too large. */
  size_t count = f->device == f->host ? 2 : COUNT_OF(shapes);
  for (size_t i = 0; i < count; i++)
    assert_error(launch_shape(queue, f->device, kernel, shapes[i], seen), OL_ERRC_INVALID_ARGUMENT);
  assert_ok(olSyncQueue(queue));
  assert_int_equal(seen[0], 0);
}

DEVICE_TEST(the_best_group_size_can_be_launched) {
  ol_symbol_handle_t kernel = load_kernel(f, "report_shape");
  uint32_t *seen = new_output(f->device, 6 * sizeof *seen);
  size_t best = 0;
  assert_ok(olCalculateOptimalOccupancy(f->device, kernel, 0, &best));
  ol_kernel_launch_size_args_t shape = {1, {2, 1, 1}, {(uint32_t)best, 1, 1}, 0};
  assert_ok(launch_shape(NULL, f->device, kernel, shape, seen));
  assert_int_equal(seen[3], best);
}

DEVICE_TEST(a_cooperative_launch_works_where_the_device_says_so) {
  ol_program_handle_t program = must_load(f->device, suite_image(f));
  ol_symbol_handle_t kernel = kernel_of(program, "bump_tally");
  bool is_offered = false;
  assert_ok(olGetDeviceInfo(f->device, OL_DEVICE_INFO_COOPERATIVE_LAUNCH_SUPPORT, sizeof is_offered,
                            &is_offered));
  ol_errc_t expected = is_offered ? OL_ERRC_SUCCESS : OL_ERRC_UNSUPPORTED;
  uint32_t groups = 0;
  assert_error(olGetKernelMaxCooperativeGroupCount(f->device, kernel, &one_work_item, &groups),
               expected);
  assert_int_equal(groups > 0, is_offered);
  ol_kernel_launch_prop_t properties[] = {
      {OL_KERNEL_LAUNCH_PROP_TYPE_IS_COOPERATIVE, &(bool){true}}, OL_KERNEL_LAUNCH_PROP_END};
  assert_error(olLaunchKernel(NULL, f->device, kernel, &one_work_item, properties, 0, NULL, NULL),
               expected);
  assert_int_equal(value_of(f->device, program, "the_tally"), 7 + is_offered);
  properties[0].type = OL_KERNEL_LAUNCH_PROP_TYPE_LAST;
  assert_error(olLaunchKernel(NULL, f->device, kernel, &one_work_item, properties, 0, NULL, NULL),
               OL_ERRC_INVALID_ENUMERATION);
}

DEVICE_TEST(the_queue_the_program_and_the_call_name_one_device) {
  ol_symbol_handle_t kernel = load_kernel(f, "bump_tally");
  ol_device_handle_t other = f->peer ? f->peer : f->host;
  if (other == f->device)
    skip_because("there is only the host");
  assert_error(launch_words(NULL, other, kernel, 0, NULL), OL_ERRC_INVALID_DEVICE);
  assert_error(launch_words(new_queue(other), f->device, kernel, 0, NULL), OL_ERRC_INVALID_DEVICE);
}

/* ---- Order ---- */

DEVICE_TEST(kernels_take_their_turn_among_fills_and_copies) {
  enum { COUNT = 256, SIZE = COUNT * sizeof(uint32_t), ROUNDS = 8 };
  ol_symbol_handle_t kernel = load_kernel(f, "stamp_words");
  uint32_t *words = must_alloc(f->device, OL_ALLOC_TYPE_MANAGED, SIZE);
  uint32_t *seen = new_output(f->device, (size_t)ROUNDS * SIZE);
  ol_queue_handle_t queue = new_queue(f->device);
  struct gate *gate = hold_queue(queue);
  for (uint32_t round = 0; round < ROUNDS; round++) {
    fill_bytes(queue, words, 0xee, SIZE);
    assert_ok(stamp(queue, f->device, kernel, words, COUNT, round));
    assert_ok(olMemcpy(queue, seen + round * COUNT, f->host, words, f->device, SIZE));
  }
  open_gate(gate);
  assert_ok(olSyncQueue(queue));
  for (uint32_t round = 0; round < ROUNDS; round++)
    assert_stamped(seen + round * COUNT, COUNT, round);
  assert_ok(olMemFree(words));
}

DEVICE_TEST(an_event_orders_the_kernels_of_two_queues) {
  enum { COUNT = 64 };
  ol_symbol_handle_t kernel = load_kernel(f, "stamp_words");
  uint32_t *words = new_output(f->device, COUNT * sizeof *words);
  ol_queue_handle_t first = new_queue(f->device);
  ol_queue_handle_t second = new_queue(f->device);
  struct gate *gate = hold_queue(first);
  assert_ok(stamp(first, f->device, kernel, words, COUNT, 100));
  ol_event_handle_t event = NULL;
  assert_ok(olCreateEvent(first, OL_EVENT_FLAGS_NONE, &event));
  assert_ok(olWaitEvents(second, &event, 1));
  assert_ok(stamp(second, f->device, kernel, words, COUNT / 2, 500));
  open_gate_after(gate, 20);
  assert_ok(olSyncQueue(second));
  assert_stamped(words, COUNT / 2, 500);
  assert_stamped(words + COUNT / 2, COUNT / 2, 100 + COUNT / 2);
  assert_ok(olDestroyEvent(event));
}

DEVICE_TEST(a_launch_without_a_queue_passes_a_blocked_one) {
  ol_program_handle_t program = must_load(f->device, suite_image(f));
  ol_symbol_handle_t kernel = kernel_of(program, "bump_tally");
  assert_int_equal(value_of(f->device, program, "the_tally"), 7);
  ol_queue_handle_t queue = new_queue(f->device);
  await_gate(hold_queue(queue));
  assert_ok(launch_words(queue, f->device, kernel, 0, NULL));
  assert_ok(launch_words(NULL, f->device, kernel, 0, NULL));
  assert_int_equal(value_of(f->device, program, "the_tally"), 8);
  open_all_gates();
  assert_ok(olSyncQueue(queue));
  assert_int_equal(value_of(f->device, program, "the_tally"), 9);
}

DEVICE_TEST(a_freed_block_is_withheld_until_its_kernel_has_run) {
  ol_symbol_handle_t kernel = load_kernel(f, "stamp_words");
  uint32_t *words = must_alloc(f->device, OL_ALLOC_TYPE_HOST, KIB);
  ol_queue_handle_t queue = new_queue(f->device);
  hold_queue(queue);
  assert_ok(stamp(queue, f->device, kernel, words, KIB / sizeof *words, 1));
  assert_ok(olMemFree(words));
  assert_withheld(f->device, NULL, OL_ALLOC_TYPE_HOST, words, KIB);
}

enum { THREADS = 4, LAUNCHES = 25, WORDS = 16 };

struct crowd {
  ol_device_handle_t device;
  ol_program_handle_t program;
  ol_queue_handle_t queues[THREADS];
  uint32_t *words;
};

static void launch_many(unsigned thread, void *shared) {
  const struct crowd *crowd = shared;
  ol_symbol_handle_t kernel = kernel_of(crowd->program, "stamp_words");
  for (uint32_t i = 0; i < LAUNCHES; i++) {
    uint32_t first = (thread * LAUNCHES + i) * WORDS;
    assert_ok(
        stamp(crowd->queues[thread], crowd->device, kernel, crowd->words + first, WORDS, first));
  }
}

/* Two share a queue, one has its own, and one has none. */
DEVICE_TEST(several_threads_launch_one_kernel) {
  const size_t count = (size_t)THREADS * LAUNCHES * WORDS;
  ol_queue_handle_t shared = new_queue(f->device);
  struct crowd crowd = {f->device,
                        must_load(f->device, suite_image(f)),
                        {shared, shared, new_queue(f->device), NULL},
                        new_output(f->device, count * sizeof(uint32_t))};
  run_threads(THREADS, launch_many, &crowd);
  assert_ok(olSyncDevice(f->device));
  assert_stamped(crowd.words, count, 0);
}
