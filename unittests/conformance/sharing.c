/* olMemExport and olMemImport, of device memory. */
#include "support/blocks.h"
#include "support/partner.h"

#include <stdlib.h>
#include <unistd.h>

#define SHARING_TEST(name)                                                                         \
  static void shared_##name(const struct fixture *f, struct partner *partner);                     \
  DEVICE_TEST(name) {                                                                              \
    skip_unless_gpu(f);                                                                            \
    shared_##name(f, partner_start(f->device));                                                    \
  }                                                                                                \
  static void shared_##name(__attribute__((unused)) const struct fixture *f,                       \
                            struct partner *partner)

static char *alloc_filled(const struct fixture *f, uint8_t value, size_t size) {
  char *block = must_alloc(f->device, DEVICE, size);
  fill_bytes(NULL, block, value, size);
  return block;
}

#define assert_partner_withholds(partner, does)                                                    \
  assert_int_equal(partner_do(partner, COUNT).count > 0, does)

SHARING_TEST(each_block_is_seen_whole_and_written_through) {
  FOR_EACH_SIZE(size) {
    char *blocks[3];
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
      blocks[i] = alloc_filled(f, (uint8_t)(i + 1), size);
    char *seen = partner_import(partner, must_export(blocks[1]));
    char *next = partner_import(partner, must_export(blocks[2]));
    assert_partner_sees(partner, seen, 2, size);
    assert_partner_sees(partner, next, 3, size);
    partner_do(partner, FILL, .address = seen, .value = 9, .size = size);
    assert_filled(f->device, blocks[0], 1, size);
    assert_filled(f->device, blocks[1], 9, size);
    partner_do(partner, FREE, .address = seen);
    assert_partner_sees(partner, next, 3, size);
    partner_do(partner, FREE, .address = next);
    free_all((struct block_list){(void **)blocks, COUNT_OF(blocks)});
  }
}

SHARING_TEST(a_block_over_many_chunks_arrives_in_order) {
  /* The limit makes chunks small, and the holes put them out of order. */
  const size_t size = 140 * MIB;
  assert_ok(olMemSetLimit(f->device, DEVICE, GIB));
  struct block_list holes = alloc_many(f->device, DEVICE, 5 * MIB, 8);
  for (size_t i = 0; i < holes.count; i += 2) {
    assert_ok(olMemFree(holes.blocks[i]));
    holes.blocks[i] = NULL;
  }
  char *block = must_alloc(f->device, DEVICE, size);
  for (size_t i = 0; i < size / MIB; i++)
    fill_bytes(NULL, block + i * MIB + MIB - 8, (uint8_t)(i + 1), 8);
  char *seen = partner_import(partner, must_export(block));
  for (size_t i = 0; i < size / MIB; i++)
    assert_partner_sees(partner, seen + i * MIB + MIB - 8, (uint8_t)(i + 1), 8);
  assert_ok(olMemFree(block));
  free_all(holes);
}

SHARING_TEST(an_import_is_a_block_like_any_other) {
  const size_t size = 300 * KIB;
  struct answer exported = partner_export(partner, DEVICE, size, 5);
  char *block = must_import(f->device, exported.handle);
  void *base = NULL;
  size_t found_size = 0;
  ol_device_handle_t device = NULL;
  assert_ok(olGetMemInfo(block + 9, OL_MEM_INFO_BASE, sizeof base, (void *)&base));
  assert_ok(olGetMemInfo(block + 9, OL_MEM_INFO_SIZE, sizeof found_size, &found_size));
  assert_ok(olGetMemInfo(block + 9, OL_MEM_INFO_DEVICE, sizeof(void *), (void *)&device));
  assert_true(base == block && found_size == size && device == f->device);
  assert_int_equal((uintptr_t)block % 256, 0);
  assert_live(f->device, DEVICE, 0, 0);

  ol_queue_handle_t queue = new_queue(f->device);
  ol_queue_handle_t found_queue = NULL;
  assert_ok(olMemSetQueue(block, queue));
  assert_ok(olMemGetQueue(block, &found_queue));
  assert_ptr_equal(found_queue, queue);
  char *own = must_alloc(f->device, DEVICE, size);
  assert_ok(olMemcpy(queue, own, f->device, block, f->device, size));
  fill_bytes(queue, block, 6, size);
  assert_error(olMemFill(queue, block + 1, 1, "", size), OL_ERRC_INVALID_SIZE);
  assert_ok(olSyncQueue(queue));
  assert_filled(f->device, own, 5, size);
  assert_partner_sees(partner, exported.address, 6, size);

  assert_error(olMemFree(block + 1), OL_ERRC_INVALID_ARGUMENT);
  assert_ok(olMemFree(block));
  assert_error(olMemFree(block), OL_ERRC_INVALID_ARGUMENT);
  assert_error(olGetMemInfo(block, OL_MEM_INFO_SIZE, sizeof size, &found_size), OL_ERRC_NOT_FOUND);
  assert_ok(olMemFree(own));
  partner_do(partner, FREE, .address = exported.address);
}

