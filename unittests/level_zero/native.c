/* Immediate command lists that the caller appends to as well. */
#include "setup.h"

#include "support/blocks.h"

static ze_command_list_handle_t list_of(ol_queue_handle_t queue) {
  void *native = NULL;
  assert_ok(olGetQueueNative(queue, &native));
  return native;
}

static ze_command_list_handle_t new_list(ze_context_handle_t context, uint32_t device) {
  ze_command_queue_desc_t description = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                         .ordinal = SOFT_ZE_COMPUTE_GROUP};
  ze_command_list_handle_t list;
  assert_ze(zeCommandListCreateImmediate(context, native_device(device), &description, &list));
  assert_ze(zeCommandListReset(list));
  return list;
}

static void fill_natively(ze_command_list_handle_t list, void *block, uint8_t value, size_t size) {
  assert_ze(zeCommandListAppendMemoryFill(list, block, &value, 1, size, NULL, 0, NULL));
}

/* Each fill is shorter than the one before, so the bytes show the order in which they ran. */
static void check_interleaving(ol_device_handle_t device, ol_queue_handle_t queue) {
  char *block = must_alloc(device, OL_ALLOC_TYPE_DEVICE, 4);
  struct gate *gate = hold_queue(queue);
  fill_bytes(queue, block, 'a', 4);
  fill_natively(list_of(queue), block, 'b', 3);
  fill_bytes(queue, block, 'c', 2);
  fill_natively(list_of(queue), block, 'd', 1);
  open_gate(gate);
  assert_ok(olSyncQueue(queue));
  assert_holds(device, block, "dcba", 4);
  assert_ok(olMemFree(block));
}

TEST(the_callers_commands_keep_their_place_in_our_list) {
  driver_setup();
  const struct fixture *f = fixture_open();
  check_interleaving(f->device, new_queue(f->device));
}

TEST(our_commands_keep_their_place_in_the_callers_list) {
  driver_setup();
  const struct fixture *f = fixture_open();
  ze_command_list_handle_t list = new_list(olmem_context(), 0);
  ol_queue_handle_t queue;
  assert_ok(olCreateQueueFromNative(f->device, list, &queue));
  assert_ptr_equal(list_of(queue), list);
  check_interleaving(f->device, queue);
  assert_ok(olDestroyQueue(queue));
  assert_ok(olSyncDevice(f->device));
  assert_ze(zeCommandListDestroy(list));
}

TEST(a_free_respects_the_callers_commands) {
  driver_setup();
  const struct fixture *f = fixture_open();
  ol_queue_handle_t queue = new_queue(f->device);
  ze_command_list_handle_t list = list_of(queue);
  void *block = must_alloc(f->device, OL_ALLOC_TYPE_DEVICE, 8 * MIB);
  struct gate *gate = hold_queue(queue);
  fill_natively(list, block, 1, 8 * MIB);
  assert_ok(olMemFree(block));
  void *next = must_alloc(f->device, OL_ALLOC_TYPE_DEVICE, 8 * MIB);
  fill_bytes(NULL, next, 2, 8 * MIB);
  open_gate(gate);
  assert_ok(olSyncQueue(queue));
  assert_filled(f->device, next, 2, 8 * MIB);
  assert_ok(olMemFree(next));
}

TEST(a_device_sync_covers_lists_that_olmem_does_not_know) {
  if (!loader_has("zeDeviceSynchronize"))
    skip_because("this loader cannot wait for a device; that takes API 1.14");
  driver_setup()->api_minor = 14;
  const struct fixture *f = fixture_open();
  ze_command_list_handle_t list = new_list(olmem_context(), 0);
  char *block = must_alloc(f->device, OL_ALLOC_TYPE_HOST, 64 * MIB);
  fill_natively(list, block, 1, 64 * MIB);
  assert_ok(olSyncDevice(f->device));
  assert_int_equal(block[64 * MIB - 1], 1);
  assert_ze(zeCommandListDestroy(list));
  assert_ok(olMemFree(block));
}

/* Here the device cannot be waited for, and that must not pass for the list's being idle. */
TEST(a_device_sync_waits_for_a_wrapped_list_on_an_old_driver) {
  driver_setup();
  const struct fixture *f = fixture_open();
  ol_queue_handle_t queue = new_queue(f->device);
  char *block = must_alloc(f->device, OL_ALLOC_TYPE_HOST, 1);
  *block = 0;
  struct gate *gate = hold_queue(queue);
  fill_natively(list_of(queue), block, 1, 1);
  open_gate_after(gate, 20);
  assert_ok(olSyncDevice(f->device));
  assert_int_equal(*block, 1);
  assert_ok(olMemFree(block));
}

