/* Allocation, registration and prefetch, down to what the kernel driver is asked. */
#include "foreign.h"
#include "kfd/fake_kfd.h"
#include "support/blocks.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>

static void allow_grants(void *unused) {
  (void)unused;
  fake_kfd_refuse_grants(false);
}

static void refuse_grants(void) {
  fake_kfd_refuse_grants(true);
  test_defer(allow_grants, NULL);
}

DEVICE_TEST(a_gpu_that_others_have_filled_is_out_of_resources) {
  foreign_open();
  foreign_alloc(FOREIGN_GPU, FAKE_KFD_GPU_BYTES - GIB);
  void *block = NULL;
  assert_error(olMemAlloc(f->device, OL_ALLOC_TYPE_DEVICE, 2 * GIB, &block),
               OL_ERRC_OUT_OF_RESOURCES);
  assert_null(block);
  assert_ok(olMemFree(must_alloc(f->device, OL_ALLOC_TYPE_DEVICE, GIB / 2)));
  assert_ok(olMemFree(must_alloc(f->peer, OL_ALLOC_TYPE_DEVICE, 2 * GIB)));
}

DEVICE_TEST(a_nearly_full_gpu_gets_freed_memory_back) {
  if (!dlsym(RTLD_DEFAULT, "hsa_amd_vmem_map"))
    skip_because("ROCr 5.2 does not tell how much memory is free");
  foreign_open();
  foreign_alloc(FOREIGN_GPU, FAKE_KFD_GPU_BYTES - 2 * GIB);
  void *block = NULL;
  assert_contains(
      assert_error(olMemAlloc(f->device, DEVICE, 4 * GIB, &block), OL_ERRC_OUT_OF_RESOURCES),
      "bytes free");
  assert_ok(olMemFree(must_alloc(f->device, DEVICE, 2 * GIB - 128 * MIB)));
  assert_int_equal(stats_of(f->device, DEVICE).ReservedBytes, 0);
}

DEVICE_TEST(more_than_the_host_pool_holds_is_out_of_resources) {
  void *block = NULL;
  assert_error(olMemAlloc(f->device, OL_ALLOC_TYPE_HOST, 8192 * GIB, &block),
               OL_ERRC_OUT_OF_RESOURCES);
}

DEVICE_TEST(a_refused_grant_leaves_nothing_allocated) {
  uint64_t before = fake_kfd_stats().allocations;
  refuse_grants();
  void *block = NULL;
  assert_error(olMemAlloc(f->device, OL_ALLOC_TYPE_HOST, MIB, &block), OL_ERRC_OUT_OF_RESOURCES);
  assert_int_equal(fake_kfd_stats().allocations, before);
}

DEVICE_TEST(managed_memory_that_the_kernel_refuses_is_out_of_resources) {
  refuse_grants();
  void *block = NULL;
  assert_error(olMemAlloc(f->device, OL_ALLOC_TYPE_MANAGED, MIB, &block), OL_ERRC_OUT_OF_RESOURCES);
}

