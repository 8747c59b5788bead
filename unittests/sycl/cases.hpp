/* The frame of the SYCL test programs, which DPC++ builds. With no argument all cases run. */
#pragma once

#include <cstdio>
#include <numeric>
#include <stdexcept>
#include <string>
#include <sycl/sycl.hpp>
#include <vector>

namespace oneapi = sycl::ext::oneapi::experimental;

#define CHECK(condition)                                                                           \
  ((condition) ? (void)0                                                                           \
               : throw std::runtime_error("line " + std::to_string(__LINE__) + ": " #condition))

struct test_case {
  const char *name;
  void (*run)(sycl::queue &);
};

inline std::vector<test_case> cases;

/* The queue is in order, on the default device. */
#define CASE(name)                                                                                 \
  static void name(sycl::queue &);                                                                 \
  [[maybe_unused]] static const bool name##_is_listed = (cases.push_back({#name, name}), true);    \
  static void name([[maybe_unused]] sycl::queue &queue)

template <class T> std::vector<T> fetch(sycl::queue &queue, const T *block, size_t count) {
  std::vector<T> values(count);
  queue.copy(block, values.data(), count).wait();
  return values;
}

inline std::vector<int> counting(size_t count, int first = 0) {
  std::vector<int> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

/* The message of the SYCL exception that the action throws, or nothing. */
template <class Action> std::string complaint_of(Action action) {
  try {
    action();
  } catch (const sycl::exception &error) {
    return error.what();
  }
  return "";
}

inline bool says(const std::string &text, const char *part) {
  return text.find(part) != std::string::npos;
}

int main(int argc, char **argv) {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  sycl::queue queue{sycl::property::queue::in_order()};
  std::printf("On %s\n", queue.get_device().get_info<sycl::info::device::name>().c_str());
  int ran = 0, failed = 0;
  for (const test_case &one : cases) {
    if (argc > 1 && std::find(argv + 1, argv + argc, std::string(one.name)) == argv + argc)
      continue;
    ran++;
    try {
      one.run(queue);
      queue.wait_and_throw();
      std::printf("ok %s\n", one.name);
    } catch (const std::exception &error) {
      std::printf("FAILED %s: %s\n", one.name, error.what());
      failed++;
    }
  }
  return ran == 0 || failed > 0;
}
