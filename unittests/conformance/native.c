/* Queues over native streams. The streams come from olmem's own queues, so no driver is named. */
#include "support/blocks.h"

static void *stream_of(ol_queue_handle_t queue) {
  void *stream = NULL;
  ol_result_t result = olGetQueueNative(queue, &stream);
  if (result && result->Code == OL_ERRC_UNSUPPORTED)
    skip_because("%s", result->Details);
  assert_ok(result);
  return stream;
}

DEVICE_TEST(the_host_says_that_it_has_none) {
  ol_queue_handle_t queue = NULL;
  void *stream = NULL;
  assert_error(olGetQueueNative(new_queue(f->host), &stream), OL_ERRC_UNSUPPORTED);
  assert_error(olCreateQueueFromNative(f->host, NULL, &queue), OL_ERRC_UNSUPPORTED);
  assert_error(olBorrowQueue(f->host, NULL, &queue), OL_ERRC_UNSUPPORTED);
  assert_true(!queue && !stream);
}

DEVICE_TEST(a_wrapped_queue_runs_on_the_stream_and_leaves_it_alive) {
  ol_queue_handle_t owner = new_queue(f->device);
  void *stream = stream_of(owner);
  ol_queue_handle_t wrapped = NULL;
  assert_ok(olCreateQueueFromNative(f->device, stream, &wrapped));
  assert_ptr_equal(stream_of(wrapped), stream);

  char *block = must_alloc(f->device, DEVICE, 128);
  struct gate *gate = hold_queue(owner);
  fill_bytes(owner, block, 1, 128);
  fill_bytes(wrapped, block, 2, 128);
  assert_ok(olDestroyQueue(wrapped));
  fill_bytes(owner, block, 3, 64);
  open_gate(gate);
  assert_ok(olSyncQueue(owner));
  assert_filled(f->device, block, 3, 64);
  assert_filled(f->device, block + 64, 2, 64);
  assert_ok(olMemFree(block));
}

DEVICE_TEST(a_wrapped_queue_sees_work_that_it_was_not_given) {
  ol_queue_handle_t owner = new_queue(f->device);
  ol_queue_handle_t wrapped = NULL;
  assert_ok(olCreateQueueFromNative(f->device, stream_of(owner), &wrapped));
  FOR_EACH_SIZE(size) {
    assert_ok(olSyncQueue(wrapped));
    void *block = must_alloc_async(wrapped, DEVICE, size);
    struct gate *gate = hold_queue(owner);
    bool done = true;
    assert_ok(olQueryQueue(wrapped, &done));
    assert_false(done);
    assert_ok(olMemFreeAsync(wrapped, block));
    assert_withheld(f->device, NULL, DEVICE, block, size);
    open_gate_after(gate, 10);
    assert_ok(olSyncQueue(wrapped));
    assert_true(gate_is_open(gate));
  }
  assert_ok(olDestroyQueue(wrapped));
}

static ol_queue_handle_t borrow(ol_device_handle_t device, ol_queue_handle_t owner) {
  ol_queue_handle_t queue = NULL;
  ol_result_t result = olBorrowQueue(device, stream_of(owner), &queue);
  if (result && result->Code == OL_ERRC_UNSUPPORTED &&
      backend_of(device) == OL_PLATFORM_BACKEND_LEVEL_ZERO)
    skip_because("%s", result->Details);
  assert_ok(result);
  return queue;
}

DEVICE_TEST(each_stream_has_one_borrowed_queue) {
  ol_queue_handle_t owners[] = {new_queue(f->device), new_queue(f->device)};
  ol_queue_handle_t borrowed = borrow(f->device, owners[0]);
  assert_ptr_not_equal(borrow(f->device, owners[1]), borrowed);
  assert_ptr_equal(borrow(f->device, owners[0]), borrowed);

  void *block = must_alloc_async(borrowed, DEVICE, 100);
  ol_queue_handle_t found = NULL;
  assert_ok(olMemGetQueue(block, &found));
  assert_ptr_equal(stream_of(found), stream_of(owners[0]));
  assert_ok(olMemFreeAsync(borrowed, block));
}

DEVICE_TEST(blocks_freed_on_a_borrowed_stream_outlast_it) {
  FOR_EACH_SIZE(size) {
    stream_of(new_queue(f->device));
    ol_queue_handle_t owner = NULL;
    assert_ok(olCreateQueue(f->device, &owner));
    ol_queue_handle_t borrowed = borrow(f->device, owner);
    void *block = must_alloc_async(borrowed, DEVICE, size);
    struct gate *gate = hold_queue(owner);
    fill_bytes(owner, block, 1, size);
    assert_ok(olMemFreeAsync(borrowed, block));
    assert_ok(olDestroyQueue(owner));
    assert_withheld(f->device, borrow(f->device, new_queue(f->device)), DEVICE, block, size);
    open_gate(gate);
    assert_ok(olSyncDevice(f->device));
    assert_ok(olMemTrim(f->device, DEVICE, 0));
    assert_int_equal(stats_of(f->device, DEVICE).ReservedBytes, 0);
  }
}

DEVICE_TEST(a_block_of_a_borrowed_stream_waits_for_it_when_another_queue_frees_it) {
  ol_queue_handle_t other = new_queue(f->device);
  FOR_EACH_SIZE(size) {
    ol_queue_handle_t owner = new_queue(f->device);
    void *block = must_alloc_async(borrow(f->device, owner), DEVICE, size);
    struct gate *gate = hold_queue(owner);
    fill_bytes(owner, block, 1, size);
    assert_ok(olMemFreeAsync(other, block));
    assert_withheld(f->device, other, DEVICE, block, size);
    open_gate(gate);
    assert_ok(olSyncDevice(f->device));
  }
}
