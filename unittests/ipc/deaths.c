/* The other process is killed, stops, forks or shuts down, at any moment. */
#include "sim/simulator.h"
#include "support/partner.h"

#include <stdio.h>

/* Under the limit, more chunks than one message holds. */
#define LIMIT_BYTES GIB
#define SIZE (150 * MIB)

static void assert_no_import_is_left(void) {
  ol_sim_counts_t counts = counts_of(sim);
  assert_int_equal(counts.Allocations + counts.Reservations + counts.Chunks, 0);
}

TEST(an_importer_is_killed_at_each_step) {
  const struct fixture *f = sim_open();
  assert_ok(olMemSetLimit(f->device, DEVICE, LIMIT_BYTES));
  size_t step = 0;
  for (bool died = true; died;) {
    struct partner *partner = partner_start(f->device);
    char *block = must_alloc(f->device, DEVICE, SIZE);
    fill_bytes(NULL, block + SIZE - 8, 3, 8);
    partner_do(partner, DIE_AT, .size = ++step);
    struct answer answer = partner_try(partner, IMPORT, .handle = must_export(block));
    assert_filled(f->device, block + SIZE - 8, 3, 8);
    assert_ok(olMemFree(block));
    if (answer.code != PARTNER_DIED) {
      assert_partner_sees(partner, answer.address + SIZE - 8, 3, 8);
      answer = partner_try(partner, FREE, .address = answer.address);
    }
    died = answer.code == PARTNER_DIED;
    partner_kill(partner);
    assert_int_equal(withheld_bytes(f->device), 0);
  }
  printf("%zu steps\n", step - 1);
  assert_true(step > 5);
}

TEST(an_exporter_is_killed_at_each_step) {
  const struct fixture *f = sim_open();
  size_t step = 0;
  for (bool died = true; died;) {
    struct partner *partner = partner_start(f->device);
    partner_do(partner, LIMIT, .size = LIMIT_BYTES);
    struct answer exported = partner_export(partner, DEVICE, SIZE, 0);
    partner_do(partner, FILL, .address = exported.address + SIZE - 8, .value = 3, .size = 8);
    partner_do(partner, DIE_AT, .size = ++step);
    char *block = NULL;
    ol_result_t error = olMemImport(f->device, &exported.handle, (void **)&block);
    if (error) {
      assert_error(error, OL_ERRC_NOT_FOUND);
      assert_null(block);
    } else {
      assert_filled(f->device, block + SIZE - 8, 3, 8);
      assert_ok(olMemFree(block));
    }
    died = partner_try(partner, COUNT).code == PARTNER_DIED;
    partner_kill(partner);
    assert_no_import_is_left();
  }
  printf("%zu steps\n", step - 1);
  assert_true(step > 4);
}

TEST(a_forked_child_keeps_neither_a_hold_nor_an_exporter_alive) {
  const struct fixture *f = sim_open();
  struct partner *partner = partner_start(f->device);
  void *block = must_alloc(f->device, DEVICE, MIB);
  partner_import(partner, must_export(block));
  assert_ok(olMemFree(block));
  struct answer exported = partner_export(partner, DEVICE, MIB, 1);

  partner_do(partner, FORK);
  assert_int_equal(withheld_bytes(f->device), MIB);
  assert_ok(olMemFree(must_import(f->device, exported.handle)));
  partner_kill(partner);
  assert_int_equal(withheld_bytes(f->device), 0);
  assert_error(olMemImport(f->device, &exported.handle, &block), OL_ERRC_NOT_FOUND);
}

TEST(a_shutdown_ends_exports_and_imports) {
  const struct fixture *f = sim_open();
  struct partner *partner = partner_start(f->device);
  void *block = must_alloc(f->device, DEVICE, MIB);
  partner_import(partner, must_export(block));
  assert_ok(olMemFree(block));
  struct answer held = partner_export(partner, DEVICE, MIB, 1);
  struct answer stale = partner_export(partner, DEVICE, MIB, 2);
  char *imported = must_import(f->device, held.handle);
  partner_do(partner, FREE, .address = held.address);

  partner_do(partner, SHUT_DOWN);
  assert_int_equal(withheld_bytes(f->device), 0);
  partner_do(partner, START, .value = backend_of(f->device));
  struct answer fresh = partner_export(partner, DEVICE, MIB, 3);
  assert_error(olMemImport(f->device, &stale.handle, &block), OL_ERRC_NOT_FOUND);
  assert_filled(f->device, must_import(f->device, fresh.handle), 3, MIB);
  assert_filled(f->device, imported, 1, MIB);
  /* Both imports are left to this process's own shutdown. */
}

TEST(a_stopped_exporter_delays_imports_for_a_while_and_closes_not_at_all) {
  enum { MORE_THAN_A_SOCKET_HOLDS = 600 };
  test_setenv("OLMEM_IPC_TIMEOUT", "1.5 s");
  const struct fixture *f = sim_open();
  struct partner *partner = partner_start(f->device);
  char *blocks[MORE_THAN_A_SOCKET_HOLDS];
  for (size_t i = 0; i < COUNT_OF(blocks); i++) {
    struct answer exported = partner_export(partner, DEVICE, 64, 0);
    blocks[i] = must_import(f->device, exported.handle);
    partner_do(partner, FREE, .address = exported.address);
  }
  struct answer late = partner_export(partner, DEVICE, 64, 1);
  struct answer later = partner_export(partner, DEVICE, 64, 2);

  partner_pause(partner);
  void *block = NULL;
  assert_contains(assert_error(olMemImport(f->device, &late.handle, &block), OL_ERRC_HOST_IO),
                  "OLMEM_IPC_TIMEOUT");
  for (size_t i = 1; i < COUNT_OF(blocks); i++)
    assert_ok(olMemFree(blocks[i]));
  partner_resume(partner);

  block = must_import(f->device, later.handle);
  assert_filled(f->device, block, 2, 64);
  assert_ok(olMemFree(block));
  partner_do(partner, FREE, .address = late.address);
  partner_do(partner, FREE, .address = later.address);
  while (partner_do(partner, COUNT).count > 64)
    sleep_ms(1);
  assert_ok(olMemFree(blocks[0]));
}
