/* A releaser gives memory back to a driver whose releases wait for the device, on a thread of the
 * pool. Such a driver keeps other threads' calls waiting too. So a releaser goes in only once the
 * known work has moved, and never while a stream is held or a capture is under way. */
#ifndef OLM_TIMELINE_RELEASER_H
#define OLM_TIMELINE_RELEASER_H

#include "timeline/fence.h"

/* Its owner embeds it. All zeros is one at rest. */
typedef struct olm_releaser {
  atomic_uint state; /* sequentially consistent */

  /* Constant while it runs. */
  olm_device_t *device;
  bool is_for_host_memory; /* whose release waits for all of the platform's devices */
  void (*release)(struct olm_releaser *releaser);
} olm_releaser_t;

/* Whether a call that waits for the whole device may have anything to wait for. */
bool olm_device_may_be_busy(const olm_device_t *device, olm_counter_t *calls);

/* If the first gives true, no stream is held until the second. Calls that wait for the whole device
 * go in between. */
bool olm_waiting_calls_begin(const olm_device_t *device, bool is_for_host_memory);
void olm_waiting_calls_end(const olm_device_t *device, bool is_for_host_memory);

/* Has `release` called once more, unless the releaser is dismissed first or finds no thread. */
void olm_releaser_start(olm_releaser_t *releaser, olm_device_t *device, bool is_for_host_memory,
                        void (*release)(olm_releaser_t *releaser));
bool olm_releaser_is_running(const olm_releaser_t *releaser);
/* Waits until it has given up or is done. */
void olm_releaser_dismiss(olm_releaser_t *releaser);

#endif
