/* Fails each of the library's own allocations and thread starts in turn, under init and queues. */
#include "faults/host.h"
#include "support/host_functions.h"
#include "support/library.h"

#include <stdatomic.h>

static bool succeeded(ol_result_t result) {
  assert_that(!result || result->Code == OL_ERRC_OUT_OF_RESOURCES, "%s", result->Details);
  return !result;
}

/* Gives the number of host functions that were accepted. */
static unsigned use_queues(atomic_uint *runs) {
  ol_device_handle_t sim = first_device_of("sim");
  ol_queue_handle_t queues[4] = {0};
  void *stream = NULL;
  succeeded(olCreateQueue(first_device_of("host"), &queues[0]));
  succeeded(olCreateQueue(sim, &queues[1]));
  assert_true(olSimOpen("sim")->CreateStream(0, &stream));
  succeeded(olCreateQueueFromNative(sim, stream, &queues[2]));
  succeeded(olBorrowQueue(sim, stream, &queues[3]));

  unsigned accepted = 0;
  ol_event_handle_t event = NULL;
  for (size_t i = 0; i < COUNT_OF(queues); i++) {
    if (!queues[i])
      continue;
    if (event)
      succeeded(olWaitEvents(queues[i], &event, 1));
    accepted += succeeded(olLaunchHostFunction(queues[i], count_call, runs));
    succeeded(olCreateEvent(queues[i], OL_EVENT_FLAGS_ENABLE_PROFILING, &event));
    if (i % 2 == 0)
      succeeded(olDestroyQueue(queues[i]));
  }
  return accepted;
}

static void stop_failing(void *unused) {
  (void)unused;
  host_fail(0, false);
}

static void sweep(bool lasting) {
  start_library();
  const ol_sim_t *sim = olSimOpen("sim");
  assert_ok(olShutDown());
  test_defer(stop_failing, NULL);
  uint64_t nth = 0;
  do {
    host_fail(++nth, lasting);
    if (succeeded(olInit(NULL))) {
      atomic_uint runs = 0;
      unsigned accepted = use_queues(&runs);
      assert_ok(olShutDown());
      assert_int_equal(runs, accepted);
    }
    ol_sim_counts_t counts = {.Size = sizeof counts};
    sim->GetCounts(&counts);
    assert_int_equal(counts.Queues + counts.Events + counts.Misuses, 0);
  } while (host_has_failed());
  assert_true(nth > 20);
}

TEST(one_failure_loses_no_task_and_leaks_nothing) {
  sweep(false);
}

TEST(nor_do_lasting_failures) {
  sweep(true);
}
