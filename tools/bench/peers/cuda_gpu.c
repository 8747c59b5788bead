/* The benchmark's own use of the CUDA driver: the context, streams and kernels. */
#include "cuda_common.h"

enum { THREADS_IN_BLOCK = 256, TURNS_AHEAD = 8 };

/* Each thread of `produce` writes the turn's number to one word, and each of `consume` counts a
 * word that holds anything else. */
#define PTX_LOAD_WORD_ADDRESS_AND_TURN                                                             \
  "  .reg .b32 %group, %width, %lane, %index, %number;\n"                                          \
  "  .reg .b64 %word;\n"                                                                           \
  "  ld.param.u64 %word, [block];\n"                                                               \
  "  ld.param.u32 %number, [turn];\n"                                                              \
  "  mov.u32 %group, %ctaid.x;\n"                                                                  \
  "  mov.u32 %width, %ntid.x;\n"                                                                   \
  "  mov.u32 %lane, %tid.x;\n"                                                                     \
  "  mad.lo.u32 %index, %group, %width, %lane;\n"                                                  \
  "  mad.wide.u32 %word, %index, 4, %word;\n"

/* clang-format off */
static char ptx[] =
    ".version 6.0\n"
    ".target sm_60\n"
    ".address_size 64\n"
    ".visible .entry " BENCH_EMPTY_KERNEL "(.param .u64 unused) { ret; }\n"
    ".visible .entry spin(.param .u64 nanoseconds) {\n"
    "  .reg .b64 %now, %deadline;\n"
    "  .reg .pred %early;\n"
    "  ld.param.u64 %deadline, [nanoseconds];\n"
    "  mov.u64 %now, %globaltimer;\n"
    "  add.u64 %deadline, %deadline, %now;\n"
    "AGAIN:\n"
    "  mov.u64 %now, %globaltimer;\n"
    "  setp.lt.u64 %early, %now, %deadline;\n"
    "  @%early bra AGAIN;\n"
    "  ret;\n"
    "}\n"
    ".visible .entry produce(.param .u64 block, .param .u32 turn) {\n"
    PTX_LOAD_WORD_ADDRESS_AND_TURN
    "  st.global.u32 [%word], %number;\n"
    "  ret;\n"
    "}\n"
    ".visible .entry consume(.param .u64 block, .param .u32 turn, .param .u64 counter) {\n"
    PTX_LOAD_WORD_ADDRESS_AND_TURN
    "  .reg .b32 %found;\n"
    "  .reg .b64 %count;\n"
    "  .reg .pred %wrong;\n"
    "  ld.param.u64 %count, [counter];\n"
    "  ld.global.u32 %found, [%word];\n"
    "  setp.ne.u32 %wrong, %found, %number;\n"
    "  @%wrong red.global.add.u64 [%count], 1;\n"
    "  ret;\n"
    "}\n";
/* clang-format on */

/* Written in gpu_open, before any thread starts. */
static const bench_target_t *target;
static CUcontext context;

/* Used by one thread. */
static struct {
  CUfunction produce;
  CUfunction consume;
  CUdeviceptr wrong_words;
  CUevent produced;
  CUevent consumed[TURNS_AHEAD];
  unsigned turn;
} pipeline;

bool bench_cuda_fail(CUresult result, const char *call) {
  const char *name = "an unknown error";
  cuGetErrorName(result, &name);
  return target->fail("%s gave %s", call, name);
}

static bool bind_thread(void) {
  return CUDA_OK(cuCtxSetCurrent, context);
}

static bool gpu_open(const bench_target_t *chosen) {
  target = chosen;
  CUdevice device = 0;
  return CUDA_OK(cuInit, 0) && CUDA_OK(cuDeviceGet, &device, target->ordinal) &&
         CUDA_OK(cuDevicePrimaryCtxRetain, &context, device) && bind_thread();
}

static bool free_bytes(size_t *bytes) {
  size_t total = 0;
  return CUDA_OK(cuMemGetInfo, bytes, &total);
}

static bool create_stream(void **stream) {
  CUstream created = NULL;
  bool done = CUDA_OK(cuStreamCreate, &created, CU_STREAM_NON_BLOCKING);
  *stream = created;
  return done;
}

static bool sync_stream(void *stream) {
  return CUDA_OK(cuStreamSynchronize, stream);
}

static bool fill(void *stream, void *block, size_t size) {
  return CUDA_OK(cuMemsetD8Async, (CUdeviceptr)block, 1, size, stream);
}

/* For the main thread only. The module stays loaded. */
static bool find_kernel(const char *name, CUfunction *kernel) {
  static CUmodule module;
  return (module || CUDA_OK(cuModuleLoadData, &module, ptx)) &&
         CUDA_OK(cuModuleGetFunction, kernel, module, name);
}

