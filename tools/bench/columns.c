/* The allocators, and how each is loaded. */
#include "bench/bench.h"
#include "bench/peers/built_in.h"
#include "support/problem.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>

const bench_column_t bench_columns[BENCH_COLUMNS] = {
    {"olmem", "olmem", &bench_olmem, .on_cuda = true, .on_host = true, .on_others = true},
    {"mimalloc", "mimalloc", &bench_mimalloc, .on_host = true},
    {"umf", "UMF", .module = "umf", .symbol = "bench_umf", .on_cuda = true, .on_host = true},
    {"torch", "PyTorch", .module = "torch", .symbol = "bench_torch", .on_cuda = true,
     .torch_settings = "expandable_segments:False"},
    {"expandable", "PyTorch expandable", .module = "torch", .symbol = "bench_torch",
     .on_cuda = true, .torch_settings = "expandable_segments:True"},
    {"async", "cuMemAllocAsync", .module = "cuda", .symbol = "bench_cuda_pool", .on_cuda = true},
    {"rmm", "RMM", .module = "rmm", .symbol = "bench_rmm", .on_cuda = true,
     .is_preallocated = true},
    {"driver", "CUDA driver", .module = "cuda", .symbol = "bench_cuda_driver", .on_cuda = true,
     .is_unpooled = true},
    {"llvm", "LLVM 22", &bench_llvm, .on_cuda = true, .is_unpooled = true},
};

void *bench_find_symbol(const char *library, const char *symbol) {
  void *handle = dlopen(library, RTLD_LAZY | RTLD_LOCAL);
  void *address = handle ? dlsym(handle, symbol) : NULL;
  if (!address)
    olm_fail("%s", dlerror());
  return address;
}

static const void *find_in_module(const char *folder, const char *module, const char *symbol) {
  char path[PATH_MAX];
  (void)snprintf(path, sizeof path, "%s/%s.so", folder, module);
  return bench_find_symbol(path, symbol);
}

bool bench_column_load(bench_context_t *context, const char *module_folder) {
  const bench_column_t *column = context->column;
  if (column->torch_settings) {
    unsetenv("PYTORCH_ALLOC_CONF");
    setenv("PYTORCH_CUDA_ALLOC_CONF", column->torch_settings, 1);
  }
  context->peer = column->built_in ? column->built_in
                                   : find_in_module(module_folder, column->module, column->symbol);
  if (!context->peer)
    return false;
  if (!context->target.is_cuda)
    return true;
  context->gpu = find_in_module(module_folder, "cuda", "bench_gpu");
  return context->gpu && context->gpu->open(&context->target);
}
