/* A device that runs out, and a driver that refuses. */
#include "simulator.h"

#define BUDGET (512 * MIB)
#define PART (64 * MIB)

enum { PARTS = BUDGET / PART };

/* The device itself is small, so it is the driver that says no, and not a limit. */
static const struct fixture *open_small_device(void) {
  test_setenv("OLMEM_SIM_MEMORY", "512M");
  return sim_open();
}

static size_t fill_device(ol_device_handle_t device, size_t size, void **blocks, size_t capacity) {
  size_t count = 0;
  while (count < capacity && olMemAlloc(device, DEVICE, size, &blocks[count]) == OL_SUCCESS)
    count++;
  assert_in_range(count, capacity * 9 / 10, capacity);
  return count;
}

BACKING_TEST(a_full_device_waits_for_a_pending_block_that_fits) {
  const struct fixture *f = open_small_device();
  struct lazy_queue lazy = new_lazy_queue(f->device);
  void *blocks[BUDGET / MIB];
  size_t count = fill_device(f->device, MIB, blocks, COUNT_OF(blocks));
  for (size_t i = 1; i <= 2; i++) {
    fill_bytes(lazy.queue, blocks[i], 1, 1);
    assert_ok(i == 1 ? olMemFreeAsync(lazy.queue, blocks[i]) : olMemFree(blocks[i]));
    assert_true(is_busy(lazy.stream));
    blocks[i] = must_alloc(f->device, DEVICE, MIB);
    assert_false(is_busy(lazy.stream));
  }
  free_all((struct block_list){blocks, count});
}

/* Each hole is a whole chunk or a whole segment, so either backing can put them together. */
BACKING_TEST(scattered_holes_serve_a_large_request) {
  const struct fixture *f = open_small_device();
  void *blocks[PARTS];
  assert_int_equal(fill_device(f->device, PART, blocks, PARTS), PARTS);
  for (size_t i = 0; i < PARTS; i += 2) {
    assert_ok(olMemFree(blocks[i]));
    blocks[i] = NULL;
    fill_bytes(NULL, blocks[i + 1], (uint8_t)(i + 1), KIB);
  }
  blocks[0] = must_alloc(f->device, DEVICE, BUDGET / 2);
  for (size_t i = 1; i < PARTS; i += 2) {
    assert_false(share_memory(blocks[0], BUDGET / 2, blocks[i], PART));
    assert_filled(f->device, blocks[i], (uint8_t)i, KIB);
  }
  free_all((struct block_list){blocks, PARTS});
}

BACKING_TEST(holes_that_cannot_be_joined_give_an_error_with_figures) {
  const struct fixture *f = open_small_device();
  void *blocks[BUDGET / (MIB / 2)];
  size_t count = fill_device(f->device, MIB / 2, blocks, COUNT_OF(blocks));
  for (size_t i = 0; i < count; i += 2) {
    assert_ok(olMemFree(blocks[i]));
    blocks[i] = NULL;
  }
  void *untouched = blocks;
  const char *details =
      assert_error(olMemAlloc(f->device, DEVICE, 200 * MIB, &untouched), OL_ERRC_OUT_OF_RESOURCES);
  assert_ptr_equal(untouched, blocks);
  static const char *const figures[] = {"live", "reserved", "limit", "largest"};
  for (size_t i = 0; i < COUNT_OF(figures); i++)
    assert_contains(details, figures[i]);
  free_all((struct block_list){blocks, count});
}

BACKING_TEST(idle_small_blocks_make_room_for_a_large_one) {
  const struct fixture *f = open_small_device();
  size_t capacity = BUDGET / (16 * KIB);
  void **blocks = (void **)test_buffer(capacity * sizeof *blocks);
  free_all((struct block_list){blocks, fill_device(f->device, 16 * KIB, blocks, capacity)});
  assert_ok(olMemFree(must_alloc(f->device, DEVICE, BUDGET)));
}

BACKING_TEST(a_request_beyond_the_capacity_fails_at_once) {
  const struct fixture *f = open_small_device();
  struct lazy_queue lazy = new_lazy_queue(f->device);
  void *block = must_alloc_async(lazy.queue, DEVICE, PART);
  fill_bytes(lazy.queue, block, 1, 1);
  assert_ok(olMemFreeAsync(lazy.queue, block));
  uint64_t calls = sim->CountCalls(OL_SIM_ANY_ENTRY);
  assert_error(olMemAlloc(f->device, DEVICE, BUDGET + 1, &block), OL_ERRC_OUT_OF_RESOURCES);
  assert_int_equal(sim->CountCalls(OL_SIM_ANY_ENTRY), calls);
}

