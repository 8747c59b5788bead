/* PyTorch's blocks on olmem, and statistics that cover both allocators. A peak of the two is not
 * the sum of their peaks, so the events of PyTorch's own allocator are counted here too. */
#ifndef OLM_TORCH_LEDGER_H
#define OLM_TORCH_LEDGER_H

#include "delegate.h"
#include "hooks.h"

#include <c10/util/flat_hash_map.h>

#include <algorithm>
#include <mutex>
#include <optional>

namespace olm {

/* As in PyTorch's own allocator, so that both count a tensor alike. */
constexpr size_t ALIGNMENT = 512;
constexpr size_t LARGEST_SMALL_BLOCK = 1 << 20;

constexpr size_t round_up(size_t size) {
  return (size + ALIGNMENT - 1) & ~(ALIGNMENT - 1);
}

struct Block {
  size_t size; /* as requested */
  DeviceIndex device;
  cudaStream_t stream;
  ol_queue_handle_t queue;
  Context context;
};

class Ledger {
public:
  void add(void *address, const Block &block) {
    std::lock_guard hold(lock);
    blocks.emplace(address, block);
    count(block.device, block.size, &Stat::increase);
  }

  /* Each of these gives nothing for a block that is not olmem's. */
  std::optional<Block> remove(void *address) {
    std::lock_guard hold(lock);
    auto found = blocks.find(address);
    if (found == blocks.end())
      return std::nullopt;
    Block block = std::move(found->second);
    blocks.erase(found);
    count(block.device, block.size, &Stat::decrease);
    return block;
  }

  std::optional<Block> find(const void *address) {
    std::lock_guard hold(lock);
    auto found = blocks.find(address);
    return found == blocks.end() ? std::nullopt : std::optional(found->second);
  }

  /* PyTorch's own allocator calls this under its lock, so the ledger never calls that. */
  void note_native(const TraceEntry &entry) {
    std::lock_guard hold(lock);
    switch (entry.action_) {
    case TraceEntry::ALLOC:
      return count(entry.device_, entry.size_, &Stat::increase);
    case TraceEntry::FREE_REQUESTED:
      return count(entry.device_, entry.size_, &Stat::decrease);
    case TraceEntry::SEGMENT_ALLOC:
    case TraceEntry::SEGMENT_MAP:
      sample(entry.device_).native_reserved += entry.size_;
      break;
    case TraceEntry::SEGMENT_FREE:
    case TraceEntry::SEGMENT_UNMAP:
      sample(entry.device_).native_reserved -= entry.size_;
      break;
    default:
      return;
    }
    sample(entry.device_);
  }

  void note_retry(DeviceIndex device) {
    std::lock_guard hold(lock);
    account_of(device).retries++;
  }

  void note_failure(DeviceIndex device) {
    std::lock_guard hold(lock);
    account_of(device).failures++;
  }

  struct Totals {
    size_t allocated;
    size_t reserved;
    size_t native_reserved;
  };

  Totals totals(DeviceIndex device) {
    std::lock_guard hold(lock);
    const Account &account = sample(device);
    return {static_cast<size_t>(account.bytes[ALL].current),
            static_cast<size_t>(account.reserved.current), account.native_reserved};
  }

  /* `stats` are those of PyTorch's own allocator. olmem has one pool, which counts as large. */
  DeviceStats complete(DeviceIndex device, DeviceStats stats) {
    std::lock_guard hold(lock);
    const Account &account = sample(device);
    stats.allocation = stats.active = account.blocks;
    stats.allocated_bytes = stats.active_bytes = account.bytes;
    stats.requested_bytes = account.requested;
    Stat &large = stats.reserved_bytes[LARGE] = stats.reserved_bytes[ALL] = account.reserved;
    const Stat &small = stats.reserved_bytes[SMALL];
    large.current -= small.current;
    large.peak = std::max(large.current, large.peak - small.peak);
    large.allocated -= small.allocated;
    large.freed -= small.freed;
    stats.num_alloc_retries += account.retries;
    stats.num_ooms = account.failures;
    return stats;
  }

  void reset_peaks(DeviceIndex device) {
    std::lock_guard hold(lock);
    reset(sample(device), &Stat::reset_peak);
  }

