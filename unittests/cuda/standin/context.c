/* Devices, primary contexts, the checks that every call begins with, and the tests' controls. */
#include "standin.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

olm_sim_machine *machine;
struct CUctx_st contexts[DEVICES] = {{.device = 0}, {.device = 1}};
atomic_uint live_handles;

/* The contexts that programs create. No slot is used twice, so a stale handle is noticed. */
enum { MAX_CREATED = 64 };
static struct CUctx_st created[MAX_CREATED];
static atomic_uint num_created, live_created;

static atomic_bool started, forked;

enum { MAX_DEPTH = 16 };
static _Thread_local CUcontext stack[MAX_DEPTH];
static _Thread_local unsigned depth;

/* The other fields are written before `function`, and `skip` is then counted down. */
static struct {
  _Atomic(const char *) function;
  atomic_uint skip;
  CUresult result;
} failure;

void crash(const char *reason) {
  fprintf(stderr, "stand-in CUDA driver: %s\n", reason);
  abort();
}

CUresult result_of(olm_sim_status status) {
  if (status == OLM_SIM_OK)
    return CUDA_SUCCESS;
  if (status == OLM_SIM_PENDING)
    return CUDA_ERROR_NOT_READY;
  return status == OLM_SIM_NO_MEMORY ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_INVALID_VALUE;
}

CUcontext current_context(void) {
  return depth ? stack[depth - 1] : NULL;
}

CUresult begin_call(const char *function, int rules) {
  if (forked)
    crash("called in a forked child");
  if (!started)
    return CUDA_ERROR_NOT_INITIALIZED;
  const char *doomed = failure.function;
  if (doomed && strcmp(doomed, function) == 0 && failure.skip-- == 0) {
    failure.function = NULL;
    return failure.result;
  }
  if (rules & IN_CONTEXT) {
    CUcontext context = current_context();
    if (!context)
      return CUDA_ERROR_INVALID_CONTEXT;
    if (context->references == 0)
      return CUDA_ERROR_CONTEXT_IS_DESTROYED;
    while (context->releases > 0)
      usleep(100);
    if (rules & ALIVE)
      TRY(context->sticky_error);
  }
  return rules & UNSAFE ? check_unsafe_call() : CUDA_SUCCESS;
}

/* ---- Controls ---- */

static void fail_call(const char *function, unsigned skip, CUresult result) {
  failure.skip = skip;
  failure.result = result;
  failure.function = function;
}

static int cancel_failure(void) {
  return atomic_exchange(&failure.function, NULL) != NULL;
}

static void lose(int device, CUresult result) {
  contexts[device].sticky_error = result;
}

static uint64_t live_objects(void) {
  olm_sim_census census = olm_sim_machine_census(machine);
  return census.allocations + census.registrations + census.reservations + census.chunks +
         census.mappings + live_handles;
}

const standin_control_t olmem_cuda_standin = {
    fail_call, cancel_failure, lose, live_objects, refuse_peers, can_touch, hide_captures};

/* ---- The driver and its devices ---- */

static void note_fork(void) {
  forked = true;
}

static void start(void) {
  olm_sim_config config = {
      .devices = DEVICES, .capacity = CAPACITY, .granularity = GRANULARITY, .window = 1};
  if (olm_sim_machine_create(&config, &machine) != OLM_SIM_OK)
    crash("cannot create the machine");
  pthread_atfork(NULL, NULL, note_fork);
  started = true;
}

/* Joins the machine's threads, unless the program exits with a context still in use. */
__attribute__((destructor)) static void stop(void) {
  if (started && !forked && contexts[0].references == 0 && contexts[1].references == 0 &&
      live_created == 0) {
    started = false;
    olm_sim_machine_destroy(machine);
  }
}

CUresult cuInit(unsigned Flags) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  REQUIRE(Flags == 0);
  if (forked)
    return CUDA_ERROR_NOT_INITIALIZED;
  pthread_once(&once, start);
  return begin_call(__func__, ANY_TIME);
}

