/* A libcuda.so.1 whose calls take a few instructions each, so that a count sees olmem alone. It has
 * one device, whose streams are always idle. It is for one thread. */
#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include <stdint.h>

#define CONTEXT ((CUcontext)1)
#define CAPACITY ((size_t)80 << 30)
#define GRANULARITY ((size_t)2 << 20)

static CUdeviceptr next_address = (CUdeviceptr)1 << 44;
static uintptr_t next_handle = 0x10000;

/* An entry that sets the parameter `out` and ignores the others. */
#define ANSWER(function, parameters, value)                                                        \
  CUresult function parameters {                                                                   \
    *out = (value);                                                                                \
    return CUDA_SUCCESS;                                                                           \
  }

static CUdeviceptr take_addresses(size_t size) {
  CUdeviceptr first = next_address;
  next_address += (size + GRANULARITY - 1) / GRANULARITY * GRANULARITY;
  return first;
}

/* clang-format off */
ANSWER(cuDriverGetVersion, (int *out), CUDA_VERSION)
ANSWER(cuDeviceGetCount, (int *out), 1)
ANSWER(cuDeviceGet, (CUdevice *out, int ordinal), ordinal)
ANSWER(cuDeviceGetAttribute, (int *out, CUdevice_attribute attribute, CUdevice device), 1)
ANSWER(cuDeviceTotalMem, (size_t *out, CUdevice device), CAPACITY)
ANSWER(cuDevicePrimaryCtxRetain, (CUcontext *out, CUdevice device), CONTEXT)
ANSWER(cuCtxGetCurrent, (CUcontext *out), CONTEXT)
ANSWER(cuMemGetInfo, (size_t *out, size_t *total), *total = CAPACITY)
ANSWER(cuMemGetAllocationGranularity, (size_t *out, const CUmemAllocationProp *properties,
       CUmemAllocationGranularity_flags flags), GRANULARITY)
ANSWER(cuMemAddressReserve, (CUdeviceptr *out, size_t size, size_t alignment, CUdeviceptr hint,
       unsigned long long flags), take_addresses(size))
ANSWER(cuMemAlloc, (CUdeviceptr *out, size_t size), take_addresses(size))
ANSWER(cuMemCreate, (CUmemGenericAllocationHandle *out, size_t size,
       const CUmemAllocationProp *properties, unsigned long long flags), next_handle++)
ANSWER(cuStreamCreate, (CUstream *out, unsigned flags), (CUstream)next_handle++)
ANSWER(cuStreamGetCtx, (CUstream stream, CUcontext *out), CONTEXT)
ANSWER(cuStreamGetId, (CUstream stream, unsigned long long *out), (uintptr_t)stream)
ANSWER(cuStreamIsCapturing, (CUstream stream, CUstreamCaptureStatus *out),
       CU_STREAM_CAPTURE_STATUS_NONE)
ANSWER(cuEventCreate, (CUevent *out, unsigned flags), (CUevent)next_handle++)
/* clang-format on */
