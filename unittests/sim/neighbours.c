/* What a pool leaves to the device's other users, and what it says when nothing is left. */
#include "simulator.h"
#include "support/tasks.h"

#include <stdlib.h>
#include <string.h>

static void burst(ol_device_handle_t device) {
  assert_ok(olMemFree(must_alloc(device, DEVICE, GIB)));
  free_all(alloc_many(device, DEVICE, 4 * KIB, 10000));
}

BACKING_TEST(idle_memory_decays_without_another_call) {
  test_setenv("OLMEM_DECAY", "0.2");
  const struct fixture *f = sim_open();
  void *kept = must_alloc(f->device, DEVICE, 64 * MIB);
  fill_bytes(NULL, kept, 7, KIB);
  burst(f->device);
  await_reserved_at_most(f->device, 72 * MIB);
  assert_filled(f->device, kept, 7, KIB);
  assert_ok(olMemFree(kept));
  await_reserved_at_most(f->device, 0);
}

TEST(what_a_queue_has_freed_decays_too) {
  test_setenv("OLMEM_DECAY", " 0.2 s");
  const struct fixture *f = sim_open();
  void *stream = NULL;
  assert_true(sim->CreateStream(0, &stream));
  ol_queue_handle_t queues[] = {new_queue(f->device), share_stream(f->device, stream, true)};
  for (size_t i = 0; i < COUNT_OF(queues); i++) {
    void *block = must_alloc_async(queues[i], DEVICE, GIB);
    fill_bytes(queues[i], block, 1, 1);
    assert_ok(olMemFreeAsync(queues[i], block));
    await_reserved_at_most(f->device, 0);
  }
}

TEST(a_peak_that_keeps_coming_back_does_not_decay) {
  test_setenv("OLMEM_DECAY", "4");
  const struct fixture *f = sim_open();
  burst(f->device);
  burst(f->device);
  uint64_t releases = sim->CountCalls(OL_SIM_ENTRY(DestroyChunk));
  for (double start = seconds_now(); seconds_now() - start < 6; sleep_ms(100))
    burst(f->device);
  assert_int_equal(sim->CountCalls(OL_SIM_ENTRY(DestroyChunk)), releases);
}

TEST(looking_at_the_free_memory_now_and_then_is_no_driver_call_of_the_pool) {
  const struct fixture *f = sim_open();
  assert_ok(olMemFree(must_alloc(f->device, DEVICE, GIB)));
  uint64_t calls = stats_of(f->device, DEVICE).DriverCalls;
  for (uint64_t looks = sim->CountCalls(OL_SIM_ENTRY(GetMemoryInfo));
       sim->CountCalls(OL_SIM_ENTRY(GetMemoryInfo)) == looks;)
    sleep_ms(20);
  assert_int_equal(stats_of(f->device, DEVICE).DriverCalls, calls);
}

TEST(no_decay_means_no_thread) {
  test_setenv("OLMEM_DECAY", "0");
  burst(sim_open()->device);
  assert_int_equal(count_threads("olmem-upkeep"), 0);
}

TEST(a_decay_that_is_no_time_is_refused) {
  test_setenv("OLMEM_DECAY", "soon");
  assert_error(olInit(NULL), OL_ERRC_INVALID_VALUE);
}

TEST(decay_leaves_alone_a_capture_that_nobody_has_seen) {
  test_setenv("OLMEM_DECAY", "0.05");
  const struct fixture *f = sim_open();
  for (int is_borrowed = 0; is_borrowed < 2; is_borrowed++) {
    void *stream = new_lazy_stream();
    ol_queue_handle_t queue = share_stream(f->device, stream, is_borrowed);
    void *blocks[] = {must_alloc_async(queue, DEVICE, GIB), must_alloc_async(queue, DEVICE, 256)};
    assert_ok(olMemFreeAsync(queue, blocks[0]));
    assert_ok(olMemFreeAsync(queue, blocks[1]));
    assert_true(sim->BeginCapture(stream));
    sleep_ms(300);
    assert_true(sim->EndCapture(stream));
    assert_ok(olDestroyQueue(queue));
  }
}

