/* The device that Fortran's memory lives on, its blocks and their streams. */
#ifndef OLM_FORTRAN_DEVICE_H
#define OLM_FORTRAN_DEVICE_H

#include "flang.h"

#include <olmem/olmem.h>

/* The statement being run. */
typedef struct olm_location {
  const char *file;
  int line;
} olm_location_t;

typedef struct olm_fortran {
  ol_device_handle_t device;
  ol_device_handle_t host;
  ol_queue_handle_t default_stream; /* null if the device has no native streams */
  bool is_cuda;
  bool device_is_managed;
} olm_fortran_t;

/* Starts the library on first use. It is never shut down, since exit handlers may deallocate. */
const olm_fortran_t *olm_fortran(void);

/* Ends the program as flang's runtime does: for errors that a statement has no way to return. */
_Noreturn void olm_fortran_stop(olm_location_t location, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void olm_fortran_check(olm_location_t location, ol_result_t result);

ol_result_t olm_fortran_block_allocate(olm_slot_t slot, size_t size, const int64_t *stream,
                                       void **block);
ol_result_t olm_fortran_block_release(void *block);

/* The start of the block around an address, or null if there is none. */
void *olm_fortran_block_base(const void *address);
/* Whether an address lies in a block that the CPU must not touch. */
bool olm_fortran_block_is_on_device(const void *address);

/* Waits for the default stream, as a blocking copy in CUDA does. */
ol_result_t olm_wait_for_default_stream(void);
/* Waits for the stream that the block around an address was allocated on, if any. */
ol_result_t olm_wait_for_stream_of(const void *address);

#endif
