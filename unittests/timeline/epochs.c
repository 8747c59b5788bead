/* When the manager closes epochs by itself. */
#include "queue/queue.h"
#include "support/fixture.h"
#include "timeline/timeline.h"

static uint32_t events_behind(ol_queue_handle_t queue) {
  olm_mutex_lock(&queue->timeline->lock);
  uint32_t count = queue->timeline->event_count;
  olm_mutex_unlock(&queue->timeline->lock);
  return count;
}

DEVICE_TEST(a_queue_that_reuses_its_memory_needs_no_event) {
  ol_queue_handle_t queue = new_queue(f->device);
  void *block = NULL;
  assert_ok(olMemAllocAsync(queue, OL_ALLOC_TYPE_DEVICE, 16 * MIB, 0, &block));
  hold_queue(queue);
  for (int i = 0; i < 100; i++) {
    assert_ok(olMemFreeAsync(queue, block));
    assert_ok(olMemAllocAsync(queue, OL_ALLOC_TYPE_DEVICE, 16 * MIB, 0, &block));
  }
  assert_int_equal(events_behind(queue), 0);
  assert_ok(olMemFree(block));
}

/* Otherwise the first event would come when the pool has run dry, and it would grow each time. */
DEVICE_TEST(memory_bound_for_others_gets_its_event_at_once) {
  ol_queue_handle_t consumer = new_queue(f->device);
  void *block = must_alloc(f->device, OL_ALLOC_TYPE_DEVICE, 16 * MIB);
  hold_queue(consumer);
  assert_ok(olMemFreeAsync(consumer, block));
  assert_int_equal(events_behind(consumer), 1);
}

DEVICE_TEST(small_frees_behind_a_busy_queue_get_one_when_they_pile_up) {
  ol_queue_handle_t queue = new_queue(f->device);
  void *blocks[256];
  for (size_t i = 0; i < COUNT_OF(blocks); i++)
    blocks[i] = must_alloc(f->device, OL_ALLOC_TYPE_DEVICE, 4 * KIB);
  hold_queue(queue);
  assert_ok(olMemFree(blocks[0]));
  assert_int_equal(events_behind(queue), 0);
  for (size_t i = 1; i < COUNT_OF(blocks); i++)
    assert_ok(olMemFree(blocks[i]));
  assert_int_equal(events_behind(queue), 1);
}
