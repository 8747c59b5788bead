/* Pools that a program makes. */
#include "support/blocks.h"

static ol_mem_pool_handle_t create_pool(ol_device_handle_t device, ol_alloc_type_t kind,
                                        uint32_t flags, size_t limit) {
  ol_mem_pool_handle_t pool = NULL;
  ol_mem_pool_desc_t description = {sizeof description, kind, flags, limit};
  assert_ok(olCreateMemPool(device, &description, &pool));
  return pool;
}

static void *alloc_from(ol_mem_pool_handle_t pool, ol_queue_handle_t queue, size_t size) {
  void *block = NULL;
  assert_ok(olMemPoolAlloc(pool, queue, size, 0, &block));
  return block;
}

static ol_mem_stats_t pool_stats(ol_mem_pool_handle_t pool) {
  ol_mem_stats_t stats = {.Size = sizeof stats};
  assert_ok(olMemPoolGetStats(pool, &stats));
  return stats;
}

static const uint32_t pool_flags[] = {0, OL_MEM_POOL_FLAG_WHOLE_ALLOCATIONS};
#define FOR_EACH_FLAG(flags)                                                                       \
  for (const uint32_t *(flags) = pool_flags; (flags) < pool_flags + COUNT_OF(pool_flags); (flags)++)

DEVICE_TEST(a_pool_gives_blocks_of_its_kind_and_counts_them_alone) {
  FOR_EACH_KIND(kind) {
    FOR_EACH_FLAG(flags) {
      ol_mem_pool_handle_t pool = create_pool(f->device, kind, *flags, 0);
      FOR_EACH_SIZE(size) {
        void *block = alloc_from(pool, NULL, size);
        ol_alloc_type_t found = OL_ALLOC_TYPE_LAST;
        assert_ok(olGetMemInfo(block, OL_MEM_INFO_TYPE, sizeof found, &found));
        assert_int_equal(found, kind);
        assert_usable(f->device, block, size);
        assert_int_equal(pool_stats(pool).LiveBytes, size);
        assert_live(f->device, kind, 0, 0);
        assert_ok(olMemFree(block));
        assert_non_null(olMemFree(block));
      }
      assert_ok(olMemPoolTrim(pool, 0));
      assert_int_equal(pool_stats(pool).ReservedBytes, 0);
      assert_ok(olDestroyMemPool(pool));
    }
  }
}

DEVICE_TEST(blocks_are_aligned_as_asked) {
  ol_mem_pool_handle_t pool = create_pool(f->device, DEVICE, 0, 0);
  for (size_t alignment = 1; alignment <= 4 * MIB; alignment *= 4) {
    void *block = NULL;
    assert_ok(olMemPoolAlloc(pool, NULL, 1000, alignment, &block));
    assert_int_equal((uintptr_t)block % alignment, 0);
    assert_ok(olMemFree(block));
  }
  assert_ok(olDestroyMemPool(pool));
}

DEVICE_TEST(the_default_pool_has_a_handle_and_cannot_be_destroyed) {
  FOR_EACH_KIND(kind) {
    ol_mem_pool_handle_t pool = NULL;
    assert_ok(olGetDefaultMemPool(f->device, kind, &pool));
    void *blocks[] = {alloc_from(pool, NULL, 100), must_alloc(f->device, kind, 20)};
    assert_non_null(olDestroyMemPool(pool));
    assert_live(f->device, kind, 2, 120);
    assert_int_equal(pool_stats(pool).LiveBytes, 120);
    free_all((struct block_list){blocks, COUNT_OF(blocks)});
  }
}

