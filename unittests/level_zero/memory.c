/* Allocation, pinning and transfers, on drivers with each of the known quirks. */
#include "setup.h"

#include <stdlib.h>
#include <string.h>

static void check_alignments(void) {
  const struct fixture *f = fixture_open();
  FOR_EACH_KIND(kind) {
    for (size_t alignment = 4 * KIB; alignment <= 64 * MIB; alignment *= 4) {
      void *block = NULL;
      assert_ok(olMemAllocAligned(f->device, kind, 3 * MIB, alignment, &block));
      assert_int_equal((uintptr_t)block % alignment, 0);
      fill_bytes(NULL, block, 7, 3 * MIB);
      assert_ok(olMemFree(block));
      assert_ok(olMemTrim(f->device, kind, 0));
    }
  }
}

TEST(aligns_when_the_driver_ignores_alignment) {
  driver_setup()->ignores_alignment = true;
  check_alignments();
}

TEST(aligns_when_the_driver_refuses_alignment) {
  driver_setup()->largest_alignment = 8 * KIB;
  check_alignments();
}

TEST(stays_within_the_largest_allocation) {
  soft_ze_settings_t *settings = driver_setup();
  settings->fixed_limits = true;
  const size_t largest = settings->largest_allocation = 63 * MIB;
  const struct fixture *f = fixture_open();
  FOR_EACH_KIND(kind) {
    void *blocks[8];
    const char *details =
        assert_error(olMemAlloc(f->device, kind, largest + 1, blocks), OL_ERRC_OUT_OF_RESOURCES);
    if (kind != OL_ALLOC_TYPE_HOST)
      assert_contains(details, "no single allocation this large");
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
      blocks[i] = must_alloc(f->device, kind, largest - i * 7 * MIB);
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
      assert_ok(olMemFree(blocks[i]));
  }
}

TEST(goes_beyond_the_largest_allocation_where_the_driver_allows) {
  driver_setup()->largest_allocation = 63 * MIB;
  const struct fixture *f = fixture_open();
  FOR_EACH_KIND(kind) {
    char *block = must_alloc(f->device, kind, 100 * MIB);
    fill_bytes(NULL, block + 99 * MIB, 4, MIB);
    assert_filled(f->device, block + 99 * MIB, 4, MIB);
    assert_ok(olMemFree(block));
  }
}

/* The driver allocates more than it can back, and would fail only at a command. */
TEST(finds_out_at_once_that_memory_cannot_be_resident) {
  driver_setup()->resident_bytes = GIB;
  const struct fixture *f = fixture_open();
  assert_ok(olMemFree(must_alloc(f->device, OL_ALLOC_TYPE_DEVICE, 600 * MIB)));
  void *block = must_alloc(f->device, OL_ALLOC_TYPE_DEVICE, 700 * MIB);
  assert_in_range(stats_of(f->device, OL_ALLOC_TYPE_DEVICE).ReservedBytes, 700 * MIB, GIB);
  void *more;
  assert_error(olMemAlloc(f->device, OL_ALLOC_TYPE_DEVICE, 600 * MIB, &more),
               OL_ERRC_OUT_OF_RESOURCES);
  assert_ok(olMemFree(block));
}

/* Another user of the device has most of it, so the driver is the one to say no. */
TEST(runs_out_of_memory_and_recovers) {
  driver_setup()->largest_allocation = SOFT_ZE_CAPACITY;
  const struct fixture *f = fixture_open();
  void *taken;
  ze_device_mem_alloc_desc_t description = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
  assert_ze(zeMemAllocDevice(olmem_context(), &description, SOFT_ZE_CAPACITY - GIB, 0,
                             native_device(0), &taken));
  void *block = NULL;
  assert_error(olMemAlloc(f->device, OL_ALLOC_TYPE_DEVICE, 2 * GIB, &block),
               OL_ERRC_OUT_OF_RESOURCES);
  assert_null(block);
  assert_ze(zeMemFree(olmem_context(), taken));
  assert_ok(olMemFree(must_alloc(f->device, OL_ALLOC_TYPE_DEVICE, 2 * GIB)));
}

