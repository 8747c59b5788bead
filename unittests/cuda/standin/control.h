/* What the stand-in driver exports besides CUDA's API, for tests to find with dlsym. */
#ifndef OLMEM_CUDA_STANDIN_CONTROL_H
#define OLMEM_CUDA_STANDIN_CONTROL_H

#include <cuda.h>

#include <stdint.h>

typedef struct standin_control {
  /* Makes one call of the exported function fail, after `skip` more have succeeded. */
  void (*fail_call)(const char *function, unsigned skip, CUresult result);
  /* Whether that failure is still to come. It is called off either way. */
  int (*cancel_failure)(void);
  /* Gives the device a sticky error, until the last release of its context. */
  void (*lose)(int device, CUresult result);
  /* Allocations, registrations, reservations, chunks, mappings, streams, events and modules. */
  uint64_t (*live_objects)(void);
  /* While set, no device is granted another's memory, though it is said to be its peer. */
  void (*refuse_peers)(int refuse);
  /* Whether a kernel of the current context could touch the address. */
  int (*can_touch)(CUdeviceptr address);
  /* While set, a thread is told of no capture but its own. Any such answer can be out of date by
   * the thread's next call, so this makes that race certain. */
  void (*hide_captures)(int hide);
} standin_control_t;

extern const standin_control_t olmem_cuda_standin;

#endif
