/* cudafor's copies and fills. The direction is always taken from the addresses. */
#include "../errors.h"
#include "../section.h"
#include "../streams.h"
#include "arguments.h"

#include <stdlib.h>

enum { DEFAULT_DIRECTION = 4 };

/* One side of a transfer. Pitches are in its units until it is read, and then in bytes. */
typedef struct side {
  const CFI_cdesc_t *argument;
  int64_t given_pitch;
  olm_buffer_t buffer;
  size_t pitch;
} side_t;

static int read_side(side_t *side, int64_t width, int64_t height) {
  if (width < 0 || height < 0)
    return OLM_CUDA_INVALID_VALUE;
  bool is_valid = olm_read_buffer(side->argument, &side->buffer);
  if (side->given_pitch < width)
    return OLM_CUDA_INVALID_PITCH;
  is_valid &= olm_count_bytes(side->given_pitch, side->buffer.unit, &side->pitch);
  return is_valid || width == 0 || height == 0 ? 0 : OLM_CUDA_INVALID_VALUE;
}

/* Gives the queue for a transfer; null, after a wait, for a blocking one. */
static ol_result_t begin(const int64_t *value, olm_place_t to, olm_place_t from,
                         ol_queue_handle_t *queue) {
  olm_stream_t stream = {0};
  ol_result_t error =
      value ? olm_stream_begin_work(*value, &stream) : olm_wait_before_transfer(to, from);
  *queue = stream.queue;
  return error;
}

static int copy(side_t to, side_t from, int64_t width, int64_t height, int64_t direction,
                const int64_t *stream) {
  int code = direction < 0 || direction > DEFAULT_DIRECTION ? OLM_CUDA_INVALID_DIRECTION
                                                            : read_side(&to, width, height);
  if (!code)
    code = read_side(&from, width, height);
  if (!code && to.buffer.unit != from.buffer.unit)
    code = OLM_CUDA_INVALID_VALUE;
  if (code || width == 0 || height == 0)
    return olm_cuda_fail(code);
  olm_place_t target = to.buffer.place;
  olm_place_t source = from.buffer.place;
  ol_queue_handle_t queue = NULL;
  ol_result_t error = begin(stream, target, source, &queue);
  if (!error)
    error = olMemcpy2D(queue, target.address, to.pitch, olm_place_handle(target), source.address,
                       from.pitch, olm_place_handle(source), (size_t)width * to.buffer.unit,
                       (size_t)height);
  /* CUDA is done with pageable memory when the call returns. */
  if (!error && queue &&
      (target.memory == OLM_MEMORY_PAGEABLE || source.memory == OLM_MEMORY_PAGEABLE))
    error = olSyncQueue(queue);
  return olm_cuda_result(error);
}

#define SIDE(descriptor, pitch) ((side_t){.argument = (descriptor), .given_pitch = (pitch)})

OLM_EXPORT int olm_cudaMemcpy2D(const CFI_cdesc_t *to, int64_t to_pitch, const CFI_cdesc_t *from,
                                int64_t from_pitch, int64_t width, int64_t height,
                                const CFI_cdesc_t *direction) {
  return copy(SIDE(to, to_pitch), SIDE(from, from_pitch), width, height,
              olm_read_integer(direction, DEFAULT_DIRECTION), NULL);
}

OLM_EXPORT int olm_cudaMemcpy2DAsync(const CFI_cdesc_t *to, int64_t to_pitch,
                                     const CFI_cdesc_t *from, int64_t from_pitch, int64_t width,
                                     int64_t height, const CFI_cdesc_t *direction,
                                     const CFI_cdesc_t *given_stream) {
  /* A stream may stand in the direction's place, and is told from it by its kind. */
  if (direction && !given_stream && direction->elem_len == sizeof(int64_t)) {
    given_stream = direction;
    direction = NULL;
  }
  int64_t stream = olm_read_integer(given_stream, olm_thread_stream);
  return copy(SIDE(to, to_pitch), SIDE(from, from_pitch), width, height,
              olm_read_integer(direction, DEFAULT_DIRECTION), &stream);
}

