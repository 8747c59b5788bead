/* Pinned buffers that live for one transfer, so that none shows in a pool's statistics after it. */
#ifndef OLM_TRANSFER_STAGING_H
#define OLM_TRANSFER_STAGING_H

#include "queue/queue.h"

typedef struct olm_staging {
  olm_device_t *device;
  void *buffer;
  size_t size;
  bool pooled;
} olm_staging_t;

/* Takes a buffer from the device's pinned pool, or returns false. `in_order` says that only work on
 * that queue will touch it, and not the calling thread; it may be null. */
bool olm_staging_alloc(olm_device_t *device, olm_queue_t *in_order, size_t size,
                       olm_staging_t *staging);

/* For a transfer without a queue, when the pool has nothing to give: memory from the plugin. */
ol_result_t olm_staging_alloc_unpooled(olm_device_t *device, size_t size, olm_staging_t *staging);

/* Gives it back behind the work on `queue`, or at once if that is null. */
void olm_staging_free(olm_queue_t *queue, const olm_staging_t *staging);

#endif
