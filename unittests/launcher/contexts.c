/* Contexts that begin and end, ways to find the driver's functions, and other processes. */
#include "scene.h"

#include <dlfcn.h>
#include <stdlib.h>

static CUcontext current_context(void) {
  CUcontext context = NULL;
  MUST(cuCtxGetCurrent(&context));
  return context;
}

static bool primary_is_active(void) {
  unsigned flags = 0;
  int active = 0;
  MUST(cuDevicePrimaryCtxGetState(0, &flags, &active));
  return active;
}

/* Leaves blocks of every kind live, and returns one. */
static CUdeviceptr use_memory(uint32_t seed) {
  CUcontext context = current_context();
  CUdeviceptr block = new_block(LARGE);
  CUdeviceptr ordered = 0;
  MUST(cuMemAllocHost(&(void *){0}, 1000));
  MUST(cuMemAllocAsync(&ordered, 1000, NULL));
  MUST(cuMemFreeAsync(ordered, NULL));
  MUST(cuMemcpyHtoD(block, new_words(LARGE, seed), LARGE));
  MUST(cuMemFree(new_block(1000)));
  EXPECT(holds_words(block, LARGE, seed) && current_context() == context);
  return block;
}

SCENE(created_contexts) {
  for (uint32_t turn = 0; turn < 2; turn++) {
    CUcontext context = create_context();
    CUdeviceptr block = use_memory(turn);
    EXPECT(!primary_is_active());
    MUST(cuCtxDestroy(context));
    EXPECT(!is_allocated(block));
  }
  open_primary();
  use_memory(2);
}

SCENE(two_contexts_on_one_gpu) {
  CUcontext first = create_context();
  CUdeviceptr of_first = use_memory(1);
  CUcontext second = create_context();
  CUdeviceptr of_second = use_memory(2);
  MUST(cuMemFree(of_first));
  EXPECT(current_context() == second);
  MUST(cuCtxDestroy(first));
  EXPECT(holds_words(of_second, LARGE, 2));
  MUST(cuMemFree(of_second));
  use_memory(3);
  MUST(cuCtxDestroy(second));
}

SCENE(the_last_release_ends_the_context) {
  for (uint32_t turn = 0; turn < 2; turn++) {
    CUcontext context = NULL;
    MUST(cuDevicePrimaryCtxRetain(&context, 0));
    MUST(cuCtxSetCurrent(context));
    CUdeviceptr block = use_memory(turn);
    MUST(cuDevicePrimaryCtxRetain(&context, 0));
    MUST(cuDevicePrimaryCtxRelease(0));
    EXPECT(holds_words(block, LARGE, turn));
    MUST(cuDevicePrimaryCtxRelease(0));
    EXPECT(!primary_is_active() && !is_allocated(block));
  }
}

SCENE(device_reset) {
  open_primary();
  CUdeviceptr block = use_memory(1);
  spin(NULL, 20);
  MUST(cuDevicePrimaryCtxReset(0));
  EXPECT(!is_allocated(block));
  open_primary();
  use_memory(2);
}

SCENE(stream_ordered_memory_outlives_its_context) {
  open_primary();
  CUdeviceptr blocks[2] = {0};
  for (uint32_t i = 0; i < 2; i++) {
    MUST(cuMemAllocAsync(&blocks[i], LARGE >> 10 * i, NULL));
    stamp(NULL, blocks[i], LARGE >> 10 * i, i);
  }
  MUST(cuCtxSynchronize());
  MUST(cuDevicePrimaryCtxReset(0));
  open_primary();
  use_memory(2);
  EXPECT(holds_words(blocks[0], LARGE, 0));
  MUST(cuMemFreeAsync(blocks[0], NULL));
  EXPECT(holds_words(blocks[1], LARGE >> 10, 1));
  MUST(cuMemFree(blocks[1]));
  use_memory(3);
}

