/* What the rest of PyTorch asks of its allocator, as functions for ctypes. Each gives a number, or
 * leaves an exception for last_error. */
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAFunctions.h>

#include <map>

using namespace c10::cuda;
using namespace c10::cuda::CUDACachingAllocator;
using c10::DataPtr;
using c10::DeviceIndex;

/* No header declares this, which libtorch_cuda calls as it is loaded. */
namespace c10::cuda::_internal {
void setHasPrimaryContext(bool (*)(DeviceIndex));
}

static thread_local std::string error;

template <typename Body> static size_t guarded(Body body) {
  error.clear();
  try {
    if constexpr (std::is_void_v<decltype(body())>)
      body();
    else
      return (size_t)body();
  } catch (const c10::OutOfMemoryError &caught) {
    error = std::string("OutOfMemoryError ") + caught.what_without_backtrace();
  } catch (const std::exception &caught) {
    error = std::string("RuntimeError ") + caught.what();
  }
  return 0;
}

#define CALL(name, parameters, ...)                                                                \
  extern "C" size_t c10_##name parameters {                                                        \
    return guarded([=] { __VA_ARGS__; });                                                          \
  }

extern "C" const char *last_error() {
  return error.c_str();
}

static size_t start_cuda() {
  _internal::setHasPrimaryContext([](DeviceIndex) { return true; });
  init(device_count());
  return get()->name() == "olmem" && c10::GetAllocator(c10::kCUDA) == get();
}

static size_t figure_of(DeviceIndex device, const std::string &name) {
  DeviceStats stats = getDeviceStats(device);
  size_t listed = 0, listed_live = 0;
  SnapshotInfo info = snapshot();
  for (const SegmentInfo &segment : info.segments) {
    listed += segment.device == device ? segment.total_size : 0;
    listed_live += segment.device == device ? segment.allocated_size : 0;
  }
  std::map<std::string, int64_t> figures = {
      {"allocated", stats.allocated_bytes[0].current},
      {"peak_allocated", stats.allocated_bytes[0].peak},
      {"reserved", stats.reserved_bytes[0].current},
      {"peak_reserved", stats.reserved_bytes[0].peak},
      {"failures", stats.num_ooms},
      {"listed", listed},
      {"listed_live", listed_live},
      {"history", info.device_traces.at(static_cast<size_t>(device)).size()}};
  return static_cast<size_t>(figures.at(name));
}

static void record(bool enabled, size_t most) {
  auto gather = []() -> std::shared_ptr<c10::GatheredContext> { return nullptr; };
  auto call = [&](auto *it) {
    if constexpr (requires { it->recordHistory(enabled, gather, most, {}, true); })
      it->recordHistory(enabled, gather, most, RecordContext::ALL, true);
    else
      it->recordHistory(enabled, gather, most, RecordContext::ALL, true, {});
  };
  call(get());
}

static DataPtr *share(DataPtr *data) {
  ShareableHandle shared = shareIpcHandle(data->get());
  auto *base = new std::shared_ptr<void>(getIpcDevPtr(shared.handle));
  auto close = [](void *it) { delete static_cast<decltype(base)>(it); };
  return new DataPtr(static_cast<char *>(base->get()) + shared.offset, base, close, data->device());
}

CALL(start, (), return start_cuda())
CALL(set_device, (DeviceIndex device), set_device(device))
CALL(new_stream, (), return new CUDAStream(getStreamFromPool()))
CALL(external_stream, (cudaStream_t it), return new CUDAStream(getStreamFromExternal(it, 0)))
CALL(current_stream, (), return new CUDAStream(getCurrentCUDAStream()))
CALL(set_stream, (CUDAStream * stream), setCurrentCUDAStream(*stream))
CALL(handle_of, (CUDAStream * stream), return stream->stream())
CALL(allocate, (size_t size), return new DataPtr(get()->allocate(size)))
CALL(address_of, (DataPtr * data), return data->get())
CALL(has_raw_deleter, (DataPtr * data), return data->get_deleter() == get()->raw_deleter())
CALL(record_stream, (DataPtr * data, CUDAStream *stream), recordStream(*data, *stream))
CALL(share, (DataPtr * data), return share(data))
CALL(free, (DataPtr * data), delete data)
CALL(begin_pool, (size_t pool, cudaStream_t only),
     beginAllocateToPool(0, {0, pool}, [=](cudaStream_t stream) { return stream == only; }))
CALL(end_pool, (size_t pool), endAllocateToPool(0, {0, pool}))
CALL(release_pool, (size_t pool), releasePool(0, {0, pool}))
CALL(empty_cache, (), emptyCache())
CALL(set_millionths, (size_t share), setMemoryFraction(static_cast<double>(share) / 1e6, 0))
CALL(figure, (DeviceIndex device, const char *name), return figure_of(device, name))
CALL(reset_peaks, (DeviceIndex device), resetPeakStats(device))
CALL(record_history, (bool enabled, size_t most), record(enabled, most))