DEVICE_TEST(bad_arguments_are_refused) {
  ol_mem_pool_handle_t pool = NULL;
  const ol_mem_pool_desc_t bad[] = {{.Size = 0, .Type = DEVICE},
                                    {.Size = sizeof *bad, .Type = OL_ALLOC_TYPE_LAST},
                                    {.Size = sizeof *bad, .Type = DEVICE, .Flags = 1U << 31}};
  for (size_t i = 0; i < COUNT_OF(bad); i++)
    assert_non_null(olCreateMemPool(f->device, &bad[i], &pool));
  assert_error(olCreateMemPool(f->device, NULL, &pool), OL_ERRC_INVALID_NULL_POINTER);
  assert_null(pool);

  pool = create_pool(f->device, DEVICE, 0, 0);
  void *block = NULL;
  assert_error(olMemPoolAlloc(NULL, NULL, 1, 0, &block), OL_ERRC_INVALID_NULL_HANDLE);
  assert_error(olMemPoolAlloc(pool, NULL, 0, 0, &block), OL_ERRC_INVALID_SIZE);
  assert_non_null(olMemPoolAlloc(pool, NULL, 1, 24, &block));
  assert_non_null(olMemPoolAlloc(pool, NULL, SIZE_MAX, 0, &block));
  assert_null(block);
  assert_int_equal(pool_stats(pool).LiveBlocks, 0);
  assert_ok(olDestroyMemPool(pool));
}

DEVICE_TEST(a_limit_binds_only_its_pool) {
  FOR_EACH_FLAG(flags) {
    ol_mem_pool_handle_t pool = create_pool(f->device, DEVICE, *flags, 16 * MIB);
    void *first = alloc_from(pool, NULL, 10 * MIB);
    void *second = NULL;
    assert_error(olMemPoolAlloc(pool, NULL, 10 * MIB, 0, &second), OL_ERRC_OUT_OF_RESOURCES);
    assert_ok(olMemFree(must_alloc(f->device, DEVICE, 20 * MIB)));
    assert_ok(olMemPoolSetLimit(pool, 0));
    assert_ok(olMemFree(alloc_from(pool, NULL, 10 * MIB)));
    assert_ok(olMemFree(first));
    assert_ok(olDestroyMemPool(pool));
  }
}

DEVICE_TEST(a_block_in_use_on_a_queue_goes_to_nobody_else) {
  ol_queue_handle_t queue = new_queue(f->device);
  FOR_EACH_FLAG(flags) {
    ol_mem_pool_handle_t pool = create_pool(f->device, DEVICE, *flags, 0);
    FOR_EACH_SIZE(size) {
      void *used = alloc_from(pool, queue, size);
      struct gate *gate = hold_queue(queue);
      fill_bytes(queue, used, 1, size);
      assert_ok(olMemFreeAsync(queue, used));
      void *other = alloc_from(pool, NULL, size);
      assert_false(blocks_overlap(used, size, other, size));
      open_gate(gate);
      assert_ok(olSyncQueue(queue));
      assert_ok(olMemFree(other));
    }
    assert_ok(olDestroyMemPool(pool));
  }
}

DEVICE_TEST(blocks_outlive_their_pool) {
  ol_queue_handle_t queue = new_queue(f->device);
  FOR_EACH_FLAG(flags) {
    FOR_EACH_SIZE(size) {
      ol_mem_pool_handle_t pool = create_pool(f->device, DEVICE, *flags, 0);
      void *kept = alloc_from(pool, queue, size);
      void *pending = alloc_from(pool, queue, size);
      struct gate *gate = hold_queue(queue);
      fill_bytes(queue, kept, 7, size);
      fill_bytes(queue, pending, 8, size);
      assert_ok(olMemFreeAsync(queue, pending));
      assert_ok(olDestroyMemPool(pool));

      pool = create_pool(f->device, DEVICE, *flags, 0);
      void *fresh = alloc_from(pool, NULL, size);
      assert_false(blocks_overlap(fresh, size, kept, size) ||
                   blocks_overlap(fresh, size, pending, size));
      open_gate(gate);
      assert_ok(olSyncQueue(queue));
      assert_filled(f->device, kept, 7, size);
      assert_ok(olMemFreeAsync(queue, kept));
      assert_int_equal(pool_stats(pool).LiveBytes, size);
      assert_ok(olMemFree(fresh));
      assert_ok(olDestroyMemPool(pool));
    }
  }
}

static void come_and_go(unsigned index, void *device) {
  const unsigned count = has_vendor_driver(device) ? 25 : 500;
  for (unsigned i = 0; i < count; i++) {
    ol_mem_pool_handle_t pool = create_pool(device, DEVICE, pool_flags[(index + i) % 2], 0);
    assert_ok(olMemFree(alloc_from(pool, NULL, 100)));
    void *survivor = alloc_from(pool, NULL, 100 * KIB);
    assert_ok(olDestroyMemPool(pool));
    assert_ok(olMemFree(survivor));
  }
}

