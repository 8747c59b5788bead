/* Copies, stream-ordered memory and captures, with work in flight. */
#include "scene.h"

#include <pthread.h>

SCENE(copies_keep_their_order) {
  open_primary();
  CUstream blocking = new_stream(CU_STREAM_DEFAULT);
  CUstream apart = new_stream(CU_STREAM_NON_BLOCKING);
  CUdeviceptr block = new_block(LARGE);
  uint32_t *words = new_words(LARGE, 0);

  spin(blocking, 50);
  stamp(blocking, block, LARGE, 1);
  MUST(cuMemcpyDtoH(words, block, LARGE));
  EXPECT(are_words(words, LARGE, 1));

  spin(apart, 50);
  stamp(apart, block, LARGE, 666);
  MUST(cuMemcpyHtoDAsync(block, new_words(LARGE, 2), LARGE, apart));
  MUST(cuMemcpyDtoHAsync(words, block, LARGE, apart));
  MUST(cuStreamSynchronize(apart));
  EXPECT(are_words(words, LARGE, 2));

  spin(apart, 5000);
  MUST(cuMemcpy(block + 4, (uintptr_t)new_words(LARGE, 3), LARGE - 4));
  MUST(cuMemcpyAsync((uintptr_t)words, block, LARGE, NULL));
  MUST(cuStreamSynchronize(NULL));
  EXPECT(are_words(words, LARGE, 2) && cuStreamQuery(apart) == CUDA_ERROR_NOT_READY);
  stop_spinning();
  MUST(cuMemFree(block));
}

SCENE(other_copies) {
  open_primary();
  CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
  CUdeviceptr block = new_block(LARGE);
  CUdeviceptr other = new_block(LARGE);
  uint32_t *pinned = NULL;
  MUST(cuMemAllocHost((void **)&pinned, LARGE));
  stamp(stream, other, LARGE, 1);
  spin(stream, 5000);
  MUST(cuMemcpyAsync(block, other, LARGE, stream));
  MUST(cuMemcpyDtoHAsync(pinned, block, LARGE, stream));
  EXPECT(cuStreamQuery(stream) == CUDA_ERROR_NOT_READY);
  stop_spinning();
  MUST(cuStreamSynchronize(stream));
  EXPECT(are_words(pinned, LARGE, 1));

  MUST(cuMemcpyHtoD(block, new_words(1000, 2), 1000));
  EXPECT(holds_words(block, 1000, 2));
  SHOW(cuMemcpyHtoD(block, NULL, LARGE));
  SHOW(cuMemcpyHtoD(block + 4, new_words(LARGE, 666), LARGE));
  SHOW(cuMemcpyDtoDAsync(block + LARGE - 100, other, 104, stream));
  SHOW(cuMemsetD32Async(block + LARGE - 100, 666, 26, stream));
  MUST(cuMemsetD32Async(block + LARGE - 100, 666, 25, stream));
  MUST(cuStreamSynchronize(stream));
  EXPECT(holds_words(other, LARGE, 1));
}

SCENE(stream_ordered_memory) {
  open_primary();
  CUstream busy = new_stream(CU_STREAM_NON_BLOCKING);
  CUstream idle = new_stream(CU_STREAM_NON_BLOCKING);
  CUdeviceptr first = 0;
  CUdeviceptr second = 0;
  MUST(cuMemAllocAsync(&first, MIB, busy));
  spin(busy, 5000);
  stamp(busy, first, MIB, 666);
  MUST(cuMemFreeAsync(first, busy));
  EXPECT(cuStreamQuery(busy) == CUDA_ERROR_NOT_READY);
  MUST(cuMemAllocAsync(&second, MIB, idle));
  stamp(idle, second, MIB, 1);
  stop_spinning();
  MUST(cuCtxSynchronize());
  EXPECT(holds_words(second, MIB, 1));
  MUST(cuMemFreeAsync(new_block(1000), idle));
  MUST(cuMemFreeAsync(second, NULL));
  MUST(cuCtxSynchronize());
}

SCENE(blocks_outlive_their_stream) {
  open_primary();
  CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
  CUdeviceptr kept = 0;
  CUdeviceptr freed = 0;
  MUST(cuMemAllocAsync(&kept, MIB, stream));
  MUST(cuMemAllocAsync(&freed, MIB, stream));
  spin(stream, 100);
  stamp(stream, freed, MIB, 666);
  MUST(cuMemFreeAsync(freed, stream));
  MUST(cuStreamDestroy(stream));
  CUdeviceptr next = new_block(MIB);
  stamp(NULL, next, MIB, 1);
  MUST(cuCtxSynchronize());
  EXPECT(holds_words(next, MIB, 1));
  MUST(cuMemFree(kept));
  MUST(cuMemFree(new_block(64 * MIB)));
}