BACKING_TEST(a_pool_that_has_filled_the_device_leaves_headroom_once_it_can) {
  enum { CAPACITY = 2048, HEADROOM = CAPACITY / 32 };
  test_setenv("OLMEM_SIM_MEMORY", "2G");
  test_setenv("OLMEM_DECAY", "0");
  const struct fixture *f = sim_open();
  void *blocks[CAPACITY / 32];
  for (size_t i = 0; i < COUNT_OF(blocks); i++)
    blocks[i] = must_alloc(f->device, DEVICE, 32 * MIB);
  free_all((struct block_list){blocks, COUNT_OF(blocks) / 2});
  assert_in_range(counts_of(sim).DeviceBytes / MIB, CAPACITY - 2 * HEADROOM, CAPACITY - HEADROOM);
  /* With room again, the fast path is back. */
  assert_ok(olMemFree(must_alloc(f->device, DEVICE, 32 * MIB)));
  uint64_t calls = sim->CountCalls(OL_SIM_ANY_ENTRY);
  for (int i = 0; i < 100; i++)
    assert_ok(olMemFree(must_alloc(f->device, DEVICE, 32 * MIB)));
  assert_in_range(sim->CountCalls(OL_SIM_ANY_ENTRY) - calls, 0, 2);
  free_all((struct block_list){blocks + COUNT_OF(blocks) / 2, COUNT_OF(blocks) / 2});
}

TEST(one_pool_gives_way_when_another_takes_the_headroom) {
  test_setenv("OLMEM_SIM_MEMORY", "2G");
  const struct fixture *f = sim_open();
  assert_ok(olMemFree(must_alloc(f->device, DEVICE, GIB)));
  ol_mem_pool_handle_t pool = NULL;
  void *block = NULL;
  ol_mem_pool_desc_t description = {.Size = sizeof description, .Type = DEVICE};
  assert_ok(olCreateMemPool(f->device, &description, &pool));
  assert_ok(olMemPoolAlloc(pool, NULL, GIB - 2 * MIB, 0, &block));
  assert_in_range(counts_of(sim).DeviceBytes, GIB, 2 * GIB - 64 * MIB);
  assert_ok(olMemFree(block));
  assert_ok(olDestroyMemPool(pool));
}

TEST(without_addresses_a_pool_takes_segments) {
  const struct fixture *f = sim_open();
  assert_true(sim->Fail(OL_SIM_ENTRY(ReserveAddresses), 1, true, OL_ERRC_OUT_OF_RESOURCES));
  FOR_EACH_SIZE(size) {
    void *block = must_alloc(f->device, DEVICE, size);
    assert_usable(f->device, block, size);
    assert_ok(olMemFree(block));
  }
  assert_int_equal(counts_of(sim).Chunks, 0);
}

TEST(host_memory_that_is_idle_on_another_device_is_released) {
  test_setenv("OLMEM_SIM_DEVICES", "2");
  const struct fixture *f = sim_open();
  ol_device_handle_t other = list_devices().all[1];
  assert_ok(olMemFree(must_alloc(other, OL_ALLOC_TYPE_HOST, 64 * MIB)));
  assert_true(sim->Fail(OL_SIM_ENTRY(Allocate), 1, true, OL_ERRC_OUT_OF_RESOURCES));
  void *block = NULL;
  assert_error(olMemAlloc(f->device, OL_ALLOC_TYPE_HOST, 64 * MIB, &block),
               OL_ERRC_OUT_OF_RESOURCES);
  assert_int_equal(stats_of(other, OL_ALLOC_TYPE_HOST).ReservedBytes, 0);
}

BACKING_TEST(the_error_names_the_device_and_a_free_size_that_can_be_had) {
  test_setenv("OLMEM_SIM_MEMORY", "256M");
  const struct fixture *f = sim_open();
  struct block_list list = alloc_many(f->device, DEVICE, 64 * KIB, 4000);
  for (size_t i = 0; i < list.count; i++) {
    if (i % 16 != 0) {
      assert_ok(olMemFree(list.blocks[i]));
      list.blocks[i] = NULL;
    }
  }
  void *block = NULL;
  ol_result_t error = olMemAlloc(f->device, DEVICE, 128 * MIB, &block);
  assert_non_null(error);
  assert_non_null(strstr(error->Details, "on device 0 ("));
  assert_non_null(strstr(error->Details, "bytes free"));
  assert_non_null(strstr(error->Details, "the driver said: the simulated device cannot"));
  size_t largest =
      strtoull(strstr(error->Details, "largest free ") + strlen("largest free "), NULL, 10);
  assert_in_range(largest, 64 * KIB, 8 * MIB);
  assert_ok(olMemFree(must_alloc(f->device, DEVICE, largest)));
  free_all(list);
}

TEST(a_device_that_is_known_to_be_lost_gives_no_cached_block) {
  test_setenv("OLMEM_SIM_DEVICES", "2");
  ol_device_handle_t device = sim_init();
  ol_device_handle_t other = list_devices().all[1];
  assert_ok(olMemFree(must_alloc(device, DEVICE, 256)));
  assert_true(sim->LoseDevice(0));
  assert_error(olSyncDevice(device), OL_ERRC_BACKEND_FAILURE);
  void *block = NULL;
  assert_error(olMemAlloc(device, DEVICE, 256, &block), OL_ERRC_BACKEND_FAILURE);
  assert_ok(olMemFree(must_alloc(other, DEVICE, 256)));
  assert_ok(olShutDown());
}
