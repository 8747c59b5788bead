/* olmem as PyTorch's CUDA allocator. The module compiles this for the PyTorch that is running.
 *
 * PyTorch's own allocator stays behind it, for two kinds of block. Those of private pools need its
 * checkpoints. Those of an external stream need a free that leaves the stream alone, since it may
 * be gone by then. Both kinds get this allocator's deleter, by which PyTorch knows its storages. */
#include "delegate.h"
#include "history.h"
#include "hooks.h"
#include "ledger.h"
#include "streams.h"

#include <c10/core/impl/GPUTrace.h>
#include <c10/cuda/CUDAGuard.h>

#include <cstring>

namespace olm {
namespace {

using c10::CachingAllocator::format_size;

/* Starts a shared handle. PyTorch's own start with a small version number. */
constexpr std::string_view HANDLE_PREFIX = "olmem";

class Allocator final : public Delegate {
public:
  /* Never destroyed, because tensors are freed as late as in static destructors. */
  static inline Allocator *self;

  std::string name() override {
    return "olmem";
  }

  /* PyTorch calls this as it starts CUDA, before any call that names a device. */
  void init(int device_count) override {
    native.init(device_count);
    std::call_once(started, [&] {
      gpus = std::vector<Gpu>(static_cast<size_t>(device_count));
      native.attachAllocatorTraceTracker([this](const TraceEntry &it) { ledger.note_native(it); });
    });
    std::call_once(capped, [&] {
      for (DeviceIndex device = 0; device < device_count; device++)
        if (double fraction = CUDAAllocatorConfig::per_process_memory_fraction(); fraction < 1)
          setMemoryFraction(fraction, device);
    });
  }

  /* ---- Allocation ---- */

  c10::DataPtr allocate(size_t size) override {
    if (!isEnabled())
      return native.allocate(size);
    CUDAStream stream = c10::cuda::getCurrentCUDAStream();
    void *address = take(size, stream);
    return {address, address, release, stream.device()};
  }

  void *raw_alloc(size_t size) override {
    return isEnabled() ? take(size, c10::cuda::getCurrentCUDAStream()) : native.raw_alloc(size);
  }

  void *raw_alloc_with_stream(size_t size, cudaStream_t handle) override {
    if (!isEnabled())
      return native.raw_alloc_with_stream(size, handle);
    CUDAStream current = c10::cuda::getCurrentCUDAStream();
    return take(size, handle == current.stream()
                          ? current
                          : c10::cuda::getStreamFromExternal(handle, current.device_index()));
  }

  void raw_delete(void *address) override {
    if (!give_back(address))
      native.raw_delete(address);
  }

  c10::DeleterFnPtr raw_deleter() const override {
    return isEnabled() ? release : native.raw_deleter();
  }

  void enable(bool value) override {
    native.enable(value);
    is_enabled = value;
  }

  bool isEnabled() const override {
    return is_enabled.load(std::memory_order_relaxed);
  }

  using CUDAAllocator::recordStream;
  void recordStream(const c10::DataPtr &data, CUDAStream stream) override {
    if (!data || data.get_deleter() != release)
      return;
    if (std::optional<Block> block = ledger.find(data.get())) {
      if (block->stream != stream.stream() || block->device != stream.device_index())
        check(olMemRecordUse(data.get(), gpu(stream.device_index()).queues.of(stream)));
      return;
    }
    /* PyTorch's own allocator ignores a block that has another deleter. */
    c10::DataPtr alias(data.get(), nullptr, native_deleter, data.device());
    native.recordStream(alias, stream);
  }

  void *getBaseAllocation(void *address, size_t *size) override {
    std::optional<Block> block = ledger.find(address);
    if (!block)
      return native.getBaseAllocation(address, size);
    if (size)
      *size = block->size;
    return address;
  }

  /* Between GPUs that are not peers, cudaMemcpyAsync refuses mapped memory. */
  cudaError_t memcpyAsync(void *to, int to_device, const void *from, int from_device, size_t size,
                          cudaStream_t stream, bool are_peers) override {
    if (are_peers || to_device == from_device)
      return native.memcpyAsync(to, to_device, from, from_device, size, stream, are_peers);
    return cudaMemcpyPeerAsync(to, to_device, from, from_device, size, stream);
  }

  /* ---- Pools and limits ---- */

  void beginAllocateToPool(DeviceIndex device, MempoolId_t pool,
                           std::function<bool(cudaStream_t)> filter) override {
    native.beginAllocateToPool(device, pool, filter);
    routes.add(device, pool, std::move(filter));
  }

