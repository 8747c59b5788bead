/* usage: scenes KERNELS.ptx SCENE */
#include "scene.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_SCENES = 64, MAX_BUFFERS = 64 };

static struct {
  const char *name;
  void (*run)(void);
} scenes[MAX_SCENES];
static size_t num_scenes;

static char kernel_text[1 << 16];
static CUfunction spin_until, stamp_words;
static _Atomic uint32_t *stop_flag; /* registered, so that it is never olmem's */

void scene_register(const char *name, void (*run)(void)) {
  scenes[num_scenes].name = name;
  scenes[num_scenes++].run = run;
}

void expect(int failure, const char *text, int line) {
  if (!failure)
    return;
  fprintf(stderr, "line %d: %s failed (%d)\n", line, text, failure);
  exit(1);
}

void *driver_function(const char *symbol) {
  void *function = dlsym(RTLD_DEFAULT, symbol);
  if (!function) {
    printf("the driver has no %s\n", symbol);
    exit(77);
  }
  return function;
}

CUcontext create_context(void) {
  CUresult (*create)(CUcontext *, unsigned, CUdevice) = driver_function("cuCtxCreate_v2");
  CUcontext context = NULL;
  MUST(create(&context, 0, 0));
  return context;
}

static void launch(CUfunction kernel, unsigned width, CUstream stream, void **arguments) {
  MUST(cuLaunchKernel(kernel, width, 1, 1, width, 1, 1, 0, stream, arguments, NULL));
}

void spin(CUstream stream, unsigned milliseconds) {
  uint64_t nanoseconds = milliseconds * UINT64_C(1000000);
  launch(spin_until, 1, stream, (void *[]){(void *)&stop_flag, &nanoseconds});
}

void stop_spinning(void) {
  *stop_flag = 1;
}

void stamp(CUstream stream, CUdeviceptr block, size_t size, uint32_t seed) {
  uint64_t count = size / sizeof(uint32_t);
  launch(stamp_words, 128, stream, (void *[]){&block, &count, &seed});
}

/* Each is launched once, since a first launch may wait for the device. */
void load_kernels(void) {
  CUmodule module = NULL;
  MUST(cuModuleLoadDataEx(&module, kernel_text, 0, NULL, NULL));
  MUST(cuModuleGetFunction(&spin_until, module, "spin_until"));
  MUST(cuModuleGetFunction(&stamp_words, module, "stamp_words"));
  stop_flag = (_Atomic uint32_t *)new_words(sizeof *stop_flag, 0);
  MUST(cuMemHostRegister((void *)stop_flag, sizeof *stop_flag,
                         CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP));
  spin(NULL, 0);
  stamp(NULL, 0, 0, 0);
  MUST(cuCtxSynchronize());
}

CUcontext open_primary(void) {
  CUcontext context = NULL;
  MUST(cuDevicePrimaryCtxRetain(&context, 0));
  MUST(cuCtxSetCurrent(context));
  load_kernels();
  return context;
}

CUstream new_stream(unsigned flags) {
  CUstream stream = NULL;
  MUST(cuStreamCreate(&stream, flags));
  return stream;
}

CUdeviceptr new_block(size_t size) {
  CUdeviceptr block = 0;
  MUST(cuMemAlloc(&block, size));
  return block;
}

bool is_allocated(CUdeviceptr block) {
  return cuPointerGetAttribute(&(unsigned){0}, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, block) ==
         CUDA_SUCCESS;
}

uint32_t *new_words(size_t size, uint32_t seed) {
  static _Atomic(uint32_t *) buffers[MAX_BUFFERS];
  static atomic_uint num_buffers;
  uint32_t *words = malloc(size);
  unsigned slot = num_buffers++;
  EXPECT(words && slot < MAX_BUFFERS);
  buffers[slot] = words;
  for (size_t i = 0; i < size / sizeof *words; i++)
    words[i] = seed + (uint32_t)i;
  return buffers[slot];
}

bool are_words(const uint32_t *words, size_t size, uint32_t seed) {
  for (size_t i = 0; i < size / sizeof *words; i++)
    if (words[i] != seed + (uint32_t)i)
      return false;
  return true;
}

bool holds_words(CUdeviceptr block, size_t size, uint32_t seed) {
  uint32_t *words = malloc(size);
  MUST(cuMemcpyDtoH(words, block, size));
  bool holds = are_words(words, size, seed);
  free(words);
  return holds;
}

int main(int argc, char **argv) {
  FILE *kernels = argc == 3 ? fopen(argv[1], "r") : NULL;
  EXPECT(kernels && fread(kernel_text, 1, sizeof kernel_text - 1, kernels) > 0);
  fclose(kernels);
  setvbuf(stdout, NULL, _IOLBF, 0);
  if (cuInit(0) != CUDA_SUCCESS) {
    puts("there is no NVIDIA GPU");
    return 77;
  }
  for (size_t i = 0; i < num_scenes; i++) {
    if (strcmp(scenes[i].name, argv[2]) == 0) {
      scenes[i].run();
      puts("the end");
      return 0;
    }
  }
  return 2;
}
