#include "support/fixture.h"
#include "support/host_functions.h"
#include "support/programs.h"

#define LOCK OL_MEMORY_REGISTER_FLAG_LOCK_MEMORY
#define UNLOCK OL_MEMORY_REGISTER_FLAG_UNLOCK_MEMORY

static const size_t sizes[] = {100, 300 * KIB, 5 * MIB};

/* Not the fixture's, since the reset destroys it. */
static ol_queue_handle_t create_queue(ol_device_handle_t device) {
  ol_queue_handle_t queue = NULL;
  assert_ok(olCreateQueue(device, &queue));
  return queue;
}

static ol_event_handle_t record(ol_queue_handle_t queue) {
  ol_event_handle_t event = NULL;
  assert_ok(olCreateEvent(queue, OL_EVENT_FLAGS_NONE, &event));
  return event;
}

static void assert_works(ol_device_handle_t device) {
  ol_queue_handle_t queue = create_queue(device);
  FOR_EACH_KIND(kind) {
    void *block = NULL;
    assert_ok(olMemAllocAsync(queue, kind, 300 * KIB, 0, &block));
    fill_bytes(queue, block, 7, 300 * KIB);
    assert_ok(olSyncQueue(queue));
    assert_filled(device, block, 7, 300 * KIB);
    assert_ok(olMemFreeAsync(queue, block));
  }
  assert_ok(olDestroyQueue(queue));
  assert_ok(olSyncDevice(device));
}

static ol_device_handle_t other_device(const struct fixture *f) {
  if (!f->peer && f->device == f->host)
    skip_because("there is one device");
  return f->peer ? f->peer : f->host;
}

DEVICE_TEST(it_ends_every_block_and_gives_all_memory_back) {
  ol_queue_handle_t queue = create_queue(f->device);
  void *blocks[OL_ALLOC_TYPE_LAST][COUNT_OF(sizes)];
  FOR_EACH_KIND(kind) {
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
      blocks[kind][i] = must_alloc(f->device, kind, sizes[i]);
      void *pending = must_alloc(f->device, kind, sizes[i]);
      fill_bytes(queue, pending, 1, sizes[i]);
      assert_ok(olMemFreeAsync(queue, pending));
    }
  }
  assert_ok(olResetDevice(f->device));
  FOR_EACH_KIND(kind) {
    ol_mem_stats_t stats = stats_of(f->device, kind);
    assert_int_equal(stats.LiveBlocks + stats.LiveBytes + stats.ReservedBytes, 0);
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
      assert_non_null(olMemFree(blocks[kind][i]));
  }
  assert_works(f->device);
}

DEVICE_TEST(it_waits_for_the_work_of_live_and_destroyed_queues) {
  atomic_bool ran[2] = {false, false};
  for (int i = 0; i < 2; i++) {
    ol_queue_handle_t queue = create_queue(f->device);
    struct gate *gate = hold_queue(queue);
    fill_bytes(queue, must_alloc(f->device, DEVICE, MIB), 1, MIB);
    assert_ok(olLaunchHostFunction(queue, set_flag, &ran[i]));
    record(queue);
    if (i)
      assert_ok(olDestroyQueue(queue));
    open_gate_after(gate, 20);
  }
  assert_ok(olResetDevice(f->device));
  assert_true(ran[0] && ran[1]);
}

DEVICE_TEST(it_ends_programs_and_registrations_and_keeps_limits) {
  char *memory = test_buffer(100);
  void *pinned = NULL;
  assert_ok(olMemRegister(f->device, memory, 100, LOCK, &pinned));
  assert_ok(olMemSetLimit(f->device, DEVICE, 8 * MIB));
  ol_program_handle_t program = must_load(f->device, suite_image(f));
  assert_ok(olResetDevice(f->device));
  assert_error(olDestroyProgram(program), OL_ERRC_INVALID_ARGUMENT);
  assert_error(olMemUnregister(f->device, memory, UNLOCK), OL_ERRC_INVALID_ARGUMENT);
  assert_error(olMemAlloc(f->device, DEVICE, 9 * MIB, &pinned), OL_ERRC_OUT_OF_RESOURCES);
  assert_ok(olMemRegister(f->device, memory, 100, LOCK, &pinned));
  assert_ok(olMemUnregister(f->device, memory, UNLOCK));
}