  void endAllocateToPool(DeviceIndex device, MempoolId_t pool) override {
    routes.remove(device, pool);
    native.endAllocateToPool(device, pool);
  }

  CheckpointDelta setCheckpointPoolState(DeviceIndex device,
                                         std::shared_ptr<AllocatorState> state) override {
    CheckpointDelta delta = native.setCheckpointPoolState(device, std::move(state));
    for (c10::DataPtr &data : delta.dataptrs_allocd)
      (void)data.compare_exchange_deleter(native_deleter, release);
    return delta;
  }

  void emptyCache(MempoolId_t pool) override {
    native.emptyCache(pool);
    for (size_t i = 0; i < gpus.size(); i++) {
      if (pool == MempoolId_t{})
        trim(static_cast<DeviceIndex>(i));
      share_cap(static_cast<DeviceIndex>(i));
    }
  }

  void setMemoryFraction(double fraction, DeviceIndex device) override {
    native.setMemoryFraction(fraction, device);
    uint64_t capacity = 0;
    check(olm_hook_get_capacity(device, &capacity));
    auto cap = static_cast<size_t>(fraction * static_cast<double>(capacity));
    gpu(device).cap = fraction < 1 ? cap : NO_CAP;
    if (fraction < 1)
      share_cap(device);
    else
      check(olm_hook_set_limit(device, 0));
  }

  /* An upper bound will do, since cuDNN's search halves a workspace that it cannot get. */
  void cacheInfo(DeviceIndex device, size_t *largest) override {
    ol_mem_stats_t pool = {};
    pool.Size = sizeof pool;
    check(olm_hook_get_stats(device, &pool));
    size_t room = getMemoryInfo(device).first + pool.ReservedBytes;
    room = std::min<size_t>(room, gpu(device).cap);
    *largest = room - std::min<size_t>(room, pool.LiveBytes);
  }

  /* ---- Other processes ---- */

  ShareableHandle shareIpcHandle(void *address) override {
    char *base = nullptr;
    if (olGetMemInfo(address, OL_MEM_INFO_BASE, sizeof base, &base))
      return native.shareIpcHandle(address);
    ol_mem_ipc_handle_t handle = {};
    check(olMemExport(base, &handle));
    std::string bytes(HANDLE_PREFIX);
    bytes.append(reinterpret_cast<const char *>(&handle), sizeof handle);
    return {static_cast<char *>(address) - base, bytes};
  }

  std::shared_ptr<void> getIpcDevPtr(std::string bytes) override {
    ol_mem_ipc_handle_t handle;
    if (bytes.size() != HANDLE_PREFIX.size() + sizeof handle || bytes.rfind(HANDLE_PREFIX, 0) != 0)
      return native.getIpcDevPtr(std::move(bytes));
    std::memcpy(&handle, &bytes[HANDLE_PREFIX.size()], sizeof handle);
    ol_device_handle_t device = handle_of(c10::cuda::current_device());
    void *address = nullptr;
    check(olMemImport(device, &handle, &address));
    /* Any stream may have used it. PyTorch's own close waits for the device too. */
    return {address, [device](void *imported) {
              olSyncDevice(device);
              olMemFree(imported);
            }};
  }

  /* ---- Statistics and history ---- */

  DeviceStats getDeviceStats(DeviceIndex device) override {
    return ledger.complete(device, native.getDeviceStats(device));
  }

  void resetAccumulatedStats(DeviceIndex device) override {
    native.resetAccumulatedStats(device);
    ledger.reset_sums(device);
  }

  void resetPeakStats(DeviceIndex device) override {
    native.resetPeakStats(device);
    ledger.reset_peaks(device);
  }

  void pushCompileContext(std::string &context) override {
    native.pushCompileContext(context);
    History::compile_contexts.push_back(context);
  }

  void popCompileContext() override {
    native.popCompileContext();
    if (!History::compile_contexts.empty())
      History::compile_contexts.pop_back();
  }

  /* Not passed on, since a failure of PyTorch's own allocator is not yet final. */
  void attachOutOfMemoryObserver(OutOfMemoryObserver observer) override {
    std::lock_guard hold(observers_lock);
    observers.push_back(std::move(observer));
  }

