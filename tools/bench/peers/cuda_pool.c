/* cuMemAllocAsync, from the device's default pool with its release threshold at the maximum. */
#include "cuda_common.h"

static CUdevice device;
static CUmemoryPool pool;
static void *shared_stream; /* for the rows that have no queue */

static bool pool_open(const bench_target_t *target) {
  cuuint64_t threshold = UINT64_MAX;
  return CUDA_OK(cuDeviceGet, &device, target->ordinal) &&
         CUDA_OK(cuDeviceGetDefaultMemPool, &pool, device) &&
         CUDA_OK(cuMemPoolSetAttribute, pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold) &&
         bench_gpu.create_stream(&shared_stream);
}

static void pool_close(void) {
  cuCtxSynchronize();
  cuStreamDestroy(shared_stream);
  cuMemPoolTrimTo(pool, 0);
  cuDeviceGraphMemTrim(device);
}

static void *pool_alloc(void *queue, size_t size) {
  CUdeviceptr block = 0;
  return CUDA_OK(cuMemAllocAsync, &block, size, queue ? queue : shared_stream) ? (void *)block
                                                                               : NULL;
}

static bool pool_free(void *queue, void *block, size_t size) {
  (void)size;
  return CUDA_OK(cuMemFreeAsync, (CUdeviceptr)block, queue ? queue : shared_stream);
}

static bool create_queue(bench_queue_t *queue) {
  bool has_stream = queue->stream || bench_gpu.create_stream(&queue->stream);
  queue->handle = queue->stream;
  return has_stream;
}

/* This pool slows down as streams pile up. PyTorch's needs them to outlive its blocks. */
static void destroy_queue(const bench_queue_t *queue) {
  cuStreamDestroy(queue->stream);
}

BENCH_EXPORT const bench_peer_t bench_cuda_pool = {
    .open = pool_open,
    .close = pool_close,
    .plain = {pool_alloc, pool_free},
    .ordered = {pool_alloc, pool_free},
    .create_queue = create_queue,
    .destroy_queue = destroy_queue,
};
