/* What programs assume of allocation and free, and what they ask about pointers. */
#include "scene.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

SCENE(a_free_waits_for_the_device) {
  open_primary();
  CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
  for (size_t size = 4096; size <= 4 * MIB; size *= 1024) {
    CUdeviceptr block = new_block(size);
    spin(stream, 50);
    stamp(stream, block, size, 666);
    MUST(cuMemFree(block));
    EXPECT(cuStreamQuery(stream) == CUDA_SUCCESS);
  }
  void *pinned = NULL;
  MUST(cuMemAllocHost(&pinned, 100));
  spin(stream, 50);
  MUST(cuMemFreeHost(pinned));
  EXPECT(cuStreamQuery(stream) == CUDA_SUCCESS);
}

SCENE(bad_requests) {
  CUdeviceptr block = 0;
  SHOW(cuMemAlloc(&block, 100));
  open_primary();
  CUdeviceptr kept = new_block(300000);
  stamp(NULL, kept, 300000, 1);
  SHOW(cuMemAlloc(&block, 0));
  SHOW(cuMemAlloc(&block, (size_t)1 << 42));
  SHOW(cuMemFree(0));
  SHOW(cuMemFree(kept + 512));
  SHOW(cuMemFreeHost((void *)(uintptr_t)kept));
  for (size_t size = 1000; size < 10 * MIB; size *= 8) {
    block = new_block(size);
    MUST(cuMemFree(block));
    EXPECT(cuMemFree(block) == CUDA_ERROR_INVALID_VALUE);
    char *pinned = NULL;
    MUST(cuMemAllocHost((void **)&pinned, size));
    SHOW(cuMemFreeHost(pinned + 512));
    SHOW(cuMemHostUnregister(pinned));
    MUST(cuMemFreeHost(pinned));
    EXPECT(cuMemFreeHost(pinned) == CUDA_ERROR_INVALID_VALUE);
  }
  EXPECT(holds_words(kept, 300000, 1));
}

static uint64_t attribute(CUpointer_attribute which, CUdeviceptr address) {
  uint64_t value = 0;
  uint64_t again = 0;
  MUST(cuPointerGetAttribute(&value, which, address));
  MUST(cuPointerGetAttributes(1, &which, (void *[]){&again}, address));
  EXPECT(value == again);
  return value;
}

static void show_attributes(CUdeviceptr block, size_t size, CUcontext context) {
  CUdeviceptr inside = block + size - 1;
  CUdeviceptr base = 0;
  size_t length = 0;
  MUST(cuMemGetAddressRange(&base, &length, inside));
  EXPECT(base == block && length == size);
  EXPECT(attribute(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, inside) == block);
  EXPECT(attribute(CU_POINTER_ATTRIBUTE_RANGE_SIZE, inside) == size);
  EXPECT(attribute(CU_POINTER_ATTRIBUTE_CONTEXT, inside) == (uintptr_t)context);
  SHOW(attribute(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, inside));
  SHOW(attribute(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, inside));
  SHOW(attribute(CU_POINTER_ATTRIBUTE_IS_MANAGED, inside));
  SHOW(attribute(CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, inside));
  SHOW(cuPointerSetAttribute(&(unsigned){1}, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, block));
  SHOW(attribute(CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, inside));
}

SCENE(ranges_and_attributes) {
  CUcontext context = open_primary();
  uint64_t last_id = 0;
  for (size_t size = 1000; size < 100 * MIB; size *= 30) {
    for (int turn = 0; turn < 2; turn++) {
      CUdeviceptr block = new_block(size);
      EXPECT(block % 256 == 0);
      show_attributes(block, size, context);
      uint64_t id = attribute(CU_POINTER_ATTRIBUTE_BUFFER_ID, block);
      EXPECT(id != last_id && id == attribute(CU_POINTER_ATTRIBUTE_BUFFER_ID, block + size - 1));
      last_id = id;
      MUST(cuMemFree(block));
    }
  }
}

SCENE(pinned_memory) {
  CUcontext context = open_primary();
  for (unsigned asked = 0; asked < 8; asked++) {
    size_t size = asked % 2 ? 3 * MIB : 1000;
    uint32_t *words = NULL;
    unsigned flags = 0;
    CUdeviceptr mapped = 0;
    MUST(cuMemHostAlloc((void **)&words, size, asked));
    MUST(cuMemHostGetFlags(&flags, words + 1));
    SHOW(flags);
    MUST(cuMemHostGetDevicePointer(&mapped, words, 0));
    stamp(NULL, mapped, size, asked);
    MUST(cuCtxSynchronize());
    EXPECT(are_words(words, size, asked));
    if (!(asked & CU_MEMHOSTALLOC_WRITECOMBINED))
      show_attributes(mapped, size, context);
    MUST(cuMemFreeHost(words));
  }
}

