/* A second process, with the same settings and a device of the same backend, that does as told. */
#ifndef OLMEM_TEST_PARTNER_H
#define OLMEM_TEST_PARTNER_H

#include "fixture.h"
#include "orders.h"

#include <sys/types.h>

struct partner {
  pid_t process; /* 0 once it has ended */
  int socket;
};

/* It is ended with the case, before the fixture closes, and must then exit cleanly. */
struct partner *partner_start(ol_device_handle_t device);
/* Returns once it is gone. */
void partner_kill(struct partner *partner);
/* Stops it as a debugger would, and lets it go on. */
void partner_pause(struct partner *partner);
void partner_resume(struct partner *partner);

#define partner_try(partner, ...) partner_ask(partner, (struct order){.verb = __VA_ARGS__})
#define partner_do(partner, ...)                                                                   \
  expect_answer(partner_try(partner, __VA_ARGS__), OL_ERRC_SUCCESS, __FILE__, __LINE__)
#define partner_fails(partner, code, ...)                                                          \
  expect_answer(partner_try(partner, __VA_ARGS__), code, __FILE__, __LINE__)
struct answer partner_ask(struct partner *partner, struct order order);
struct answer expect_answer(struct answer answer, ol_errc_t code, const char *file, int line);

char *partner_import(struct partner *partner, ol_mem_ipc_handle_t handle);
#define partner_export(partner, its_kind, bytes, byte)                                             \
  partner_do(partner, EXPORT, .kind = (its_kind), .size = (bytes), .value = (byte))
#define assert_partner_sees(partner, block, byte, bytes)                                           \
  assert_int_equal(                                                                                \
      partner_do(partner, READ, .address = (block), .value = (byte), .size = (bytes)).count, 0)

ol_mem_ipc_handle_t must_export(const void *block);
char *must_import(ol_device_handle_t device, ol_mem_ipc_handle_t handle);
/* For a case about device memory, which the host backend has only as host memory. */
void skip_unless_gpu(const struct fixture *f);
/* The device memory that is withheld, once all that importers have said is taken into account. */
uint64_t withheld_bytes(ol_device_handle_t device);

#endif
