/* The program's contexts and graph captures are left as they were. */
#include "rig.h"

static CUcontext current_context(void) {
  CUcontext context = NULL;
  assert_cuda(cu.CtxGetCurrent(&context));
  return context;
}

static void use_every_kind(unsigned index, void *device) {
  (void)index;
  ol_queue_handle_t queue = NULL;
  assert_ok(olCreateQueue(device, &queue));
  FOR_EACH_KIND(kind) {
    void *block = must_alloc(device, kind, KIB);
    fill_bytes(queue, block, 4, KIB);
    assert_ok(olSyncQueue(queue));
    assert_filled(device, block, 4, KIB);
    assert_ok(olMemFree(block));
  }
  assert_ok(olDestroyQueue(queue));
}

static void use_under(CUcontext context, ol_device_handle_t device) {
  assert_cuda(cu_more.CtxSetCurrent(context));
  use_every_kind(0, device);
  assert_ok(olMemTrim(device, OL_ALLOC_TYPE_DEVICE, 0));
  assert_ptr_equal(current_context(), context);
}

CUDA_TEST(the_callers_context_or_its_absence_is_kept) {
  CUcontext own = current_context();
  unsigned flags[2];
  int active = 0;
  assert_cuda(cu_more.DevicePrimaryCtxGetState(0, &flags[0], &active));
  use_under(NULL, f->device);
  use_under(own, f->device);
  assert_cuda(cu_more.DevicePrimaryCtxGetState(0, &flags[1], &active));
  assert_int_equal(flags[0], flags[1]);
}

CUDA_TEST(another_devices_context_is_kept) {
  if (!f->peer)
    skip_because("there is only one GPU");
  use_under(current_context(), f->peer);
  ol_queue_handle_t queue = NULL;
  assert_error(olCreateQueueFromNative(f->peer, new_stream(), &queue), OL_ERRC_INVALID_ARGUMENT);
}

CUDA_TEST(kernels_reach_a_peers_chunks) {
  int can = 0;
  if (!f->peer || cu.DeviceCanAccessPeer(&can, 0, 1) != CUDA_SUCCESS || !can)
    skip_because("there is no second GPU that the first can reach");
  void *block = must_alloc(f->peer, OL_ALLOC_TYPE_DEVICE, 3 * MIB);
  assert_cuda(cu.MemsetD8Async(cuda_address(block), 9, 3 * MIB, NULL));
  settle();
  assert_filled(f->peer, block, 9, 3 * MIB);
  assert_ok(olMemFree(block));
}

DEVICE_TEST(only_a_used_device_is_woken) {
  open_driver();
  unsigned flags = 0;
  int active = 1;
  assert_cuda(cu_more.DevicePrimaryCtxGetState(0, &flags, &active));
  assert_false(active);
  use_every_kind(0, f->device);
  assert_cuda(cu_more.DevicePrimaryCtxGetState(0, &flags, &active));
  assert_true(active);
  if (f->peer) {
    assert_cuda(cu_more.DevicePrimaryCtxGetState(1, &flags, &active));
    assert_false(active);
  }
}

DEVICE_TEST(a_reset_lets_go_of_the_context) {
  open_driver();
  for (int round = 0; round < 2; round++) {
    use_every_kind(0, f->device);
    must_alloc(f->device, DEVICE, MIB);
    assert_ok(olResetDevice(f->device));
    int active = 1;
    assert_cuda(cu_more.DevicePrimaryCtxGetState(0, &(unsigned){0}, &active));
    assert_false(active);
  }
}

/* ---- Capture ---- */

static void end_capture_if_any(void *stream) {
  CUgraph graph = NULL;
  cu_more.StreamEndCapture(stream, &graph);
}

