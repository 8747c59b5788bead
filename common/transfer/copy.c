/* Chooses a copy's route: one step if a plugin can make it, and else through pinned buffers. */
#include "transfer/copy.h"

#include "memory/memory.h"
#include "transfer/pins.h"
#include "transfer/pipeline.h"
#include "transfer/shared_pages.h"
#include "transfer/staging.h"
#include "transfer/transfer.h"

/* The most that a copy stages at a time. If a pool cannot give that, it is asked for the least. */
#define LARGEST_PIECE ((size_t)8 << 20)
#define SMALLEST_PIECE ((size_t)256 << 10)

#define MAX_STOPS 2

/* The devices in whose pinned memory the data stops on its way, in order. */
typedef struct route {
  olm_device_t *stops[MAX_STOPS];
  olm_staging_t buffers[MAX_STOPS];
  size_t count;
  size_t piece; /* the size of each buffer */
} route_t;

/* Whether the device can be handed memory that is not pinned for it. On its queue a driver may read
 * such memory at once and make the caller wait, so there it never gets a buffer of ours. */
static bool takes_foreign_buffer(const olm_queue_t *queue, const olm_device_t *device) {
  return olm_device_has(device, OL_PLUGIN_DEVICE_COPIES_PAGEABLE) &&
         !(queue && olm_device_reaches(queue->device, device));
}

static bool takes_host_side(olm_queue_t *queue, const olm_device_t *device,
                            const olm_endpoint_t *host) {
  if (host->pinned_for == device->platform)
    return true;
  if (host->partly_pinned || !olm_device_has(device, OL_PLUGIN_DEVICE_COPIES_PAGEABLE))
    return false;
  if (!queue || !olm_device_reaches(queue->device, device))
    return true;
  /* The library's blocks never make the caller wait. Nor may a pending task, which may be stalled,
   * and may yet write a source. */
  bool must_keep_order =
      host->in_block || (!queue->stream->is_thread_run && olm_stream_has_tasks(queue->stream));
  return !must_keep_order || olm_queue_is_capturing(queue);
}

static route_t plan_route(olm_queue_t *queue, const olm_copy_step_t *copy) {
  olm_device_t *dst = copy->dst.device;
  olm_device_t *src = copy->src.device;
  if (dst && src && !olm_device_reaches(dst, src)) {
    if (dst->platform == src->platform || takes_foreign_buffer(queue, dst))
      return (route_t){.stops = {src}, .count = 1};
    if (takes_foreign_buffer(queue, src))
      return (route_t){.stops = {dst}, .count = 1};
    return (route_t){.stops = {src, dst}, .count = 2};
  }
  if (dst && !src && !takes_host_side(queue, dst, &copy->src))
    return (route_t){.stops = {dst}, .count = 1};
  if (src && !dst && !takes_host_side(queue, src, &copy->dst))
    return (route_t){.stops = {src}, .count = 1};
  return (route_t){.count = 0};
}

static void free_buffers(olm_queue_t *queue, const route_t *route, size_t count) {
  for (size_t i = 0; i < count; i++)
    olm_staging_free(queue, &route->buffers[i]);
}

static bool alloc_buffers(olm_queue_t *queue, route_t *route, size_t piece) {
  route->piece = piece;
  for (size_t i = 0; i < route->count; i++) {
    if (!olm_staging_alloc(route->stops[i], queue, piece, &route->buffers[i])) {
      free_buffers(queue, route, i);
      return false;
    }
  }
  return true;
}

static ol_result_t move_piece(olm_queue_t *queue, const route_t *route,
                              const olm_copy_step_t *piece) {
  olm_copy_step_t step = *piece;
  for (size_t i = 0; i < route->count; i++) {
    step.dst = olm_endpoint_pinned(route->stops[i], route->buffers[i].buffer, piece->shape.width);
    ol_result_t error = olm_copy_step_run(queue, &step);
    if (error)
      return error;
    step.src = step.dst;
  }
  step.dst = piece->dst;
  return olm_copy_step_run(queue, &step);
}

