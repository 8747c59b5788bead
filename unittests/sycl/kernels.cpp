/* SYCL's kernels, as ordinary programs use them. */
#include "cases.hpp"

#include <cmath>
#include <future>

using sycl::id;
using sycl::nd_item;
using sycl::nd_range;
using sycl::range;

CASE(arguments_of_mixed_sizes_arrive) {
  long *out = sycl::malloc_shared<long>(4, queue);
  char small = 3;
  std::array<short, 300> large = {};
  large.back() = 11;
  long wide = 1L << 40;
  int *none = nullptr;
  queue.single_task([small, out, large, wide, none] {
    out[0] = small, out[1] = large.back(), out[2] = wide, out[3] = none == nullptr;
  });
  CHECK(fetch(queue, out, 4) == (std::vector<long>{3, 11, 1L << 40, 1}));
  sycl::free(out, queue);
}

template <int Dimensions> static void visit_all(sycl::queue &queue, range<Dimensions> shape) {
  int *marks = sycl::malloc_device<int>(shape.size() + 1, queue);
  queue.fill(marks, 0, shape.size() + 1);
  queue.parallel_for(shape, [=](sycl::item<Dimensions> item) { marks[item.get_linear_id()]++; });
  std::vector<int> expected(shape.size(), 1);
  expected.push_back(0);
  CHECK(fetch(queue, marks, shape.size() + 1) == expected);
  sycl::free(marks, queue);
}

CASE(plain_ranges_visit_each_item_once) {
  for (size_t count : {0, 1, 997, 4096, 100003})
    visit_all(queue, range(count));
  visit_all(queue, range(3, 5, 7));
  visit_all(queue, range(64, 1, 48));
  /* More rows than CUDA has groups for. */
  visit_all(queue, range(1, 70000, 256));
}

/* The kernel asks for its group's size behind SYCL's back, which a plain range does not tell. */
CASE(plain_ranges_get_large_groups) {
  size_t *size = sycl::malloc_shared<size_t>(1, queue);
  auto group_for = [&](range<2> shape) {
    queue.parallel_for(shape, [=](id<2> index) {
      if (index == id(0, 0))
        *size = sycl::ext::oneapi::this_work_item::get_nd_item<2>().get_local_range().size();
    });
    return fetch(queue, size, 1)[0];
  };
  CHECK(group_for({64, 1024}) == 256 && group_for({1, 100000}) == 500);
  CHECK(group_for({1, 320000}) == 256 && group_for({1, 40000}) == 320);
  CHECK(group_for({64, 24}) == 384);
  sycl::free(size, queue);
}

CASE(local_accessors_do_not_overlap) {
  long *out = sycl::malloc_device<long>(256, queue);
  queue.submit([&](sycl::handler &group) {
    sycl::local_accessor<char> narrow(33, group);
    sycl::local_accessor<sycl::long2> wide(32, group);
    sycl::local_accessor<int> empty(0, group);
    group.parallel_for(nd_range<1>(256, 32), [=](nd_item<1> item) {
      size_t i = item.get_local_id(0);
      narrow[i] = char(i);
      wide[i] = sycl::long2(1000 * i, 0);
      sycl::group_barrier(item.get_group());
      out[item.get_global_id(0)] = narrow[31 - i] + wide[31 - i].x() + empty.size();
    });
  });
  std::vector<long> found = fetch(queue, out, 256);
  for (int i = 0; i < 256; i++)
    CHECK(found[i] == 1001 * (31 - i % 32));
  sycl::free(out, queue);
}

CASE(reductions_sum) {
  long *sum = sycl::malloc_shared<long>(1, queue);
  *sum = 5;
  queue.parallel_for(range(100000), sycl::reduction(sum, sycl::plus<>()),
                     [](id<1> index, auto &total) { total += index[0]; });
  CHECK(fetch(queue, sum, 1)[0] == 5 + 100000L * 99999 / 2);
  sycl::free(sum, queue);
}

CASE(group_algorithms_and_the_math_library_work) {
  float *out = sycl::malloc_device<float>(2, queue);
  queue.parallel_for(nd_range<1>(64, 64), [=](nd_item<1> item) {
    float mine = std::cbrt(8.0F * item.get_global_range(0));
    out[0] = sycl::reduce_over_group(item.get_group(), mine, sycl::plus<>());
    sycl::sub_group part = item.get_sub_group();
    out[1] = sycl::reduce_over_group(part, 1.0F, sycl::plus<>()) / part.get_local_range()[0];
  });
  std::vector<float> found = fetch(queue, out, 2);
  CHECK(std::abs(found[0] - 512) < 0.01 && found[1] == 1);
  sycl::free(out, queue);
}

CASE(half_precision_works) {
  sycl::half *value = sycl::malloc_device<sycl::half>(1, queue);
  queue.fill(value, sycl::half(1.5F), 1);
  queue.single_task([=] { *value *= *value; });
  CHECK(fetch(queue, value, 1)[0] == 2.25F);
  sycl::free(value, queue);
}

