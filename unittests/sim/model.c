/* Random runs against the happens-before model. OLMEM_TEST_SEED repeats a run on one thread. */
#include "model.h"

#include <stdio.h>

enum { ACTIONS = 10000, THREADS = 4, MOST_RESERVED_OVER_LIVE = 3 };

static const struct ledger *assert_holds_with(const struct fixture *f,
                                              struct model_options options) {
  options.actions = ACTIONS;
  const struct ledger *ledger = model_run(f, options);
  assert_that(!ledger->violation[0], "%s", ledger->violation);
  printf("Pending memory was reused after %u uses on the same queue, %u behind an event and %u "
         "behind the manager's wait.\n",
         ledger->ordered_by_queue, ledger->ordered_by_event, ledger->ordered_by_manager);
  return ledger;
}

static void assert_model_holds(unsigned threads) {
  assert_holds_with(sim_open(), (struct model_options){.threads = threads});
}

/* Without a bound on pending frees, one run_ahead alone reserves several times this. */
static void assert_safe_and_bounded(unsigned threads) {
  const struct fixture *f = sim_open();
  const struct ledger *ledger = assert_holds_with(f, (struct model_options){.threads = threads});
  assert_true(ledger->ordered_by_queue > 0 && ledger->streams_destroyed > 0);
  size_t reserved = stats_of(f->device, DEVICE).PeakReservedBytes;
  printf("%zu MiB were reserved for %zu MiB live.\n", reserved / MIB,
         ledger->peak_live_bytes / MIB);
  assert_in_range(reserved, 0, MOST_RESERVED_OVER_LIVE * ledger->peak_live_bytes);
}

BACKING_TEST(one_thread) {
  assert_safe_and_bounded(1);
}

BACKING_TEST(several_threads) {
  assert_safe_and_bounded(THREADS);
}

static void assert_pools_hold(unsigned threads) {
  struct model_options options = {.threads = threads, .makes_pools = true};
  const struct ledger *ledger = assert_holds_with(sim_open(), options);
  printf("%u blocks outlived their pool, and a device was reset %u times.\n",
         ledger->blocks_past_their_pool, ledger->resets);
  assert_true(ledger->blocks_past_their_pool > 0 && ledger->resets > 0);
}

BACKING_TEST(pools_come_and_go) {
  assert_pools_hold(1);
}

BACKING_TEST(pools_come_and_go_on_several_threads) {
  assert_pools_hold(THREADS);
}

static void assert_graphs_hold(struct model_options options) {
  const struct ledger *ledger = assert_holds_with(sim_open(), options);
  printf("Captures reused memory %u times, and graphs were launched %u times.\n",
         ledger->reused_in_capture, ledger->launches);
  assert_true(ledger->reused_in_capture > 0 && ledger->launches > 0);
}

BACKING_TEST(unannounced_captures) {
  assert_graphs_hold((struct model_options){.threads = 1, .captures = UNANNOUNCED});
}

BACKING_TEST(captures_beside_other_threads) {
  assert_graphs_hold((struct model_options){.threads = THREADS, .captures = ANNOUNCED_BY_QUEUE});
}

BACKING_TEST(captures_and_pools_together) {
  assert_graphs_hold((struct model_options){
      .threads = THREADS, .makes_pools = true, .captures = ANNOUNCED_BY_DEVICE});
}

BACKING_TEST(blocks_are_exported_and_imported) {
  const struct fixture *f = sim_open();
  struct model_options options = {
      .threads = THREADS, .makes_pools = true, .shares = true, .captures = ANNOUNCED_BY_DEVICE};
  assert_true(assert_holds_with(f, options)->imports_made > 0);
}

BACKING_TEST(a_small_device_that_reuses_addresses) {
  test_setenv("OLMEM_SIM_MEMORY", "384M");
  test_setenv("OLMEM_SIM_REUSE_ADDRESSES", "1");
  assert_model_holds(THREADS);
}

TEST(chunks_that_cannot_be_mapped_twice) {
  test_setenv("OLMEM_SIM_DOUBLE_MAPPING", "0");
  assert_model_holds(1);
}

TEST(pooling_off) {
  test_setenv("LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD", "0");
  assert_model_holds(THREADS);
}

/* The two runs differ only in whether the manager's fences complete before the work they guard. */
BACKING_TEST(a_broken_fence_is_caught) {
  struct model_options options = {.threads = 1, .actions = ACTIONS / 4, .avoids_events = true};
  assert_string_equal(model_run(sim_open(), options)->violation, "");
  sim_close();

  test_setenv("OLMEM_SIM_EARLY_EVENTS", "1");
  const struct ledger *ledger = model_run(sim_open(), options);
  expect_damage();
  printf("%s\n", ledger->violation);
  assert_contains(ledger->violation, "unordered");
}