/* Each piece is whole rows or part of one. All go through the same buffers, which this returns. */
static ol_result_t move_pieces(olm_queue_t *queue, const route_t *route,
                               const olm_copy_step_t *copy) {
  olm_shape_t whole = copy->shape;
  size_t columns = olm_min(whole.width, route->piece);
  size_t rows = route->piece / columns;
  ol_result_t error = OL_SUCCESS;
  for (size_t row = 0; row < whole.height && !error; row += rows) {
    for (size_t column = 0; column < whole.width && !error; column += columns) {
      olm_copy_step_t piece = {
          .dst = olm_endpoint_at(copy->dst, row, column),
          .src = olm_endpoint_at(copy->src, row, column),
          .shape = {olm_min(columns, whole.width - column), olm_min(rows, whole.height - row)}};
      error = move_piece(queue, route, &piece);
    }
  }
  free_buffers(queue, route, route->count);
  return error;
}

/* The last resort, when a pinned pool is at its limit: it makes the caller wait. */
static ol_result_t copy_without_pool(olm_queue_t *queue, const olm_copy_step_t *copy) {
  ol_result_t error = queue ? olm_queue_sync(queue) : OL_SUCCESS;
  if (error)
    return error;
  route_t route = plan_route(NULL, copy);
  if (route.count == 0)
    return olm_copy_step_run(NULL, copy);
  route.piece = SMALLEST_PIECE;
  for (size_t i = 0; i < route.count; i++) {
    error = olm_staging_alloc_unpooled(route.stops[i], route.piece, &route.buffers[i]);
    if (error) {
      free_buffers(NULL, &route, i);
      return error;
    }
  }
  return move_pieces(NULL, &route, copy);
}

static ol_result_t copy_staged(olm_queue_t *queue, route_t *route, const olm_copy_step_t *copy) {
  ol_result_t error = queue ? olm_queue_refuse_capture(queue, "stage a copy") : OL_SUCCESS;
  if (error)
    return error;
  size_t bytes = copy->shape.width * copy->shape.height;
  if (alloc_buffers(queue, route, olm_min(bytes, LARGEST_PIECE)) ||
      (bytes > SMALLEST_PIECE && alloc_buffers(queue, route, SMALLEST_PIECE)))
    return move_pieces(queue, route, copy);
  return copy_without_pool(queue, copy);
}

static bool may_be_stalled(const olm_stream_t *stream) {
  return stream->is_shared && olm_stream_has_tasks(stream);
}

/* The pipeline makes the caller wait for the queue, which only pageable memory may. */
static bool wants_pipeline(const olm_queue_t *queue, const olm_device_t *device,
                           const olm_endpoint_t *host, olm_shape_t shape) {
  if (shape.height > 1 || shape.width < OLM_PIPELINE_SMALLEST ||
      !olm_device_has(device, OL_PLUGIN_DEVICE_PREFERS_PINNED) ||
      host->pinned_for == device->platform)
    return false;
  if (queue && (host->in_block || may_be_stalled(queue->stream) || olm_queue_is_capturing(queue)))
    return false;
  return host->partly_pinned || !device->ops->IsPinned ||
         !device->ops->IsPinned(device->handle, host->address);
}

ol_result_t olm_copy_run(olm_queue_t *queue, olm_copy_step_t copy) {
  if (copy.dst.pitch == copy.shape.width && copy.src.pitch == copy.shape.width)
    copy.shape = (olm_shape_t){copy.shape.width * copy.shape.height, 1};

  olm_device_t *device = copy.dst.device ? copy.dst.device : copy.src.device;
  olm_endpoint_t *host = copy.dst.device ? &copy.src : &copy.dst;
  if (device && !host->device) {
    olm_endpoint_find_pin(host, copy.shape, device);
    if (wants_pipeline(queue, device, host, copy.shape)) {
      ol_result_t error = queue ? olm_queue_sync(queue) : OL_SUCCESS;
      if (error || olm_pipeline_copy(&copy, &error))
        return error;
    }
  }
  route_t route = plan_route(queue, &copy);
  return route.count == 0 ? olm_copy_step_run(queue, &copy) : copy_staged(queue, &route, &copy);
}

