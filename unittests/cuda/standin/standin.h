/* A strict libcuda.so.1 with two devices, on the simulation engine. Where CUDA's manual leaves a
 * choice it takes the one that is hardest on its caller, and where the real driver would crash it
 * aborts with a reason. */
#ifndef OLMEM_CUDA_STANDIN_H
#define OLMEM_CUDA_STANDIN_H

#pragma GCC visibility push(default)
#include "control.h"
/* Later headers give these names to newer functions; drivers export the old ones as well. */
#undef cuMemPrefetchAsync
#undef cuEventElapsedTime
CUresult cuMemPrefetchAsync(CUdeviceptr address, size_t size, CUdevice target, CUstream handle);
CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end);
CUresult cuStreamGetCaptureInfo_v2(CUstream hStream, CUstreamCaptureStatus *captureStatus_out,
                                   cuuint64_t *id_out, CUgraph *graph_out,
                                   const CUgraphNode **dependencies_out,
                                   size_t *numDependencies_out);
#undef cuCtxCreate_v2
#undef cuDeviceGetUuid
#undef cuGetProcAddress
CUresult cuCtxCreate_v2(CUcontext *pctx, unsigned flags, CUdevice dev);
CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice dev);
CUresult cuMemcpyHtoD_v2_ptds(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount);
#if CUDA_VERSION < 12010
CUresult cuCtxSetFlags(unsigned flags);
#endif
#if CUDA_VERSION < 12040
CUresult cuFuncGetParamInfo(CUfunction func, size_t paramIndex, size_t *paramOffset,
                            size_t *paramSize);
#endif
#pragma GCC visibility pop

#include "sim_engine.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
  DEVICES = 2,
  GRANULARITY = 2 << 20,
  MAX_PITCH = 16 << 20,
  PROCESSORS = 4,
  THREADS_IN_BLOCK = 1024,
  THREADS_IN_PROCESSOR = 2048,
  DEFAULT_SHARED_BYTES = 48 << 10,
  MOST_SHARED_BYTES = 227 << 10,
};
#define CAPACITY (UINT64_C(80) << 30)

struct CUctx_st {
  uint32_t device;
  atomic_uint references;
  _Atomic CUresult sticky_error;
  atomic_uint releases; /* that wait for the device, and keep other threads' calls waiting too */
};

/* ---- context.c ---- */

extern olm_sim_machine *machine;
extern struct CUctx_st contexts[DEVICES];
extern atomic_uint live_handles; /* events, modules and streams that the caller made */

enum rule {
  ANY_TIME = 0,
  IN_CONTEXT = 1 << 0, /* needs a current context */
  ALIVE = 1 << 1,      /* and fails with its sticky error */
  UNSAFE = 1 << 2,     /* is forbidden during a capture, unless the thread's mode is relaxed */
  USUAL = IN_CONTEXT | ALIVE,
};

CUresult begin_call(const char *function, int rules);
CUcontext current_context(void);
_Noreturn void crash(const char *reason);
CUresult result_of(olm_sim_status status);

#define TRY(call)                                                                                  \
  do {                                                                                             \
    CUresult tried = (call);                                                                       \
    if (tried != CUDA_SUCCESS)                                                                     \
      return tried;                                                                                \
  } while (0)
#define BEGIN(rules) TRY(begin_call(__func__, rules))
#define REQUIRE(condition) TRY((condition) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE)

static inline void *pointer_of(CUdeviceptr address) {
  return (void *)(uintptr_t)address;
}

/* ---- stream.c ---- */

/* Device work. Any status but OK loses the device, as a fault does. */
typedef olm_sim_status (*job_function)(CUcontext context, void *data);
enum { MAX_JOB_BYTES = 256 };

/* With `blocks` it also waits for the job, and so cannot be captured. */
CUresult stream_submit(CUstream handle, job_function function, const void *data, size_t size,
                       bool blocks);
void close_implicit_streams(CUcontext context);
/* Polls until the word has reached the value, the time is up or the device is lost. */
void await_word(CUcontext context, const _Atomic uint32_t *word, uint32_t value,
                uint64_t nanoseconds);

/* ---- capture.c ---- */

CUresult check_unsafe_call(void);
void hide_captures(int hide);

/* ---- memory.c ---- */

typedef enum place { ON_DEVICE, PINNED, PAGEABLE } place_t;

/* INVALID_VALUE unless the range is all of one place, and the current device may touch it. */
CUresult locate(CUdeviceptr address, size_t size, place_t *place);
int can_touch(CUdeviceptr address);

enum chunk_flag { RDMA_CAPABLE = 1 << 0, EXPORTABLE = 1 << 1 };
unsigned flags_of(uint64_t chunk);

/* ---- peers.c ---- */

void refuse_peers(int refuse);
bool peer_is_refused(uint32_t device, uint32_t owner);
bool peer_is_enabled(uint32_t device, uint32_t owner);
/* Ends all access by and to a context that is destroyed. */
void forget_peers(uint32_t device);

/* ---- allocations.c: which context each plain allocation belongs to ---- */

void allocation_note(olm_sim_kind kind, void *address);
void allocation_set_flags(void *address, unsigned flags);
void allocation_forget(olm_sim_kind kind, void *address);
void allocations_release(CUcontext context);

/* ---- kernels.c: C twins of the tests' PTX, since the stand-in cannot run device code ---- */

enum { MAX_PARAMETERS = 5, MAX_GLOBALS = 16 };

typedef struct launch {
  CUmodule module;
  uint64_t arguments[MAX_PARAMETERS];
  uint32_t shared_bytes;
  uint32_t shape[6]; /* the grid, then the block */
} launch_t;

typedef struct kernel {
  const char *name;
  job_function run; /* takes a launch_t */
  size_t parameter_sizes[MAX_PARAMETERS + 1];
} kernel_t;

/* Each is one 64-bit word. */
typedef struct global {
  const char *name;
  uint64_t initial;
} global_t;

/* Both end with a null name. */
extern const kernel_t kernels[];
extern const global_t globals[];

/* ---- module.c ---- */

/* 0 if the module has no such global. */
CUdeviceptr module_global(CUmodule module, const char *name);
/* At the end of a context. */
void modules_release(CUcontext context);

#endif
