/* The devices that a program sees, and which of them is the calling thread's current one. */
#ifndef OLM_FORTRAN_DEVICE_H
#define OLM_FORTRAN_DEVICE_H

#include "stop.h"

enum { OLM_MAX_DEVICES = 64 };

/* A device is known by its number, as cudaSetDevice takes it. */
typedef struct olm_fortran {
  ol_device_handle_t devices[OLM_MAX_DEVICES]; /* those of the first platform */
  int num_devices;
  ol_device_handle_t host;
  bool is_cuda; /* only then may olm_driver be called */
  bool is_other_gpu;
  bool device_is_managed;
} olm_fortran_t;

/* Starts the library on first use. It is never shut down, since exit handlers may deallocate. */
const olm_fortran_t *olm_fortran(void);

static inline ol_device_handle_t olm_device_handle(int device) {
  return olm_fortran()->devices[device];
}

/* On CUDA this is the device of the thread's context, whoever set that. Afterwards it has one. */
int olm_current_device(void);
/* These two return a driver's code. The second is for CUDA only. */
int olm_set_current_device(int device);
int olm_primary_context(int device, void **context);

#endif
