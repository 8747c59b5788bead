#include "transfer.h"

#include "graph.h"
#include "queue.h"
#include "repeat.h"

#include <string.h>

/* A rectangle within a copy or fill. Columns are counted in bytes. */
typedef struct part {
  size_t row;
  size_t column;
  size_t width;
  size_t height;
} part_t;

typedef struct transfer {
  CUresult (*submit_part)(CUstream stream, const void *request, part_t part);
  const void *request;
  part_t whole;
  size_t widest_pitch;
  size_t unit; /* a row may be cut at multiples of this */
} transfer_t;

/* The driver refuses a pitch beyond its limit, and a range that lies only partly in a registered
 * one. Halving whatever is refused finds each such border in a few dozen calls, whoever made it.
 * A range that is simply wrong fails at its first unit. */
static CUresult submit_or_halve(const cuda_device_t *device, CUstream stream,
                                const transfer_t *transfer, part_t part) {
  CUresult result = CUDA_ERROR_INVALID_VALUE;
  if (part.height == 1 || transfer->widest_pitch <= device->max_pitch)
    result = transfer->submit_part(stream, transfer->request, part);
  if (result != CUDA_ERROR_INVALID_VALUE || (part.height == 1 && part.width == transfer->unit))
    return result;

  part_t first = part;
  part_t second = part;
  if (part.height > 1) {
    first.height /= 2;
    second.row += first.height;
    second.height -= first.height;
  } else {
    first.width = part.width / transfer->unit / 2 * transfer->unit;
    second.column += first.width;
    second.width -= first.width;
  }
  result = submit_or_halve(device, stream, transfer, first);
  return result == CUDA_SUCCESS ? submit_or_halve(device, stream, transfer, second) : result;
}

static CUresult submit_transfer(const cuda_device_t *device, CUstream stream, const void *work) {
  const transfer_t *transfer = work;
  return submit_or_halve(device, stream, transfer, transfer->whole);
}

static CUdeviceptr start_of(part_t part, const void *base, size_t pitch) {
  return cuda_address(base) + part.row * pitch + part.column;
}

static CUresult copy_part(CUstream stream, const void *request, part_t part) {
  const ol_plugin_copy_t *copy = request;
  CUdeviceptr dst = start_of(part, copy->Dst, copy->DstPitch);
  CUdeviceptr src = start_of(part, copy->Src, copy->SrcPitch);
  if (part.height == 1)
    return cu.MemcpyAsync(dst, src, part.width, stream);

  /* The memory type says which of the two address fields is read. */
  CUDA_MEMCPY2D rows = {
      .srcMemoryType = copy->SrcDevice ? CU_MEMORYTYPE_UNIFIED : CU_MEMORYTYPE_HOST,
      .srcHost = cuda_pointer(src),
      .srcDevice = src,
      .srcPitch = copy->SrcPitch,
      .dstMemoryType = copy->DstDevice ? CU_MEMORYTYPE_UNIFIED : CU_MEMORYTYPE_HOST,
      .dstHost = cuda_pointer(dst),
      .dstDevice = dst,
      .dstPitch = copy->DstPitch,
      .WidthInBytes = part.width,
      .Height = part.height,
  };
  return cu.Memcpy2DAsync(&rows, stream);
}

typedef struct peer_copy {
  const ol_plugin_copy_t *copy;
  CUcontext dst_context;
  CUcontext src_context;
} peer_copy_t;

/* Only these calls reach memory that the stream's GPU has no access to: they go through the host.
 */
static CUresult peer_copy_part(CUstream stream, const void *request, part_t part) {
  const peer_copy_t *peer = request;
  const ol_plugin_copy_t *copy = peer->copy;
  CUdeviceptr dst = start_of(part, copy->Dst, copy->DstPitch);
  CUdeviceptr src = start_of(part, copy->Src, copy->SrcPitch);
  bool flat = part.height == 1;
  if (flat && copy->DstDevice && copy->SrcDevice)
    return cu.MemcpyPeerAsync(dst, peer->dst_context, src, peer->src_context, part.width, stream);

  CUDA_MEMCPY3D_PEER rows = {
      .srcMemoryType = copy->SrcDevice ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST,
      .srcHost = cuda_pointer(src),
      .srcDevice = src,
      .srcContext = peer->src_context,
      .srcPitch = flat ? part.width : copy->SrcPitch,
      .srcHeight = part.height,
      .dstMemoryType = copy->DstDevice ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST,
      .dstHost = cuda_pointer(dst),
      .dstDevice = dst,
      .dstContext = peer->dst_context,
      .dstPitch = flat ? part.width : copy->DstPitch,
      .dstHeight = part.height,
      .WidthInBytes = part.width,
      .Height = part.height,
      .Depth = 1,
  };
  return cu.Memcpy3DPeerAsync(&rows, stream);
}

