// PyTorch's caching allocator, called from C++. The environment selects expandable segments.
#include "guard.hpp"

#include <c10/cuda/CUDACachingAllocator.h>

namespace {

namespace allocator = c10::cuda::CUDACachingAllocator;

const bench_target_t *target;

bool torch_open(const bench_target_t *chosen) {
  target = chosen;
  return guarded(target, [] { allocator::init(target->ordinal + 1); });
}

void torch_close() {
  guarded(target, [] { allocator::emptyCache(); });
}

void *torch_alloc(void * /*queue*/, size_t size) {
  void *block = nullptr;
  guarded(target, [&] { block = allocator::raw_alloc(size); });
  return block;
}

void *torch_alloc_on(void *stream, size_t size) {
  void *block = nullptr;
  guarded(target, [&] {
    block = allocator::raw_alloc_with_stream(size, static_cast<cudaStream_t>(stream));
  });
  return block;
}

bool torch_free(void * /*queue*/, void *block, size_t /*size*/) {
  return guarded(target, [&] { allocator::raw_delete(block); });
}

} // namespace

extern "C" BENCH_EXPORT const bench_peer_t bench_torch = {.open = torch_open,
                                                          .close = torch_close,
                                                          .plain = {torch_alloc, torch_free},
                                                          .ordered = {torch_alloc_on, torch_free}};
