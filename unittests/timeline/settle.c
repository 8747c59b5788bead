/* Races around a wait for the whole device. Each case takes the racing threads' steps in turn. */
#include "timeline/settle.h"
#include "memory/pool/pool.h"
#include "queue/queue.h"
#include "sim/simulator.h"

TEST(passes_a_free_that_raced_with_the_end_of_its_borrowed_queue) {
  const struct fixture *f = sim_open();
  ol_queue_handle_t queue = NULL;
  assert_ok(olBorrowQueue(f->device, new_lazy_stream(), &queue));
  olm_timeline_t *timeline = queue->timeline;
  uint64_t epoch = timeline->latest;
  assert_ok(olDestroyQueue(queue));
  olm_fence_t fence = olm_timeline_fence_at(timeline, epoch);
  assert_int_equal(olm_fence_progress(fence, OLM_TOUCH_ROUTINE, NULL), OLM_PROGRESS_UNKNOWN);
  olm_fence_progress(fence, OLM_TOUCH_URGENT, NULL);
  olm_settle_wait(f->device, INT64_MAX);
  assert_true(olm_fence_passed(fence));
}

TEST(leaves_alone_a_private_queue_that_a_late_poll_has_listed) {
  const struct fixture *f = sim_open();
  ol_queue_handle_t queue = new_queue(f->device);
  hold_queue(queue);
  olm_table_list_shared(queue->timeline);
  assert_false(olm_settle(f->device));
  assert_false(olm_fence_passed(olm_timeline_free_fence(queue->timeline)));
}

static void *give_notice(void *device) {
  return (void *)olNotifyCaptureBegin(device);
}

TEST(gives_way_to_a_capture_that_was_announced_while_it_waited_for_a_lock) {
  const struct fixture *f = sim_open();
  ol_queue_handle_t queue = NULL;
  assert_ok(olBorrowQueue(f->device, new_lazy_stream(), &queue));
  olm_fence_t fence = olm_timeline_free_fence(queue->timeline);
  olm_mutex_lock(&queue->timeline->lock);
  assert_true(olm_settle_in_background(f->device));
  sleep_ms(100);
  pthread_t capturer;
  assert_int_equal(pthread_create(&capturer, NULL, give_notice, f->device), 0);
  while (!olm_captures_under_way(f->device))
    sleep_ms(1);
  olm_mutex_unlock(&queue->timeline->lock);
  pthread_join(capturer, NULL);
  olm_settle_wait(f->device, INT64_MAX);
  assert_false(olm_fence_passed(fence));
  assert_ok(olNotifyCaptureEnd(f->device));
  assert_ok(olDestroyQueue(queue));
}

/* Or a thread that exits during shutdown would follow its batch's fences to freed timelines. */
TEST(no_thread_keeps_fences_once_shutdown_has_begun) {
  const struct fixture *f = sim_open();
  void *block = must_alloc(f->device, DEVICE, 64);
  hold_queue(new_queue(f->device));
  assert_ok(olMemFree(block));
  const olm_thread_cache_t *own = olm_thread_cache(&f->device->pools[DEVICE]->caches);
  assert_non_null(own->batch);
  olm_memory_stop_threads();
  assert_null(own->batch);
}
