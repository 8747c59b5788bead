/* One side of a transfer: where its bytes are, and who can reach them. */
#ifndef OLM_TRANSFER_ENDPOINT_H
#define OLM_TRANSFER_ENDPOINT_H

#include "base/arithmetic.h"
#include "queue/work.h"

/* Height rows of width bytes, neither 0. */
typedef struct olm_shape {
  size_t width;
  size_t height;
} olm_shape_t;

typedef struct olm_endpoint {
  char *address;
  size_t pitch;
  olm_device_t *device; /* null for memory that the CPU reaches */
  bool in_block;        /* of the library's */

  /* For memory that the CPU reaches. */
  const olm_platform_t *pinned_for; /* or null */
  char *pinned;                     /* the address that this platform's devices use */
  bool partly_pinned;               /* no driver may be given it */
} olm_endpoint_t;

static inline bool olm_device_has(const olm_device_t *device, ol_plugin_device_flag_t flag) {
  return (device->info.Flags & flag) != 0;
}

/* Checks the pitch and the bounds, and records the queue's use of another device's block. Memory
 * outside the library's blocks is taken to be on `device`, or the host's if that is null. */
ol_result_t olm_endpoint_locate(olm_queue_t *queue, const void *address, size_t pitch,
                                olm_shape_t shape, olm_device_t *device, olm_endpoint_t *endpoint);

/* Finds out whether host memory is registered with the platform of the device that will use it. */
void olm_endpoint_find_pin(olm_endpoint_t *endpoint, olm_shape_t shape, const olm_device_t *device);

/* A buffer from the device's pinned pool. */
olm_endpoint_t olm_endpoint_pinned(const olm_device_t *device, void *buffer, size_t pitch);

olm_endpoint_t olm_endpoint_at(olm_endpoint_t endpoint, size_t row, size_t column);

/* Whether the Copy of `device` can name memory on `other`. */
bool olm_device_reaches(const olm_device_t *device, const olm_device_t *other);

#endif