SCENE(one_of_two_gpus_is_reset) {
  int count = 0;
  MUST(cuDeviceGetCount(&count));
  if (count < 2) {
    puts("there is only one GPU");
    exit(77);
  }
  CUcontext second = NULL;
  MUST(cuDevicePrimaryCtxRetain(&second, 1));
  MUST(cuCtxSetCurrent(second));
  CUdeviceptr kept = use_memory(1);
  void *pinned = NULL;
  MUST(cuMemHostAlloc(&pinned, 1000, CU_MEMHOSTALLOC_PORTABLE));

  open_primary();
  use_memory(2);
  MUST(cuDevicePrimaryCtxReset(0));
  MUST(cuCtxSetCurrent(second));
  EXPECT(holds_words(kept, LARGE, 1));
  MUST(cuMemFreeHost(pinned));
  MUST(cuMemFree(kept));
}

SCENE(a_kernel_faults) {
  open_primary();
  CUdeviceptr block = new_block(LARGE);
  MUST(cuMemFree(new_block(1000)));
  stamp(NULL, 0, 1000, 0);
  EXPECT(cuCtxSynchronize() == CUDA_ERROR_ILLEGAL_ADDRESS);
  SHOW(cuMemAlloc(&(CUdeviceptr){0}, 1000));
  SHOW(cuMemcpyHtoD(block, new_words(LARGE, 0), LARGE));
  SHOW(cuMemFree(block));
  SHOW(cuDevicePrimaryCtxReset(0));
}

static void *from_proc_address(const char *name, cuuint64_t flags) {
  CUresult (*find)(const char *, void **, int, cuuint64_t, void *) = NULL;
  void *function = NULL;
  MUST(cuGetProcAddress("cuGetProcAddress", (void **)&find, 12000, 0, NULL));
  MUST(find(name, &function, 12000, flags, NULL));
  return function;
}

SCENE(every_way_to_a_function) {
  open_primary();
  CUresult (*ways[])(CUdeviceptr *, size_t) = {
      cuMemAlloc,
      dlsym(dlopen("libcuda.so", RTLD_NOW), "cuMemAlloc_v2"),
      dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuMemAlloc_v2"),
      from_proc_address("cuMemAlloc", CU_GET_PROC_ADDRESS_DEFAULT),
  };
  CUresult (*upload)(CUdeviceptr, const void *, size_t) =
      from_proc_address("cuMemcpyHtoD", CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
  EXPECT(!from_proc_address("cuNothing", 0) && from_proc_address("cuInit", 0) == (void *)cuInit);
  for (uint32_t i = 0; i < sizeof ways / sizeof *ways; i++) {
    CUdeviceptr block = 0;
    MUST(ways[i](&block, LARGE));
    spin(CU_STREAM_PER_THREAD, 20);
    stamp(CU_STREAM_PER_THREAD, block, LARGE, 666);
    MUST(upload(block, new_words(LARGE, i), LARGE));
    EXPECT(holds_words(block, LARGE, i));
    MUST(cuMemFree(block));
  }
}

/* ---- CUDA IPC as MPI libraries use it: a handle of the allocation, and an offset into it ---- */

typedef struct message {
  CUipcMemHandle handle;
  size_t offset;
  size_t size;
  uint32_t seed;
} message_t;

SCENE(ipc_receiver) {
  open_primary();
  for (message_t message; fread(&message, sizeof message, 1, stdin) == 1;) {
    CUdeviceptr base = 0;
    MUST(cuIpcOpenMemHandle(&base, message.handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    EXPECT(holds_words(base + message.offset, message.size, message.seed));
    MUST(cuIpcCloseMemHandle(base));
    puts("received");
  }
}

SCENE(ipc) {
  open_primary();
  FILE *receiver = popen(getenv("RECEIVER"), "w");
  for (uint32_t turn = 0; turn < 6; turn++) {
    size_t size = turn < 3 ? 300000 : 3 * MIB + 4096 * turn;
    MUST(cuMemFree(new_block(size + 4096)));
    CUdeviceptr block = new_block(size);
    stamp(NULL, block, size, turn << 24);
    MUST(cuCtxSynchronize());
    /* Some senders ask for the base, and some take it that a block is its own. */
    CUdeviceptr base = block;
    if (turn % 2)
      MUST(cuMemGetAddressRange(&base, NULL, block + 400));
    message_t message = {.offset = block + 400 - base, size - 400, (turn << 24) + 100};
    if (cuIpcGetMemHandle(&message.handle, base) == CUDA_SUCCESS)
      EXPECT(fwrite(&message, sizeof message, 1, receiver) == 1);
    else
      puts("refused");
  }
  MUST(pclose(receiver));
}
