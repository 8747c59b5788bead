/* SYCL on olmem against its peers on an NVIDIA GPU. docs/clients/sycl.md says how to run it. */
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cuda_runtime_api.h>
#include <functional>
#include <sycl/ext/oneapi/experimental/async_alloc/async_alloc.hpp>
#include <sycl/sycl.hpp>
#include <vector>

namespace oneapi = sycl::ext::oneapi::experimental;

constexpr int rounds = 15;
constexpr size_t block_size = 64 << 10;

/* Microseconds for each action: the median over rounds, in each of which the actions take turns. */
static std::vector<double> compare(sycl::queue &queue, int repeats,
                                   const std::vector<std::function<void()>> &actions) {
  std::vector<std::vector<double>> samples(actions.size());
  for (int round = 0; round < rounds; round++)
    for (size_t i = 0; i < actions.size(); i++) {
      auto start = std::chrono::steady_clock::now();
      for (int repeat = 0; repeat < repeats; repeat++)
        actions[i]();
      queue.wait_and_throw();
      std::chrono::duration<double, std::micro> took = std::chrono::steady_clock::now() - start;
      samples[i].push_back(took.count() / repeats);
    }
  std::vector<double> medians;
  for (std::vector<double> &times : samples) {
    std::sort(times.begin(), times.end());
    medians.push_back(times[rounds / 2]);
  }
  return medians;
}

static void report(const char *what, double time, const char *peer, double peer_time) {
  std::printf("| %s | %.2f us | %s | %.2f us | %.3g |\n", what, time, peer, peer_time,
              time / peer_time);
}

static void compare_ranges(sycl::queue &queue, const char *what, size_t count) {
  float *data = sycl::malloc_device<float>(count, queue);
  queue.fill(data, 0.0F, count);
  std::vector<std::function<void()>> actions = {
      [&] { queue.parallel_for(count, [=](sycl::id<1> i) { data[i] += 1; }); }};
  for (size_t group = 32; group <= 1024; group *= 2)
    actions.push_back([&, group] {
      sycl::nd_range<1> range((count + group - 1) / group * group, group);
      queue.parallel_for(range, [=](sycl::nd_item<1> item) {
        if (size_t i = item.get_global_id(0); i < count)
          data[i] += 1;
      });
    });
  std::vector<double> times = compare(queue, 20, actions);
  report(what, times[0], "the best `nd_range`", *std::min_element(times.begin() + 1, times.end()));
  sycl::free(data, queue);
}

static void *granted(void *block) {
  if (!block)
    throw std::bad_alloc();
  return block;
}

static void compare_allocations(sycl::queue &queue) {
  /* Without a live block, cudaFree would also give back the page each time. */
  void *anchor = nullptr;
  cudaMalloc(&anchor, block_size);
  std::vector<double> times =
      compare(queue, 500,
              {[&] { sycl::free(granted(sycl::malloc_device(block_size, queue)), queue); },
               [] {
                 void *block = nullptr;
                 cudaMalloc(&block, block_size);
                 cudaFree(granted(block));
               }});
  report("`malloc_device` and `free`, 64 KiB", times[0], "`cudaMalloc`, beside a live block",
         times[1]);
  cudaFree(anchor);
  std::vector<double> alone = compare(queue, 50, {[] {
                                        void *block = nullptr;
                                        cudaMalloc(&block, block_size);
                                        cudaFree(granted(block));
                                      }});
  report("the same", times[0], "`cudaMalloc`, alone", alone[0]);
}

int main() {
  sycl::queue queue{sycl::property::queue::in_order()};
  std::printf("On %s\n", queue.get_device().get_info<sycl::info::device::name>().c_str());
  compare_allocations(queue);
  compare_ranges(queue, "`parallel_for(range)`, 2^24 items", 1 << 24);
  compare_ranges(queue, "the same, a prime number of them", 15'485'863);
  compare_ranges(queue, "the same, 16 times a prime", 16 * 1'000'003);
  compare_ranges(queue, "the same, 10^7", 10'000'000);
}
