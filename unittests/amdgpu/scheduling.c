/* Many queues over few engines. A mistake here hangs. These cases also run on hardware. */
#include "busy.h"

/* Several times what a hardware queue and the copy engines take. */
enum { FLOOD = 1500 };

static void await_count(const uint32_t *count, uint32_t value) {
  while (__atomic_load_n(count, __ATOMIC_ACQUIRE) != value)
    sleep_ms(1);
}

DEVICE_TEST(a_full_hardware_queue_stops_no_caller_and_drains_by_itself) {
  struct rig rig = rig_for(f, f->device);
  uint32_t *count = new_output(f->device, sizeof *count);
  ol_queue_handle_t queue = new_queue(f->device);
  uint32_t *flag = occupy(rig, queue);
  for (uint32_t turn = 0; turn < FLOOD; turn++)
    take_turn(rig, queue, count, turn);
  assert_false(is_idle(queue));
  assert_int_equal(*count, 0);
  raise_flag(flag);
  await_count(count, FLOOD);
  assert_ok(olSyncQueue(queue));
}

DEVICE_TEST(work_behind_a_running_kernel_holds_up_no_other_queue) {
  struct rig rig = rig_for(f, f->device);
  uint32_t *count = new_output(f->device, sizeof *count);
  char *pinned = new_output(f->device, 2);
  char *block = must_alloc(f->device, DEVICE, 2);
  ol_queue_handle_t busy = new_queue(f->device);
  ol_queue_handle_t other = new_queue(f->device);
  uint32_t *flag = occupy(rig, busy);
  for (int i = 0; i < FLOOD / 10; i++) {
    fill_bytes(busy, block, 1, 1);
    assert_ok(olMemcpy(busy, pinned, f->host, block, f->device, 1));
  }
  fill_bytes(other, block + 1, 2, 1);
  assert_ok(olMemcpy(other, pinned + 1, f->host, block + 1, f->device, 1));
  take_turn(rig, other, count, 0);
  assert_ok(olSyncQueue(other));
  take_turn(rig, NULL, count, 1);
  assert_filled(f->device, block + 1, 2, 1);
  assert_true(*count == 2 && pinned[0] == 0 && pinned[1] == 2);
  raise_flag(flag);
  assert_ok(olSyncQueue(busy));
  assert_int_equal(pinned[0], 1);
  assert_ok(olMemFree(block));
}

/* Each queue waits for the one before, and the first for a host function. */
DEVICE_TEST(thousands_of_queues_wait_for_a_host_function_that_waits_for_the_gpu) {
  enum { QUEUES = 2000 };
  struct rig rig = rig_for(f, f->device);
  uint32_t *counts = new_output(f->device, 2 * sizeof *counts);
  ol_queue_handle_t *queues = test_buffer(QUEUES * sizeof(void *));
  struct gate *gate = NULL;
  for (uint32_t i = 0; i < QUEUES; i++) {
    assert_ok(olCreateQueue(f->device, &queues[i]));
    if (i == 0)
      gate = hold_queue(queues[i]);
    else
      follow(queues[i], queues[i - 1]);
    take_turn(rig, queues[i], &counts[0], i);
  }
  ol_queue_handle_t other = new_queue(f->device);
  take_turn(rig, other, &counts[1], 0);
  assert_ok(olSyncQueue(other));
  assert_true(counts[0] == 0 && counts[1] == 1);
  open_gate(gate);
  assert_ok(olSyncQueue(queues[QUEUES - 1]));
  assert_int_equal(counts[0], QUEUES);
  for (uint32_t i = 0; i < QUEUES; i++)
    assert_ok(olDestroyQueue(queues[i]));
}

DEVICE_TEST(thousands_of_queues_that_wait_for_one_kernel_all_get_their_turn) {
  enum { QUEUES = 2000 };
  struct rig rig = rig_for(f, f->device);
  uint32_t *counts = new_output(f->device, QUEUES * sizeof *counts);
  uint32_t *block = must_alloc(f->device, DEVICE, QUEUES * sizeof *block);
  ol_queue_handle_t first = new_queue(f->device);
  uint32_t *flag = occupy(rig, first);
  for (uint32_t i = 0; i < QUEUES; i++) {
    ol_queue_handle_t queue = NULL;
    assert_ok(olCreateQueue(f->device, &queue));
    follow(queue, first);
    take_turn(rig, queue, &counts[i], 0);
    assert_ok(olMemcpy(queue, &block[i], f->device, &counts[i], f->host, sizeof *block));
    assert_ok(olDestroyQueue(queue));
  }
  assert_filled(f->host, counts, 0, QUEUES * sizeof *counts);
  raise_flag(flag);
  assert_ok(olSyncDevice(f->device));
  expect_bytes(f->device, block, &(uint32_t){1}, sizeof *block, QUEUES * sizeof *block, __FILE__,
               __LINE__);
  assert_ok(olMemFree(block));
}

