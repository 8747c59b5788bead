/* The part of CUDAAllocator that stays with PyTorch's own allocator, and with it what differs
 * between releases. OLM_TORCH_RELEASE is 211 for PyTorch 2.11. */
#ifndef OLM_TORCH_DELEGATE_H
#define OLM_TORCH_DELEGATE_H

#include <c10/cuda/CUDACachingAllocator.h>

namespace olm {

using namespace c10::cuda::CUDACachingAllocator;
using c10::DeviceIndex;
using c10::MempoolId_t;
using Context = std::shared_ptr<c10::GatheredContext>;
using Names = std::vector<std::string>;

class Delegate : public CUDAAllocator {
protected:
  CUDAAllocator &native = *get();

  /* What each release's form of these calls leads to, once `native` has had it. */
  virtual void add_to_snapshot(SnapshotInfo &info, bool with_traces) = 0;
  virtual void set_history(bool enabled, CreateContextFn gather, size_t most, RecordContext when,
                           bool clear, const Names &skipped) = 0;
  virtual Context context_of(const void *block) = 0;

  /* Some MemPool has offered its memory as a last resort. */
  std::atomic<bool> has_spare_pool{false};

public:
  bool initialized() override {
    return native.initialized();
  }
  void copy_data(void *to, const void *from, size_t size) const override {
    native.copy_data(to, from, size);
  }
  double getMemoryFraction(DeviceIndex device) override {
    return native.getMemoryFraction(device);
  }
  std::vector<StreamSegmentSize> getExpandableSegmentSizes(DeviceIndex device) override {
    return native.getExpandableSegmentSizes(device);
  }
  void enablePeerAccess(DeviceIndex device, DeviceIndex peer) override {
    native.enablePeerAccess(device, peer);
  }

  /* ---- Private pools ---- */

  void releasePool(DeviceIndex device, MempoolId_t pool) override {
    native.releasePool(device, pool);
  }
  int getPoolUseCount(DeviceIndex device, MempoolId_t pool) override {
    return native.getPoolUseCount(device, pool);
  }
  void setNoSplit(DeviceIndex device, MempoolId_t pool) override {
    native.setNoSplit(device, pool);
  }
  bool checkPoolLiveAllocations(DeviceIndex device, MempoolId_t pool,
                                const std::unordered_set<void *> &expected) override {
    return native.checkPoolLiveAllocations(device, pool, expected);
  }
  std::shared_ptr<AllocatorState> getCheckpointState(DeviceIndex device,
                                                     MempoolId_t pool) override {
    return native.getCheckpointState(device, pool);
  }

  /* ---- History ---- */

  bool isHistoryEnabled() override {
    return native.isHistoryEnabled();
  }
  void recordAnnotation(const std::vector<std::pair<std::string, std::string>> &notes) override {
    native.recordAnnotation(notes);
  }
  void setUserMetadata(const std::string &metadata) override {
    native.setUserMetadata(metadata);
  }
  std::string getUserMetadata() override {
    return native.getUserMetadata();
  }

  /* ---- By release ---- */

#if OLM_TORCH_RELEASE == 210
  void createOrIncrefPool(DeviceIndex device, MempoolId_t pool, CUDAAllocator *source) override {
    native.createOrIncrefPool(device, pool, source);
  }
  void setUseOnOOM(DeviceIndex device, MempoolId_t pool) override {
    native.setUseOnOOM(device, pool);
    has_spare_pool = true;
  }
  SnapshotInfo snapshot(MempoolId_t pool) override {
    SnapshotInfo info = native.snapshot(pool);
    if (pool == MempoolId_t{})
      add_to_snapshot(info, true);
    return info;
  }
  void recordHistory(bool enabled, CreateContextFn gather, size_t most, RecordContext when,
                     bool clear) override {
    native.recordHistory(enabled, gather, most, when, clear);
    set_history(enabled, gather, most, when, clear, {});
  }
#else
  void createOrIncrefPool(DeviceIndex device, MempoolId_t pool,
                          std::shared_ptr<CUDAAllocator> source) override {
    native.createOrIncrefPool(device, pool, std::move(source));
  }
  void setUseOnOOM(DeviceIndex device, MempoolId_t pool, bool is_used) override {
    native.setUseOnOOM(device, pool, is_used);
    if (is_used)
      has_spare_pool = true;
  }
  SnapshotInfo snapshot(MempoolId_t pool, bool with_traces) override {
    SnapshotInfo info = native.snapshot(pool, with_traces);
    if (pool == MempoolId_t{})
      add_to_snapshot(info, with_traces);
    return info;
  }
  void recordHistory(bool enabled, CreateContextFn gather, size_t most, RecordContext when,
                     bool clear, const Names &skipped) override {
    native.recordHistory(enabled, gather, most, when, clear, skipped);
    set_history(enabled, gather, most, when, clear, skipped);
  }
#endif

#if OLM_TORCH_RELEASE >= 212
  Context getContextForPointer(const void *block) override {
    Context context = context_of(block);
    return context ? context : native.getContextForPointer(block);
  }
  void attachOomRejectionObserver(OomRejectionObserver observer) override {
    native.attachOomRejectionObserver(std::move(observer));
  }
#endif

#if OLM_TORCH_RELEASE >= 213
  void markCaptureBegin(DeviceIndex device) override {
    native.markCaptureBegin(device);
  }
  void markCaptureEnd(DeviceIndex device) override {
    native.markCaptureEnd(device);
  }
  c10::DataPtr allocateWithAddress(size_t size, void *address) override {
    c10::DataPtr block = native.allocateWithAddress(size, address);
    (void)block.compare_exchange_deleter(native.raw_deleter(), raw_deleter());
    return block;
  }
#endif

#if OLM_TORCH_RELEASE >= 214
  bool supportsUserMetadata() override {
    return native.supportsUserMetadata();
  }
#endif

#if OLM_TORCH_RELEASE >= 216
  bool isCaptureContext(DeviceIndex device) override {
    return native.isCaptureContext(device);
  }
  void restoreExpandableSegment(DeviceIndex device, cudaStream_t stream, MempoolId_t pool,
                                bool is_small, size_t address, size_t reserve_size,
                                size_t segment_size, Expandable_Segments_Handle_Type handle_type,
                                const std::vector<std::pair<size_t, size_t>> &mapped) override {
    native.restoreExpandableSegment(device, stream, pool, is_small, address, reserve_size,
                                    segment_size, handle_type, mapped);
  }
#endif
};

} // namespace olm

#endif