CUresult cuDriverGetVersion(int *driverVersion) {
  *driverVersion = 13000;
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **pStr) {
  *pStr = error == CUDA_ERROR_OUT_OF_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY" : NULL;
  return *pStr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult begin_on_device(const char *function, CUdevice device) {
  TRY(begin_call(function, ANY_TIME));
  return device >= 0 && device < DEVICES ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetCount(int *count) {
  BEGIN(ANY_TIME);
  *count = DEVICES;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  TRY(begin_on_device(__func__, ordinal));
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev) {
  TRY(begin_on_device(__func__, dev));
  snprintf(name, (size_t)len, "Stand-in CUDA device");
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice dev) {
  TRY(begin_on_device(__func__, dev));
  memset(uuid->bytes, 0xa0 + dev, sizeof uuid->bytes);
  return CUDA_SUCCESS;
}

/* The second device is a MIG instance, of which this older call names the whole GPU. */
CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice dev) {
  TRY(begin_on_device(__func__, dev));
  memset(uuid->bytes, dev == 1 ? 0xb1 : 0xa0 + dev, sizeof uuid->bytes);
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice dev) {
  TRY(begin_on_device(__func__, dev));
  *bytes = CAPACITY;
  return CUDA_SUCCESS;
}

CUresult cuDeviceCanAccessPeer(int *canAccessPeer, CUdevice dev, CUdevice peerDev) {
  TRY(begin_on_device(__func__, dev));
  *canAccessPeer = dev != peerDev;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev) {
  static const int values[CU_DEVICE_ATTRIBUTE_MAX] = {
      [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = THREADS_IN_BLOCK,
      [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X] = THREADS_IN_BLOCK,
      [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y] = THREADS_IN_BLOCK,
      [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z] = 64,
      [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X] = INT32_MAX,
      [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y] = UINT16_MAX,
      [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z] = UINT16_MAX,
      [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK] = DEFAULT_SHARED_BYTES,
      [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN] = MOST_SHARED_BYTES,
      [CU_DEVICE_ATTRIBUTE_WARP_SIZE] = 32,
      [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR] = THREADS_IN_PROCESSOR,
      [CU_DEVICE_ATTRIBUTE_MAX_PITCH] = MAX_PITCH,
      [CU_DEVICE_ATTRIBUTE_CLOCK_RATE] = 1500000,
      [CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE] = 2500000,
      [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = PROCESSORS,
      [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = 9,
      [CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS] = 1,
      [CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM] = 1,
      [CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH] = 1,
      [CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED] = 1,
      [CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED] = 1,
      [CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED] = 1,
      [CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED] = 1,
      [CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED] = 1,
  };
  TRY(begin_on_device(__func__, dev));
  REQUIRE(attrib < CU_DEVICE_ATTRIBUTE_MAX);
  *pi = values[attrib];
  return CUDA_SUCCESS;
}

/* ---- Contexts ---- */

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev) {
  TRY(begin_on_device(__func__, dev));
  TRY(check_unsafe_call());
  contexts[dev].references++;
  *pctx = &contexts[dev];
  return CUDA_SUCCESS;
}

static void clear_context(CUcontext context) {
  olm_sim_device_drain(machine, context->device);
  close_implicit_streams(context);
  allocations_release(context);
  modules_release(context);
  forget_peers(context->device);
  context->sticky_error = CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice dev) {
  TRY(begin_on_device(__func__, dev));
  CUcontext context = &contexts[dev];
  if (context->references == 0)
    crash("a primary context was released more often than it was retained");
  if (--context->references == 0)
    clear_context(context);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset(CUdevice dev) {
  TRY(begin_on_device(__func__, dev));
  clear_context(&contexts[dev]);
  return CUDA_SUCCESS;
}

CUresult cuCtxCreate_v2(CUcontext *pctx, unsigned flags, CUdevice dev) {
  TRY(begin_on_device(__func__, dev));
  (void)flags;
  unsigned slot = num_created++;
  if (slot >= MAX_CREATED)
    return CUDA_ERROR_OUT_OF_MEMORY;
  created[slot].device = (uint32_t)dev;
  created[slot].references = 1;
  live_created++;
  *pctx = &created[slot];
  return cuCtxPushCurrent(*pctx);
}

CUresult cuCtxDestroy(CUcontext ctx) {
  BEGIN(ANY_TIME);
  if (ctx < created || ctx >= created + MAX_CREATED || atomic_exchange(&ctx->references, 0) == 0)
    return CUDA_ERROR_INVALID_CONTEXT;
  clear_context(ctx);
  live_created--;
  depth -= current_context() == ctx;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice dev, unsigned *flags, int *active) {
  TRY(begin_on_device(__func__, dev));
  *flags = 0;
  *active = contexts[dev].references > 0;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *pctx) {
  BEGIN(ANY_TIME);
  *pctx = current_context();
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext ctx) {
  BEGIN(ANY_TIME);
  REQUIRE(ctx);
  if (depth == MAX_DEPTH)
    crash("contexts are pushed and never popped");
  stack[depth++] = ctx;
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *pctx) {
  BEGIN(ANY_TIME);
  if (depth == 0)
    return CUDA_ERROR_INVALID_CONTEXT;
  depth--;
  if (pctx)
    *pctx = stack[depth];
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext ctx) {
  BEGIN(ANY_TIME);
  depth -= depth > 0;
  return ctx ? cuCtxPushCurrent(ctx) : CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device) {
  BEGIN(IN_CONTEXT);
  *device = (CUdevice)current_context()->device;
  return CUDA_SUCCESS;
}
