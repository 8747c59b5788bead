/* Only a queue with work for the host has a thread. */
#include "support/library.h"

#include "support/tasks.h"

#define THREAD_NAME "olmem-worker"

enum { QUEUES = 200 };

static void do_nothing(void *unused) {
  (void)unused;
}

TEST(queues_that_take_turns_share_threads) {
  start_library();
  for (int i = 0; i < QUEUES; i++) {
    ol_queue_handle_t queue = NULL;
    assert_ok(olCreateQueue(first_device_of(i % 2 ? "host" : "sim"), &queue));
    assert_ok(olLaunchHostFunction(queue, do_nothing, NULL));
    assert_ok(olSyncQueue(queue));
  }
  assert_in_range(count_threads(THREAD_NAME), 0, QUEUES / 4);
  assert_ok(olShutDown());
  assert_threads_end(THREAD_NAME);
}

TEST(the_threads_of_queues_destroyed_busy_end_with_their_work) {
  start_library();
  for (int i = 0; i < QUEUES; i++) {
    ol_queue_handle_t queue = NULL;
    assert_ok(olCreateQueue(first_device_of("host"), &queue));
    await_gate(hold_queue(queue));
    assert_ok(olDestroyQueue(queue));
  }
  assert_int_equal(count_threads(THREAD_NAME), QUEUES);
  open_all_gates();
  assert_threads_end(THREAD_NAME);
}
