/* olMemExport and olMemImport, of blocks from pools that a program makes. */
#include "support/blocks.h"
#include "support/partner.h"

#define HOST OL_ALLOC_TYPE_HOST
#define SHAREABLE OL_MEM_POOL_FLAG_SHAREABLE
#define WHOLE OL_MEM_POOL_FLAG_WHOLE_ALLOCATIONS

static void destroy_pool(void *pool) {
  assert_ok(olDestroyMemPool(pool));
}

static ol_mem_pool_handle_t create_pool(const struct fixture *f, ol_alloc_type_t kind,
                                        uint32_t flags) {
  ol_mem_pool_handle_t pool = NULL;
  ol_mem_pool_desc_t description = {sizeof description, kind, flags, 0};
  assert_ok(olCreateMemPool(f->device, &description, &pool));
  return pool;
}

static char *alloc_filled(ol_mem_pool_handle_t pool, uint8_t value, size_t size) {
  void *block = NULL;
  assert_ok(olMemPoolAlloc(pool, NULL, size, 0, &block));
  fill_bytes(NULL, block, value, size);
  return block;
}

static uint64_t reserved_after_trim(ol_mem_pool_handle_t pool) {
  ol_mem_stats_t stats = {.Size = sizeof stats};
  assert_ok(olMemPoolTrim(pool, 0));
  assert_ok(olMemPoolGetStats(pool, &stats));
  return stats.ReservedBytes;
}

static void share_each_size(const struct fixture *f, ol_alloc_type_t kind, uint32_t flags) {
  struct partner *partner = partner_start(f->device);
  ol_mem_pool_handle_t pool = create_pool(f, kind, flags);
  test_defer(destroy_pool, pool);
  FOR_EACH_SIZE(size) {
    char *neighbour = alloc_filled(pool, 1, size);
    char *block = alloc_filled(pool, 2, size);
    char *seen = partner_import(partner, must_export(block));
    assert_partner_sees(partner, seen, 2, size);
    partner_do(partner, FILL, .address = seen, .value = 3, .size = size);
    assert_filled(f->device, block, 3, size);
    assert_filled(f->device, neighbour, 1, size);

    assert_ok(olMemFree(block));
    assert_ok(olMemFree(neighbour));
    assert_true(reserved_after_trim(pool) >= size);
    assert_ok(olMemFree(alloc_filled(pool, 4, size)));
    assert_partner_sees(partner, seen, 3, size);
    partner_do(partner, FREE, .address = seen);
    while (reserved_after_trim(pool) > 0)
      sleep_ms(1);
  }
}

DEVICE_TEST(device_memory_is_shared) {
  share_each_size(f, DEVICE, SHAREABLE);
}

DEVICE_TEST(whole_allocations_of_device_memory_are_shared) {
  share_each_size(f, DEVICE, f->device == f->host ? WHOLE | SHAREABLE : WHOLE);
}

DEVICE_TEST(host_memory_is_shared) {
  share_each_size(f, HOST, SHAREABLE);
}

DEVICE_TEST(whole_allocations_of_host_memory_are_shared) {
  share_each_size(f, HOST, WHOLE | SHAREABLE);
}

DEVICE_TEST(imported_host_memory_serves_the_cpu_and_the_queues_of_any_backend) {
  const size_t size = 300 * KIB + 1;
  struct partner *partner = partner_start(f->host);
  struct answer exported = partner_export(partner, HOST, size, 5);
  char *block = must_import(f->device, exported.handle);
  ol_alloc_type_t kind = DEVICE;
  assert_ok(olGetMemInfo(block, OL_MEM_INFO_TYPE, sizeof kind, &kind));
  assert_int_equal(kind, HOST);
  assert_true(block[0] == 5 && block[size - 1] == 5);

  ol_queue_handle_t queue = new_queue(f->device);
  char *own = must_alloc(f->device, DEVICE, size);
  struct gate *gate = hold_queue(queue);
  fill_bytes(queue, own, 6, size);
  assert_ok(olMemcpy(queue, block, f->host, own, f->device, size));
  assert_ok(olMemFree(block));
  assert_ok(olMemFree(own));
  assert_partner_sees(partner, exported.address, 5, size);
  open_gate(gate);
  assert_ok(olSyncQueue(queue));
  assert_partner_sees(partner, exported.address, 6, size);
  partner_do(partner, FREE, .address = exported.address);
}

DEVICE_TEST(an_import_outlives_its_pool) {
  struct partner *partner = partner_start(f->device);
  for (ol_alloc_type_t kind = HOST; kind <= DEVICE; kind++) {
    ol_mem_pool_handle_t pool = create_pool(f, kind, SHAREABLE);
    char *block = alloc_filled(pool, 2, 3 * MIB);
    char *seen = partner_import(partner, must_export(block));
    assert_ok(olMemFree(block));
    assert_ok(olDestroyMemPool(pool));
    block = must_alloc(f->device, kind, 3 * MIB);
    fill_bytes(NULL, block, 3, 3 * MIB);
    assert_partner_sees(partner, seen, 2, 3 * MIB);
    partner_do(partner, FREE, .address = seen);
    assert_ok(olMemFree(block));
  }
}

DEVICE_TEST(managed_memory_is_not_shareable) {
  ol_mem_pool_handle_t pool = NULL;
  ol_mem_pool_desc_t description = {sizeof description, OL_ALLOC_TYPE_MANAGED, SHAREABLE, 0};
  assert_error(olCreateMemPool(f->device, &description, &pool), OL_ERRC_UNSUPPORTED);
}
