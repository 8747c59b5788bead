#include "support/library.h"

static void must_not_run(void *unused) {
  (void)unused;
  fail_because("a refused host function ran");
}

TEST(whatever_would_spoil_a_capture_is_refused) {
  test_setenv("OLMEM_FREE_WAITS", "1");
  start_library();
  const ol_sim_t *sim = olSimOpen("sim");
  ol_device_handle_t device = first_device_of("sim");
  void *block = must_alloc(device, OL_ALLOC_TYPE_DEVICE, 64);
  ol_queue_handle_t queue;
  ol_queue_handle_t other;
  ol_event_handle_t event;
  void *stream;
  assert_ok(olCreateQueue(device, &other));
  assert_ok(olCreateEvent(other, OL_EVENT_FLAGS_NONE, &event));
  assert_ok(olCreateQueue(device, &queue));
  assert_ok(olGetQueueNative(queue, &stream));

  assert_true(sim->BeginCapture(stream));
  assert_contains(assert_error(olSyncQueue(queue), OL_ERRC_UNSUPPORTED), "captured");
  assert_error(olQueryQueue(queue, NULL), OL_ERRC_UNSUPPORTED);
  assert_error(olLaunchHostFunction(queue, must_not_run, NULL), OL_ERRC_UNSUPPORTED);
  assert_error(olWaitEvents(queue, &event, 1), OL_ERRC_UNSUPPORTED);
  assert_error(olCreateEvent(queue, OL_EVENT_FLAGS_NONE, &event), OL_ERRC_UNSUPPORTED);
  assert_error(olSyncDevice(device), OL_ERRC_UNSUPPORTED);
  assert_ok(olMemFree(block));
  assert_true(sim->EndCapture(stream));
  assert_ok(olSyncQueue(queue));
}

/* As CUDA's streams do while they are being captured. */
static ol_queue_handle_t borrow_without_id(const ol_sim_t *sim, void *stream) {
  ol_queue_handle_t queue;
  assert_true(sim->Fail(OL_SIM_ENTRY(GetStreamId), 1, false, OL_ERRC_UNSUPPORTED));
  assert_ok(olBorrowQueue(first_device_of("sim"), stream, &queue));
  return queue;
}

TEST(a_stream_that_hides_its_id_keeps_its_borrowed_queue) {
  start_library();
  const ol_sim_t *sim = olSimOpen("sim");
  void *stream;
  ol_queue_handle_t queue;
  assert_true(sim->CreateStream(0, &stream));
  ol_queue_handle_t first = borrow_without_id(sim, stream);
  assert_ok(olBorrowQueue(first_device_of("sim"), stream, &queue));
  assert_ptr_equal(queue, first);

  void *heir = NULL;
  assert_true(sim->DestroyStream(stream) && sim->CreateStream(0, &heir) && heir == stream);
  assert_ok(olBorrowQueue(first_device_of("sim"), heir, &queue));
  assert_ptr_not_equal(queue, first);
  assert_ptr_equal(borrow_without_id(sim, heir), queue);
}
