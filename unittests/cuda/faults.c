/* What only the stand-in can do: fail a chosen call, and lose a device and get it back. */
#include "image_file.h"
#include "rig.h"
#include "support/devices.h"

#include <string.h>

static void assert_nothing_leaked(void) {
  fixture_close();
  assert_int_equal(standin->live_objects(), 0);
}

static const struct fixture *open_on_standin(void) {
  open_driver();
  assert_non_null(standin);
  return fixture_open();
}

static void mark_done(void *done) {
  *(bool *)done = true;
}

/* Stops at the first error, and gives back whatever it got. */
static ol_result_t use_device(const struct fixture *f) {
  ol_queue_handle_t queue = NULL;
  ol_event_handle_t event = NULL;
  void *blocks[OL_ALLOC_TYPE_LAST] = {0};
  bool done = false;
  ol_result_t error = olCreateQueue(f->device, &queue);
  FOR_EACH_KIND(kind) {
    size_t size = kind == OL_ALLOC_TYPE_DEVICE ? 100 * MIB : 3 * MIB;
    error = error ? error : olMemAlloc(f->device, kind, size, &blocks[kind]);
  }
  /* Only a stream that the caller shares gets gates. */
  error = error ? error : olGetQueueNative(queue, &(void *){NULL});
  error = error ? error : olMemFill(queue, blocks[1], 4, "abcd", KIB);
  error = error ? error : olLaunchHostFunction(queue, mark_done, &done);
  error = error ? error : olMemcpy(queue, blocks[0], f->host, blocks[1], f->device, KIB);
  error = error ? error : olCreateEvent(queue, OL_EVENT_FLAGS_NONE, &event);
  error = error ? error : olSyncEvent(event);
  if (!error)
    assert_true(done && memcmp(blocks[0], "abcdabcd", 8) == 0);

  if (event)
    assert_ok(olDestroyEvent(event));
  if (queue) {
    assert_ok(olSyncQueue(queue));
    assert_ok(olDestroyQueue(queue));
  }
  FOR_EACH_KIND(kind) {
    if (blocks[kind])
      assert_ok(olMemFree(blocks[kind]));
  }
  return error;
}

static void fill_with_long_pattern(ol_queue_handle_t queue, void *block, bool takes_kernel) {
  standin->fail_call("cuLaunchKernelEx", 0, CUDA_ERROR_INVALID_VALUE);
  assert_error(olMemFill(queue, block, 8, "abcdefgh", 16 * MIB),
               takes_kernel ? OL_ERRC_INVALID_ARGUMENT : OL_ERRC_SUCCESS);
  standin->cancel_failure();
}

TEST(the_fill_kernel_is_loaded_only_while_the_device_is_idle) {
  const struct fixture *f = open_on_standin();
  void *block = must_alloc(f->device, DEVICE, 16 * MIB);
  ol_queue_handle_t queue = new_queue(f->device);
  struct gate *gate = hold_queue(new_queue(f->device));
  fill_with_long_pattern(queue, block, false);
  open_gate(gate);
  assert_ok(olSyncDevice(f->device));
  hold_queue(new_queue(f->device));
  fill_with_long_pattern(queue, block, true);
  assert_ok(olMemFree(block));
  assert_nothing_leaked();
}

TEST(a_fill_does_without_a_kernel_that_cannot_be_loaded) {
  const struct fixture *f = open_on_standin();
  void *block = must_alloc(f->device, DEVICE, 16 * MIB);
  standin->fail_call("cuModuleLoadDataEx", 0, CUDA_ERROR_JIT_COMPILER_NOT_FOUND);
  assert_ok(olMemFill(NULL, block, 8, "abcdefgh", 16 * MIB));
  assert_false(standin->cancel_failure());
  expect_bytes(f->device, block, "abcdefgh", 8, 16 * MIB, __FILE__, __LINE__);
  assert_ok(olMemFree(block));
}

TEST(a_reset_leaves_nothing_and_revives_a_lost_device) {
  const struct fixture *f = open_on_standin();
  for (int is_lost = 0; is_lost < 2; is_lost++) {
    assert_ok(use_device(f));
    ol_queue_handle_t queue = NULL;
    ol_event_handle_t event = NULL;
    assert_ok(olCreateQueue(f->device, &queue));
    assert_ok(olMemFill(queue, must_alloc(f->device, DEVICE, 16 * MIB), 8, "abcdefgh", 16 * MIB));
    assert_ok(olCreateEvent(queue, OL_EVENT_FLAGS_NONE, &event));
    assert_ok(olSyncEvent(event));
    if (is_lost)
      standin->lose(0, CUDA_ERROR_ILLEGAL_ADDRESS);
    assert_ok(olResetDevice(f->device));
    if (!is_lost)
      assert_int_equal(standin->live_objects(), 0);
  }
  assert_ok(use_device(f));
}

static ol_result_t use_program(const struct fixture *f) {
  struct image image = read_image("constructors.ptx");
  ol_program_handle_t program = NULL;
  ol_symbol_handle_t kernel = NULL;
  ol_result_t error = olCreateProgram(f->device, image.bytes, image.size, &program);
  if (error)
    return error;
  error = olGetSymbol(program, "nvptx$device$init", OL_SYMBOL_KIND_KERNEL, &kernel);
  ol_result_t destroyed = olDestroyProgram(program);
  return error ? error : destroyed;
}