/* Returns how many of the two prefetches reached the driver. */
static uint64_t prefetch_both_ways(void) {
  const struct fixture *f = fixture_open();
  ol_queue_handle_t queue = new_queue(f->device);
  size_t size = 4 * KIB;
  char *block = must_alloc(f->device, OL_ALLOC_TYPE_MANAGED, size);
  const void *range = memset(block, 9, size);
  assert_ok(olMemPrefetch(queue, 1, &range, &size, OL_MEM_MIGRATION_FLAG_HOST_TO_DEVICE));
  assert_ok(olMemPrefetch(queue, 1, &range, &size, OL_MEM_MIGRATION_FLAG_DEVICE_TO_HOST));
  assert_ok(olSyncQueue(queue));
  assert_filled(f->device, block, 9, size);
  assert_ok(olMemFree(block));
  return soft_ze_census().prefetches;
}

TEST(prefetches_shared_memory_towards_the_device) {
  driver_setup();
  assert_int_equal(prefetch_both_ways(), 1);
}

/* Whether two small blocks lie in one of the driver's shared allocations. */
static bool managed_blocks_are_packed(const struct fixture *f) {
  ze_context_handle_t context = olmem_context();
  void *blocks[2], *bases[2];
  for (size_t i = 0; i < 2; i++) {
    blocks[i] = must_alloc(f->device, OL_ALLOC_TYPE_MANAGED, 100);
    ze_memory_allocation_properties_t properties = {
        .stype = ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES};
    assert_ze(zeMemGetAllocProperties(context, blocks[i], &properties, NULL));
    assert_int_equal(properties.type, ZE_MEMORY_TYPE_SHARED);
    assert_ze(zeMemGetAddressRange(context, blocks[i], &bases[i], NULL));
  }
  for (size_t i = 0; i < 2; i++)
    assert_ok(olMemFree(blocks[i]));
  return bases[0] == bases[1];
}

TEST(packs_managed_blocks_with_concurrent_access) {
  driver_setup();
  assert_true(managed_blocks_are_packed(fixture_open()));
}

TEST(keeps_managed_blocks_apart_and_reuses_them_without_it) {
  driver_setup()->isolated = true;
  const struct fixture *f = fixture_open();
  assert_false(managed_blocks_are_packed(f));
  uint64_t calls = stats_of(f->device, OL_ALLOC_TYPE_MANAGED).DriverCalls;
  assert_false(managed_blocks_are_packed(f));
  assert_int_equal(stats_of(f->device, OL_ALLOC_TYPE_MANAGED).DriverCalls, calls);
}

TEST(pins_ranges_that_share_a_page) {
  driver_setup();
  const struct fixture *f = fixture_open();
  char *buffer = test_buffer(256);
  for (size_t offset = 1; offset < 200; offset += 100) {
    void *pinned = NULL;
    assert_ok(olMemRegister(f->device, buffer + offset, 100, OL_MEMORY_REGISTER_FLAG_LOCK_MEMORY,
                            &pinned));
    assert_ptr_equal(pinned, buffer + offset);
  }
  assert_int_equal(soft_ze_census().imports, 2);
  for (size_t offset = 1; offset < 200; offset += 100)
    assert_ok(olMemUnregister(f->device, buffer + offset, OL_MEMORY_REGISTER_FLAG_UNLOCK_MEMORY));
}

static void *extension(const char *name) {
  void *function = NULL;
  assert_ze(zeDriverGetExtensionFunctionAddress(native_driver(), name, &function));
  return function;
}

TEST(leaves_another_librarys_import_alone) {
  if (getenv("ZE_ENABLE_LOADER_INTERCEPT"))
    skip_because("the extension does not take the loader's wrapped handles");
  driver_setup();
  const struct fixture *f = fixture_open();
  ze_result_t (*import)(ze_driver_handle_t, void *, size_t) =
      extension("zexDriverImportExternalPointer");
  ze_result_t (*release)(ze_driver_handle_t, void *) = extension("zexDriverReleaseImportedPointer");
  void *buffer = test_buffer(KIB);
  void *pinned = NULL;
  assert_ze(import(native_driver(), buffer, KIB));
  assert_error(olMemRegister(f->device, buffer, KIB, OL_MEMORY_REGISTER_FLAG_LOCK_MEMORY, &pinned),
               OL_ERRC_INVALID_ARGUMENT);
  assert_ok(olMemRegister(f->device, buffer, KIB, 0, &pinned));
  assert_ptr_equal(pinned, buffer);
  assert_ok(olMemUnregister(f->device, buffer, OL_MEMORY_REGISTER_FLAG_UNLOCK_MEMORY));
  assert_ze(release(native_driver(), buffer));
}