  void attachAllocatorTraceTracker(AllocatorTraceTracker tracker) override {
    native.attachAllocatorTraceTracker(tracker);
    history.attach(std::move(tracker));
  }

#if OLM_TORCH_RELEASE >= 214
  void annotateMemory(const void *address, const std::string &metadata) override {
    std::optional<Block> block = ledger.find(address);
    if (!block)
      return native.annotateMemory(address, metadata);
    block->context = history.stack(RecordContext::ALLOC);
    TraceEntry entry = entry_of(TraceEntry::ANNOTATE, address, *block);
    entry.user_metadata_ = metadata;
    history.add(std::move(entry));
  }
#endif

private:
  static constexpr size_t NO_CAP = SIZE_MAX;

  struct Gpu {
    Queues queues;
    std::atomic<size_t> cap{NO_CAP}; /* on what both allocators reserve together */
  };

  Gpu &gpu(DeviceIndex device) {
    TORCH_CHECK(static_cast<size_t>(device) < gpus.size(), "olmem: PyTorch has not started GPU ",
                static_cast<int>(device));
    return gpus[static_cast<size_t>(device)];
  }

  void *take(size_t size, CUDAStream stream) {
    if (size == 0)
      return nullptr;
    if (Queues::is_external(stream) || routes.claim(stream))
      return take_native(size, stream);
    DeviceIndex device = stream.device_index();
    Block block = {size, device, stream.stream(), gpu(device).queues.of(stream), nullptr};
    if (history.is_wanted())
      block.context = history.stack(RecordContext::STATE);
    void *address = nullptr;
    auto attempt = [&] {
      return olMemAllocAsync(block.queue, OL_ALLOC_TYPE_DEVICE, size, ALIGNMENT, &address);
    };
    ol_result_t error = attempt();
    if (error && error->Code == OL_ERRC_OUT_OF_RESOURCES && make_room(device))
      error = attempt();
    if (error && error->Code == OL_ERRC_OUT_OF_RESOURCES)
      return has_spare_pool ? take_native(size, stream) : fail(size, stream, error->Details);
    check(error);
    ledger.add(address, block);
    report(TraceEntry::ALLOC, address, block);
    return address;
  }

  void *take_native(size_t size, CUDAStream stream) {
    DeviceIndex device = stream.device_index();
    void *address = try_native(size, stream);
    if (!address) {
      ledger.note_retry(device);
      trim(device);
      address = try_native(size, stream);
    }
    if (!address)
      return fail(size, stream, "there is no room for a private pool or an external stream");
    if (share_cap(device))
      return address;
    native_deleter(address);
    return fail(size, stream, "that is over the limit of set_per_process_memory_fraction");
  }

  void *try_native(size_t size, CUDAStream stream) {
    try {
      return native.raw_alloc_with_stream(size, stream);
    } catch (const c10::OutOfMemoryError &) {
      return nullptr;
    }
  }

  static void release(void *address) {
    if (!self->give_back(address))
      self->native_deleter(address);
  }

  /* False if the block is not olmem's. Destructors call this, so it must not throw. The free fails
   * only if the device is lost or the driver has shut down, and then nothing is left to free. */
  bool give_back(void *address) {
    std::optional<Block> block = ledger.remove(address);
    if (!block)
      return !address;
    if (Context stack = history.is_wanted() ? history.stack(RecordContext::ALL) : nullptr)
      block->context = std::move(stack);
    report(TraceEntry::FREE_REQUESTED, address, *block);
    olMemFreeAsync(block->queue, address);
    return true;
  }

  /* Lets go of what PyTorch holds idle, which it cannot do while it serves a private pool. */
  bool make_room(DeviceIndex device) {
    if (!routes.is_empty())
      return false;
    auto *callbacks = c10::FreeCudaMemoryCallbacksRegistry();
    bool has_freed = false;
    for (const std::string &key : callbacks->Keys())
      has_freed |= callbacks->Create(key)->Execute();
    if (!has_freed && ledger.totals(device).native_reserved == 0)
      return false;
    ledger.note_retry(device);
    native.emptyCache({});
    share_cap(device);
    return true;
  }

  void trim(DeviceIndex device) {
    check(olm_hook_trim(device, !routes.has_capture(device)));
  }

  /* Leaves olmem what PyTorch's own allocator has not taken. False if the two do not fit. */
  bool share_cap(DeviceIndex device) {
    size_t cap = gpu(device).cap;
    if (cap == NO_CAP)
      return true;
    Ledger::Totals held = ledger.totals(device);
    /* A limit of 0 would mean none. */
    check(olm_hook_set_limit(device, cap > held.native_reserved ? cap - held.native_reserved : 1));
    if (held.reserved > cap)
      trim(device);
    return ledger.totals(device).reserved <= cap;
  }