static CUresult find_context(cuda_device_t *device, CUcontext *context) {
  return CUDA_CALL(device, cu.CtxGetCurrent(context));
}

__attribute__((noinline)) static ol_plugin_status_t copy_any(void *device, void *queue,
                                                             const ol_plugin_copy_t *copy) {
  if (copy->SrcPitch == 0)
    return cuda_submit(device, queue, cuda_submit_repeat, copy, "cuLaunchKernel");
  transfer_t transfer = {
      .submit_part = copy_part,
      .request = copy,
      .whole = {.width = copy->Width, .height = copy->Height},
      .widest_pitch = copy->DstPitch > copy->SrcPitch ? copy->DstPitch : copy->SrcPitch,
      .unit = 1,
  };
  void *dst_device = copy->DstDevice ? copy->DstDevice : copy->SrcDevice;
  void *src_device = copy->SrcDevice ? copy->SrcDevice : copy->DstDevice;
  /* A graph cannot hold the calls for peers. */
  if ((dst_device == device && src_device == device) || (queue && cuda_is_capturing(device, queue)))
    return cuda_submit(device, queue, submit_transfer, &transfer, "cuMemcpyAsync");

  peer_copy_t peer = {.copy = copy};
  CUresult result = find_context(dst_device, &peer.dst_context);
  if (result == CUDA_SUCCESS)
    result = find_context(src_device, &peer.src_context);
  if (result != CUDA_SUCCESS)
    return cuda_fail(result, "cuDevicePrimaryCtxRetain");
  transfer.submit_part = peer_copy_part;
  transfer.request = &peer;
  return cuda_submit(device, queue, submit_transfer, &transfer, "cuMemcpyPeerAsync");
}

static bool is_local(const void *device, const void *side) {
  return !side || side == device;
}

/* Most copies are one call, whose own time is so short that the general path would show. */
__attribute__((flatten)) ol_plugin_status_t cuda_copy(void *device, void *queue,
                                                      const ol_plugin_copy_t *copy) {
  if (queue && copy->Height == 1 && is_local(device, copy->DstDevice) &&
      is_local(device, copy->SrcDevice)) {
    CUresult result =
        CUDA_CALL(device, cu.MemcpyAsync(cuda_address(copy->Dst), cuda_address(copy->Src),
                                         copy->Width, cuda_queue_stream(queue)));
    if (result != CUDA_ERROR_INVALID_VALUE)
      return cuda_check(result, "cuMemcpyAsync");
  }
  return copy_any(device, queue, copy);
}

static CUresult fill_part(CUstream stream, const void *request, part_t part) {
  const ol_plugin_fill_t *fill = request;
  CUdeviceptr dst = start_of(part, fill->Dst, fill->Pitch);
  size_t count = part.width / fill->PatternSize;
  bool flat = part.height == 1;
  union {
    uint8_t byte;
    uint16_t half;
    uint32_t word;
  } value = {.word = 0};
  memcpy(&value, fill->Pattern, fill->PatternSize);

  switch (fill->PatternSize) {
  case sizeof value.byte:
    return flat ? cu.MemsetD8Async(dst, value.byte, count, stream)
                : cu.MemsetD2D8Async(dst, fill->Pitch, value.byte, count, part.height, stream);
  case sizeof value.half:
    return flat ? cu.MemsetD16Async(dst, value.half, count, stream)
                : cu.MemsetD2D16Async(dst, fill->Pitch, value.half, count, part.height, stream);
  default:
    return flat ? cu.MemsetD32Async(dst, value.word, count, stream)
                : cu.MemsetD2D32Async(dst, fill->Pitch, value.word, count, part.height, stream);
  }
}

ol_plugin_status_t cuda_fill(void *device, void *queue, const ol_plugin_fill_t *fill) {
  transfer_t transfer = {
      .submit_part = fill_part,
      .request = fill,
      .whole = {.width = fill->Width, .height = fill->Height},
      .widest_pitch = fill->Pitch,
      .unit = fill->PatternSize,
  };
  return cuda_submit(device, queue, submit_transfer, &transfer, "cuMemsetAsync");
}

ol_plugin_status_t cuda_prefetch(void *device, void *queue, const void *address, size_t size,
                                 bool to_host) {
  cuda_device_t *owner = device;
  /* A prefetch is only a hint, and no graph can hold one. */
  if (!owner->prefetches || cuda_is_capturing(owner, queue))
    return OL_ERRC_SUCCESS;
  CUdevice target = to_host ? CU_DEVICE_CPU : owner->ordinal;
  CUresult result = CUDA_CALL_RELAXED(
      owner, cu.MemPrefetchAsync(cuda_address(address), size, target, cuda_queue_stream(queue)));
  /* The driver's answer for memory that is not managed. */
  if (result == CUDA_ERROR_INVALID_VALUE)
    return OL_ERRC_SUCCESS;
  return cuda_check(result, "cuMemPrefetchAsync");
}