  void reset_sums(DeviceIndex device) {
    std::lock_guard hold(lock);
    Account &account = sample(device);
    reset(account, &Stat::reset_accumulated);
    account.retries = account.failures = 0;
  }

  /* olmem moves idle memory to where it is needed, so that has no address worth telling. Each run
   * of a stream's blocks is one segment, and one more at address 0 holds the rest of the pool. */
  void list_segments(std::vector<SegmentInfo> &segments) {
    std::lock_guard hold(lock);
    std::vector<std::pair<const void *, Block>> sorted(blocks.begin(), blocks.end());
    std::sort(sorted.begin(), sorted.end(),
              [](const auto &a, const auto &b) { return std::less<>()(a.first, b.first); });
    std::vector<size_t> listed(accounts.size());
    SegmentInfo *run = nullptr;
    for (const auto &[pointer, block] : sorted) {
      auto address = reinterpret_cast<size_t>(pointer);
      if (!run || run->address + run->total_size != address || run->stream != block.stream)
        run = &segments.emplace_back(segment_at(block.device, address, block.stream));
      append(*run, round_up(block.size), &block);
      listed[static_cast<size_t>(block.device)] += round_up(block.size);
    }
    for (size_t i = 0; i < accounts.size(); i++) {
      auto device = static_cast<DeviceIndex>(i);
      const Account &account = sample(device);
      size_t pooled = static_cast<size_t>(account.reserved.current) - account.native_reserved;
      if (pooled > listed[i])
        append(segments.emplace_back(segment_at(device, 0, nullptr)), pooled - listed[i], nullptr);
    }
  }

private:
  using Stat = c10::CachingAllocator::Stat;
  using StatArray = c10::CachingAllocator::StatArray;
  enum { ALL, SMALL, LARGE }; /* as StatType */

  struct Account {
    StatArray blocks, bytes, requested;
    Stat reserved; /* by both, when last sampled */
    size_t native_reserved = 0;
    int64_t retries = 0, failures = 0;
  };

  Account &account_of(DeviceIndex device) {
    auto index = static_cast<size_t>(device);
    if (index >= accounts.size())
      accounts.resize(index + 1);
    return accounts[index];
  }

  void count(DeviceIndex device, size_t size, void (Stat::*change)(size_t)) {
    Account &account = account_of(device);
    for (size_t kind : {ALL, size <= LARGEST_SMALL_BLOCK ? SMALL : LARGE}) {
      (account.blocks[kind].*change)(1);
      (account.bytes[kind].*change)(round_up(size));
      (account.requested[kind].*change)(size);
    }
  }

  /* native_reserved has not changed since the last sample, so olmem's peak gives the joint one. */
  Account &sample(DeviceIndex device) {
    Account &account = account_of(device);
    uint64_t now = 0, peak = 0;
    if (olm_hook_sample_reserved(device, &now, &peak))
      return account;
    for (uint64_t pooled : {peak, now}) {
      auto next = static_cast<int64_t>(pooled + account.native_reserved);
      if (next > account.reserved.current)
        account.reserved.increase(static_cast<size_t>(next - account.reserved.current));
      else
        account.reserved.decrease(static_cast<size_t>(account.reserved.current - next));
    }
    return account;
  }

  static void reset(Account &account, void (Stat::*how)()) {
    for (StatArray *stats : {&account.blocks, &account.bytes, &account.requested})
      for (Stat &stat : *stats)
        (stat.*how)();
    (account.reserved.*how)();
  }

  static SegmentInfo segment_at(DeviceIndex device, size_t address, cudaStream_t stream) {
    SegmentInfo segment;
    segment.device = device;
    segment.address = address;
    segment.stream = stream;
    segment.is_large = true;
    return segment;
  }

  static void append(SegmentInfo &segment, size_t size, const Block *live) {
    BlockInfo &info = segment.blocks.emplace_back();
    info.size = size;
    segment.total_size += size;
    if (!live)
      return;
    info.allocated = info.active = true;
    info.requested_size = live->size;
    info.context_when_allocated = live->context;
    segment.requested_size += live->size;
    segment.active_size = segment.allocated_size += size;
  }

  /* Guards all below. */
  std::mutex lock;
  ska::flat_hash_map<const void *, Block> blocks;
  std::vector<Account> accounts;
};

} // namespace olm

#endif
