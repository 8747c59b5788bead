/* What a stream's allocations go to: a queue of olmem's, or a private pool of PyTorch's. */
#ifndef OLM_TORCH_STREAMS_H
#define OLM_TORCH_STREAMS_H

#include "delegate.h"
#include "hooks.h"

#include <algorithm>
#include <mutex>

namespace olm {

using c10::cuda::CUDAStream;

inline void check(ol_result_t error) {
  TORCH_CHECK(!error, "olmem: ", error->Details);
}

inline ol_device_handle_t handle_of(DeviceIndex device) {
  ol_device_handle_t handle = nullptr;
  check(olm_hook_get_device(device, &handle));
  return handle;
}

/* The queues of one GPU's streams. PyTorch never destroys its own, so they can be wrapped, and
 * olmem may fence them in any call. Their ids are 0, or small and odd; any other id is a handle. */
class Queues {
public:
  static bool is_external(CUDAStream stream) {
    auto id = static_cast<uint64_t>(stream.id());
    return id >= MOST_IDS || (id != 0 && id % 2 == 0);
  }

  ol_queue_handle_t of(CUDAStream stream) {
    ol_queue_handle_t queue = nullptr;
    if (is_external(stream)) {
      check(olm_hook_find_queue(stream.device_index(), stream.stream(), &queue));
      return queue;
    }
    std::atomic<ol_queue_handle_t> &slot = wrapped[stream.id()];
    if ((queue = slot.load(std::memory_order_acquire)))
      return queue;
    std::lock_guard hold(lock);
    if (!(queue = slot)) {
      check(olm_hook_wrap_stream(stream.device_index(), stream.stream(), &queue));
      slot = queue;
    }
    return queue;
  }

private:
  static constexpr size_t MOST_IDS = 2048;
  std::mutex lock;
  std::atomic<ol_queue_handle_t> wrapped[MOST_IDS] = {}; /* each set once, under the lock */
};

/* The private pools that allocations are being sent to: for a graph's capture, or by MemPool.
 * olmem gets notice of each capture, so that it does not wait for the device. But other libraries
 * may capture PyTorch's streams too, so it is not promised that. */
class Routes {
public:
  bool is_empty() const {
    return count.load(std::memory_order_relaxed) == 0;
  }

  bool claim(CUDAStream stream) {
    if (is_empty())
      return false;
    std::lock_guard hold(lock);
    return std::any_of(routes.begin(), routes.end(), [&](const Route &route) {
      return route.device == stream.device_index() && route.filter(stream);
    });
  }

  bool has_capture(DeviceIndex device) {
    std::lock_guard hold(lock);
    return std::any_of(routes.begin(), routes.end(), [&](const Route &route) {
      return route.device == device && route.is_capture;
    });
  }

  /* A MemPool claims the caller's stream at once, and a graph only when that is capturing. */
  void add(DeviceIndex device, MempoolId_t pool, std::function<bool(cudaStream_t)> filter) {
    CUDAStream stream = c10::cuda::getCurrentCUDAStream(device);
    auto status = cudaStreamCaptureStatusNone;
    if (stream.stream())
      C10_CUDA_CHECK(cudaStreamIsCapturing(stream, &status));
    bool is_capture = status != cudaStreamCaptureStatusNone || !filter(stream);
    if (is_capture)
      check(olNotifyCaptureBegin(handle_of(device)));
    std::lock_guard hold(lock);
    routes.push_back({device, pool, is_capture, std::move(filter)});
    count = routes.size();
  }

  void remove(DeviceIndex device, MempoolId_t pool) {
    std::lock_guard hold(lock);
    auto found = std::find_if(routes.begin(), routes.end(), [&](const Route &route) {
      return route.device == device && route.pool == pool;
    });
    if (found == routes.end())
      return;
    bool was_capture = found->is_capture;
    routes.erase(found);
    count = routes.size();
    if (was_capture)
      check(olNotifyCaptureEnd(handle_of(device)));
  }

private:
  struct Route {
    DeviceIndex device;
    MempoolId_t pool;
    bool is_capture;
    std::function<bool(cudaStream_t)> filter;
  };
  std::mutex lock;
  std::vector<Route> routes;    /* under the lock */
  std::atomic<size_t> count{0}; /* written under the lock */
};

} // namespace olm

#endif
