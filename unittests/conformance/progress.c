/* No host function here waits for a device, so each case must finish even where all of a device's
 * streams share one hardware queue. */
#include "support/fixture.h"
#include "support/host_functions.h"

enum { SIZE = 4096, MANY = 100 };

static ol_queue_handle_t share(ol_queue_handle_t queue) {
  ol_result_t result = olGetQueueNative(queue, &(void *){NULL});
  if (result && result->Code == OL_ERRC_UNSUPPORTED)
    skip_because("%s", result->Details);
  assert_ok(result);
  return queue;
}

static void free_block(void *block) {
  assert_ok(olMemFree(block));
}

static char *block_of(ol_device_handle_t device, uint8_t value, size_t size) {
  char *block = must_alloc(device, DEVICE, size);
  test_defer(free_block, block);
  fill_bytes(NULL, block, value, size);
  return block;
}

static void wait_for(ol_queue_handle_t waiter, ol_queue_handle_t queue) {
  ol_event_handle_t event = NULL;
  assert_ok(olCreateEvent(queue, OL_EVENT_FLAGS_NONE, &event));
  assert_ok(olWaitEvents(waiter, &event, 1));
  assert_ok(olDestroyEvent(event));
}

static void nap(void *unused) {
  (void)unused;
  sleep_ms(50);
}

static void swap(const struct fixture *f, bool shares_streams) {
  if (!f->peer)
    skip_because("the platform has one device");
  const size_t size = 9 * MIB;
  ol_device_handle_t devices[] = {f->device, f->peer};
  ol_queue_handle_t queues[] = {new_queue(f->device), new_queue(f->peer)};
  char *sent[] = {block_of(f->device, 1, size), block_of(f->peer, 2, size)};
  char *received[] = {block_of(f->device, 0, size), block_of(f->peer, 0, size)};
  for (int i = 0; i < 2; i++)
    assert_ok(olLaunchHostFunction(shares_streams ? share(queues[i]) : queues[i], nap, NULL));
  for (int i = 0; i < 2; i++)
    assert_ok(olMemcpy(queues[i], received[!i], devices[!i], sent[i], devices[i], size));
  for (int i = 0; i < 2; i++) {
    assert_ok(olSyncQueue(queues[i]));
    assert_filled(devices[!i], received[!i], (uint8_t)(i + 1), size);
  }
}

DEVICE_TEST(two_devices_swap_blocks) {
  swap(f, false);
}

DEVICE_TEST(two_devices_swap_blocks_on_shared_streams) {
  swap(f, true);
}

static void upload_what_the_host_reads(const struct fixture *f, ol_queue_handle_t queue) {
  ol_queue_handle_t reader = new_queue(f->host);
  char *from = block_of(f->device, 1, SIZE);
  char *to = block_of(f->device, 0, SIZE);
  char *between = test_buffer(SIZE);
  assert_ok(olLaunchHostFunction(reader, nap, NULL));
  assert_ok(olMemcpy(reader, between, f->host, from, f->device, SIZE));
  wait_for(queue, reader);
  assert_ok(olMemcpy(queue, to, f->device, between, f->host, SIZE));
  assert_ok(olSyncQueue(queue));
  assert_filled(f->device, to, 1, SIZE);
}

DEVICE_TEST(a_queue_waits_for_a_host_queue_that_reads_its_device) {
  upload_what_the_host_reads(f, new_queue(f->device));
}

DEVICE_TEST(a_shared_stream_waits_for_a_host_queue_that_reads_its_device) {
  upload_what_the_host_reads(f, share(new_queue(f->device)));
}

/* Each copy is staged, as the blocked function might write its source. */
static char *upload_bytewise(const struct fixture *f, ol_queue_handle_t queue, char *block) {
  char *bytes = (char *)random_buffer(MANY, 0);
  for (int i = 0; i < MANY; i++)
    assert_ok(olMemcpy(queue, block + i, f->device, bytes + i, f->host, 1));
  return bytes;
}

DEVICE_TEST(a_blocked_queue_stops_no_other_work_of_its_device) {
  ol_queue_handle_t queue = new_queue(f->device);
  ol_queue_handle_t other = new_queue(f->device);
  char *block = block_of(f->device, 0, SIZE);
  struct gate *gate = hold_queue(queue);
  char *bytes = upload_bytewise(f, queue, block);
  fill_bytes(other, block, 1, SIZE);
  assert_ok(olSyncQueue(other));
  assert_filled(f->device, block, 1, SIZE);
  assert_false(gate_is_open(gate));
  open_gate(gate);
  assert_ok(olSyncQueue(queue));
  assert_holds(f->device, block, bytes, MANY);
}

