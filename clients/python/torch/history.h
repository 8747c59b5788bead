/* What _record_memory_history keeps of olmem's blocks, and the trackers that watch them. */
#ifndef OLM_TORCH_HISTORY_H
#define OLM_TORCH_HISTORY_H

#include "delegate.h"

#include <algorithm>
#include <deque>
#include <map>
#include <mutex>

namespace olm {

class History {
public:
  /* The graphs that torch.compile is running on this thread, innermost last. */
  static inline thread_local Names compile_contexts;

  bool is_wanted() const {
    return wanted.load(std::memory_order_relaxed);
  }

  void configure(bool enabled, CreateContextFn gatherer, size_t most_entries, RecordContext when,
                 bool clear, const Names &skipped_actions) {
    std::lock_guard hold(lock);
    is_recording = enabled;
    gather = gatherer;
    level = enabled ? when : RecordContext::NEVER;
    most = std::max<size_t>(most_entries, 1);
    skipped = skipped_actions;
    if (!enabled || clear)
      entries.clear();
    if (enabled && !clock)
      clock = std::make_unique<c10::ApproximateClockToUnixTimeConverter>();
    wanted = is_recording || !trackers.empty();
  }

  void attach(AllocatorTraceTracker tracker) {
    std::lock_guard hold(lock);
    trackers.push_back(std::move(tracker));
    wanted = true;
  }

  /* The caller's stack, if that much is being kept. It may take the GIL, so hold no lock. */
  Context stack(RecordContext from) const {
    CreateContextFn gatherer = gather;
    return gatherer && level >= from ? gatherer() : nullptr;
  }

  void add(TraceEntry entry) {
    entry.compile_context_ = compile_contexts.empty() ? "N/A" : compile_contexts.back();
    if (level < RecordContext::ALLOC)
      entry.context_ = nullptr;
    std::lock_guard hold(lock);
    for (const AllocatorTraceTracker &tracker : trackers)
      tracker(entry);
    if (!is_recording || std::count(skipped.begin(), skipped.end(), name_of(entry.action_)))
      return;
    std::deque<TraceEntry> &kept = entries[entry.device_];
    kept.push_back(std::move(entry));
    while (kept.size() > most)
      kept.pop_front();
  }

  /* `traces` holds each device's entries from PyTorch's own allocator, timed in microseconds. */
  void merge_into(std::vector<std::vector<TraceEntry>> &traces) {
    std::lock_guard hold(lock);
    if (entries.empty())
      return;
    auto to_nanoseconds = clock->makeConverter();
    for (const auto &[device, kept] : entries) {
      std::vector<TraceEntry> ours(kept.begin(), kept.end());
      for (TraceEntry &entry : ours)
        entry.time_.t_ = to_nanoseconds(entry.time_.approx_t_) / 1000;
      std::vector<TraceEntry> &theirs = traces.at(static_cast<size_t>(device));
      std::vector<TraceEntry> all;
      std::merge(ours.begin(), ours.end(), theirs.begin(), theirs.end(), std::back_inserter(all),
                 [](const auto &a, const auto &b) { return a.time_.t_ < b.time_.t_; });
      theirs.assign(all.end() - static_cast<ptrdiff_t>(std::min(all.size(), most)), all.end());
    }
  }

private:
  static const char *name_of(TraceEntry::Action action) {
    switch (action) {
    case TraceEntry::ALLOC:
      return "alloc";
    case TraceEntry::FREE_REQUESTED:
      return "free_requested";
    case TraceEntry::FREE_COMPLETED:
      return "free_completed";
    case TraceEntry::OOM:
      return "oom";
    default:
      return "annotate";
    }
  }

  /* Written under the lock, and read without it. */
  std::atomic<bool> wanted{false};
  std::atomic<CreateContextFn> gather{nullptr};
  std::atomic<RecordContext> level{RecordContext::NEVER};

  /* Guards all below. */
  std::mutex lock;
  bool is_recording = false;
  size_t most = 1;
  Names skipped;
  std::map<DeviceIndex, std::deque<TraceEntry>> entries;
  std::vector<AllocatorTraceTracker> trackers;
  std::unique_ptr<c10::ApproximateClockToUnixTimeConverter> clock;
};

} // namespace olm

#endif