  /* Programs that shrink their batch until it fits look for the first words. */
  [[noreturn]] void *fail(size_t size, CUDAStream stream, const char *reason) {
    DeviceIndex device = stream.device_index();
    auto [free, total] = getMemoryInfo(device);
    ledger.note_failure(device);
    Ledger::Totals held = ledger.totals(device);
    Block request = {size, device, stream.stream(), nullptr, history.stack(RecordContext::STATE)};
    history.add(entry_of(TraceEntry::OOM, reinterpret_cast<void *>(free), request));
    c10::reportOutOfMemoryToProfiler(static_cast<int64_t>(size), held.allocated, held.reserved,
                                     stream.device());
    std::unique_lock hold(observers_lock);
    std::vector<OutOfMemoryObserver> to_call = observers;
    hold.unlock();
    for (const OutOfMemoryObserver &observer : to_call)
      observer(device, size, std::min<size_t>(total, gpu(device).cap), free);
    TORCH_CHECK_WITH(OutOfMemoryError, false, "CUDA out of memory. olmem: ", reason,
                     ". Tried to allocate ", format_size(size), ". GPU ", static_cast<int>(device),
                     " has a total capacity of ", format_size(total), " of which ",
                     format_size(free), " is free. Tensors hold ", format_size(held.allocated),
                     ", and ", format_size(held.reserved), " is reserved.");
  }

  TraceEntry entry_of(TraceEntry::Action action, const void *address, const Block &block) {
    return TraceEntry(action, block.device, reinterpret_cast<size_t>(address), block.size,
                      block.stream, {}, c10::getApproximateTime(), block.context, "",
                      native.getUserMetadata());
  }

  /* Tells the history, the profiler and PyTorch's stream sanitizer, if they are listening. */
  void report(TraceEntry::Action action, void *address, const Block &block) {
    bool is_free = action == TraceEntry::FREE_REQUESTED;
    if (C10_UNLIKELY(history.is_wanted())) {
      history.add(entry_of(action, address, block));
      if (is_free)
        history.add(entry_of(TraceEntry::FREE_COMPLETED, address, block));
    }
    if (C10_UNLIKELY(c10::memoryProfilingEnabled())) {
      Ledger::Totals held = ledger.totals(block.device);
      auto size = static_cast<int64_t>(round_up(block.size));
      c10::reportMemoryUsageToProfiler(address, is_free ? -size : size, held.allocated,
                                       held.reserved, c10::Device(c10::kCUDA, block.device));
    }
    if (const c10::impl::PyInterpreter *sanitizer = c10::impl::GPUTrace::get_trace()) {
      auto number = reinterpret_cast<uintptr_t>(address);
      if (is_free)
        (*sanitizer)->trace_gpu_memory_deallocation(c10::kCUDA, number);
      else
        (*sanitizer)->trace_gpu_memory_allocation(c10::kCUDA, number);
    }
  }

  void add_to_snapshot(SnapshotInfo &info, bool with_traces) override {
    ledger.list_segments(info.segments);
    if (with_traces)
      history.merge_into(info.device_traces);
  }

  void set_history(bool enabled, CreateContextFn gather, size_t most, RecordContext when,
                   bool clear, const Names &skipped) override {
    history.configure(enabled, gather, most, when, clear, skipped);
  }

  Context context_of(const void *address) override {
    void *base = nullptr;
    olGetMemInfo(address, OL_MEM_INFO_BASE, sizeof base, &base);
    std::optional<Block> block = ledger.find(base);
    return block ? block->context : nullptr;
  }

  const c10::DeleterFnPtr native_deleter = native.raw_deleter();
  std::atomic<bool> is_enabled{native.isEnabled()};
  std::once_flag started, capped;
  std::vector<Gpu> gpus; /* sized once, under `started` */
  Routes routes;
  Ledger ledger;
  History history;
  std::mutex observers_lock;
  std::vector<OutOfMemoryObserver> observers; /* under observers_lock */
};

} // namespace
} // namespace olm

/* Null, or why the allocator cannot be installed. */
extern "C" OLM_HOOK const char *olm_torch_install() {
  if (olm::get()->name() != "native")
    return "PyTorch has been given another allocator than its native one";
  auto *installed = olm::Allocator::self = new olm::Allocator;
  olm::allocator = installed;
  c10::SetAllocator(c10::kCUDA, installed, UINT8_MAX); /* from 2.12, the native has a priority */
  return nullptr;
}
