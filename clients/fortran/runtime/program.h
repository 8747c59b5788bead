/* A program's kernels and static device variables, and their copies on each device. */
#ifndef OLM_FORTRAN_PROGRAM_H
#define OLM_FORTRAN_PROGRAM_H

#include "streams.h"

/* olmem_flang/link.py writes these numbers and the two structs. */
typedef enum olm_symbol_kind {
  OLM_SYMBOL_KERNEL,
  OLM_SYMBOL_GRID_KERNEL, /* is launched cooperatively */
  OLM_SYMBOL_TWIN,        /* has storage on each device; the host's holds only the initial value */
  OLM_SYMBOL_DESCRIPTOR,  /* lives on the host, and is copied to the device before a launch */
  OLM_SYMBOL_MANAGED      /* lives in a block, whose address the device is told */
} olm_symbol_kind_t;

typedef struct olm_handle {
  char *host;
  _Atomic(void *) managed; /* release and acquire */
} olm_handle_t;

typedef struct olm_symbol {
  olm_handle_t *handle;
  const char *name;
  size_t size; /* of a kernel's arguments, or of the variable */
  olm_symbol_kind_t kind;
} olm_symbol_t;

typedef struct olm_kernel {
  const olm_symbol_t *symbol;
  const char *ptx;
  bool may_print;
  ol_symbol_handle_t loaded;
} olm_kernel_t;

/* `procedure` is the kernel's address on the host. Loads it on first use. NOT_FOUND if it is none.
 */
ol_result_t olm_kernel_find(const void *procedure, int device, olm_kernel_t *kernel);

/* Has the driver compile the kernels now. An error is left for their first use to report. */
void olm_kernels_load(int device);

/* Brings the device's copies of descriptors up to date, for the stream's later work. */
ol_result_t olm_descriptors_publish(const olm_stream_t *stream);

/* Where a part of a static device variable is on the current device; other addresses stay. */
void *olm_twin_address(const void *address);

#endif
