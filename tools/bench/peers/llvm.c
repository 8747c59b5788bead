/* LLVM 22's liboffload. Its names are olmem's too, so each is looked up in that library. */
#include "bench/peers/built_in.h"
#include "support/problem.h"

#define FIND(name) (llvm.name = bench_find_symbol("libLLVMOffload.so.22.1", #name))

static struct {
  ol_result_t (*olInit)(void);
  ol_result_t (*olLaunchKernel)(ol_queue_handle_t, ol_device_handle_t, ol_symbol_handle_t,
                                const void *, size_t, const ol_kernel_launch_size_args_t *);
  /* These are the same in LLVM 22 and 23. */
  __typeof__(olIterateDevices) *olIterateDevices;
  __typeof__(olGetDeviceInfo) *olGetDeviceInfo;
  __typeof__(olGetPlatformInfo) *olGetPlatformInfo;
  __typeof__(olMemAlloc) *olMemAlloc;
  __typeof__(olMemFree) *olMemFree;
  __typeof__(olCreateQueue) *olCreateQueue;
  __typeof__(olDestroyQueue) *olDestroyQueue;
  __typeof__(olSyncQueue) *olSyncQueue;
  __typeof__(olCreateProgram) *olCreateProgram;
  __typeof__(olGetSymbol) *olGetSymbol;
} llvm;

static ol_device_handle_t device;
static ol_symbol_handle_t kernel;

static bool pick_cuda_device(ol_device_handle_t candidate, void *data) {
  int *to_skip = data;
  ol_platform_handle_t platform = NULL;
  ol_platform_backend_t backend = OL_PLATFORM_BACKEND_UNKNOWN;
  llvm.olGetDeviceInfo(candidate, OL_DEVICE_INFO_PLATFORM, sizeof(ol_platform_handle_t), &platform);
  llvm.olGetPlatformInfo(platform, OL_PLATFORM_INFO_BACKEND, sizeof backend, &backend);
  if (backend == OL_PLATFORM_BACKEND_CUDA && (*to_skip)-- == 0)
    device = candidate;
  return !device;
}

/* The library is started once and kept: it pools next to nothing, so there is nothing to reset. */
static bool llvm_open(const bench_target_t *target) {
  if (device)
    return true;
  int to_skip = target->ordinal;
  return FIND(olInit) && FIND(olLaunchKernel) && FIND(olIterateDevices) && FIND(olGetDeviceInfo) &&
         FIND(olGetPlatformInfo) && FIND(olMemAlloc) && FIND(olMemFree) && FIND(olCreateQueue) &&
         FIND(olDestroyQueue) && FIND(olSyncQueue) && FIND(olCreateProgram) && FIND(olGetSymbol) &&
         olm_ok(llvm.olInit()) && olm_ok(llvm.olIterateDevices(pick_cuda_device, &to_skip)) &&
         (device || olm_fail("it lists no such CUDA device; it opens libcuda.so, without a "
                             "version, so it may need a link of that name"));
}

static void *llvm_alloc(void *queue, size_t size) {
  (void)queue;
  void *block;
  return olm_ok(llvm.olMemAlloc(device, OL_ALLOC_TYPE_DEVICE, size, &block)) ? block : NULL;
}

static bool llvm_free(void *queue, void *block, size_t size) {
  (void)queue, (void)size;
  return olm_ok(llvm.olMemFree(block));
}

static bool create_queue(bench_queue_t *queue) {
  ol_queue_handle_t created = NULL;
  bool done = queue->stream ? olm_fail("it cannot wrap a stream")
                            : olm_ok(llvm.olCreateQueue(device, &created));
  queue->handle = created;
  return done;
}

static void destroy_queue(const bench_queue_t *queue) {
  llvm.olDestroyQueue(queue->handle);
}

static bool sync_queue(void *queue) {
  return olm_ok(llvm.olSyncQueue(queue));
}

static bool load_kernel(const void *image, size_t size) {
  ol_program_handle_t program = NULL;
  return olm_ok(llvm.olCreateProgram(device, image, size, &program)) &&
         olm_ok(llvm.olGetSymbol(program, BENCH_EMPTY_KERNEL, OL_SYMBOL_KIND_KERNEL, &kernel));
}

static bool launch(void *queue) {
  static const ol_kernel_launch_size_args_t one_thread = {1, {1, 1, 1}, {1, 1, 1}, 0};
  uint64_t argument = 0;
  return olm_ok(
      llvm.olLaunchKernel(queue, device, kernel, &argument, sizeof argument, &one_thread));
}

const bench_peer_t bench_llvm = {
    .open = llvm_open,
    .plain = {llvm_alloc, llvm_free},
    .create_queue = create_queue,
    .destroy_queue = destroy_queue,
    .sync_queue = sync_queue,
    .load_kernel = load_kernel,
    .launch = launch,
};
