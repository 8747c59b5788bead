#include "transfer/copy_step.h"

#include "base/error.h"
#include "base/system.h"

#include <string.h>

static void *address_for(const olm_device_t *device, const olm_endpoint_t *endpoint) {
  return endpoint->pinned_for == device->platform ? endpoint->pinned : endpoint->address;
}

static ol_result_t call_plugin(olm_queue_t *queue, const olm_device_t *device,
                               const olm_copy_step_t *step) {
  bool one_row = step->shape.height == 1;
  ol_plugin_copy_t copy = {.Size = sizeof copy,
                           .Dst = address_for(device, &step->dst),
                           .DstPitch = one_row ? step->shape.width : step->dst.pitch,
                           .DstDevice = step->dst.device ? step->dst.device->handle : NULL,
                           .Src = address_for(device, &step->src),
                           .SrcPitch = one_row ? step->shape.width : step->src.pitch,
                           .SrcDevice = step->src.device ? step->src.device->handle : NULL,
                           .Width = step->shape.width,
                           .Height = step->shape.height};
  return olm_queue_submit(queue, device, (olm_command_t){OLM_COMMAND_COPY, .copy = &copy});
}

static ol_result_t run_now(const olm_copy_step_t *step) {
  const olm_device_t *device = step->dst.device ? step->dst.device : step->src.device;
  if (device)
    return call_plugin(NULL, device, step);
  for (size_t row = 0; row < step->shape.height; row++)
    memmove(step->dst.address + row * step->dst.pitch, step->src.address + row * step->src.pitch,
            step->shape.width);
  return OL_SUCCESS;
}

static ol_result_t run_task(void *step) {
  return run_now(step);
}

/* A GPU's driver is never given host memory on both sides: it would make the caller wait. */
static bool can_make(const olm_device_t *device, const olm_copy_step_t *step) {
  const olm_device_t *dst = step->dst.device;
  const olm_device_t *src = step->src.device;
  if (!dst && !src)
    return olm_device_is_host(device);
  return (!dst || olm_device_reaches(device, dst)) && (!src || olm_device_reaches(device, src));
}

ol_result_t olm_copy_step_run(olm_queue_t *queue, const olm_copy_step_t *step) {
  if (!queue)
    return run_now(step);
  if (can_make(queue->device, step))
    return call_plugin(queue, queue->device, step);
  olm_copy_step_t *kept = olm_calloc(1, sizeof *kept);
  if (!kept)
    return olm_error_no_host_memory();
  *kept = *step;
  ol_result_t error = olm_queue_run_task(
      queue, (olm_host_task_t){.run = run_task,
                               .finish = olm_free,
                               .argument = kept,
                               .needs_device = step->dst.device || step->src.device});
  if (error)
    olm_free(kept);
  return error;
}