static void begin_capture(CUstream stream) {
  assert_cuda(cu_more.StreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  test_defer(end_capture_if_any, stream);
  spin_for(stream, 0);
}

static void assert_capture_is_valid(CUstream stream) {
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  assert_cuda(cu.ThreadExchangeStreamCaptureMode(&mode));
  assert_int_equal(mode, CU_STREAM_CAPTURE_MODE_GLOBAL);
  CUgraph graph = NULL;
  assert_cuda(cu_more.StreamEndCapture(stream, &graph));
  assert_cuda(cu_more.GraphDestroy(graph));
}

CUDA_TEST(first_use_keeps_an_unknown_capture_valid) {
  CUstream stream = new_stream();
  begin_capture(stream);
  use_every_kind(0, f->device);
  assert_capture_is_valid(stream);
}

CUDA_TEST(first_use_on_another_thread_keeps_a_capture_valid) {
  CUstream stream = new_stream();
  wrap(stream);
  begin_capture(stream);
  run_threads(1, use_every_kind, f->device);
  assert_capture_is_valid(stream);
}

CUDA_TEST(other_streams_allocate_during_a_capture) {
  CUstream stream = new_stream();
  CUstream other = new_stream();
  begin_capture(stream);
  ol_queue_handle_t queue = borrow(other);
  assert_ok(olMemFreeAsync(queue, alloc_on(queue, 5 * MIB)));
  assert_ok(olMemFree(must_alloc(f->device, OL_ALLOC_TYPE_DEVICE, 5 * MIB)));
  assert_capture_is_valid(stream);
}

static void do_nothing(void *unused) {
  (void)unused;
}

CUDA_TEST(a_capturing_stream_refuses_what_a_graph_cannot_hold) {
  CUstream stream = new_stream();
  begin_capture(stream);
  ol_queue_handle_t queue = wrap(stream);
  assert_error(olLaunchHostFunction(queue, do_nothing, NULL), OL_ERRC_UNSUPPORTED);
  assert_error(olSyncQueue(queue), OL_ERRC_UNSUPPORTED);
  assert_capture_is_valid(stream);
}

static void free_during_capture(ol_device_handle_t device, bool borrows) {
  CUstream stream = new_stream();
  ol_queue_handle_t queue = borrows ? borrow(stream) : wrap(stream);
  void *blocks[] = {alloc_on(queue, KIB), alloc_on(queue, 5 * MIB), alloc_on(queue, 5 * MIB)};
  begin_capture(stream);
  if (borrows)
    assert_ptr_equal(borrow(stream), queue);
  assert_ok(olMemFreeAsync(queue, blocks[0]));
  assert_ok(olMemFreeAsync(queue, blocks[1]));
  assert_ok(olMemFree(blocks[2]));

  void *next = must_alloc(device, OL_ALLOC_TYPE_DEVICE, 5 * MIB);
  assert_true(next != blocks[1] && next != blocks[2]);
  assert_ok(olMemFree(next));
  assert_capture_is_valid(stream);
  assert_ok(olSyncQueue(queue));
}

CUDA_TEST(a_free_during_capture_parks_the_block) {
  free_during_capture(f->device, false);
}

CUDA_TEST(a_free_during_capture_on_a_borrowed_stream_parks_the_block) {
  free_during_capture(f->device, true);
}

/* Any use of the default stream would now be a use of the capturing one. */
CUDA_TEST(the_default_stream_is_left_alone_while_a_blocking_stream_captures) {
  wrap(NULL);
  CUstream stream = create_stream(CU_STREAM_DEFAULT);
  assert_cuda(cu_more.StreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  for (int i = 0; i < 3; i++)
    assert_ok(olMemFree(must_alloc(f->device, OL_ALLOC_TYPE_DEVICE, 5 * MIB)));
  assert_capture_is_valid(stream);
  assert_cuda(cu.StreamDestroy(stream));
}

static void transfer_during_capture(const struct fixture *f, bool borrows) {
  enum { SIZE = 12 * 1024, LONG_PATTERN = 384 };
  static const char long_pattern[LONG_PATTERN] = "a";
  CUstream stream = new_stream();
  ol_queue_handle_t queue = borrows ? borrow(stream) : wrap(stream);
  char *block = must_alloc(f->device, OL_ALLOC_TYPE_DEVICE, SIZE);
  char *pinned = must_alloc(f->device, OL_ALLOC_TYPE_HOST, SIZE);
  fill_bytes(NULL, block, 1, SIZE);
  fill_bytes(NULL, pinned, 2, SIZE);

  begin_capture(stream);
  assert_ok(olMemcpy(queue, block, f->device, pinned, f->host, SIZE));
  assert_ok(olMemcpy2D(queue, pinned, 64, f->host, block, 32, f->device, 16, 8));
  assert_ok(olMemFill(queue, block, 4, "abcd", SIZE));
  assert_ok(olMemFill(queue, block, 3, "abc", SIZE));
  assert_ok(olMemFill2D(queue, block + 1, 64, 6, "abcdef", 18, 5));
  assert_error(olMemFill(queue, block, LONG_PATTERN, long_pattern, SIZE), OL_ERRC_UNSUPPORTED);
  assert_error(olMemFill(queue, pinned, 1, "a", SIZE), OL_ERRC_UNSUPPORTED);
  assert_error(olMemcpy(queue, pinned, f->host, pinned + 64, f->host, 64), OL_ERRC_UNSUPPORTED);
  assert_capture_is_valid(stream);

  /* The graph was never launched. */
  assert_ok(olSyncQueue(queue));
  assert_filled(f->device, block, 1, SIZE);
  assert_filled(f->host, pinned, 2, SIZE);
  assert_ok(olMemFree(block));
  assert_ok(olMemFree(pinned));
}

CUDA_TEST(copies_and_fills_are_captured_or_refused) {
  transfer_during_capture(f, false);
  transfer_during_capture(f, true);
}

CUDA_TEST(staged_transfers_beside_a_capture_keep_it_valid) {
  const size_t size = 6 * MIB;
  CUstream stream = new_stream();
  wrap(stream);
  ol_queue_handle_t queue = new_queue(f->device);
  void *block = must_alloc(f->device, OL_ALLOC_TYPE_DEVICE, size);
  void *unpinned = must_alloc(f->host, OL_ALLOC_TYPE_HOST, size);

  begin_capture(stream);
  assert_ok(olMemFill(queue, block, 3, "abc", size));
  assert_ok(olMemcpy(queue, unpinned, f->host, block, f->device, size));
  assert_ok(olSyncQueue(queue));
  expect_bytes(f->host, unpinned, "abc", 3, size, __FILE__, __LINE__);
  expect_bytes(f->device, block, "abc", 3, size, __FILE__, __LINE__);
  assert_capture_is_valid(stream);
  assert_ok(olMemFree(block));
  assert_ok(olMemFree(unpinned));
}
