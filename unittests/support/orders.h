/* What a test asks of its partner, the program in unittests/ipc/partner_main.c, and hears back. */
#ifndef OLMEM_TEST_ORDERS_H
#define OLMEM_TEST_ORDERS_H

#include <olmem/olmem.h>

enum verb {
  START,  /* olInit, and takes the first device of backend `value` */
  EXPORT, /* allocates `size` bytes, fills them with `value` unless that is 0, and exports them */
  IMPORT, /* `handle` */
  FILL,   /* `size` bytes at `address` with `value` */
  READ,   /* the same; the answer's `count` says how many bytes differ */
  STAMP,  /* runs stamp_words of the image `path` on them, with `value` as the seed */
  FREE,   /* `address` */
  COUNT,  /* the device memory that it withholds for importers, after a trim */
  RESET,  /* its device */
  SHUT_DOWN, /* and lives on */
  FORK,      /* leaves a child that lives until the test hangs up */
  BECOME,    /* user `size`, which others cannot trace unless `value` */
  LIMIT,     /* sets a limit of `size` on device memory */
  DIE_AT,    /* is killed at step `size` from now of its talk with other olmem processes */
};

struct order {
  enum verb verb;
  uint32_t value;
  ol_alloc_type_t kind; /* for EXPORT; host memory is from a shareable pool */
  char *address;
  size_t size;
  ol_mem_ipc_handle_t handle;
  char path[512];
};

#define PARTNER_DIED ((ol_errc_t)-1)

struct answer {
  ol_errc_t code;
  char details[256];
  char *address;
  size_t count;
  ol_mem_ipc_handle_t handle;
};

#endif