DEVICE_TEST(a_blocked_shared_stream_makes_no_copy_wait) {
  ol_queue_handle_t queue = share(new_queue(f->device));
  char *block = block_of(f->device, 0, SIZE);
  char *back = test_buffer(MANY);
  struct gate *gate = hold_queue(queue);
  char *bytes = upload_bytewise(f, queue, block);
  assert_ok(olMemcpy(queue, back, f->host, block, f->device, MANY));
  assert_false(gate_is_open(gate));
  open_gate(gate);
  assert_ok(olSyncQueue(queue));
  assert_memory_equal(back, bytes, MANY);
}

DEVICE_TEST(a_shared_stream_does_not_wait_for_good_on_a_blocked_host_queue) {
  ol_queue_handle_t queue = share(new_queue(f->device));
  ol_queue_handle_t blocked = new_queue(f->host);
  atomic_bool ran = false;
  struct gate *gate = hold_queue(blocked);
  for (int i = 0; i < MANY; i++)
    wait_for(queue, blocked);
  assert_ok(olLaunchHostFunction(queue, set_flag, &ran));
  sleep_ms(10);
  assert_false(gate_is_open(gate) || ran);
  open_gate(gate);
  assert_ok(olSyncQueue(queue));
  assert_true(ran);
}

DEVICE_TEST(a_shared_stream_follows_a_chain_of_blocked_queues) {
  ol_queue_handle_t last = share(new_queue(f->device));
  ol_queue_handle_t first = new_queue(f->device);
  ol_queue_handle_t second = new_queue(f->device);
  char *block = block_of(f->device, 0, 3);
  struct gate *gate = hold_queue(first);
  fill_bytes(first, block, 1, 3);
  wait_for(second, first);
  fill_bytes(second, block, 2, 2);
  wait_for(last, second);
  fill_bytes(last, block, 3, 1);
  assert_false(gate_is_open(gate));
  open_gate_after(gate, 10);
  assert_ok(olSyncQueue(last));
  bool idle = false;
  assert_ok(olQueryQueue(first, &idle));
  assert_true(idle);
  assert_holds(f->device, block, "\3\2\1", 3);
}

DEVICE_TEST(a_stream_is_given_out_with_all_earlier_work_in_it) {
  share(new_queue(f->device));
  ol_queue_handle_t queue = new_queue(f->device);
  char *block = block_of(f->device, 0, 2);
  struct gate *gate = hold_queue(queue);
  await_gate(gate);
  fill_bytes(queue, block, 1, 2);
  void *stream = NULL;
  ol_queue_handle_t wrapped = NULL;
  assert_ok(olGetQueueNative(queue, &stream));
  assert_ok(olCreateQueueFromNative(f->device, stream, &wrapped));
  fill_bytes(wrapped, block, 2, 1);
  open_gate_after(gate, 10);
  assert_ok(olSyncQueue(wrapped));
  assert_true(gate_is_open(gate));
  assert_ok(olDestroyQueue(wrapped));
  assert_holds(f->device, block, "\2\1", 2);
}

/* A driver may keep every call waiting while a release waits for the device. */
DEVICE_TEST(a_release_in_the_background_stays_clear_of_a_blocked_shared_stream) {
  ol_queue_handle_t shared = new_queue(f->device);
  char *memory = test_buffer(SIZE);
  assert_ok(
      olMemRegister(f->device, memory, SIZE, OL_MEMORY_REGISTER_FLAG_LOCK_MEMORY, &(void *){0}));
  struct gate *first = hold_queue(new_queue(f->device));
  assert_ok(olMemUnregister(f->device, memory, OL_MEMORY_REGISTER_FLAG_UNLOCK_MEMORY));
  sleep_ms(20);
  struct gate *second = hold_queue(share(shared));
  open_gate(first);
  sleep_ms(50);
  new_queue(f->device);
  assert_false(gate_is_open(second));
  open_gate(second);
  assert_ok(olSyncDevice(f->device));
}

DEVICE_TEST(a_device_sync_completes_an_event_behind_a_host_function) {
  ol_queue_handle_t queue = new_queue(f->device);
  ol_event_handle_t event = NULL;
  bool complete = false;
  assert_ok(olLaunchHostFunction(queue, nap, NULL));
  assert_ok(olCreateEvent(queue, OL_EVENT_FLAGS_NONE, &event));
  assert_ok(olSyncDevice(f->device));
  assert_ok(olGetEventInfo(event, OL_EVENT_INFO_IS_COMPLETE, sizeof complete, &complete));
  assert_ok(olDestroyEvent(event));
  assert_true(complete);
}