/* Fails the first call of the function, then the second, and so on. */
static void sweep(ol_result_t (*use)(const struct fixture *), const char *function) {
  bool reached = true;
  for (unsigned skip = 0; reached; skip++) {
    const struct fixture *f = open_on_standin();
    standin->fail_call(function, skip, CUDA_ERROR_UNKNOWN);
    ol_result_t error = use(f);
    reached = !standin->cancel_failure();
    assert_that(reached || skip > 0, "%s is never called", function);
    assert_that(!error || strstr(error->Details, "(999)"), "%s: %s", function, error->Details);
    assert_ok(use(f));
    assert_nothing_leaked();
  }
}

TEST(a_failed_memory_or_queue_call_loses_nothing) {
  static const char *const functions[] = {"cuDevicePrimaryCtxRetain",
                                          "cuMemAddressReserve",
                                          "cuMemCreate",
                                          "cuMemMap",
                                          "cuMemSetAccess",
                                          "cuMemAllocManaged",
                                          "cuMemHostAlloc",
                                          "cuMemHostRegister_v2",
                                          "cuStreamCreate",
                                          "cuStreamWriteValue32_v2",
                                          "cuEventCreate",
                                          "cuEventRecord",
                                          "cuMemsetD32Async",
                                          "cuMemcpyAsync"};
  for (size_t i = 0; i < COUNT_OF(functions); i++)
    sweep(use_device, functions[i]);
}

TEST(a_failed_program_call_loses_nothing) {
  static const char *const functions[] = {
      "cuModuleLoadDataEx", "cuModuleGetFunction", "cuModuleGetGlobal_v2", "cuMemAlloc_v2",
      "cuMemcpyAsync",      "cuFuncSetAttribute",  "cuLaunchKernelEx"};
  for (size_t i = 0; i < COUNT_OF(functions); i++)
    sweep(use_program, functions[i]);
}

TEST(holds_work_without_stream_waits) {
  const struct fixture *f = open_on_standin();
  standin->fail_call("cuStreamWaitValue32_v2", 0, CUDA_ERROR_NOT_SUPPORTED);
  assert_ok(use_device(f));
  assert_false(standin->cancel_failure());
  assert_nothing_leaked();

  test_setenv("OLMEM_CUDA_STREAM_WAITS", "0");
  f = open_on_standin();
  standin->fail_call("cuStreamWaitValue32_v2", 0, CUDA_ERROR_NOT_SUPPORTED);
  assert_ok(use_device(f));
  assert_true(standin->cancel_failure());
}

TEST(a_gate_makes_no_callback) {
  const struct fixture *f = open_on_standin();
  standin->fail_call("cuStreamAddCallback", 0, CUDA_ERROR_UNKNOWN);
  assert_ok(use_device(f));
  assert_true(standin->cancel_failure());
}

TEST(a_full_device_is_out_of_resources) {
  const struct fixture *f = open_on_standin();
  void *most = must_alloc(f->device, OL_ALLOC_TYPE_DEVICE, 60 * GIB);
  void *more = NULL;
  assert_error(olMemAlloc(f->device, OL_ALLOC_TYPE_DEVICE, 30 * GIB, &more),
               OL_ERRC_OUT_OF_RESOURCES);
  assert_ok(olMemFree(most));
  assert_nothing_leaked();
}

static void lose_device_with(CUresult result, const char *code, bool shares_stream) {
  open_driver();
  assert_ok(olInit(NULL));
  const struct fixture *f = fixture_open();
  ol_device_handle_t device = f->device;
  ol_device_handle_t peer = f->peer;
  fixture_close();

  ol_queue_handle_t queue = NULL;
  assert_ok(olCreateQueue(device, &queue));
  if (shares_stream)
    assert_ok(olGetQueueNative(queue, &(void *){NULL}));
  void *block = must_alloc(device, OL_ALLOC_TYPE_DEVICE, 5 * MIB);
  struct gate *gate = hold_queue(queue);
  bool done = false;
  assert_ok(olLaunchHostFunction(queue, mark_done, &done));
  await_gate(gate);
  standin->lose(0, result);
  open_gate(gate);

  assert_contains(assert_error(olSyncQueue(queue), OL_ERRC_BACKEND_FAILURE), code);
  assert_ok(olMemFree(block));
  assert_ok(olMemFree(must_alloc(peer, OL_ALLOC_TYPE_DEVICE, 5 * MIB)));
  open_all_gates();
  assert_ok(olShutDown());
  assert_false(done);
  assert_int_equal(standin->live_objects(), 0);
}

TEST(a_lost_device_fails_waits_and_still_lets_go) {
  lose_device_with(CUDA_ERROR_ILLEGAL_ADDRESS, "(700)", false);
  lose_device_with(CUDA_ERROR_ILLEGAL_ADDRESS, "(700)", true);
}

TEST(an_exiting_driver_still_lets_go) {
  lose_device_with(CUDA_ERROR_DEINITIALIZED, "(4)", false);
  lose_device_with(CUDA_ERROR_DEINITIALIZED, "(4)", true);
}

TEST(a_driver_that_does_not_start_says_why) {
  open_driver();
  standin->fail_call("cuInit", 0, CUDA_ERROR_NO_DEVICE);
  const char *reason = reason_for_no_devices("cuda");
  assert_contains(reason, "cuInit failed");
  assert_contains(reason, "(100)");
}