CASE(bundles_describe_and_run_their_kernels) {
  namespace info = sycl::info::kernel_device_specific;
  sycl::kernel_id name = sycl::get_kernel_id<class bundled>();
  auto bundle =
      sycl::get_kernel_bundle<sycl::bundle_state::executable>(queue.get_context(), {name});
  size_t most = bundle.get_kernel(name).get_info<info::work_group_size>(queue.get_device());
  size_t *size = sycl::malloc_device<size_t>(1, queue);
  queue.submit([&](sycl::handler &group) {
    group.use_kernel_bundle(bundle);
    group.parallel_for<bundled>(nd_range<1>(most, most),
                                [=](nd_item<1> item) { *size = item.get_local_range(0); });
  });
  CHECK(most >= 256 && fetch(queue, size, 1)[0] == most);
  sycl::free(size, queue);
}

#pragma clang diagnostic ignored "-Wdeprecated-declarations"

CASE(a_ranges_offset_is_applied_or_refused) {
  int *marks = sycl::malloc_device<int>(4, queue);
  queue.fill(marks, 0, 4);
  std::string complaint = complaint_of([&] {
    queue.submit([&](sycl::handler &group) {
      group.parallel_for(range(2), id(1), [=](id<1> index) { marks[index] = 1; });
    });
  });
  if (queue.get_backend() == sycl::backend::ext_oneapi_cuda)
    CHECK(fetch(queue, marks, 4) == (std::vector{0, 1, 1, 0}));
  else
    CHECK(says(complaint, "offset only on CUDA"));
  sycl::free(marks, queue);
}

CASE(buffers_carry_results_between_devices) {
  std::vector<int> values = counting(1024);
  int rounds = 0;
  {
    sycl::buffer whole(values);
    sycl::buffer<int> upper(whole, id(512), range(512));
    for (int pass = 0; pass < 2; pass++)
      for (const sycl::device &device : queue.get_context().get_devices()) {
        rounds++;
        sycl::queue(device).submit([&](sycl::handler &group) {
          sycl::accessor items(upper, group);
          group.parallel_for(nd_range<1>(512, 64),
                             [=](nd_item<1> item) { items[item.get_global_id()] += 1; });
        });
      }
  }
  for (int i = 0; i < 1024; i++)
    CHECK(values[i] == i + (i < 512 ? 0 : rounds));
}

constexpr sycl::specialization_id<int> factor(2);
constexpr sycl::specialization_id<long> addend(1);
constexpr sycl::specialization_id<bool> negates(false);

CASE(specialization_constants_take_effect) {
  long *out = sycl::malloc_device<long>(2, queue);
  for (int i = 0; i < 2; i++)
    queue.submit([&](sycl::handler &group) {
      if (i) {
        group.set_specialization_constant<factor>(7);
        group.set_specialization_constant<addend>(1L << 40);
        group.set_specialization_constant<negates>(true);
      }
      group.single_task([=](sycl::kernel_handler constants) {
        long value = 10 * constants.get_specialization_constant<factor>() +
                     constants.get_specialization_constant<addend>();
        out[i] = constants.get_specialization_constant<negates>() ? -value : value;
      });
    });
  CHECK(fetch(queue, out, 2) == (std::vector{21L, -70 - (1L << 40)}));
  sycl::free(out, queue);
}

struct in_groups_of_16 {
  size_t *size;
  [[sycl::reqd_work_group_size(16)]] void operator()(nd_item<1> item) const {
    *size = item.get_local_range(0);
  }
};

CASE(bad_groups_are_refused_with_the_reason) {
  size_t *size = sycl::malloc_shared<size_t>(1, queue);
  auto launch = [&](size_t items, size_t group) {
    return complaint_of(
        [&] { queue.parallel_for(nd_range<1>(items, group), in_groups_of_16{size}).wait(); });
  };
  CHECK(launch(64, 16).empty() && *size == 16);
  CHECK(!launch(64, 32).empty());
  CHECK(!launch(40, 16).empty());
  CHECK(says(
      complaint_of([&] { queue.parallel_for(nd_range<1>(1 << 16, 1 << 16), [](nd_item<1>) {}); }),
      "exceed"));
  sycl::free(size, queue);
}

static sycl::event add_one(sycl::queue &queue, int *block, sycl::event after) {
  return queue.parallel_for(nd_range<1>(4096, 64), after,
                            [=](nd_item<1> item) { block[item.get_global_id(0)]++; });
}

CASE(threads_launch_one_kernel_with_their_own_arguments) {
  sycl::queue unordered(queue.get_device());
  auto work = [&](int rounds) {
    int *block = sycl::malloc_device<int>(4096, unordered);
    sycl::event last = unordered.fill(block, 0, 4096);
    for (int i = 0; i < rounds; i++)
      last = add_one(unordered, block, last);
    last.wait();
    CHECK(fetch(unordered, block, 4096) == std::vector(4096, rounds));
    sycl::free(block, unordered);
  };
  std::vector<std::future<void>> threads;
  for (int rounds : {20, 30, 40})
    threads.push_back(std::async(std::launch::async, work, rounds));
  for (auto &thread : threads)
    thread.get();
}

CASE(a_block_freed_under_a_kernel_is_not_reused) {
  sycl::queue other(queue.get_device());
  for (int round = 0; round < 20; round++) {
    int *doomed = sycl::malloc_device<int>(4096, queue);
    for (int i = 0; i < 5; i++)
      add_one(queue, doomed, {});
    sycl::free(doomed, queue);
    int *fresh = sycl::malloc_device<int>(4096, other);
    other.fill(fresh, 0, 4096).wait();
    queue.wait();
    CHECK(fetch(other, fresh, 4096) == std::vector(4096, 0));
    sycl::free(fresh, other);
  }
}
