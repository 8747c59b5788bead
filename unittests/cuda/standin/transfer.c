/* Copies, fills and prefetches. */
#include "standin.h"

#include <string.h>

static CUresult locate_rows(const void *start, size_t pitch, size_t width, size_t height,
                            place_t *place) {
  REQUIRE(width > 0 && height > 0);
  REQUIRE(height == 1 || (pitch >= width && pitch <= MAX_PITCH));
  return locate((uintptr_t)start, pitch * (height - 1) + width, place);
}

static olm_sim_status run_copy(CUcontext context, void *copy) {
  (void)context;
  return olm_sim_copy_run(machine, copy);
}

static CUresult submit_copy(const olm_sim_copy *copy, CUstream stream) {
  place_t to;
  place_t from;
  TRY(locate_rows(copy->dst, copy->dst_pitch, copy->width, copy->height, &to));
  TRY(locate_rows(copy->src, copy->src_pitch, copy->width, copy->height, &from));
  bool blocks = to == PAGEABLE || from == PAGEABLE || (to == PINNED && from == PINNED);
  return stream_submit(stream, run_copy, copy, sizeof *copy, blocks);
}

CUresult cuMemcpyAsync(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount, CUstream hStream) {
  BEGIN(USUAL);
  olm_sim_copy copy = {
      .dst = pointer_of(dst), .src = pointer_of(src), .width = ByteCount, .height = 1};
  return submit_copy(&copy, hStream);
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D *pCopy, CUstream hStream) {
  BEGIN(USUAL);
  REQUIRE(!pCopy->srcXInBytes && !pCopy->srcY && !pCopy->dstXInBytes && !pCopy->dstY);
  bool to_host = pCopy->dstMemoryType == CU_MEMORYTYPE_HOST;
  bool from_host = pCopy->srcMemoryType == CU_MEMORYTYPE_HOST;
  olm_sim_copy copy = {.dst = to_host ? pCopy->dstHost : pointer_of(pCopy->dstDevice),
                       .dst_pitch = pCopy->dstPitch,
                       .src = from_host ? pCopy->srcHost : pointer_of(pCopy->srcDevice),
                       .src_pitch = pCopy->srcPitch,
                       .width = pCopy->WidthInBytes,
                       .height = pCopy->Height};
  REQUIRE(!to_host || !olm_sim_memory_is_device_address(machine, copy.dst));
  REQUIRE(!from_host || !olm_sim_memory_is_device_address(machine, copy.src));
  return submit_copy(&copy, hStream);
}

/* Each side is looked at as its own context sees it. */
static CUresult locate_for(CUcontext context, const void *start, size_t pitch,
                           const olm_sim_copy *copy, CUmemorytype type, place_t *place) {
  REQUIRE(context && context->references > 0);
  TRY(cuCtxPushCurrent(context));
  CUresult result = locate_rows(start, pitch, copy->width, copy->height, place);
  TRY(cuCtxPopCurrent(&context));
  TRY(result);
  REQUIRE(type != CU_MEMORYTYPE_HOST || !olm_sim_memory_is_device_address(machine, start));
  REQUIRE(type == CU_MEMORYTYPE_HOST || (type == CU_MEMORYTYPE_DEVICE && *place != PAGEABLE));
  return CUDA_SUCCESS;
}

static CUresult submit_peer_copy(const CUDA_MEMCPY3D_PEER *rows, CUstream stream) {
  bool to_host = rows->dstMemoryType == CU_MEMORYTYPE_HOST;
  bool from_host = rows->srcMemoryType == CU_MEMORYTYPE_HOST;
  olm_sim_copy copy = {.dst = to_host ? rows->dstHost : pointer_of(rows->dstDevice),
                       .dst_pitch = rows->dstPitch,
                       .src = from_host ? rows->srcHost : pointer_of(rows->srcDevice),
                       .src_pitch = rows->srcPitch,
                       .width = rows->WidthInBytes,
                       .height = rows->Height};
  place_t to;
  place_t from;
  TRY(locate_for(rows->dstContext, copy.dst, copy.dst_pitch, &copy, rows->dstMemoryType, &to));
  TRY(locate_for(rows->srcContext, copy.src, copy.src_pitch, &copy, rows->srcMemoryType, &from));
  return stream_submit(stream, run_copy, &copy, sizeof copy, to == PAGEABLE || from == PAGEABLE);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr dstDevice, CUcontext dstContext, CUdeviceptr srcDevice,
                           CUcontext srcContext, size_t ByteCount, CUstream hStream) {
  BEGIN(USUAL);
  CUDA_MEMCPY3D_PEER row = {.dstMemoryType = CU_MEMORYTYPE_DEVICE,
                            .dstDevice = dstDevice,
                            .dstContext = dstContext,
                            .srcMemoryType = CU_MEMORYTYPE_DEVICE,
                            .srcDevice = srcDevice,
                            .srcContext = srcContext,
                            .WidthInBytes = ByteCount,
                            .Height = 1};
  return submit_peer_copy(&row, hStream);
}

CUresult cuMemcpy3DPeerAsync(const CUDA_MEMCPY3D_PEER *pCopy, CUstream hStream) {
  BEGIN(USUAL);
  REQUIRE(pCopy->Depth == 1 && pCopy->dstPitch <= MAX_PITCH && pCopy->srcPitch <= MAX_PITCH);
  return submit_peer_copy(pCopy, hStream);
}

static olm_sim_status run_fill(CUcontext context, void *fill) {
  (void)context;
  return olm_sim_fill_run(machine, fill);
}

static CUresult submit_fill(const char *function, CUdeviceptr dst, size_t pitch, const void *value,
                            size_t size, size_t count, size_t height, CUstream stream) {
  TRY(begin_call(function, USUAL));
  olm_sim_fill fill = {.dst = pointer_of(dst),
                       .pitch = pitch,
                       .width = size * count,
                       .height = height,
                       .pattern_size = size};
  memcpy(fill.pattern, value, size);
  place_t place;
  TRY(locate_rows(fill.dst, pitch, fill.width, height, &place));
  REQUIRE(place != PAGEABLE && dst % size == 0 && pitch % size == 0);
  return stream_submit(stream, run_fill, &fill, sizeof fill, false);
}

#define DEFINE_MEMSETS(bits, type, value)                                                          \
  CUresult cuMemsetD##bits##Async(CUdeviceptr dstDevice, type value, size_t N, CUstream hStream) { \
    return submit_fill(__func__, dstDevice, 0, &(value), sizeof(value), N, 1, hStream);            \
  }                                                                                                \
  CUresult cuMemsetD2D##bits##Async(CUdeviceptr dstDevice, size_t dstPitch, type value,            \
                                    size_t Width, size_t Height, CUstream hStream) {               \
    return submit_fill(__func__, dstDevice, dstPitch, &(value), sizeof(value), Width, Height,      \
                       hStream);                                                                   \
  }
DEFINE_MEMSETS(8, unsigned char, uc)
DEFINE_MEMSETS(16, unsigned short, us)
DEFINE_MEMSETS(32, unsigned, ui)

CUresult cuMemPrefetchAsync(CUdeviceptr address, size_t size, CUdevice target, CUstream handle) {
  BEGIN(USUAL);
  olm_sim_range range;
  place_t place;
  REQUIRE(target >= CU_DEVICE_CPU && target < DEVICES && size > 0);
  REQUIRE(olm_sim_memory_find(machine, pointer_of(address), &range));
  REQUIRE(range.kind == OLM_SIM_MANAGED);
  TRY(locate(address, size, &place));
  return stream_submit(handle, NULL, NULL, 0, false);
}