/* The stand-in has none of these attributes. */
SCENE(hardware_attributes) {
  CUresult (*retain)(uint64_t *, void *) = driver_function("cuMemRetainAllocationHandle");
  open_primary();
  CUdeviceptr block = new_block(LARGE);
  CUdeviceptr ordered = 0;
  void *pinned = NULL;
  MUST(cuMemAllocAsync(&ordered, LARGE, NULL));
  MUST(cuMemAllocHost(&pinned, LARGE));
  SHOW(block % 512);
  SHOW(attribute(CU_POINTER_ATTRIBUTE_DEVICE_POINTER, block) - block);
  SHOW(attribute(CU_POINTER_ATTRIBUTE_MAPPED, block));
  SHOW(attribute(CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES, block));
  SHOW(attribute(CU_POINTER_ATTRIBUTE_ACCESS_FLAGS, block));
  SHOW(attribute(CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, block));
  SHOW(attribute(CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, ordered) != 0);
  SHOW(attribute(CU_POINTER_ATTRIBUTE_CONTEXT, ordered) != 0);
  SHOW(attribute(CU_POINTER_ATTRIBUTE_RANGE_SIZE, ordered));
  SHOW(attribute(CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE, block));
  SHOW(retain(&(uint64_t){0}, (void *)(uintptr_t)block));
  SHOW(cuMemHostRegister(pinned, LARGE, 0));
  SHOW(cuMemFree((uintptr_t)pinned));
  SHOW(cuMemAlloc(NULL, 100));
  MUST(cuCtxSetCurrent(NULL));
  SHOW(cuMemFree(block));
}

static size_t free_bytes(void) {
  size_t available = 0;
  size_t total = 0;
  MUST(cuMemGetInfo(&available, &total));
  return available;
}

/* These two need the GPU to themselves. */

SCENE(free_memory) {
  open_primary();
  MUST(cuMemFree(new_block(1)));
  size_t before = free_bytes();
  CUdeviceptr block = new_block(1024 * MIB);
  EXPECT(llabs((long long)(before - free_bytes() - 1024 * MIB)) <= 4 * (long long)MIB);
  MUST(cuMemFree(block));
  EXPECT(llabs((long long)(before - free_bytes())) <= 4 * (long long)MIB);
}

SCENE(the_driver_gets_idle_memory) {
  open_primary();
  size_t most = free_bytes() / 4 * 3 / (2 * MIB) * (2 * MIB);
  MUST(cuMemFree(new_block(most)));
  CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                    .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
  CUmemGenericAllocationHandle handle = 0;
  MUST(cuMemCreate(&handle, most, &properties, 0));
  MUST(cuMemRelease(handle));
}

SCENE(managed_memory) {
  open_primary();
  CUdeviceptr block = new_block(100);
  CUdeviceptr managed = 0;
  MUST(cuMemAllocManaged(&managed, LARGE, CU_MEM_ATTACH_GLOBAL));
  MUST(cuMemcpyHtoD(managed, new_words(LARGE, 4), LARGE));
  MUST(cuCtxSynchronize());
  EXPECT(are_words((uint32_t *)(uintptr_t)managed, LARGE, 4));
  MUST(cuMemFree(managed));
  MUST(cuMemFree(block));
}

static void *churn(void *context) {
  MUST(cuCtxSetCurrent(context));
  CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
  for (uint32_t turn = 0; turn < 24; turn++) {
    size_t size = turn == 5 ? LARGE : (size_t)400 << turn % 10;
    uint32_t seed = (uint32_t)(uintptr_t)stream + turn;
    CUdeviceptr block = 0;
    MUST(turn % 3 ? cuMemAlloc(&block, size) : cuMemAllocAsync(&block, size, stream));
    stamp(stream, block, size, seed);
    MUST(cuStreamSynchronize(stream));
    EXPECT(holds_words(block, size, seed));
    stamp(stream, block, size, 666);
    MUST(turn % 3 ? cuMemFree(block) : cuMemFreeAsync(block, stream));
  }
  MUST(cuStreamDestroy(stream));
  return NULL;
}

SCENE(threads) {
  CUcontext context = open_primary();
  pthread_t threads[4];
  for (size_t i = 0; i < 4; i++)
    MUST(pthread_create(&threads[i], NULL, churn, context));
  for (size_t i = 0; i < 4; i++)
    MUST(pthread_join(threads[i], NULL));
  MUST(cuCtxSynchronize());
}

SCENE(a_forked_child) {
  open_primary();
  CUdeviceptr block = new_block(1000);
  stamp(NULL, block, 1000, 3);
  pid_t child = fork();
  if (child == 0)
    exit(0);
  EXPECT(waitpid(child, NULL, 0) == child && holds_words(block, 1000, 3));
}

/* The rest are not compared: they are for the options. */

SCENE(overrun) {
  open_primary();
  CUdeviceptr block = new_block(1000);
  stamp(NULL, block, 1004, 1);
  SHOW(cuMemFree(block));
  SHOW(cuMemFree(block));
  new_block(4321);
}

SCENE(beyond_64_mib) {
  open_primary();
  CUdeviceptr block = new_block(40 * MIB);
  SHOW(free_bytes() / MIB);
  SHOW(cuMemAlloc(&(CUdeviceptr){0}, 40 * MIB));
  MUST(cuMemFree(block));
  MUST(cuMemFree(new_block(60 * MIB)));
}

SCENE(reuse) {
  open_primary();
  CUdeviceptr block = new_block(MIB);
  stamp(NULL, block, MIB, 9);
  MUST(cuMemFree(block));
  SHOW(holds_words(new_block(MIB), MIB, 9));
}
