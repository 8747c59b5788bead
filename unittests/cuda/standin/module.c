/* Modules and launches. A module has those of the known kernels and globals that its image names.
 */
#include "standin.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

enum { MAX_KERNELS = 16 };

struct CUfunc_st {
  const kernel_t *kernel; /* null if the image lacks it */
  CUmodule module;
  atomic_int shared_limit;
};

struct CUmod_st {
  CUcontext context;
  struct CUfunc_st functions[MAX_KERNELS];
  bool has_global[MAX_GLOBALS];
  void *words; /* the globals, on the device */
  LIST_ENTRY(CUmod_st) link;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the list */
static LIST_HEAD(, CUmod_st) modules;

/* Like the real driver, this is given no size and believes the image's own headers. */
static size_t image_size(const char *image) {
  if (memcmp(image, ELFMAG, SELFMAG) == 0) {
    Elf64_Ehdr header;
    memcpy(&header, image, sizeof header);
    return header.e_shoff + (size_t)header.e_shnum * header.e_shentsize;
  }
  if (memcmp(image, "\x50\xed\x55\xba", 4) == 0) {
    uint64_t entry_bytes;
    memcpy(&entry_bytes, image + 8, sizeof entry_bytes);
    return 16 + entry_bytes;
  }
  size_t length = strlen(image);
  bool whole = strstr(image, ".version") && length >= 2 && strchr(image + length - 2, '}');
  return whole ? length : 0;
}

static bool names(const char *image, size_t size, const char *name) {
  return memmem(image, size, name, strlen(name)) != NULL;
}

static void explain(unsigned count, const CUjit_option *options, void **values) {
  for (unsigned i = 0; i < count; i++)
    if (options[i] == CU_JIT_ERROR_LOG_BUFFER)
      memcpy(values[i], "syntax error", sizeof "syntax error");
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned numOptions,
                            CUjit_option *options, void **optionValues) {
  BEGIN(USUAL | UNSAFE);
  size_t size = image_size(image);
  if (size == 0) {
    explain(numOptions, options, optionValues);
    return CUDA_ERROR_INVALID_PTX;
  }
  uint64_t words[MAX_GLOBALS] = {0};
  CUmodule made = calloc(1, sizeof *made);
  if (!made || olm_sim_memory_allocate(machine, current_context()->device, OLM_SIM_DEVICE,
                                       sizeof words, 256, 0, &made->words) != OLM_SIM_OK)
    crash("out of memory");
  made->context = current_context();
  for (size_t i = 0; kernels[i].name; i++)
    if (names(image, size, kernels[i].name))
      made->functions[i] = (struct CUfunc_st){&kernels[i], made, DEFAULT_SHARED_BYTES};
  for (size_t i = 0; globals[i].name; i++) {
    made->has_global[i] = names(image, size, globals[i].name);
    words[i] = globals[i].initial;
  }
  olm_sim_copy_run(
      machine,
      &(olm_sim_copy){.dst = made->words, .src = words, .width = sizeof words, .height = 1});
  pthread_mutex_lock(&lock);
  LIST_INSERT_HEAD(&modules, made, link);
  pthread_mutex_unlock(&lock);
  live_handles++;
  *module = made;
  return CUDA_SUCCESS;
}

/* Needs the lock. */
static void destroy(CUmodule module) {
  LIST_REMOVE(module, link);
  olm_sim_memory_release(machine, OLM_SIM_DEVICE, module->words);
  free(module);
}

/* They stay in live_handles, so that a test still sees a module that the plugin forgot. */
void modules_release(CUcontext context) {
  pthread_mutex_lock(&lock);
  for (CUmodule module = LIST_FIRST(&modules), next; module; module = next) {
    next = LIST_NEXT(module, link);
    if (module->context == context)
      destroy(module);
  }
  pthread_mutex_unlock(&lock);
}

CUresult cuModuleUnload(CUmodule hmod) {
  BEGIN(IN_CONTEXT | UNSAFE);
  REQUIRE(hmod->context == current_context());
  /* The manual does not promise that unloading waits for the module's kernels. */
  pthread_mutex_lock(&lock);
  destroy(hmod);
  pthread_mutex_unlock(&lock);
  live_handles--;
  return current_context()->sticky_error;
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name) {
  BEGIN(USUAL);
  for (CUfunction function = hmod->functions; function < hmod->functions + MAX_KERNELS; function++)
    if (function->kernel && strcmp(function->kernel->name, name) == 0) {
      *hfunc = function;
      return CUDA_SUCCESS;
    }
  return CUDA_ERROR_NOT_FOUND;
}

CUdeviceptr module_global(CUmodule module, const char *name) {
  for (size_t i = 0; globals[i].name; i++)
    if (module->has_global[i] && strcmp(globals[i].name, name) == 0)
      return (uintptr_t)module->words + i * sizeof(uint64_t);
  return 0;
}

CUresult cuModuleGetGlobal(CUdeviceptr *dptr, size_t *bytes, CUmodule hmod, const char *name) {
  BEGIN(USUAL);
  CUdeviceptr address = module_global(hmod, name);
  for (CUfunction function = hmod->functions; function < hmod->functions + MAX_KERNELS; function++)
    REQUIRE(!function->kernel || strcmp(function->kernel->name, name) != 0);
  if (!address)
    return CUDA_ERROR_NOT_FOUND;
  *dptr = address;
  *bytes = sizeof(uint64_t);
  return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int *pi, CUfunction_attribute attrib, CUfunction hfunc) {
  BEGIN(USUAL);
  REQUIRE(hfunc && attrib == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  *pi = 0;
  return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction hfunc, CUfunction_attribute attrib, int value) {
  BEGIN(USUAL);
  REQUIRE(attrib == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES && value <= MOST_SHARED_BYTES);
  hfunc->shared_limit = value;
  return CUDA_SUCCESS;
}

static size_t parameter_offset(const kernel_t *kernel, size_t index) {
  size_t end = 0;
  size_t offset = 0;
  for (size_t i = 0; i <= index; i++) {
    size_t size = kernel->parameter_sizes[i];
    offset = (end + size - 1) / size * size;
    end = offset + size;
  }
  return offset;
}

CUresult cuFuncGetParamInfo(CUfunction func, size_t paramIndex, size_t *paramOffset,
                            size_t *paramSize) {
  BEGIN(USUAL);
  REQUIRE(paramIndex < MAX_PARAMETERS && func->kernel->parameter_sizes[paramIndex]);
  *paramOffset = parameter_offset(func->kernel, paramIndex);
  *paramSize = func->kernel->parameter_sizes[paramIndex];
  return CUDA_SUCCESS;
}

static int blocks_in_processor(CUfunction function, size_t threads, size_t shared_bytes) {
  if (threads == 0 || threads > THREADS_IN_BLOCK || shared_bytes > (size_t)function->shared_limit)
    return 0;
  size_t by_threads = THREADS_IN_PROCESSOR / threads;
  size_t by_memory = shared_bytes ? MOST_SHARED_BYTES / shared_bytes : by_threads;
  return (int)(by_threads < by_memory ? by_threads : by_memory);
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *numBlocks, CUfunction func, int blockSize,
                                                     size_t dynamicSMemSize) {
  BEGIN(USUAL);
  REQUIRE(blockSize > 0);
  *numBlocks = blocks_in_processor(func, (size_t)blockSize, dynamicSMemSize);
  return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxPotentialBlockSize(int *minGridSize, int *blockSize, CUfunction func,
                                          CUoccupancyB2DSize blockSizeToDynamicSMemSize,
                                          size_t dynamicSMemSize, int blockSizeLimit) {
  BEGIN(USUAL);
  REQUIRE(!blockSizeToDynamicSMemSize && blockSizeLimit == 0);
  *minGridSize = PROCESSORS * blocks_in_processor(func, THREADS_IN_BLOCK, dynamicSMemSize);
  *blockSize = *minGridSize ? THREADS_IN_BLOCK : 0;
  return CUDA_SUCCESS;
}

/* A packed buffer must end exactly where the last parameter does. */
static CUresult read_arguments(const kernel_t *kernel, void **pointers, void **extra,
                               launch_t *launch) {
  REQUIRE(!pointers || !extra);
  REQUIRE(!extra || (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER &&
                     extra[2] == CU_LAUNCH_PARAM_BUFFER_SIZE && extra[4] == CU_LAUNCH_PARAM_END));
  size_t end = 0;
  for (size_t i = 0; kernel->parameter_sizes[i]; i++) {
    REQUIRE(pointers || extra);
    size_t offset = parameter_offset(kernel, i);
    end = offset + kernel->parameter_sizes[i];
    memcpy(&launch->arguments[i], pointers ? pointers[i] : (char *)extra[1] + offset, end - offset);
  }
  return !extra || *(size_t *)extra[3] == end ? CUDA_SUCCESS : CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction f, void **kernelParams,
                          void **extra) {
  BEGIN(USUAL);
  if (f->module->context != current_context())
    return CUDA_ERROR_INVALID_HANDLE;
  size_t blocks = (size_t)config->gridDimX * config->gridDimY * config->gridDimZ;
  size_t threads = (size_t)config->blockDimX * config->blockDimY * config->blockDimZ;
  size_t resident = PROCESSORS * (size_t)blocks_in_processor(f, threads, config->sharedMemBytes);
  REQUIRE(blocks > 0 && resident > 0);
  for (unsigned i = 0; i < config->numAttrs; i++) {
    REQUIRE(config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE);
    if (config->attrs[i].value.cooperative && blocks > resident)
      return CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE;
  }
  launch_t launch = {.module = f->module,
                     .shared_bytes = config->sharedMemBytes,
                     .shape = {config->gridDimX, config->gridDimY, config->gridDimZ,
                               config->blockDimX, config->blockDimY, config->blockDimZ}};
  TRY(read_arguments(f->kernel, kernelParams, extra, &launch));
  return stream_submit(config->hStream, f->kernel->run, &launch, sizeof launch, false);
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                        unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ,
                        unsigned sharedMemBytes, CUstream hStream, void **kernelParams,
                        void **extra) {
  CUlaunchConfig config = {gridDimX,  gridDimY,       gridDimZ, blockDimX, blockDimY,
                           blockDimZ, sharedMemBytes, hStream,  NULL,      0};
  return cuLaunchKernelEx(&config, f, kernelParams, extra);
}
