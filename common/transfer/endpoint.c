#include "transfer/endpoint.h"

#include "base/error.h"
#include "memory/memory.h"
#include "transfer/pins.h"
#include "transfer/shared_pages.h"

/* From the first byte to just past the last, or 0 if that is more than any memory. */
static size_t extent_of(size_t pitch, olm_shape_t shape) {
  size_t extent = 0;
  if (__builtin_mul_overflow(pitch, shape.height - 1, &extent) ||
      __builtin_add_overflow(extent, shape.width, &extent) || extent > SIZE_MAX / 2)
    return 0;
  return extent;
}

static ol_result_t locate_in_block(olm_queue_t *queue, const olm_block_info_t *block, size_t extent,
                                   olm_endpoint_t *endpoint) {
  olm_interval_t range = {.base = block->base, .size = block->size};
  if (!olm_interval_holds(&range, endpoint->address, extent))
    return olm_error(OL_ERRC_INVALID_SIZE,
                     "%zu bytes at offset %zu run past the end of a block of %zu", extent,
                     olm_interval_offset(&range, endpoint->address), block->size);
  if (block->type == OL_ALLOC_TYPE_HOST) {
    *endpoint = olm_endpoint_pinned(block->device, endpoint->address, endpoint->pitch);
    endpoint->pinned = olm_shared_pages_device_address(endpoint->address);
  } else {
    endpoint->device = block->device;
  }
  endpoint->in_block = true;
  if (queue)
    olm_device_note_user(block->device, queue->device);
  if (queue && block->type == OL_ALLOC_TYPE_DEVICE && block->device != queue->device)
    return olm_memory_record_use(block->base, queue->timeline);
  return OL_SUCCESS;
}

ol_result_t olm_endpoint_locate(olm_queue_t *queue, const void *address, size_t pitch,
                                olm_shape_t shape, olm_device_t *device, olm_endpoint_t *endpoint) {
  if (pitch < shape.width)
    return olm_error(OL_ERRC_INVALID_SIZE, "the pitch, %zu, is less than the width, %zu", pitch,
                     shape.width);
  size_t extent = extent_of(pitch, shape);
  if (extent == 0 || extent > UINTPTR_MAX - (uintptr_t)address)
    return olm_error(OL_ERRC_INVALID_SIZE, "the transfer runs past the end of the address space");

  *endpoint = (olm_endpoint_t){.address = (char *)address, .pitch = pitch, .device = device};
  olm_block_info_t block;
  ol_result_t error = OL_SUCCESS;
  if (olm_find_callers_block(address, &block))
    error = locate_in_block(queue, &block, extent, endpoint);
  if (endpoint->device && olm_device_has(endpoint->device, OL_PLUGIN_DEVICE_HOST_ADDRESSABLE))
    endpoint->device = NULL;
  if (endpoint->device && queue)
    olm_device_note_user(endpoint->device, queue->device);
  if (!endpoint->device && !endpoint->in_block)
    endpoint->address = olm_pins_host_address(address);
  return error;
}

void olm_endpoint_find_pin(olm_endpoint_t *endpoint, olm_shape_t shape,
                           const olm_device_t *device) {
  if (endpoint->pinned_for == device->platform)
    return;
  void *pinned = NULL;
  olm_pin_cover_t cover =
      olm_pins_cover(device, endpoint->address, extent_of(endpoint->pitch, shape), &pinned);
  endpoint->pinned_for = cover == OLM_PIN_WHOLE ? device->platform : NULL;
  endpoint->pinned = pinned;
  endpoint->partly_pinned = cover == OLM_PIN_PARTIAL;
}

olm_endpoint_t olm_endpoint_pinned(const olm_device_t *device, void *buffer, size_t pitch) {
  return (olm_endpoint_t){.address = buffer,
                          .pitch = pitch,
                          .in_block = true,
                          .pinned_for = device->platform,
                          .pinned = buffer};
}

olm_endpoint_t olm_endpoint_at(olm_endpoint_t endpoint, size_t row, size_t column) {
  size_t offset = row * endpoint.pitch + column;
  endpoint.address += offset;
  if (endpoint.pinned_for)
    endpoint.pinned += offset;
  return endpoint;
}

bool olm_device_reaches(const olm_device_t *device, const olm_device_t *other) {
  return device == other || (device->platform == other->platform &&
                             olm_device_has(device, OL_PLUGIN_DEVICE_COPIES_TO_PEERS) &&
                             olm_device_has(other, OL_PLUGIN_DEVICE_COPIES_TO_PEERS));
}