SHARING_TEST(a_freed_block_is_withheld_until_its_importer_lets_go) {
  ol_queue_handle_t queue = new_queue(f->device);
  for (int in_order = 0; in_order < 2; in_order++) {
    FOR_EACH_SIZE(size) {
      char *block = must_alloc_async(queue, DEVICE, size);
      fill_bytes(queue, block, 7, size);
      assert_ok(olSyncQueue(queue));
      char *seen = partner_import(partner, must_export(block));
      assert_ok(in_order ? olMemFreeAsync(queue, block) : olMemFree(block));
      assert_error(olMemFree(block), OL_ERRC_INVALID_ARGUMENT);
      assert_withheld(f->device, in_order ? queue : NULL, DEVICE, block, size);
      assert_ok(olMemTrim(f->device, DEVICE, 0));
      assert_ok(olMemFree(alloc_filled(f, 8, 2 * size)));
      assert_partner_sees(partner, seen, 7, size);
      partner_do(partner, FREE, .address = seen);
      assert_int_equal(withheld_bytes(f->device), 0);
    }
  }
}

SHARING_TEST(what_an_importer_has_let_go_of_serves_the_next_allocation) {
  skip_if_checking();
  const size_t size = 20 * MIB;
  assert_ok(olMemSetLimit(f->device, DEVICE, 30 * MIB));
  for (int round = 0; round < 3; round++) {
    void *block = must_alloc(f->device, DEVICE, size);
    char *seen = partner_import(partner, must_export(block));
    assert_ok(olMemFree(block));
    assert_contains(
        assert_error(olMemAlloc(f->device, DEVICE, size, &block), OL_ERRC_OUT_OF_RESOURCES),
        "importers");
    partner_do(partner, FREE, .address = seen);
  }
}

SHARING_TEST(a_freed_block_still_waits_for_its_own_work_when_the_importer_lets_go) {
  ol_queue_handle_t queue = new_queue(f->device);
  char *block = must_alloc(f->device, DEVICE, MIB);
  char *seen = partner_import(partner, must_export(block));
  hold_queue(queue);
  fill_bytes(queue, block, 1, MIB);
  assert_ok(olMemFree(block));
  partner_do(partner, FREE, .address = seen);
  sleep_ms(20);
  assert_withheld(f->device, NULL, DEVICE, block, MIB);
}

SHARING_TEST(a_close_waits_for_queued_work_and_its_caller_does_not) {
  ol_queue_handle_t queue = new_queue(f->device);
  ol_queue_handle_t other = new_queue(f->device);
  for (uint8_t way = 0; way < 3; way++) {
    struct answer exported = partner_export(partner, DEVICE, MIB, 9);
    char *block = must_import(f->device, exported.handle);
    partner_do(partner, FREE, .address = exported.address);
    char *result = must_alloc(f->device, DEVICE, MIB);
    struct gate *gate = hold_queue(queue);
    assert_ok(olMemcpy(queue, result, f->device, block, f->device, MIB));
    if (way == 2)
      assert_ok(olMemRecordUse(block, queue));
    assert_ok(way == 0 ? olMemFree(block) : olMemFreeAsync(way == 1 ? queue : other, block));
    assert_partner_withholds(partner, true);

    /* The exporter gets its block back though this process makes no further call. */
    open_gate(gate);
    while (partner_do(partner, COUNT).count > 0)
      sleep_ms(1);
    assert_ok(olSyncQueue(queue));
    assert_filled(f->device, result, 9, MIB);
    assert_ok(olMemFree(result));
  }
}

SHARING_TEST(imports_are_counted_and_can_be_passed_on) {
  struct answer exported = partner_export(partner, DEVICE, 6000, 4);
  char *block = must_import(f->device, exported.handle);
  assert_ptr_equal(must_import(f->device, exported.handle), block);
  struct partner *third = partner_start(f->device);
  char *seen = partner_import(third, must_export(block));
  partner_do(partner, FREE, .address = exported.address);

  assert_ok(olMemFree(block));
  assert_filled(f->device, block, 4, 6000);
  assert_ok(olMemFree(block));
  assert_partner_withholds(partner, true);
  assert_partner_sees(third, seen, 4, 6000);
  partner_kill(third);
  assert_partner_withholds(partner, false);
}

SHARING_TEST(a_peer_device_can_import) {
  if (!f->peer)
    skip_because("the platform has one device");
  struct answer exported = partner_export(partner, DEVICE, 3 * MIB, 4);
  char *block = must_import(f->peer, exported.handle);
  assert_filled(f->peer, block, 4, 3 * MIB);
  assert_ok(olMemFree(block));
  partner_do(partner, FREE, .address = exported.address);
}

SHARING_TEST(an_import_outlives_its_exporter) {
  struct answer exported = partner_export(partner, DEVICE, 3 * MIB, 4);
  struct answer never_imported = partner_export(partner, DEVICE, 64, 4);
  char *block = must_import(f->device, exported.handle);
  partner_kill(partner);
  void *other = NULL;
  assert_error(olMemImport(f->device, &never_imported.handle, &other), OL_ERRC_NOT_FOUND);
  assert_filled(f->device, block, 4, 3 * MIB);
  assert_ok(olMemFree(block));
}