OLM_EXPORT int olm_cudaMemcpy(const CFI_cdesc_t *to, const CFI_cdesc_t *from, int64_t count,
                              const CFI_cdesc_t *direction) {
  return olm_cudaMemcpy2D(to, count, from, count, count, 1, direction);
}

OLM_EXPORT int olm_cudaMemcpyAsync(const CFI_cdesc_t *to, const CFI_cdesc_t *from, int64_t count,
                                   const CFI_cdesc_t *direction, const CFI_cdesc_t *stream) {
  return olm_cudaMemcpy2DAsync(to, count, from, count, count, 1, direction, stream);
}

static int copy_between(const CFI_cdesc_t *to, int to_device, const CFI_cdesc_t *from,
                        int from_device, int64_t count, const int64_t *stream) {
  if (!olm_is_device(to_device) || !olm_is_device(from_device))
    return olm_cuda_fail(OLM_CUDA_INVALID_DEVICE);
  return copy(SIDE(to, count), SIDE(from, count), count, 1, DEFAULT_DIRECTION, stream);
}

OLM_EXPORT int olm_cudaMemcpyPeer(const CFI_cdesc_t *to, int to_device, const CFI_cdesc_t *from,
                                  int from_device, int64_t count) {
  return copy_between(to, to_device, from, from_device, count, NULL);
}

OLM_EXPORT int olm_cudaMemcpyPeerAsync(const CFI_cdesc_t *to, int to_device,
                                       const CFI_cdesc_t *from, int from_device, int64_t count,
                                       int64_t stream) {
  return copy_between(to, to_device, from, from_device, count, &stream);
}

static ol_result_t fill_with(const side_t *to, const void *pattern, size_t width, size_t height,
                             const int64_t *stream) {
  olm_place_t place = to->buffer.place;
  ol_queue_handle_t queue = NULL;
  ol_result_t error = begin(stream, place, olm_host_place(NULL), &queue);
  /* Only a queue can tell olmem which device another allocator's memory is on. */
  if (!error && !queue)
    error = olm_default_queue(place.device < 0 ? olm_current_device() : place.device, &queue);
  if (!error)
    error = olMemFill2D(queue, place.address, to->pitch, to->buffer.unit, pattern,
                        width * to->buffer.unit, height);
  return error || stream ? error : olSyncQueue(queue);
}

static int fill(side_t to, const CFI_cdesc_t *value, int64_t width, int64_t height,
                const int64_t *stream) {
  int code = read_side(&to, width, height);
  if (code || width == 0 || height == 0)
    return olm_cuda_fail(code);
  /* Through a C pointer, each byte is set to an integer's lowest. */
  olm_element_t given = olm_element_of(value);
  olm_element_t wanted = olm_is_c_pointer(to.argument) ? given : olm_element_of(to.argument);
  if (value->rank > 0 || !olm_element_converts(wanted, given) ||
      to.buffer.place.memory == OLM_MEMORY_PAGEABLE)
    return olm_cuda_fail(OLM_CUDA_INVALID_VALUE);
  void *pattern = olm_fortran_calloc(OLM_NOWHERE, 1, wanted.size);
  olm_element_convert(wanted, pattern, given, value->base_addr);
  code = olm_cuda_result(fill_with(&to, pattern, (size_t)width, (size_t)height, stream));
  free(pattern);
  return code;
}

OLM_EXPORT int olm_cudaMemset(const CFI_cdesc_t *to, const CFI_cdesc_t *value, int64_t count) {
  return fill(SIDE(to, count), value, count, 1, NULL);
}

OLM_EXPORT int olm_cudaMemsetAsync(const CFI_cdesc_t *to, const CFI_cdesc_t *value, int64_t count,
                                   int64_t stream) {
  return fill(SIDE(to, count), value, count, 1, &stream);
}

OLM_EXPORT int olm_cudaMemset2D(const CFI_cdesc_t *to, int64_t pitch, const CFI_cdesc_t *value,
                                int64_t width, int64_t height) {
  return fill(SIDE(to, pitch), value, width, height, NULL);
}

OLM_EXPORT int olm_cudaMemset2DAsync(const CFI_cdesc_t *to, int64_t pitch, const CFI_cdesc_t *value,
                                     int64_t width, int64_t height, int64_t stream) {
  return fill(SIDE(to, pitch), value, width, height, &stream);
}