TEST(says_so_when_the_driver_cannot_pin) {
  driver_setup()->lacks_import = true;
  const struct fixture *f = fixture_open();
  void *pinned = NULL;
  assert_contains(assert_error(olMemRegister(f->device, test_buffer(KIB), KIB,
                                             OL_MEMORY_REGISTER_FLAG_LOCK_MEMORY, &pinned),
                               OL_ERRC_UNSUPPORTED),
                  "zexDriverImportExternalPointer");
}

TEST(copies_without_peer_access_or_pageable_memory) {
  soft_ze_settings_t *settings = driver_setup();
  settings->isolated = settings->other_vendor = true;
  const struct fixture *f = fixture_open();
  char *data = test_buffer(MIB);
  struct random random = random_start(0);
  random_bytes(&random, data, MIB);
  void *here = must_alloc(f->device, OL_ALLOC_TYPE_DEVICE, MIB);
  void *there = must_alloc(f->peer, OL_ALLOC_TYPE_DEVICE, MIB);
  ol_queue_handle_t queue = new_queue(f->device);
  assert_ok(olMemcpy(queue, here, f->device, data, f->host, MIB));
  assert_ok(olMemcpy(queue, there, f->peer, here, f->device, MIB));
  assert_ok(olSyncQueue(queue));
  assert_holds(f->peer, there, data, MIB);
  assert_ok(olMemFree(here));
  assert_ok(olMemFree(there));
}

TEST(copies_regions_only_where_that_is_safe) {
  driver_setup()->largest_allocation = SOFT_ZE_CAPACITY;
  const struct fixture *f = fixture_open();
  const size_t far = 4 * GIB + 64;
  char *block = must_alloc(f->device, OL_ALLOC_TYPE_DEVICE, far + KIB);
  assert_ok(olMemcpy2D(NULL, block, 64, f->device, "abcd", 2, f->host, 2, 2));
  assert_int_equal(soft_ze_census().regions, 1);
  assert_holds(f->device, block + 64, "cd", 2);

  assert_ok(olMemcpy2D(NULL, block, 64, f->device, "ef..gh", 4, f->host, 2, 2));
  assert_holds(f->device, block + 64, "gh", 2);
  assert_ok(olMemcpy2D(NULL, block, far, f->device, "ijkl", 2, f->host, 2, 2));
  assert_holds(f->device, block + far, "kl", 2);
  assert_int_equal(soft_ze_census().regions, 1);
  assert_ok(olMemFree(block));
}

/* Returns how many of its fills the driver was given with a pattern of more than a byte. */
static uint64_t fill_with_every_pattern(void) {
  const struct fixture *f = fixture_open();
  static const char pattern[] = "a pattern that is 32 bytes long.";
  char *block = must_alloc(f->device, OL_ALLOC_TYPE_DEVICE, 4 * KIB);
  for (size_t size = 1; size < sizeof pattern; size++) {
    for (size_t offset = 0; offset < 2; offset++) {
      assert_ok(olMemFill(NULL, block + offset, size, pattern, 100 * size));
      expect_bytes(f->device, block + offset, pattern, size, 100 * size, __FILE__, __LINE__);
    }
  }
  assert_ok(olMemFree(block));
  return soft_ze_census().wide_fills;
}

TEST(fills_with_patterns_that_the_engine_refuses) {
  driver_setup()->other_vendor = true;
  assert_true(fill_with_every_pattern() > 0);
}

TEST(gives_no_patterns_to_an_intel_driver_that_would_keep_them) {
  driver_setup()->api_minor = 12;
  assert_int_equal(fill_with_every_pattern(), 0);
}

TEST(gives_patterns_to_an_intel_driver_that_takes_them_back) {
  driver_setup()->api_minor = 13;
  assert_int_equal(fill_with_every_pattern() > 0, loader_has("zeCommandListHostSynchronize"));
}
