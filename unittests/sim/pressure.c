/* Pending frees are bounded, unless their queue is stalled. */
#include "simulator.h"

#include <unistd.h>

/* The stream runs only while someone waits for it, so the CPU is as far ahead as it is let. */
static void run_ahead(const struct fixture *f, ol_alloc_type_t kind, size_t size, unsigned turns) {
  struct lazy_queue lazy = new_lazy_queue(f->device);
  for (unsigned turn = 0; turn < turns; turn++) {
    void *block = must_alloc(f->device, kind, size);
    fill_bytes(lazy.queue, block, 1, 1);
    assert_ok(olMemFree(block));
  }
}

BACKING_TEST(a_cpu_that_runs_ahead_waits_for_its_oldest_free) {
  const struct fixture *f = sim_open();
  run_ahead(f, DEVICE, GIB, 40);
  assert_in_range(stats_of(f->device, DEVICE).PeakReservedBytes, GIB, 4 * GIB);
}

TEST(so_it_does_in_checking_mode) {
  test_setenv("OLMEM_CHECK", "1");
  const struct fixture *f = sim_open();
  run_ahead(f, DEVICE, 64 * MIB, 40);
  assert_in_range(stats_of(f->device, DEVICE).PeakReservedBytes, 0, GIB);
}

BACKING_TEST(a_producer_waits_for_its_consumer) {
  const struct fixture *f = sim_open();
  struct lazy_queue producer = new_lazy_queue(f->device);
  struct lazy_queue consumer = new_lazy_queue(f->device);
  for (unsigned turn = 0; turn < 200; turn++) {
    void *block = must_alloc_async(producer.queue, DEVICE, 16 * MIB);
    fill_bytes(consumer.queue, block, 1, 1);
    assert_ok(olMemFreeAsync(consumer.queue, block));
  }
  assert_in_range(stats_of(f->device, DEVICE).PeakReservedBytes, 0, 256 * MIB);
}

BACKING_TEST(a_stalled_queue_makes_the_pool_grow_and_is_waited_for_once) {
  enum { TURNS = 40 };
  const struct fixture *f = sim_open();
  ol_queue_handle_t queue = new_queue(f->device);
  hold_queue(queue);
  double start = seconds_now();
  for (unsigned turn = 0; turn < TURNS; turn++)
    assert_ok(olMemFree(must_alloc(f->device, DEVICE, 256 * MIB)));
  assert_true(stats_of(f->device, DEVICE).ReservedBytes >= 256 * MIB * TURNS);
  /* A wait for each would take a second each. */
  assert_true(seconds_now() - start < TURNS / 2.0);
}

struct stalled_host {
  const struct fixture *fixture;
  struct gate *gate;
  size_t memory;
};

static void allocate_or_open(unsigned index, void *shared) {
  const struct stalled_host *host = shared;
  ol_device_handle_t device = host->fixture->device;
  if (index == 0) {
    for (unsigned turn = 0; turn < 32; turn++)
      assert_ok(olMemFree(must_alloc(device, OL_ALLOC_TYPE_HOST, host->memory / 32)));
    return;
  }
  while (stats_of(device, OL_ALLOC_TYPE_HOST).ReservedBytes < host->memory / 4)
    sleep_ms(10);
  sleep_ms(2000);
  open_gate(host->gate);
}

TEST(host_memory_waits_even_for_a_stalled_queue) {
  struct stalled_host host = {.fixture = sim_open()};
  host.memory = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
  host.gate = hold_queue(new_queue(host.fixture->device));
  run_threads(2, allocate_or_open, &host);
  assert_in_range(stats_of(host.fixture->device, OL_ALLOC_TYPE_HOST).PeakReservedBytes, 0,
                  host.memory / 3);
}

TEST(an_unpooled_block_goes_back_without_another_call) {
  test_setenv("OLMEM_POOL_THRESHOLD", "1M");
  const struct fixture *f = sim_open();
  ol_queue_handle_t queue = new_queue(f->device);
  struct gate *gate = hold_queue(queue);
  assert_ok(olMemFree(must_alloc(f->device, DEVICE, 16 * MIB)));
  assert_int_equal(stats_of(f->device, DEVICE).ReservedBytes, 16 * MIB);
  open_gate(gate);
  await_reserved_at_most(f->device, 0);
}

/* A wait would never end, since this thread holds the queue. */
static void expect_refusal_behind_a_held_queue(const struct fixture *f) {
  ol_queue_handle_t queue = new_queue(f->device);
  void *live = must_alloc(f->device, DEVICE, 400 * MIB);
  hold_queue(queue);
  assert_ok(olMemFreeAsync(queue, must_alloc_async(queue, DEVICE, 256)));
  void *block = NULL;
  assert_error(olMemAlloc(f->device, DEVICE, 400 * MIB, &block), OL_ERRC_OUT_OF_RESOURCES);
  assert_ok(olMemFree(live));
}

BACKING_TEST(what_cannot_fit_under_the_limit_fails_at_once) {
  test_setenv("OLMEM_LIMIT", "512M");
  expect_refusal_behind_a_held_queue(sim_open());
}

BACKING_TEST(what_cannot_fit_beside_another_pool_fails_at_once) {
  test_setenv("OLMEM_SIM_MEMORY", "1G");
  const struct fixture *f = sim_open();
  ol_mem_pool_handle_t pool = NULL;
  void *neighbour = NULL;
  assert_ok(olCreateMemPool(
      f->device, &(ol_mem_pool_desc_t){sizeof(ol_mem_pool_desc_t), DEVICE, 0, 0}, &pool));
  assert_ok(olMemPoolAlloc(pool, NULL, 400 * MIB, 0, &neighbour));
  expect_refusal_behind_a_held_queue(f);
  assert_ok(olMemFree(neighbour));
  assert_ok(olDestroyMemPool(pool));
}

static uint64_t count_queue_waits_when_full(void) {
  test_setenv("OLMEM_LIMIT", "64M");
  const struct fixture *f = sim_open();
  struct lazy_queue first = new_lazy_queue(f->device);
  struct lazy_queue second = new_lazy_queue(f->device);
  void *block = must_alloc_async(first.queue, DEVICE, 64 * MIB);
  fill_bytes(first.queue, block, 1, 1);
  assert_ok(olMemFreeAsync(first.queue, block));
  assert_ok(olMemFreeAsync(second.queue, must_alloc_async(second.queue, DEVICE, 64 * MIB)));
  return sim->CountCalls(OL_SIM_ENTRY(WaitEvent));
}

TEST(a_full_pool_makes_one_queue_wait_for_another) {
  assert_int_equal(count_queue_waits_when_full(), 1);
}

TEST(unless_that_is_turned_off) {
  test_setenv("OLMEM_QUEUE_WAITS", "0");
  assert_int_equal(count_queue_waits_when_full(), 0);
}
