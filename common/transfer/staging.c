#include "transfer/staging.h"

#include "base/error.h"
#include "memory/memory.h"

#define STAGING_ALIGNMENT 256

bool olm_staging_alloc(olm_device_t *device, olm_queue_t *in_order, size_t size,
                       olm_staging_t *staging) {
  *staging = (olm_staging_t){.device = device, .size = size, .pooled = true};
  return !olm_memory_alloc_scratch(device, in_order ? in_order->timeline : NULL, size,
                                   &staging->buffer);
}

ol_result_t olm_staging_alloc_unpooled(olm_device_t *device, size_t size, olm_staging_t *staging) {
  *staging = (olm_staging_t){.device = device, .size = size};
  return olm_plugin_result(device->ops->Allocate(device->handle, OL_ALLOC_TYPE_HOST, size,
                                                 STAGING_ALIGNMENT, &staging->buffer));
}

/* A free that must wait for a queue needs host memory. One that has waited already does not. */
static void free_after_waiting(const olm_queue_t *queue, void *buffer) {
  if (!queue->device->ops->SyncQueue(queue->device->handle, queue->stream))
    olm_memory_free_unused(buffer);
}

void olm_staging_free(olm_queue_t *queue, const olm_staging_t *staging) {
  const olm_device_t *device = staging->device;
  if (!staging->pooled)
    (void)device->ops->Release(device->handle, OL_ALLOC_TYPE_HOST, staging->buffer, staging->size);
  else if (!queue)
    olm_memory_free_unused(staging->buffer);
  else if (olm_memory_free_async(queue->timeline, staging->buffer))
    free_after_waiting(queue, staging->buffer);
}