static bool spin(void *stream, uint64_t nanoseconds) {
  CUfunction kernel = NULL;
  void *arguments[] = {&nanoseconds};
  return find_kernel("spin", &kernel) &&
         CUDA_OK(cuLaunchKernel, kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, NULL);
}

static bool begin_capture(void *stream) {
  return CUDA_OK(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
}

static bool end_capture(void *stream, void **graph) {
  CUgraph captured = NULL;
  CUgraphExec instance = NULL;
  bool done = CUDA_OK(cuStreamEndCapture, stream, &captured) &&
              CUDA_OK(cuGraphInstantiateWithFlags, &instance, captured, 0) &&
              CUDA_OK(cuGraphDestroy, captured);
  *graph = instance;
  return done;
}

static bool launch_graph(void *graph, void *stream) {
  return CUDA_OK(cuGraphLaunch, graph, stream);
}

static void destroy_graph(void *graph) {
  cuGraphExecDestroy(graph);
}

/* LLVM's library takes no PTX. The link state owns the cubin, so it is never destroyed. */
static bool kernel_image(const void **image, size_t *size) {
  CUlinkState state = NULL;
  void *cubin = NULL;
  bool done =
      CUDA_OK(cuLinkCreate, 0, NULL, NULL, &state) &&
      CUDA_OK(cuLinkAddData, state, CU_JIT_INPUT_PTX, ptx, sizeof ptx, "bench", 0, NULL, NULL) &&
      CUDA_OK(cuLinkComplete, state, &cubin, size);
  *image = cubin;
  return done;
}

static bool pipeline_open(void) {
  for (unsigned i = 0; i < TURNS_AHEAD; i++)
    if (!CUDA_OK(cuEventCreate, &pipeline.consumed[i], CU_EVENT_DISABLE_TIMING))
      return false;
  return CUDA_OK(cuEventCreate, &pipeline.produced, CU_EVENT_DISABLE_TIMING) &&
         find_kernel("produce", &pipeline.produce) && find_kernel("consume", &pipeline.consume) &&
         CUDA_OK(cuMemAlloc, &pipeline.wrong_words, sizeof(uint64_t)) &&
         CUDA_OK(cuMemsetD8Async, pipeline.wrong_words, 0, sizeof(uint64_t), NULL) &&
         sync_stream(NULL);
}

static bool pipeline_hand_over(void *producer, void *consumer, void *block, size_t size) {
  void *arguments[] = {&block, &pipeline.turn, &pipeline.wrong_words};
  unsigned groups = (unsigned)(size / sizeof(uint32_t) / THREADS_IN_BLOCK);
  return CUDA_OK(cuLaunchKernel, pipeline.produce, groups, 1, 1, THREADS_IN_BLOCK, 1, 1, 0,
                 producer, arguments, NULL) &&
         CUDA_OK(cuEventRecord, pipeline.produced, producer) &&
         CUDA_OK(cuStreamWaitEvent, consumer, pipeline.produced, 0) &&
         CUDA_OK(cuLaunchKernel, pipeline.consume, groups, 1, 1, THREADS_IN_BLOCK, 1, 1, 0,
                 consumer, arguments, NULL);
}

static bool pipeline_pace(void *consumer) {
  CUevent oldest = pipeline.consumed[pipeline.turn++ % TURNS_AHEAD];
  return CUDA_OK(cuEventSynchronize, oldest) && CUDA_OK(cuEventRecord, oldest, consumer);
}

static bool pipeline_close(void) {
  unsigned long long wrong = 0;
  bool counted = CUDA_OK(cuMemcpyDtoHAsync, &wrong, pipeline.wrong_words, sizeof wrong, NULL) &&
                 sync_stream(NULL);
  cuMemFree(pipeline.wrong_words);
  cuEventDestroy(pipeline.produced);
  for (unsigned i = 0; i < TURNS_AHEAD; i++)
    cuEventDestroy(pipeline.consumed[i]);
  return counted && (wrong == 0 || target->fail("the consumer read %llu wrong words", wrong));
}

BENCH_EXPORT const bench_gpu_t bench_gpu = {
    .open = gpu_open,
    .bind_thread = bind_thread,
    .free_bytes = free_bytes,
    .create_stream = create_stream,
    .sync_stream = sync_stream,
    .fill = fill,
    .spin = spin,
    .begin_capture = begin_capture,
    .end_capture = end_capture,
    .launch_graph = launch_graph,
    .destroy_graph = destroy_graph,
    .kernel_image = kernel_image,
    .pipeline_open = pipeline_open,
    .pipeline_hand_over = pipeline_hand_over,
    .pipeline_pace = pipeline_pace,
    .pipeline_close = pipeline_close,
};