ol_result_t olm_transfer_copy_2d(ol_queue_handle_t queue, void *dst, size_t dst_pitch,
                                 olm_device_t *dst_device, const void *src, size_t src_pitch,
                                 olm_device_t *src_device, size_t width, size_t height) {
  if (width == 0 || height == 0)
    return OL_SUCCESS;
  olm_copy_step_t copy = {.shape = {width, height}};
  ol_result_t error = olm_endpoint_locate(queue, dst, dst_pitch, copy.shape, dst_device, &copy.dst);
  if (!error)
    error = olm_endpoint_locate(queue, src, src_pitch, copy.shape, src_device, &copy.src);
  return error ? error : olm_copy_run(queue, copy);
}

/* ---- A short cut for the commonest copies, beside which planning a route would show ---- */

static bool holds(const olm_block_info_t *block, const olm_device_t *device, const void *address,
                  size_t size) {
  olm_interval_t range = {.base = block->base, .size = block->size};
  return block->device == device && olm_interval_holds(&range, address, size);
}

static bool is_on_device(const olm_device_t *device, const void *address, size_t size) {
  olm_block_info_t block;
  return olm_find_callers_block(address, &block) && block.type != OL_ALLOC_TYPE_HOST &&
         holds(&block, device, address, size);
}

/* The address by which the queue's plugin takes this host memory as it is. Null if in doubt. */
static void *direct_address(const olm_queue_t *queue, const void *address, size_t size) {
  olm_block_info_t block;
  if (olm_find_callers_block(address, &block))
    return block.type == OL_ALLOC_TYPE_HOST && holds(&block, queue->device, address, size)
               ? olm_shared_pages_device_address((void *)address)
               : NULL;
  bool is_direct = olm_device_has(queue->device, OL_PLUGIN_DEVICE_COPIES_PAGEABLE) &&
                   size < OLM_PIPELINE_SMALLEST && size <= UINTPTR_MAX - (uintptr_t)address &&
                   !olm_pins_exist() && !olm_stream_has_tasks(queue->stream);
  return is_direct ? (void *)address : NULL;
}

ol_result_t olm_transfer_copy(ol_queue_handle_t queue, void *dst, olm_device_t *dst_device,
                              const void *src, olm_device_t *src_device, size_t size) {
  bool uploads = olm_device_has(src_device, OL_PLUGIN_DEVICE_HOST_ADDRESSABLE);
  bool downloads = olm_device_has(dst_device, OL_PLUGIN_DEVICE_HOST_ADDRESSABLE);
  olm_device_t *device = uploads ? dst_device : src_device;
  void *host = queue && queue->device == device && uploads != downloads && size > 0
                   ? direct_address(queue, uploads ? src : dst, size)
                   : NULL;
  if (!host || !is_on_device(device, uploads ? dst : src, size))
    return olm_transfer_copy_2d(queue, dst, size, dst_device, src, size, src_device, size, 1);
  ol_plugin_copy_t copy = {.Size = sizeof copy,
                           .Dst = uploads ? dst : host,
                           .DstPitch = size,
                           .DstDevice = uploads ? device->handle : NULL,
                           .Src = uploads ? host : src,
                           .SrcPitch = size,
                           .SrcDevice = uploads ? NULL : device->handle,
                           .Width = size,
                           .Height = 1};
  return olm_queue_submit(queue, device, (olm_command_t){OLM_COMMAND_COPY, .copy = &copy});
}