SHARING_TEST(a_reset_ends_exports_and_imports) {
  void *own = must_alloc(f->device, DEVICE, MIB);
  partner_import(partner, must_export(own));
  assert_ok(olMemFree(own));
  struct answer live = partner_export(partner, DEVICE, MIB, 1);
  struct answer freed = partner_export(partner, DEVICE, MIB, 2);
  char *imports[] = {must_import(f->device, live.handle), must_import(f->device, freed.handle)};
  partner_do(partner, FREE, .address = freed.address);

  partner_do(partner, RESET);
  assert_int_equal(withheld_bytes(f->device), 0);
  assert_partner_withholds(partner, false);
  struct answer fresh = partner_export(partner, DEVICE, MIB, 3);
  free_all((struct block_list){(void **)imports, COUNT_OF(imports)});
  assert_error(olMemImport(f->device, &live.handle, &own), OL_ERRC_NOT_FOUND);
  own = must_import(f->device, fresh.handle);
  assert_filled(f->device, own, 3, MIB);
  assert_ok(olMemFree(own));
  partner_do(partner, FREE, .address = fresh.address);
}

SHARING_TEST(a_stale_handle_does_not_lead_to_the_next_block) {
  FOR_EACH_SIZE(size) {
    void *block = must_alloc(f->device, DEVICE, size);
    ol_mem_ipc_handle_t stale = must_export(block);
    assert_memory_equal(must_export(block).Bytes, stale.Bytes, sizeof stale);
    assert_ok(olMemFree(block));
    block = must_alloc(f->device, DEVICE, size);
    must_export(block);
    assert_contains(partner_fails(partner, OL_ERRC_NOT_FOUND, IMPORT, .handle = stale).details,
                    "stale");
    assert_ok(olMemFree(block));
  }
}

SHARING_TEST(every_byte_of_a_handle_counts) {
  struct answer exported = partner_export(partner, DEVICE, 64, 1);
  void *block = NULL;
  for (size_t i = 0; i < sizeof exported.handle; i++) {
    ol_mem_ipc_handle_t damaged = exported.handle;
    damaged.Bytes[i] ^= 0x10;
    assert_error(olMemImport(f->device, &damaged, &block),
                 i < 8 ? OL_ERRC_INVALID_ARGUMENT : OL_ERRC_NOT_FOUND);
  }
  assert_error(olMemImport(f->host, &exported.handle, &block), OL_ERRC_INVALID_DEVICE);
  assert_null(block);
  partner_do(partner, FREE, .address = exported.address);
  assert_partner_withholds(partner, false);
}

SHARING_TEST(ordinary_users_share_without_tracing_each_other) {
  struct partner *importer = partner_start(f->device);
  size_t user = geteuid() == 0 ? 65534 : geteuid();
  /* The stand-ins of drivers find each other's memory through /proc. */
  bool traceable = has_vendor_driver(f->device) && !getenv("OLMEM_TEST_HARDWARE");
  if (getenv("OLMEM_TEST_HARDWARE") && geteuid() == 0)
    skip_because("a driver that root has started may not serve another user; run this as one");
  partner_do(partner, BECOME, .size = user, .value = traceable);
  partner_do(importer, BECOME, .size = user, .value = traceable);
  struct answer exported = partner_export(partner, DEVICE, 3 * MIB, 4);
  assert_partner_sees(importer, partner_import(importer, exported.handle), 4, 3 * MIB);
  partner_do(partner, FREE, .address = exported.address);
}

DEVICE_TEST(only_the_start_of_a_shareable_block_is_exported) {
  ol_mem_ipc_handle_t handle = {{0}};
  void *imported = NULL;
  assert_error(olMemExport(NULL, &handle), OL_ERRC_INVALID_NULL_POINTER);
  assert_error(olMemExport(&handle, &handle), OL_ERRC_NOT_FOUND);
  assert_error(olMemImport(NULL, &handle, &imported), OL_ERRC_INVALID_NULL_HANDLE);
  assert_error(olMemImport(f->device, NULL, &imported), OL_ERRC_INVALID_NULL_POINTER);
  FOR_EACH_KIND(kind) {
    char *block = must_alloc(f->device, kind, 64);
    assert_error(olMemExport(block, NULL), OL_ERRC_INVALID_NULL_POINTER);
    assert_error(olMemExport(block + 1, &handle), OL_ERRC_INVALID_ARGUMENT);
    if (kind != DEVICE || f->device == f->host)
      assert_error(olMemExport(block, &handle), OL_ERRC_UNSUPPORTED);
    assert_ok(olMemFree(block));
    assert_error(olMemExport(block, &handle), OL_ERRC_NOT_FOUND);
  }
  assert_error(olMemImport(f->device, &handle, &imported), OL_ERRC_INVALID_ARGUMENT);
}