/* The driver refuses a stale handle, and tends to give a new list an old one's. */
TEST(borrowed_lists_come_and_go) {
  if (!loader_has("zeDeviceSynchronize"))
    skip_because("this loader cannot wait for a device; that takes API 1.14");
  driver_setup()->api_minor = 14;
  const struct fixture *f = fixture_open();
  for (uint8_t round = 0; round < 8; round++) {
    ol_device_handle_t device = round % 2 ? f->peer : f->device;
    ze_command_list_handle_t list = new_list(olmem_context(), round % 2);
    ol_queue_handle_t queue;
    assert_ok(olBorrowQueue(device, list, &queue));
    void *freed = must_alloc_async(queue, OL_ALLOC_TYPE_DEVICE, 8 * MIB);
    void *kept = must_alloc_async(queue, OL_ALLOC_TYPE_DEVICE, 8 * MIB);
    fill_natively(list, freed, round, 8 * MIB);
    assert_ok(olMemcpy(queue, kept, device, freed, device, 8 * MIB));
    assert_ok(olSyncQueue(queue));
    assert_ok(olMemFreeAsync(queue, freed));
    assert_ok(olSyncDevice(device));
    assert_ze(zeCommandListDestroy(list));
    assert_filled(device, kept, round, 8 * MIB);
    assert_ok(olMemFree(kept));
    assert_ok(olMemTrim(device, OL_ALLOC_TYPE_DEVICE, 0));
    assert_int_equal(stats_of(device, OL_ALLOC_TYPE_DEVICE).ReservedBytes, 0);
  }
}

static void record_events(unsigned index, void *queues) {
  for (int i = 0; i < 50; i++) {
    ol_event_handle_t event;
    assert_ok(olCreateEvent(((ol_queue_handle_t *)queues)[index], OL_EVENT_FLAGS_NONE, &event));
    assert_ok(olDestroyEvent(event));
  }
}

TEST(queues_on_one_list_take_turns) {
  driver_setup()->slow_appends = true;
  const struct fixture *f = fixture_open();
  ol_queue_handle_t queues[2] = {new_queue(f->device)};
  assert_ok(olCreateQueueFromNative(f->device, list_of(queues[0]), &queues[1]));
  run_threads(2, record_events, queues);
  assert_ok(olDestroyQueue(queues[1]));
}

TEST(refuses_lists_that_it_cannot_use) {
  driver_setup()->api_minor = 9;
  const struct fixture *f = fixture_open();
  ol_queue_handle_t queue;
  assert_contains(
      assert_error(olCreateQueueFromNative(f->device, NULL, &queue), OL_ERRC_INVALID_ARGUMENT),
      "null");
  ze_command_list_handle_t peers = list_of(new_queue(f->peer));
  assert_contains(
      assert_error(olCreateQueueFromNative(f->device, peers, &queue), OL_ERRC_INVALID_ARGUMENT),
      "another device");
  assert_contains(assert_error(olBorrowQueue(f->peer, peers, &queue), OL_ERRC_UNSUPPORTED), "1.14");
}

TEST(refuses_a_list_of_another_context) {
  if (!loader_has("zeCommandListGetContextHandle"))
    skip_because("this loader cannot ask a list for its context; that takes API 1.9");
  driver_setup()->api_minor = 9;
  const struct fixture *f = fixture_open();
  ze_context_handle_t context;
  ze_context_desc_t description = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
  assert_ze(zeContextCreate(native_driver(), &description, &context));
  ze_command_list_handle_t list = new_list(context, 0);
  ol_queue_handle_t queue;
  assert_contains(
      assert_error(olCreateQueueFromNative(f->device, list, &queue), OL_ERRC_INVALID_ARGUMENT),
      "another context");
  assert_ze(zeCommandListDestroy(list));
  assert_ze(zeContextDestroy(context));
}

/* The copy leaves its backlog and blocks in the driver, until both of the other holds are over. */
TEST(a_blocked_append_does_not_keep_host_functions_from_ending) {
  driver_setup()->api_minor = 14;
  const struct fixture *f = fixture_open();
  ol_queue_handle_t exposed = new_queue(f->device);
  ol_queue_handle_t copying = new_queue(f->device);
  list_of(exposed);
  char *block = must_alloc(f->device, OL_ALLOC_TYPE_DEVICE, 1);
  struct gate *first = hold_queue(exposed);
  struct gate *second = hold_queue(exposed);
  fill_bytes(exposed, block, 7, 1);
  ol_event_handle_t filled = new_event(exposed, OL_EVENT_FLAGS_NONE);

  struct gate *backlog = hold_queue(copying);
  char byte = 0;
  assert_ok(olWaitEvents(copying, &filled, 1));
  assert_ok(olMemcpy(copying, &byte, f->host, block, f->device, 1));
  open_gate(backlog);
  sleep_ms(50);
  open_gate(first);
  open_gate(second);
  assert_ok(olSyncQueue(copying));
  assert_int_equal(byte, 7);
  assert_ok(olMemFree(block));
}
