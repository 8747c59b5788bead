#include "transfer/hop.h"

#include "base/error.h"
#include "base/system.h"

#include <string.h>

static void *address_for(const olm_device_t *device, const olm_place_t *place) {
  return place->pinned_for == device->platform ? place->pinned : place->address;
}

static ol_result_t call_plugin(const olm_device_t *device, void *stream, const olm_hop_t *hop) {
  bool one_row = hop->shape.height == 1;
  ol_plugin_copy_t copy = {.Size = sizeof copy,
                           .Dst = address_for(device, &hop->dst),
                           .DstPitch = one_row ? hop->shape.width : hop->dst.pitch,
                           .DstDevice = hop->dst.device ? hop->dst.device->handle : NULL,
                           .Src = address_for(device, &hop->src),
                           .SrcPitch = one_row ? hop->shape.width : hop->src.pitch,
                           .SrcDevice = hop->src.device ? hop->src.device->handle : NULL,
                           .Width = hop->shape.width,
                           .Height = hop->shape.height};
  return olm_plugin_result(device->ops->Copy(device->handle, stream, &copy));
}

static ol_result_t run_now(const olm_hop_t *hop) {
  const olm_device_t *device = hop->dst.device ? hop->dst.device : hop->src.device;
  if (device)
    return call_plugin(device, NULL, hop);
  for (size_t row = 0; row < hop->shape.height; row++)
    memmove(hop->dst.address + row * hop->dst.pitch, hop->src.address + row * hop->src.pitch,
            hop->shape.width);
  return OL_SUCCESS;
}

static ol_result_t run_task(void *hop) {
  return run_now(hop);
}

/* A GPU's driver is never given host memory on both sides: it would make the caller wait. */
static bool can_make(const olm_device_t *device, const olm_hop_t *hop) {
  const olm_device_t *dst = hop->dst.device;
  const olm_device_t *src = hop->src.device;
  if (!dst && !src)
    return olm_device_is_host(device);
  return (!dst || olm_device_reaches(device, dst)) && (!src || olm_device_reaches(device, src));
}

ol_result_t olm_hop_run(olm_queue_t *queue, const olm_hop_t *hop) {
  if (!queue)
    return run_now(hop);
  if (can_make(queue->device, hop)) {
    ol_result_t error = call_plugin(queue->device, queue->stream, hop);
    olm_timeline_note_work(queue->timeline);
    return error;
  }
  olm_hop_t *kept = olm_calloc(1, sizeof *kept);
  if (!kept)
    return olm_error_no_host_memory();
  *kept = *hop;
  ol_result_t error = olm_queue_run_task(queue, run_task, olm_free, kept);
  if (error)
    olm_free(kept);
  return error;
}