BACKING_TEST(frees_succeed_when_the_driver_refuses_everything) {
  const struct fixture *f = sim_open();
  struct lazy_queue lazy = new_lazy_queue(f->device);
  struct random random = random_start(0);
  void *blocks[600];
  for (size_t i = 0; i < COUNT_OF(blocks); i++)
    blocks[i] = must_alloc(f->device, DEVICE, 1 + random_below(&random, (size_t)64 << i % 21));
  sim->Fail(OL_SIM_ANY_ENTRY, 1, true, OL_ERRC_OUT_OF_RESOURCES);
  free_all((struct block_list){blocks, 200});

  stop_failing();
  fill_bytes(lazy.queue, blocks[200], 1, 1);
  sim->Fail(OL_SIM_ANY_ENTRY, 1, true, OL_ERRC_OUT_OF_RESOURCES);
  free_all((struct block_list){blocks + 200, 200});
  for (size_t i = 400; i < COUNT_OF(blocks); i++)
    assert_ok(olMemFreeAsync(lazy.queue, blocks[i]));
}

BACKING_TEST(a_repeated_pair_calls_no_driver) {
  const struct fixture *f = sim_open();
  uint64_t calls = 0;
  for (int pass = 0; pass < 1000; pass++) {
    void *pair[] = {must_alloc(f->device, DEVICE, 1032), must_alloc(f->device, DEVICE, 1032)};
    free_all((struct block_list){pair, COUNT_OF(pair)});
    if (pass == 0)
      calls = sim->CountCalls(OL_SIM_ANY_ENTRY);
  }
  assert_int_equal(sim->CountCalls(OL_SIM_ANY_ENTRY), calls);
}

/* Gives false once the request makes fewer than `nth` calls. */
static bool fail_during_large_request(uint64_t nth, bool is_lasting, ol_errc_t code) {
  const struct fixture *f = sim_open();
  void *blocks[4];
  for (size_t i = 0; i < COUNT_OF(blocks); i++)
    blocks[i] = must_alloc(f->device, DEVICE, PART);
  fill_bytes(NULL, blocks[1], 7, KIB);
  assert_ok(olMemFree(blocks[0]));
  assert_ok(olMemFree(blocks[2]));
  blocks[0] = blocks[2] = NULL;

  sim->Fail(OL_SIM_ANY_ENTRY, nth, is_lasting, code);
  ol_result_t result = olMemAlloc(f->device, DEVICE, 3 * PART, &blocks[0]);
  stop_failing();
  bool was_reached = counts_of(sim).InjectedFailures > 0;
  assert_int_equal(stats_of(f->device, DEVICE).ReservedBytes, counts_of(sim).DeviceBytes);
  if (result) {
    assert_true(was_reached);
    assert_null(blocks[0]);
    assert_int_equal(stats_of(f->device, DEVICE).LiveBytes, 2 * PART);
    blocks[0] = must_alloc(f->device, DEVICE, 3 * PART);
  }
  assert_false(share_memory(blocks[0], 3 * PART, blocks[1], PART));
  assert_false(share_memory(blocks[0], 3 * PART, blocks[3], PART));
  assert_filled(f->device, blocks[1], 7, KIB);
  free_all((struct block_list){blocks, COUNT_OF(blocks)});
  sim_close();
  return was_reached;
}

static void fail_each_call_in_turn(void) {
  for (int variant = 0; variant < 4; variant++) {
    ol_errc_t code = variant & 2 ? OL_ERRC_BACKEND_FAILURE : OL_ERRC_OUT_OF_RESOURCES;
    uint64_t nth = 1;
    while (fail_during_large_request(nth, variant & 1, code))
      nth++;
    assert_true(nth > 1);
  }
}

BACKING_TEST(a_half_finished_request_leaks_nothing) {
  fail_each_call_in_turn();
}

TEST(nor_does_one_that_moves_chunks) {
  test_setenv("OLMEM_SIM_DOUBLE_MAPPING", "0");
  fail_each_call_in_turn();
}

TEST(a_segment_that_the_driver_will_not_take_back_serves_again) {
  const struct fixture *f = sim_open();
  assert_true(sim->Fail(OL_SIM_ENTRY(Release), 1, true, OL_ERRC_BACKEND_FAILURE));
  for (int turn = 0; turn < 5; turn++) {
    assert_ok(olMemFree(must_alloc(f->device, OL_ALLOC_TYPE_HOST, 4 * MIB)));
    assert_non_null(olMemTrim(f->device, OL_ALLOC_TYPE_HOST, 0));
    assert_int_equal(stats_of(f->device, OL_ALLOC_TYPE_HOST).ReservedBytes, 4 * MIB);
  }
  stop_failing();
}
