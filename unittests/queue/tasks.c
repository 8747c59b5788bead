/* What becomes of work that the library's own threads run, and of queues that were busy. */
#include "support/fixture.h"
#include "support/host_functions.h"
#include "support/library.h"

#include <stdatomic.h>

static ol_queue_handle_t queue_on(const char *plugin) {
  ol_queue_handle_t queue;
  assert_ok(olCreateQueue(first_device_of(plugin), &queue));
  return queue;
}

static ol_event_handle_t event_on(ol_queue_handle_t queue) {
  ol_event_handle_t event;
  assert_ok(olCreateEvent(queue, OL_EVENT_FLAGS_NONE, &event));
  return event;
}

static char first_byte_of(const void *block) {
  char byte = 0;
  assert_ok(olMemcpy(NULL, &byte, first_device_of("host"), block, first_device_of("sim"), 1));
  return byte;
}

static ol_sim_counts_t counts_of(const ol_sim_t *sim) {
  ol_sim_counts_t counts = {.Size = sizeof counts};
  sim->GetCounts(&counts);
  return counts;
}

TEST(a_failure_on_a_thread_run_queue_comes_out_of_the_next_sync_once) {
  use_fake_plugin("failing copies");
  start_library();
  ol_device_handle_t device = first_device_of("fake");
  ol_queue_handle_t queue = queue_on("fake");
  char *block = must_alloc(device, OL_ALLOC_TYPE_DEVICE, 128);
  assert_error(olMemcpy(NULL, block, device, block + 64, device, 64), OL_ERRC_HOST_IO);
  assert_ok(olMemcpy(queue, block, device, block + 64, device, 64));
  assert_string_equal(assert_error(olSyncQueue(queue), OL_ERRC_HOST_IO), "the bus is down");
  assert_ok(olSyncQueue(queue));
  assert_ok(olMemcpy(queue, block, device, block + 64, device, 64));
  assert_error(olSyncEvent(event_on(queue)), OL_ERRC_HOST_IO);
}

TEST(a_refused_hold_runs_nothing_and_blocks_nothing) {
  start_library();
  ol_queue_handle_t queue = queue_on("sim");
  assert_ok(olGetQueueNative(queue, &(void *){NULL}));
  atomic_bool refused = false;
  atomic_bool accepted = false;
  assert_true(olSimOpen("sim")->Fail(OL_SIM_ENTRY(HoldQueue), 1, false, OL_ERRC_UNKNOWN));
  assert_error(olLaunchHostFunction(queue, set_flag, &refused), OL_ERRC_UNKNOWN);
  assert_ok(olLaunchHostFunction(queue, set_flag, &accepted));
  assert_ok(olSyncQueue(queue));
  assert_true(accepted && !refused);
}

TEST(a_failure_of_work_behind_a_host_function_comes_out_of_the_next_sync_once) {
  start_library();
  ol_queue_handle_t queue = queue_on("sim");
  void *block = must_alloc(first_device_of("sim"), OL_ALLOC_TYPE_DEVICE, 64);
  struct gate *gate = hold_queue(queue);
  assert_true(olSimOpen("sim")->Fail(OL_SIM_ENTRY(Fill), 1, false, OL_ERRC_UNKNOWN));
  fill_bytes(queue, block, 1, 64);
  open_gate(gate);
  assert_error(olSyncQueue(queue), OL_ERRC_UNKNOWN);
  assert_ok(olSyncQueue(queue));
}

TEST(a_refused_hold_loses_none_of_the_backlog) {
  start_library();
  ol_queue_handle_t queue = queue_on("sim");
  void *block = must_alloc(first_device_of("sim"), OL_ALLOC_TYPE_DEVICE, 64);
  struct gate *gate = hold_queue(queue);
  fill_bytes(queue, block, 1, 64);
  assert_true(olSimOpen("sim")->Fail(OL_SIM_ENTRY(HoldQueue), 1, false, OL_ERRC_UNKNOWN));
  assert_error(olGetQueueNative(queue, &(void *){NULL}), OL_ERRC_UNKNOWN);
  open_gate(gate);
  assert_ok(olSyncQueue(queue));
  assert_int_equal(first_byte_of(block), 1);
}

TEST(a_blocked_queue_takes_more_than_the_longest_backlog) {
  enum { FILLS = 66000 };
  start_library();
  ol_queue_handle_t queue = queue_on("sim");
  void *block = must_alloc(first_device_of("sim"), OL_ALLOC_TYPE_DEVICE, 1);
  struct gate *gate = hold_queue(queue);
  for (int i = 1; i <= FILLS; i++)
    fill_bytes(queue, block, i == FILLS, 1);
  assert_false(gate_is_open(gate));
  open_gate(gate);
  assert_ok(olSyncQueue(queue));
  assert_int_equal(first_byte_of(block), 1);
}