enum { RELAY_QUEUES = 6, RELAY_LEGS = 150 };

struct relay {
  struct rig rigs[2];
  uint32_t *counts; /* one for each thread */
};

static void add_one(void *count) {
  ++*(uint32_t *)count;
}

/* One leg adds one to the count. A leg that runs early or late loses that. */
static void run_leg(struct rig rig, ol_queue_handle_t queue, uint32_t *count, uint32_t turn,
                    uint64_t kind) {
  if (kind == 0) {
    assert_ok(olLaunchHostFunction(queue, add_one, count));
    return;
  }
  if (kind == 1) {
    take_turn(rig, queue, count, turn);
    return;
  }
  void *block = NULL;
  assert_ok(
      olMemAllocAsync(queue, kind == 2 ? DEVICE : OL_ALLOC_TYPE_MANAGED, sizeof turn, 0, &block));
  fill_bytes(queue, block, 0xff, sizeof turn);
  assert_ok(olMemcpy(queue, block, rig.device, count, rig.device, sizeof turn));
  assert_ok(olMemPrefetch(queue, 1, (const void **)&block, &(size_t){sizeof turn},
                          OL_MEM_MIGRATION_FLAG_HOST_TO_DEVICE));
  take_turn(rig, queue, block, turn);
  assert_ok(olMemcpy(queue, count, rig.device, block, rig.device, sizeof turn));
  assert_ok(olMemFreeAsync(queue, block));
}

static void run_relay(unsigned index, void *shared) {
  const struct relay *relay = shared;
  struct random random = random_start(index);
  ol_queue_handle_t queues[RELAY_QUEUES];
  for (size_t i = 0; i < RELAY_QUEUES; i++)
    queues[i] = new_queue(relay->rigs[i % 2].device);
  size_t last = 0;
  for (uint32_t turn = 0; turn < RELAY_LEGS; turn++) {
    size_t next = random_below(&random, RELAY_QUEUES);
    follow(queues[next], queues[last]);
    run_leg(relay->rigs[next % 2], queues[next], &relay->counts[index], turn,
            random_below(&random, 4));
    last = next;
    if (random_below(&random, 30) == 0)
      assert_ok(olSyncQueue(queues[random_below(&random, RELAY_QUEUES)]));
  }
  assert_ok(olSyncQueue(queues[last]));
  assert_that(relay->counts[index] == RELAY_LEGS, "%u legs counted", relay->counts[index]);
}

DEVICE_TEST(a_count_survives_a_random_relay_over_engines_queues_and_gpus) {
  enum { THREADS = 3 };
  struct relay relay = {{rig_for(f, f->device), rig_for(f, f->peer ? f->peer : f->device)},
                        new_output(f->device, THREADS * sizeof(uint32_t))};
  run_threads(THREADS, run_relay, &relay);
}

static void sync_or_raise(unsigned index, void *shared) {
  void **pair = shared;
  if (index > 0) {
    assert_ok(olSyncQueue(pair[0]));
    assert_that(__atomic_load_n((uint32_t *)pair[1], __ATOMIC_ACQUIRE), "a sync ended early");
  } else {
    sleep_ms(30);
    raise_flag(pair[1]);
  }
}

DEVICE_TEST(several_threads_wait_for_one_kernel) {
  ol_queue_handle_t queue = new_queue(f->device);
  run_threads(5, sync_or_raise, (void *[]){queue, occupy(rig_for(f, f->device), queue)});
}

DEVICE_TEST(timed_events_measure_a_kernel) {
  enum { PAUSE_MS = 30 };
  struct rig rig = rig_for(f, f->device);
  ol_queue_handle_t queue = new_queue(f->device);
  ol_event_handle_t start = NULL;
  ol_event_handle_t end = NULL;
  assert_ok(olCreateEvent(queue, OL_EVENT_FLAGS_ENABLE_PROFILING, &start));
  assert_ok(olSyncEvent(start));
  uint32_t *flag = occupy(rig, queue);
  assert_ok(olCreateEvent(queue, OL_EVENT_FLAGS_ENABLE_PROFILING, &end));
  float elapsed = 0;
  assert_error(olGetEventElapsedTime(start, end, &elapsed), OL_ERRC_INVALID_EVENT);
  sleep_ms(PAUSE_MS);
  raise_flag(flag);
  assert_ok(olSyncEvent(end));
  assert_ok(olGetEventElapsedTime(start, end, &elapsed));
  assert_that(elapsed >= PAUSE_MS - 1, "%g ms", elapsed);
  assert_ok(olDestroyEvent(start));
  assert_ok(olDestroyEvent(end));
}