DEVICE_TEST(another_device_keeps_its_blocks_events_and_pending_work) {
  ol_device_handle_t other = other_device(f);
  ol_queue_handle_t queue = new_queue(other);
  void *block = must_alloc(other, DEVICE, MIB);
  struct gate *gate = hold_queue(queue);
  fill_bytes(queue, block, 3, MIB);
  ol_event_handle_t event = record(queue);
  record(create_queue(f->device));
  must_alloc(f->device, DEVICE, MIB);
  assert_ok(olResetDevice(f->device));
  assert_false(gate_is_open(gate));
  open_gate(gate);
  assert_ok(olSyncEvent(event));
  assert_filled(other, block, 3, MIB);
  assert_ok(olDestroyEvent(event));
  assert_ok(olMemFree(block));
}

DEVICE_TEST(it_waits_for_another_device_that_reads_its_memory) {
  ol_device_handle_t other = other_device(f);
  ol_queue_handle_t queue = new_queue(other);
  void *copy = must_alloc(other, DEVICE, MIB);
  FOR_EACH_KIND(kind) {
    void *block = must_alloc(f->device, kind, MIB);
    fill_bytes(NULL, block, (uint8_t)(kind + 1), MIB);
    struct gate *gate = hold_queue(queue);
    assert_ok(olMemcpy(queue, copy, other, block, f->device, MIB));
    open_gate_after(gate, 20);
    assert_ok(olResetDevice(f->device));
    assert_filled(other, copy, (uint8_t)(kind + 1), MIB);
  }
  assert_ok(olMemFree(copy));
}

DEVICE_TEST(it_waits_for_another_device_that_waits_for_its_event) {
  ol_queue_handle_t queue = new_queue(other_device(f));
  ol_event_handle_t event = record(create_queue(f->device));
  struct gate *gate = hold_queue(queue);
  assert_ok(olWaitEvents(queue, &event, 1));
  open_gate_after(gate, 20);
  assert_ok(olResetDevice(f->device));
  assert_true(gate_is_open(gate));
  assert_works(f->device);
}

DEVICE_TEST(a_peer_keeps_a_range_that_both_had_registered) {
  if (!f->peer)
    skip_because("the platform has one device");
  char *memory = (char *)random_buffer(MIB, 0);
  void *pinned = NULL;
  assert_ok(olMemRegister(f->device, memory, MIB, LOCK, &pinned));
  assert_ok(olMemRegister(f->peer, memory, MIB, LOCK, &pinned));
  assert_ok(olResetDevice(f->device));
  void *block = must_alloc(f->peer, DEVICE, MIB);
  write_bytes(f->peer, block, pinned, MIB);
  assert_holds(f->peer, block, memory, MIB);
  assert_ok(olMemUnregister(f->peer, memory, UNLOCK));
  assert_ok(olMemFree(block));
}

DEVICE_TEST(a_borrowed_stream_is_forgotten) {
  void *stream = NULL;
  ol_queue_handle_t borrowed = NULL;
  for (int round = 0; round < 3; round++) {
    ol_result_t result = olGetQueueNative(create_queue(f->device), &stream);
    if (!result)
      result = olBorrowQueue(f->device, stream, &borrowed);
    if (result && result->Code == OL_ERRC_UNSUPPORTED)
      skip_because("%s", result->Details);
    assert_ok(result);
    void *block = NULL;
    assert_ok(olMemAllocAsync(borrowed, DEVICE, MIB, 0, &block));
    fill_bytes(borrowed, block, 1, MIB);
    assert_ok(olMemFreeAsync(borrowed, block));
    assert_ok(olResetDevice(f->device));
    assert_int_equal(stats_of(f->device, DEVICE).ReservedBytes, 0);
  }
}

struct neighbours {
  ol_device_handle_t reset;
  ol_device_handle_t other;
  atomic_bool is_over;
};

static void reset_or_carry_on(unsigned index, void *shared) {
  struct neighbours *pair = shared;
  while (index > 0 && !pair->is_over)
    assert_works(pair->other);
  for (int i = 0; index == 0 && i < 5; i++) {
    pair->is_over = i == 4;
    ol_queue_handle_t queue = create_queue(pair->reset);
    fill_bytes(queue, must_alloc(pair->reset, DEVICE, MIB), 1, MIB);
    assert_ok(olDestroyQueue(queue));
    assert_ok(olResetDevice(pair->reset));
  }
}

DEVICE_TEST(threads_carry_on_with_another_device) {
  run_threads(3, reset_or_carry_on, &(struct neighbours){f->device, other_device(f), false});
  assert_works(f->device);
}

DEVICE_TEST(a_null_device_is_refused) {
  assert_error(olResetDevice(NULL), OL_ERRC_INVALID_NULL_HANDLE);
}
