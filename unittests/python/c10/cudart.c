/* What PyTorch's libc10_cuda calls of the CUDA runtime, on top of the stand-in driver, which the
 * real runtime does not accept. The two libraries number these errors alike. */
#include <cuda.h>
#include <cuda_runtime_api.h>

#define FORWARD(name, parameters, call)                                                            \
  cudaError_t name parameters {                                                                    \
    cudaError_t error = cudaSetDevice(current);                                                    \
    return error ? error : (cudaError_t)(call);                                                    \
  }

static _Thread_local int current;

cudaError_t cudaGetDeviceCount(int *count) {
  cuInit(0);
  return (cudaError_t)cuDeviceGetCount(count);
}

cudaError_t cudaGetDevice(int *device) {
  *device = current;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  static CUcontext contexts[2]; /* the tests start both before they start threads */
  CUresult result = contexts[device] ? 0 : cuDevicePrimaryCtxRetain(&contexts[device], device);
  current = device;
  return (cudaError_t)(result ? result : cuCtxSetCurrent(contexts[device]));
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device) {
  *properties = (struct cudaDeviceProp){0};
  return (cudaError_t)cuDeviceTotalMem(&properties->totalGlobalMem, device);
}

cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest) {
  *least = 0;
  *greatest = -1;
  return cudaSuccess;
}

cudaError_t cudaGetLastError(void) {
  return cudaSuccess;
}

const char *cudaGetErrorString(cudaError_t error) {
  const char *text = "unknown";
  cuGetErrorString((CUresult)error, &text);
  return text;
}

const char *cudaGetErrorName(cudaError_t error) {
  return cudaGetErrorString(error);
}

FORWARD(cudaDeviceSynchronize, (void), cuCtxSynchronize())
FORWARD(cudaMalloc, (void **devPtr, size_t size), cuMemAlloc((CUdeviceptr *)devPtr, size))
FORWARD(cudaFree, (void *devPtr), cuMemFree((CUdeviceptr)devPtr))
FORWARD(cudaMemGetInfo, (size_t * free, size_t *total), cuMemGetInfo(free, total))
FORWARD(cudaEventCreateWithFlags, (CUevent * event, unsigned flags), cuEventCreate(event, flags))
FORWARD(cudaEventDestroy, (CUevent event), cuEventDestroy(event))
FORWARD(cudaEventQuery, (CUevent event), cuEventQuery(event))
FORWARD(cudaEventRecord, (CUevent event, CUstream stream), cuEventRecord(event, stream))
FORWARD(cudaEventSynchronize, (CUevent event), cuEventSynchronize(event))
FORWARD(cudaStreamCreateWithPriority, (CUstream * stream, unsigned flags, int priority),
        ((void)priority, cuStreamCreate(stream, flags)))
FORWARD(cudaStreamIsCapturing, (CUstream stream, enum cudaStreamCaptureStatus *status),
        cuStreamIsCapturing(stream, (CUstreamCaptureStatus *)status))
FORWARD(cudaThreadExchangeStreamCaptureMode, (enum cudaStreamCaptureMode * mode),
        cuThreadExchangeStreamCaptureMode((CUstreamCaptureMode *)mode))
FORWARD(cudaMemcpyPeerAsync,
        (void *dst, int dstDevice, const void *src, int srcDevice, size_t count, CUstream stream),
        ((void)dstDevice, (void)srcDevice,
         cuMemcpyAsync((CUdeviceptr)dst, (CUdeviceptr)src, count, stream)))

/* PyTorch 2.16 insists on finding many functions that it never calls here. */
static CUresult unsupported(void) {
  return CUDA_ERROR_NOT_SUPPORTED;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char *symbol, void **funcPtr,
                                             unsigned cudaVersion, unsigned long long flags,
                                             enum cudaDriverEntryPointQueryResult *driverStatus) {
  if (cuGetProcAddress(symbol, funcPtr, (int)cudaVersion, flags, NULL) || !*funcPtr)
    *funcPtr = (void *)unsupported;
  *driverStatus = cudaDriverEntryPointSuccess;
  return cudaSuccess;
}
