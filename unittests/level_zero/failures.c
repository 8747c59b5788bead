/* Driver calls that fail, and devices that are lost. */
#include "setup.h"

TEST(errors_carry_the_vendors_code) {
  driver_setup();
  const struct fixture *f = fixture_open();
  ol_queue_handle_t queue;
  soft_ze_fail_call(0, ZE_RESULT_ERROR_NOT_AVAILABLE);
  const char *details = assert_error(olCreateQueue(f->device, &queue), OL_ERRC_BACKEND_FAILURE);
  assert_contains(details, "zeCommandListCreateImmediate");
  assert_contains(details, "0x70010001");
  soft_ze_fail_call(0, ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY);
  assert_contains(assert_error(olCreateQueue(f->device, &queue), OL_ERRC_OUT_OF_RESOURCES),
                  "ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY (0x70000003)");
}

TEST(a_failure_in_the_backlog_is_reported) {
  driver_setup();
  const struct fixture *f = fixture_open();
  ol_queue_handle_t queue;
  assert_ok(olCreateQueue(f->device, &queue));
  char *block = must_alloc(f->device, OL_ALLOC_TYPE_DEVICE, KIB);
  struct gate *gate = hold_queue(queue);
  fill_bytes(queue, block, 1, KIB);
  ol_event_handle_t after = new_event(queue, OL_EVENT_FLAGS_NONE);
  await_gate(gate);
  soft_ze_fail_call(1, ZE_RESULT_ERROR_UNKNOWN); /* after the fill's barrier */
  open_gate(gate);
  assert_contains(assert_error(olSyncEvent(after), OL_ERRC_BACKEND_FAILURE), "0x7ffffffe");
  assert_ok(olSyncQueue(queue));
  assert_ok(olDestroyQueue(queue));
  assert_ok(olMemFree(block));
}

/* The list is stopped by another queue's hold, so the event may not complete before that ends. */
TEST(an_event_that_fails_in_the_backlog_does_not_complete_early) {
  driver_setup();
  const struct fixture *f = fixture_open();
  ol_queue_handle_t exposed = new_queue(f->peer);
  ol_queue_handle_t queue;
  void *native;
  assert_ok(olGetQueueNative(exposed, &native));
  assert_ok(olCreateQueue(f->device, &queue));
  struct gate *on_device = hold_queue(exposed);
  ol_event_handle_t released = new_event(exposed, OL_EVENT_FLAGS_NONE);
  struct gate *on_host = hold_queue(queue);
  assert_ok(olWaitEvents(queue, &released, 1));
  ol_event_handle_t failing = new_event(queue, OL_EVENT_FLAGS_NONE);
  await_gate(on_host);
  soft_ze_fail_call(1, ZE_RESULT_ERROR_UNKNOWN); /* after the wait */
  open_gate(on_host);
  sleep_ms(50);
  bool done = true;
  assert_ok(olGetEventInfo(failing, OL_EVENT_INFO_IS_COMPLETE, sizeof done, &done));
  open_gate(on_device);
  assert_false(done);
  assert_error(olSyncEvent(failing), OL_ERRC_BACKEND_FAILURE);
  assert_ok(olSyncQueue(queue));
  assert_ok(olDestroyQueue(queue));
}

static void note_call(void *called) {
  *(bool *)called = true;
}

/* Stops at the first error. Returns whether there was none. */
static bool try_everything(const struct fixture *f, bool *called) {
  ol_queue_handle_t queues[2] = {NULL, NULL};
  ol_event_handle_t event = NULL;
  void *block = NULL;
  uint8_t byte = 5;
  bool fine = !olCreateQueue(f->device, &queues[0]) && !olCreateQueue(f->peer, &queues[1]) &&
              !olMemAlloc(f->device, OL_ALLOC_TYPE_DEVICE, MIB, &block) &&
              !olLaunchHostFunction(queues[0], note_call, called) &&
              !olMemFill(queues[0], block, 1, &byte, MIB) &&
              !olCreateEvent(queues[0], OL_EVENT_FLAGS_ENABLE_PROFILING, &event) &&
              !olWaitEvents(queues[1], &event, 1) && !olSyncQueue(queues[1]) &&
              !olSyncQueue(queues[0]) && !(byte = 0) &&
              !olMemcpy(NULL, &byte, f->host, block, f->device, 1);
  assert_true(!fine || (byte == 5 && *called));
  if (event)
    assert_ok(olDestroyEvent(event));
  for (size_t i = 0; i < 2 && queues[i]; i++)
    assert_ok(olDestroyQueue(queues[i]));
  if (block)
    assert_ok(olMemFree(block));
  return fine;
}

TEST(any_one_call_may_fail) {
  unsigned failures = 0;
  bool struck = true;
  for (uint64_t skip = 0; struck; skip++) {
    driver_setup();
    const struct fixture *f = fixture_open();
    soft_ze_fail_call(skip, ZE_RESULT_ERROR_UNKNOWN);
    bool called = false;
    bool fine = try_everything(f, &called);
    struck = soft_ze_stop_failing();
    assert_true(fine || struck);
    failures += !fine;
    fixture_close();
  }
  assert_true(failures > 10);
}

TEST(a_lost_device_hangs_nothing) {
  driver_setup();
  const struct fixture *f = fixture_open();
  ol_queue_handle_t queues[2];
  assert_ok(olCreateQueue(f->device, &queues[0]));
  assert_ok(olCreateQueue(f->device, &queues[1]));
  struct gate *gate = hold_queue(queues[0]);
  bool called = false;
  assert_ok(olLaunchHostFunction(queues[0], note_call, &called));
  ol_event_handle_t event = new_event(queues[0], OL_EVENT_FLAGS_NONE);
  assert_ok(olWaitEvents(queues[1], &event, 1));
  await_gate(gate);
  soft_ze_lose_devices();
  open_gate(gate);
  assert_error(olSyncEvent(event), OL_ERRC_BACKEND_FAILURE);
  for (size_t i = 0; i < 2; i++) {
    assert_contains(assert_error(olSyncQueue(queues[i]), OL_ERRC_BACKEND_FAILURE), "0x70000001");
    assert_ok(olDestroyQueue(queues[i]));
  }
  assert_false(called);
}
