/* What unmodified programs and their runtimes call, and olmem's plugin does not. */
#include "standin.h"

#include <dlfcn.h>
#include <stdio.h>

/* ---- Finding functions ---- */

/* The newest version of each, whatever version is asked for. */
CUresult cuGetProcAddress_v2(const char *symbol, void **pfn, int cudaVersion, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *symbolStatus) {
  static const char *const suffixes[] = {"_v2_ptds", "_v2", ""};
  (void)cudaVersion;
  Dl_info self;
  dladdr(&machine, &self);
  void *library = dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  *pfn = NULL;
  for (size_t i = flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM ? 0 : 1; i < 3 && !*pfn;
       i++) {
    char name[128];
    snprintf(name, sizeof name, "%s%s", symbol, suffixes[i]);
    *pfn = dlsym(library, name);
  }
  dlclose(library);
  if (symbolStatus)
    *symbolStatus = *pfn ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char **pStr) {
  (void)error;
  *pStr = "an error of the stand-in driver";
  return CUDA_SUCCESS;
}

/* libomptarget asks for this one by its first name. */
#undef cuEventDestroy
__attribute__((visibility("default"))) CUresult cuEventDestroy(CUevent hEvent) {
  return cuEventDestroy_v2(hEvent);
}

/* ---- Copies with a direction ---- */

static CUresult copy_and_wait(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  TRY(cuMemcpyAsync(to, from, size, stream));
  return cuStreamSynchronize(stream);
}

CUresult cuMemcpy(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount) {
  return copy_and_wait(dst, src, ByteCount, NULL);
}

CUresult cuMemcpyHtoD(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount) {
  return copy_and_wait(dstDevice, (uintptr_t)srcHost, ByteCount, NULL);
}

CUresult cuMemcpyHtoD_v2_ptds(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount) {
  return copy_and_wait(dstDevice, (uintptr_t)srcHost, ByteCount, CU_STREAM_PER_THREAD);
}

CUresult cuMemcpyDtoH(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount) {
  return copy_and_wait((uintptr_t)dstHost, srcDevice, ByteCount, NULL);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount,
                           CUstream hStream) {
  return cuMemcpyAsync(dstDevice, (uintptr_t)srcHost, ByteCount, hStream);
}

CUresult cuMemcpyDtoHAsync(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount,
                           CUstream hStream) {
  return cuMemcpyAsync((uintptr_t)dstHost, srcDevice, ByteCount, hStream);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount,
                           CUstream hStream) {
  return cuMemcpyAsync(dstDevice, srcDevice, ByteCount, hStream);
}

/* ---- Allocation ---- */

CUresult cuMemAllocHost(void **pp, size_t bytesize) {
  return cuMemHostAlloc(pp, bytesize, 0);
}

static bool is_captured(CUstream stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  cuStreamIsCapturing(stream, &status);
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

/* A graph can free only what a graph has allocated, and here only the latest such block. */
static _Atomic(void *) block_of_graph;

/* There is no pool: the memory is had at once, and given back when the stream comes to the free. */
CUresult cuMemAllocAsync(CUdeviceptr *dptr, size_t bytesize, CUstream hStream) {
  BEGIN(USUAL);
  void *memory = NULL;
  TRY(result_of(olm_sim_memory_allocate(machine, current_context()->device, OLM_SIM_DEVICE,
                                        bytesize, 512, 0, &memory)));
  if (is_captured(hStream))
    block_of_graph = memory;
  *dptr = (uintptr_t)memory;
  return CUDA_SUCCESS;
}

static olm_sim_status run_free(CUcontext context, void *address) {
  (void)context;
  allocation_forget(OLM_SIM_DEVICE, *(void **)address);
  return olm_sim_memory_release(machine, OLM_SIM_DEVICE, *(void **)address);
}

CUresult cuMemFreeAsync(CUdeviceptr dptr, CUstream hStream) {
  BEGIN(USUAL);
  void *address = pointer_of(dptr);
  olm_sim_range range;
  REQUIRE(olm_sim_memory_find(machine, address, &range) && range.base == address);
  REQUIRE(!is_captured(hStream) || address == block_of_graph);
  return stream_submit(hStream, run_free, (void *)&address, sizeof address, false);
}

/* ---- Flags and limits, which change nothing here ---- */

CUresult cuCtxGetFlags(unsigned *flags) {
  BEGIN(IN_CONTEXT);
  *flags = 0;
  return CUDA_SUCCESS;
}

CUresult cuCtxSetFlags(unsigned flags) {
  (void)flags;
  return begin_call(__func__, IN_CONTEXT);
}

CUresult cuDevicePrimaryCtxSetFlags(CUdevice dev, unsigned flags) {
  (void)dev;
  (void)flags;
  return begin_call(__func__, ANY_TIME);
}

CUresult cuCtxGetLimit(size_t *pvalue, CUlimit limit) {
  BEGIN(USUAL);
  (void)limit;
  *pvalue = 1024;
  return CUDA_SUCCESS;
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value) {
  (void)limit;
  (void)value;
  return begin_call(__func__, USUAL);
}
