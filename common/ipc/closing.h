/* The end of an import. Once the work that was queued on it is done, its memory is unmapped and the
 * exporter is told. Nobody waits for that: a thread sees to what cannot be done at once. */
#ifndef OLM_IPC_CLOSING_H
#define OLM_IPC_CLOSING_H

#include "ipc/mapping.h"
#include "timeline/fence.h"

/* What an import has to give back. It is the first member of an allocation, freed at the end. */
typedef struct olm_closing {
  STAILQ_ENTRY(olm_closing) link;
  olm_ipc_mapping_t mapping;
  olm_connection_t *connection; /* null once the exporter has been told */
  uint64_t hold;
  olm_fence_set_t fences;
} olm_closing_t;

/* Starts the thread. Call it before an import, so that closing one cannot fail. */
ol_result_t olm_closing_prepare(void);
/* `named` is of the queue that the caller has named, or null. */
void olm_closing_begin(olm_closing_t *closing, const olm_timeline_t *named);
/* Finishes those that can be. With `may_wait` it waits for another thread that is at it, and leaves
 * no close to a releaser unless a queue is known to be busy. */
void olm_closing_collect(olm_touch_t touch, bool may_wait);
/* Once the device's work is done: finishes all of its own, or with null all, and ends the thread.
 */
void olm_closing_finish(const olm_device_t *device);

#endif