DEVICE_TEST(registering_unmapped_memory_fails) {
  void *hole = mmap(NULL, MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  assert_int_equal(munmap(hole, MIB), 0);
  void *pinned = NULL;
  const char *details = assert_error(
      olMemRegister(f->device, hole, MIB, OL_MEMORY_REGISTER_FLAG_LOCK_MEMORY, &pinned),
      OL_ERRC_BACKEND_FAILURE);
  assert_contains(details, "hsa_amd_memory_lock_to_pool failed with 0x1000 (HSA_STATUS_ERROR");
  assert_int_equal(fake_kfd_stats().registrations, 0);
}

DEVICE_TEST(registered_memory_is_copied_by_either_address_and_either_gpu) {
  const size_t size = 10000;
  const size_t skip = 100;
  char *memory = (char *)test_buffer(size + 3) + 3;
  void *alias = NULL;
  assert_ok(olMemRegister(f->device, memory, size, OL_MEMORY_REGISTER_FLAG_LOCK_MEMORY, &alias));
  assert_ptr_not_equal(alias, memory);
  assert_int_equal(fake_kfd_stats().registrations, 1);

  void *block = must_alloc(f->peer, OL_ALLOC_TYPE_DEVICE, size);
  memset(memory + skip, 0x5a, size - skip);
  write_bytes(f->peer, block, memory + skip, size - skip);
  assert_filled(f->peer, block, 0x5a, size - skip);
  read_bytes(f->peer, alias, block, skip);
  assert_filled(f->host, memory, 0x5a, size);

  assert_ok(olMemUnregister(f->device, alias, OL_MEMORY_REGISTER_FLAG_UNLOCK_MEMORY));
  assert_int_equal(fake_kfd_stats().registrations, 0);
  assert_ok(olMemFree(block));
}

DEVICE_TEST(another_librarys_pinned_memory_is_registered_without_a_lock) {
  foreign_open();
  char *theirs = foreign_alloc(FOREIGN_CPU, MIB);
  void *pinned = NULL;
  assert_ok(olMemRegister(f->device, theirs, MIB, OL_MEMORY_REGISTER_FLAG_LOCK_MEMORY, &pinned));
  assert_ptr_equal(pinned, theirs);
  assert_ok(olMemUnregister(f->device, theirs, OL_MEMORY_REGISTER_FLAG_UNLOCK_MEMORY));
  write_bytes(f->peer, theirs, "GPUs still reach it", 4);
  assert_memory_equal(theirs, "GPUs", 4);

  assert_ok(olMemRegister(f->device, theirs + 1, KIB, 0, &pinned));
  assert_ptr_equal(pinned, theirs + 1);
  assert_ok(olMemUnregister(f->device, pinned, 0));

  assert_error(
      olMemRegister(f->device, theirs + 1, MIB, OL_MEMORY_REGISTER_FLAG_LOCK_MEMORY, &pinned),
      OL_ERRC_INVALID_SIZE);
}

/* Returns how many requests reached the kernel driver. */
static uint64_t prefetch(ol_device_handle_t device, const void *block, size_t size,
                         ol_mem_migration_flags_t direction) {
  uint64_t before = fake_kfd_stats().prefetches;
  ol_queue_handle_t queue = new_queue(device);
  assert_ok(olMemPrefetch(queue, 1, &block, &size, direction));
  assert_ok(olSyncQueue(queue));
  return fake_kfd_stats().prefetches - before;
}

DEVICE_TEST(managed_memory_moves_where_it_is_asked_to) {
  void *block = must_alloc(f->peer, OL_ALLOC_TYPE_MANAGED, 100);
  assert_int_equal(prefetch(f->peer, block, 100, OL_MEM_MIGRATION_FLAG_HOST_TO_DEVICE), 1);
  assert_int_equal(fake_kfd_stats().prefetch_node, 2);
  assert_int_equal(prefetch(f->peer, block, 100, OL_MEM_MIGRATION_FLAG_DEVICE_TO_HOST), 1);
  assert_int_equal(fake_kfd_stats().prefetch_node, 0);
  assert_ok(olMemFree(block));
}

/* The runtime aborts if the kernel driver refuses a prefetch. */
TEST(memory_that_cannot_move_is_never_prefetched) {
  test_setenv("FAKE_KFD_SVM", "0");
  const struct fixture *f = fixture_open();
  FOR_EACH_KIND(kind) {
    void *block = must_alloc(f->device, kind, 100);
    assert_int_equal(prefetch(f->device, block, 100, OL_MEM_MIGRATION_FLAG_HOST_TO_DEVICE), 0);
    assert_ok(olMemFree(block));
  }
}

DEVICE_TEST(only_managed_memory_is_prefetched) {
  void *pinned = must_alloc(f->device, OL_ALLOC_TYPE_HOST, 100);
  assert_int_equal(prefetch(f->device, pinned, 100, OL_MEM_MIGRATION_FLAG_HOST_TO_DEVICE), 0);
  assert_int_equal(prefetch(f->device, test_buffer(100), 100, OL_MEM_MIGRATION_FLAG_HOST_TO_DEVICE),
                   0);
  assert_ok(olMemFree(pinned));
}

TEST(shutting_down_leaves_the_runtime_to_its_other_users) {
  foreign_open();
  const struct fixture *f = fixture_open();
  assert_ok(olMemFree(must_alloc(f->device, OL_ALLOC_TYPE_DEVICE, MIB)));
  fixture_close();
  assert_non_null(foreign_alloc(FOREIGN_GPU, MIB));
}