TEST(a_lost_device_skips_its_tasks_and_frees_those_who_wait_for_it) {
  start_library();
  const ol_sim_t *sim = olSimOpen("sim");
  ol_queue_handle_t doomed = queue_on("sim");
  assert_true(sim->SetPace(sim->LastStream(), OL_SIM_PACE_STOPPED));
  fill_bytes(doomed, must_alloc(first_device_of("sim"), OL_ALLOC_TYPE_DEVICE, 64), 1, 64);
  atomic_bool ran = false;
  assert_ok(olLaunchHostFunction(doomed, set_flag, &ran));
  ol_queue_handle_t waiter = queue_on("host");
  ol_event_handle_t event = event_on(doomed);
  assert_ok(olWaitEvents(waiter, &event, 1));
  assert_ok(olDestroyEvent(event));

  assert_true(sim->LoseDevice(0));
  assert_contains(assert_error(olSyncQueue(waiter), OL_ERRC_BACKEND_FAILURE), "lost");
  assert_ok(olDestroyQueue(doomed));
  assert_ok(olShutDown());
  assert_false(ran);
  assert_int_equal(counts_of(sim).Queues + counts_of(sim).Events, 0);
}

TEST(queues_that_were_destroyed_busy_do_not_pile_up) {
  enum { COUNT = 20 };
  start_library();
  const ol_sim_t *sim = olSimOpen("sim");
  ol_queue_handle_t held = queue_on("sim");
  struct gate *gate = hold_queue(held);
  ol_event_handle_t event = event_on(held);
  for (int i = 0; i < COUNT; i++) {
    ol_queue_handle_t queue = queue_on("sim");
    assert_ok(olWaitEvents(queue, &event, 1));
    assert_ok(olDestroyQueue(queue));
  }
  assert_int_equal(counts_of(sim).Queues, 1 + COUNT);
  open_gate(gate);
  assert_ok(olSyncDevice(first_device_of("sim")));
  for (int i = 0; i < COUNT / 2; i++)
    assert_ok(olDestroyQueue(queue_on("sim")));
  assert_int_equal(counts_of(sim).Queues, 1);
}

static void launch_many(unsigned thread, void *queue) {
  (void)thread;
  atomic_bool ran = false;
  for (int i = 0; i < 200; i++)
    assert_ok(olLaunchHostFunction(queue, set_flag, &ran));
  assert_ok(olSyncQueue(queue));
  assert_that(ran, "the sync did not wait");
}

TEST(several_threads_may_launch_host_functions_on_one_queue) {
  start_library();
  run_threads(4, launch_many, queue_on("sim"));
  run_threads(4, launch_many, queue_on("host"));
}

TEST(free_waits_for_the_device_if_asked_to) {
  test_setenv("OLMEM_FREE_WAITS", "1");
  start_library();
  char *block = must_alloc(first_device_of("sim"), OL_ALLOC_TYPE_DEVICE, 64);
  struct gate *gate = hold_queue(queue_on("sim"));
  assert_error(olMemFree(block + 1), OL_ERRC_INVALID_ARGUMENT);
  open_gate_after(gate, 50);
  assert_ok(olMemFree(block));
  assert_true(gate_is_open(gate));
}

TEST(the_queues_of_borrowed_streams_that_are_gone_do_not_pile_up) {
  enum { STREAMS = 3000 };
  start_library();
  const ol_sim_t *sim = olSimOpen("sim");
  void *oldest = NULL;
  for (int i = 0; i < STREAMS; i++) {
    void *stream;
    ol_queue_handle_t queue;
    void *block;
    assert_true(sim->CreateStream(0, &stream));
    assert_ok(olBorrowQueue(first_device_of("sim"), stream, &queue));
    assert_ok(olMemAllocAsync(queue, OL_ALLOC_TYPE_DEVICE, 64, 0, &block));
    if (oldest)
      assert_ok(olMemFreeAsync(queue, block));
    else
      oldest = block;
    assert_true(sim->DestroyStream(stream));
  }
  assert_in_range(counts_of(sim).Queues, 1, STREAMS / 2);
  assert_ok(olMemFree(oldest));
  assert_int_equal(counts_of(sim).Misuses, 0);
}

static void do_nothing_at_all(void *unused) {
  (void)unused;
}

/* The worker gives the event to the driver a moment before it takes it off the backlog. */
DEVICE_TEST(a_queue_is_idle_once_its_last_event_is_complete) {
  ol_queue_handle_t queue = new_queue(f->device);
  for (int round = 0; round < 500; round++) {
    ol_event_handle_t event = NULL;
    assert_ok(olLaunchHostFunction(queue, do_nothing_at_all, NULL));
    assert_ok(olCreateEvent(queue, OL_EVENT_FLAGS_NONE, &event));
    for (bool is_complete = false; !is_complete;)
      assert_ok(olGetEventInfo(event, OL_EVENT_INFO_IS_COMPLETE, sizeof is_complete, &is_complete));
    bool is_idle = false;
    assert_ok(olQueryQueue(queue, &is_idle));
    assert_true(is_idle);
    assert_ok(olDestroyEvent(event));
  }
}