SCENE(the_drivers_pool_is_watched) {
  CUresult (*get_value)(CUmemoryPool, int, void *) = driver_function("cuMemPoolGetAttribute");
  CUresult (*get_pool)(CUmemoryPool *, CUdevice) = driver_function("cuDeviceGetDefaultMemPool");
  open_primary();
  new_block(100);
  CUmemoryPool pool = NULL;
  uint64_t used = 0;
  MUST(get_pool(&pool, 0));
  MUST(cuMemAllocAsync(&(CUdeviceptr){0}, MIB, NULL));
  MUST(get_value(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &used));
  SHOW(used);
}

static void replay(CUgraph graph, CUstream stream) {
  CUgraphExec launchable = NULL;
  MUST(cuGraphInstantiateWithFlags(&launchable, graph, 0));
  MUST(cuGraphLaunch(launchable, stream));
  MUST(cuStreamSynchronize(stream));
  MUST(cuGraphExecDestroy(launchable));
  MUST(cuGraphDestroy(graph));
}

SCENE(a_graph_allocates) {
  open_primary();
  CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
  CUdeviceptr result = new_block(LARGE);
  CUdeviceptr temporary = 0;
  CUgraph graph = NULL;
  MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  MUST(cuMemAllocAsync(&temporary, LARGE, stream));
  stamp(stream, temporary, LARGE, 5);
  MUST(cuMemcpyAsync(result, temporary, LARGE, stream));
  MUST(cuMemFreeAsync(temporary, stream));
  MUST(cuStreamEndCapture(stream, &graph));
  replay(graph, stream);
  EXPECT(holds_words(result, LARGE, 5));
}

SCENE(a_capture_forbids_allocation_and_free) {
  open_primary();
  CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
  CUdeviceptr block = new_block(1000);
  CUgraph graph = NULL;
  for (int frees = 0; frees < 2; frees++) {
    MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    SHOW(frees ? cuMemFree(block) : cuMemAlloc(&(CUdeviceptr){0}, 1000));
    SHOW(cuStreamEndCapture(stream, &graph));
  }
  MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  SHOW(cuMemFreeAsync(block, stream));
  SHOW(cuStreamEndCapture(stream, &graph));
  if (graph)
    MUST(cuGraphDestroy(graph));
  SHOW(cuStreamBeginCapture(CU_STREAM_LEGACY, CU_STREAM_CAPTURE_MODE_GLOBAL));
  SHOW(cuMemFree(block));
  MUST(cuMemFree(new_block(1000)));
}

SCENE(a_free_beside_a_relaxed_capture) {
  open_primary();
  CUstream captured = new_stream(CU_STREAM_NON_BLOCKING);
  CUstream busy = new_stream(CU_STREAM_NON_BLOCKING);
  CUdeviceptr result = new_block(1000);
  CUdeviceptr block = new_block(LARGE);
  CUdeviceptr ordered = 0;
  CUgraph graph = NULL;
  MUST(cuMemAllocAsync(&ordered, MIB, busy));
  spin(busy, 50);
  MUST(cuStreamBeginCapture(captured, CU_STREAM_CAPTURE_MODE_RELAXED));
  stamp(captured, result, 1000, 5);
  MUST(cuMemFreeAsync(ordered, busy));
  MUST(cuMemFree(block));
  EXPECT(cuStreamQuery(busy) == CUDA_SUCCESS);
  MUST(cuStreamEndCapture(captured, &graph));
  replay(graph, captured);
  EXPECT(holds_words(result, 1000, 5));
}

SCENE(captures_that_are_never_ended) {
  open_primary();
  new_block(1000);
  CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
  MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  SHOW(cuStreamDestroy(stream));
  MUST(cuMemFree(new_block(1000)));
  MUST(cuStreamBeginCapture(new_stream(CU_STREAM_NON_BLOCKING), CU_STREAM_CAPTURE_MODE_RELAXED));
  MUST(cuDevicePrimaryCtxReset(0));
  open_primary();
  MUST(cuMemFree(new_block(1000)));
}

static void *free_again_and_again(void *context) {
  MUST(cuCtxSetCurrent(context));
  for (int turn = 0; turn < 200; turn++)
    MUST(cuMemFree(new_block(100000)));
  return NULL;
}

SCENE(captures_beside_a_thread_that_frees) {
  CUcontext context = open_primary();
  CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
  CUdeviceptr result = new_block(1000);
  pthread_t thread;
  MUST(pthread_create(&thread, NULL, free_again_and_again, context));
  for (uint32_t turn = 0; turn < 50; turn++) {
    CUgraph graph = NULL;
    MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    stamp(stream, result, 1000, turn);
    MUST(cuStreamEndCapture(stream, &graph));
    replay(graph, stream);
    EXPECT(holds_words(result, 1000, turn));
  }
  MUST(pthread_join(thread, NULL));
}
