/* The fallback where torch/allocator.cpp cannot be built: the hooks of PyTorch's pluggable
 * allocator, which can fail only by throwing. So that one build serves every release, the little
 * that is needed of PyTorch is looked up by name. */
#include "hooks.h"

#include <algorithm>
#include <cxxabi.h>
#include <dlfcn.h>
#include <link.h>
#include <stdexcept>
#include <string>
#include <typeinfo>

namespace {

/* Null unless the library is loaded and has the symbol. */
template <typename Pointer> Pointer find(const char *library, const char *symbol) {
  void *handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
  if (!handle)
    return nullptr;
  void *address = dlsym(handle, symbol);
  dlclose(handle);
  return reinterpret_cast<Pointer>(address);
}

struct SourceLocation {
  const char *function;
  const char *file;
  uint32_t line;
};

/* Only c10::OutOfMemoryError becomes torch.OutOfMemoryError, and makes cuDNN try a smaller
 * workspace. It adds nothing to c10::Error, whose size is a small part of `room`. */
[[noreturn]] void throw_out_of_memory(const std::string &message) {
  constexpr size_t room = 4096;
  auto *type = find<std::type_info *>("libc10_cuda.so", "_ZTIN3c1016OutOfMemoryErrorE");
  auto *construct = find<void (*)(void *, SourceLocation, std::string)>(
      "libc10_cuda.so", "_ZN3c105ErrorC2ENS_14SourceLocationENSt7__cxx1112basic_stringIcSt11char_"
                        "traitsIcESaIcEEE");
  if (!type || !construct)
    throw std::runtime_error(message);
  void *error = abi::__cxa_allocate_exception(room);
  construct(error, {"allocate", "olmem", 0}, message);
  abi::__cxa_throw(error, type, [](void *it) { static_cast<std::exception *>(it)->~exception(); });
}

void check(ol_result_t error) {
  if (!error)
    return;
  /* Programs that shrink their batch until it fits look for these words. */
  if (error->Code == OL_ERRC_OUT_OF_RESOURCES)
    throw_out_of_memory(std::string("CUDA out of memory. olmem: ") + error->Details);
  throw std::runtime_error(std::string("olmem: ") + error->Details);
}

/* An upper bound will do, since the caller halves a workspace that it cannot get. */
void cache_info(void * /* allocator */, int8_t device, size_t *largest_block) {
  uint64_t capacity = 0;
  ol_mem_stats_t stats = {};
  stats.Size = sizeof stats;
  check(olm_hook_get_capacity(device, &capacity));
  check(olm_hook_get_stats(device, &stats));
  *largest_block = capacity - stats.LiveBytes;
}

} // namespace

extern "C" {

OLM_HOOK void *olm_torch_allocate(size_t size, int device, void *stream) {
  void *block = nullptr;
  check(olm_hook_allocate(device, stream, size, &block));
  return block;
}

/* Destructors call this, so it must not throw. It fails when the device is lost, the driver has
 * shut down or the process is a forked child, and then there is nothing to give back. */
OLM_HOOK void olm_torch_free(void *block, size_t /* size */, int device, void *stream) {
  olm_hook_free(device, stream, block);
}

OLM_HOOK void olm_torch_record_stream(void *address, void *stream) {
  check(olm_hook_record_stream(stream, address));
}

OLM_HOOK void olm_torch_empty_cache() {
  check(olm_hook_empty_cache());
}

OLM_HOOK void olm_torch_set_memory_fraction(double fraction, int device) {
  uint64_t capacity = 0;
  check(olm_hook_get_capacity(device, &capacity));
  auto bytes = static_cast<size_t>(fraction * static_cast<double>(capacity));
  check(olm_hook_set_limit(device, std::max<size_t>(bytes, 1))); /* 0 would lift the limit */
}

/* cudnn.benchmark asks the allocator's cacheInfo how large a workspace may be. The pluggable one
 * has no hook for that, and throws. So the current allocator gets a copy of its virtual table with
 * that one entry replaced. If PyTorch is laid out otherwise, nothing changes. */
OLM_HOOK void olm_torch_answer_cache_info() {
  static void *copy[256];
  auto *current =
      find<void ****>("libc10_cuda.so", "_ZN3c104cuda20CUDACachingAllocator9allocatorE");
  auto *refusal =
      find<void *>("libtorch_cuda.so",
                   "_ZN5torch4cuda22CUDAPluggableAllocator22CUDAPluggableAllocator9cacheInfoEaPm");
  if (!current || !refusal)
    return;
  void **&entries = **current;
  Dl_info table;
  void *symbol = nullptr;
  if (!dladdr1(entries, &table, &symbol, RTLD_DL_SYMENT) || !symbol)
    return;
  size_t size = static_cast<ElfW(Sym) *>(symbol)->st_size;
  if (size > sizeof copy)
    return;
  auto *start = static_cast<void **>(table.dli_saddr);
  std::replace_copy(start, start + size / sizeof *start, copy, refusal,
                    reinterpret_cast<void *>(cache_info));
  entries = copy + (entries - start);
}
}