DEVICE_TEST(pools_come_and_go_on_several_threads) {
  run_threads(4, come_and_go, f->device);
}

DEVICE_TEST(peaks_rise_until_they_are_reset) {
  ol_mem_pool_handle_t pool = create_pool(f->device, DEVICE, 0, 0);
  void *kept = alloc_from(pool, NULL, MIB);
  assert_ok(olMemFree(alloc_from(pool, NULL, 20 * MIB)));
  assert_ok(olMemPoolTrim(pool, 0));
  assert_int_equal(pool_stats(pool).PeakLiveBytes, 21 * MIB);
  assert_true(pool_stats(pool).PeakReservedBytes >= 21 * MIB);
  assert_ok(olMemPoolResetPeaks(pool));
  ol_mem_stats_t stats = pool_stats(pool);
  assert_int_equal(stats.PeakLiveBytes, MIB);
  assert_int_equal(stats.PeakReservedBytes, stats.ReservedBytes);
  assert_ok(olMemFree(kept));
  assert_ok(olDestroyMemPool(pool));
}

struct census {
  void *blocks[COUNT_OF(typical_sizes)];
  unsigned matches, visits, last_visit;
};

static bool count_block(const ol_mem_block_t *block, void *data) {
  struct census *census = data;
  for (size_t i = 0; i < COUNT_OF(census->blocks); i++)
    census->matches += block->Address == census->blocks[i] && block->Bytes == typical_sizes[i];
  return ++census->visits != census->last_visit;
}

DEVICE_TEST(iteration_gives_each_live_block_once) {
  ol_mem_pool_handle_t pool = create_pool(f->device, DEVICE, 0, 0);
  struct census census = {0};
  void *stranger = must_alloc(f->device, DEVICE, 100);
  for (size_t i = 0; i < COUNT_OF(census.blocks); i++) {
    census.blocks[i] = alloc_from(pool, NULL, typical_sizes[i]);
    assert_ok(olMemFree(alloc_from(pool, NULL, typical_sizes[i])));
  }
  assert_ok(olMemPoolIterateBlocks(pool, count_block, &census));
  assert_int_equal(census.visits, COUNT_OF(census.blocks));
  assert_int_equal(census.matches, COUNT_OF(census.blocks));

  struct census first_two = {.last_visit = 2};
  assert_ok(olMemPoolIterateBlocks(pool, count_block, &first_two));
  assert_int_equal(first_two.visits, 2);
  free_all((struct block_list){census.blocks, COUNT_OF(census.blocks)});
  assert_ok(olMemFree(stranger));
  assert_ok(olDestroyMemPool(pool));
}

DEVICE_TEST(whole_allocations_are_cached) {
  skip_unless_pooled();
  skip_if_checking();
  ol_mem_pool_handle_t pool = create_pool(f->device, DEVICE, OL_MEM_POOL_FLAG_WHOLE_ALLOCATIONS, 0);
  FOR_EACH_SIZE(size) {
    assert_ok(olMemFree(alloc_from(pool, NULL, size)));
    uint64_t warm = pool_stats(pool).DriverCalls;
    for (int i = 0; i < 100; i++)
      assert_ok(olMemFree(alloc_from(pool, NULL, size)));
    assert_int_equal(pool_stats(pool).DriverCalls, warm);
  }
  assert_ok(olDestroyMemPool(pool));
}

DEVICE_TEST(their_cache_stays_bounded_while_sizes_drift) {
  skip_if_checking();
  const size_t largest = 64 * MIB;
  ol_mem_pool_handle_t pool = create_pool(f->device, DEVICE, OL_MEM_POOL_FLAG_WHOLE_ALLOCATIONS, 0);
  for (size_t size = MIB; size <= largest; size += MIB)
    assert_ok(olMemFree(alloc_from(pool, NULL, size)));
  assert_in_range(pool_stats(pool).PeakReservedBytes, largest, 3 * largest);
  assert_ok(olDestroyMemPool(pool));
}
