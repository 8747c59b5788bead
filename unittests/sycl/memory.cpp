/* SYCL's memory, queues and events. Nothing here has a kernel, so it runs on any device. */
#include "cases.hpp"

#include <future>
#include <sycl/ext/oneapi/experimental/async_alloc/async_alloc.hpp>
#include <sycl/ext/oneapi/experimental/async_alloc/memory_pool.hpp>
#include <thread>

using sycl::usm::alloc;

constexpr size_t MiB = 1 << 20;
constexpr alloc kinds[] = {alloc::device, alloc::host, alloc::shared};

CASE(every_kind_meets_every_alignment) {
  for (alloc kind : kinds)
    for (size_t alignment = 1; alignment <= 16 * MiB; alignment *= 4) {
      void *first = sycl::aligned_alloc(alignment, 100, queue, kind);
      void *second = sycl::aligned_alloc(alignment, 100, queue, kind);
      CHECK(first && second && (uintptr_t(first) | uintptr_t(second)) % alignment == 0);
      sycl::free(first, queue);
      sycl::free(second, queue);
    }
}

CASE(bad_requests_give_null) {
  CHECK(!sycl::malloc_device(SIZE_MAX / 4, queue));
  CHECK(!sycl::aligned_alloc_device(48, 100, queue));
}

CASE(a_second_free_says_what_is_wrong) {
  void *block = sycl::malloc_device(100, queue);
  sycl::free(block, queue);
  CHECK(says(complaint_of([&] { sycl::free(block, queue); }), "free"));
}

CASE(pointers_tell_their_kind_and_device) {
  sycl::context context = queue.get_context();
  for (alloc kind : kinds)
    for (const sycl::device &device : context.get_devices()) {
      char *block = sycl::malloc<char>(1000, device, context, kind);
      CHECK(sycl::get_pointer_type(block + 999, context) == kind);
      CHECK(kind == alloc::host || sycl::get_pointer_device(block + 5, context) == device);
      sycl::free(block, context);
      CHECK(sycl::get_pointer_type(block, context) == alloc::unknown);
    }
  CHECK(sycl::get_pointer_type(&context, context) == alloc::unknown);
}

CASE(copies_join_any_two_kinds) {
  const std::vector<int> values = counting(3000);
  for (alloc from : kinds)
    for (alloc to : kinds) {
      int *source = sycl::malloc<int>(3000, queue, from),
          *target = sycl::malloc<int>(3000, queue, to);
      queue.copy(values.data(), source, 3000);
      queue.copy(source + 7, target + 1, 2000);
      queue.memcpy(target, source, 0);
      CHECK(fetch(queue, target + 1, 2000) == counting(2000, 7));
      sycl::free(source, queue);
      sycl::free(target, queue);
    }
}

CASE(fills_take_any_pattern) {
  using triple = std::array<char, 3>;
  for (alloc kind : kinds) {
    triple *block = sycl::malloc<triple>(1001, queue, kind);
    queue.memset(block, 9, 1001 * sizeof(triple));
    queue.fill(block + 1, triple{1, 2, 3}, 999);
    std::vector<triple> expected(1001, triple{1, 2, 3});
    expected.front() = expected.back() = triple{9, 9, 9};
    CHECK(fetch(queue, block, 1001) == expected);
    sycl::free(block, queue);
  }
}

CASE(strided_copies_and_fills_leave_the_gaps) {
  const std::vector<int> values = counting(6);
  int *block = sycl::malloc_device<int>(12, queue);
  queue.fill(block, -1, 12);
  queue.ext_oneapi_copy2d(values.data(), 2, block, 4, 2, 3);
  queue.ext_oneapi_fill2d(block + 3, 4, 7, 1, 2);
  CHECK(fetch(queue, block, 12) == (std::vector{0, 1, -1, 7, 2, 3, -1, 7, 4, 5, -1, -1}));
  sycl::free(block, queue);
}

CASE(hints_keep_the_data) {
  int *block = sycl::malloc_shared<int>(5000, queue);
  std::iota(block, block + 5000, 0);
  queue.prefetch(block, 5000 * sizeof(int));
  queue.mem_advise(block, 5000 * sizeof(int), 0);
  CHECK(fetch(queue, block, 5000) == counting(5000));
  sycl::free(block, queue);
}

CASE(async_blocks_are_reused_in_order) {
  std::vector<void *> blocks;
  int *sums = sycl::malloc_host<int>(50, queue);
  for (int i = 0; i < 50; i++) {
    int *block = static_cast<int *>(oneapi::async_malloc(queue, alloc::device, 8 * MiB));
    queue.fill(block, i, 1000);
    queue.copy(block + 999, sums + i, 1);
    oneapi::async_free(queue, block);
    blocks.push_back(block);
  }
  CHECK(fetch(queue, sums, 50) == counting(50));
  CHECK(std::count(blocks.begin(), blocks.end(), blocks.back()) > 25);
  sycl::free(sums, queue);
}

CASE(pools_count_and_limit_their_memory) {
  oneapi::memory_pool pool(
      queue, alloc::device,
      oneapi::properties{oneapi::initial_threshold(MiB), oneapi::maximum_size(64 * MiB)});
  void *block = oneapi::async_malloc_from_pool(queue, 10 * MiB, pool);
  CHECK(pool.get_used_size_current() == 10 * MiB && pool.get_reserved_size_current() >= 10 * MiB);
  CHECK(!complaint_of([&] { oneapi::async_malloc_from_pool(queue, 60 * MiB, pool); }).empty());
  CHECK(pool.get_threshold() == MiB);
  pool.increase_threshold_to(2 * MiB);
  CHECK(pool.get_threshold() == 2 * MiB);
  oneapi::async_free(queue, block);
  queue.wait();
  CHECK(pool.get_used_size_current() == 0);
}

CASE(the_default_pool_serves_async_malloc) {
  oneapi::memory_pool pool =
      queue.get_context().ext_oneapi_get_default_memory_pool(queue.get_device(), alloc::device);
  size_t before = pool.get_used_size_current();
  void *block = oneapi::async_malloc(queue, alloc::device, 3 * MiB);
  CHECK(pool.get_used_size_current() == before + 3 * MiB);
  oneapi::async_free(queue, block);
}

CASE(a_zeroing_pool_clears_reused_blocks) {
  oneapi::memory_pool pool(queue, alloc::device, oneapi::properties{oneapi::zero_init()});
  for (int round = 0; round < 2; round++) {
    int *block = static_cast<int *>(oneapi::async_malloc_from_pool(queue, 4000, pool));
    CHECK(fetch(queue, block, 1000) == std::vector<int>(1000));
    queue.fill(block, 5, 1000);
    oneapi::async_free(queue, block);
  }
  queue.wait();
}

CASE(a_block_outlives_its_pool) {
  CHECK(!oneapi::async_malloc(queue, alloc::device, 0));
  void *block =
      oneapi::async_malloc_from_pool(queue, MiB, oneapi::memory_pool(queue, alloc::device));
  queue.fill(static_cast<int *>(block), 6, 100);
  CHECK(fetch(queue, static_cast<int *>(block), 100) == std::vector(100, 6));
  oneapi::async_free(queue, block);
}

template <class Buffer> static void fill_buffer(sycl::queue &queue, Buffer &buffer, int value) {
  queue.submit([&](sycl::handler &group) {
    group.fill(sycl::accessor(buffer, group, sycl::write_only), value);
  });
}

CASE(buffers_and_sub_buffers_write_back) {
  std::vector<int> values = counting(1024), expected = values;
  {
    sycl::buffer whole(values);
    sycl::buffer<int> part(whole, sycl::id(256), sycl::range(100));
    fill_buffer(queue, part, -1);
  }
  std::fill_n(expected.begin() + 256, 100, -1);
  CHECK(values == expected);
}

CASE(boxes_of_buffers_are_copied) {
  std::vector<int> values = counting(4 * 5 * 6), box(2 * 2 * 3), turned(2 * 2 * 3);
  sycl::buffer<int, 3> large(values.data(), {4, 5, 6}), small({2, 2, 3});
  sycl::range<3> shape(2, 2, 3);
  queue.submit([&](sycl::handler &group) {
    group.copy(sycl::accessor(large, group, shape, sycl::id(1, 2, 3), sycl::read_only),
               sycl::accessor(small, group, sycl::write_only));
  });
  queue.submit([&](sycl::handler &group) {
    group.copy(sycl::accessor(small, group, sycl::read_only), box.data());
  });
  queue.wait();
  CHECK(box == (std::vector{45, 46, 47, 51, 52, 53, 75, 76, 77, 81, 82, 83}));
  queue.submit([&](sycl::handler &group) {
    group.copy(box.data(),
               sycl::accessor(large, group, shape, sycl::id(0, 1, 1), sycl::write_only));
  });
  queue.submit([&](sycl::handler &group) {
    group.copy(sycl::accessor(large, group, shape, sycl::id(0, 1, 1), sycl::read_only),
               turned.data());
  });
  queue.wait();
  CHECK(turned == box && sycl::host_accessor(large)[1][2][3] == 83);
}

CASE(pinned_buffers_are_mapped) {
  sycl::buffer<int> buffer(sycl::range(500),
                           {sycl::ext::oneapi::property::buffer::use_pinned_host_memory()});
  for (int round = 1; round < 4; round++) {
    fill_buffer(queue, buffer, round);
    CHECK(sycl::host_accessor(buffer)[499] == round);
  }
}

/* The devices of one context share a buffer, so the adapter must move it. */
CASE(buffers_follow_their_users) {
  std::vector<sycl::queue> queues;
  for (const sycl::platform &platform : sycl::platform::get_platforms())
    for (const sycl::device &device : platform.get_devices())
      queues.emplace_back(device);
  std::vector<int> values(64 * queues.size(), -1);
  {
    sycl::buffer whole(values);
    for (size_t i = 0; i < queues.size(); i++) {
      sycl::buffer<int> part(whole, sycl::id(64 * i), sycl::range(64));
      fill_buffer(queues[i], part, int(i));
    }
  }
  for (size_t i = 0; i < values.size(); i++)
    CHECK(values[i] == int(i / 64));
}

/* Each step has a long one before it, so that a missed dependency shows. */
CASE(events_and_barriers_order_an_unordered_queue) {
  sycl::queue unordered(queue.get_device());
  constexpr size_t count = 4 * MiB;
  int *block = sycl::malloc_device<int>(count, queue), *seen = sycl::malloc_host<int>(9, queue);
  sycl::event last;
  for (int i = 0; i < 4; i++) {
    sycl::event filled = unordered.fill(block, i, count, last);
    sycl::event other = unordered.memset(seen + 8, 0, 1, last);
    last = unordered.copy(block + count - 1, seen + i, 1, {other, filled});
  }
  for (int i = 4; i < 8; i++) {
    unordered.ext_oneapi_submit_barrier();
    unordered.fill(block, i, count);
    if (i % 2)
      unordered.ext_oneapi_submit_barrier();
    else
      unordered.ext_oneapi_submit_barrier({unordered.ext_oneapi_submit_barrier()});
    unordered.copy(block + count - 1, seen + i, 1);
  }
  unordered.wait();
  CHECK(std::vector(seen, seen + 8) == counting(8) && unordered.ext_oneapi_empty());
  CHECK(last.get_info<sycl::info::event::command_execution_status>() ==
        sycl::info::event_command_status::complete);
  sycl::free(block, queue);
  sycl::free(seen, queue);
}

CASE(host_tasks_run_between_commands) {
  int *value = sycl::malloc_host<int>(2, queue);
  std::promise<void> gate;
  queue.fill(value, 20, 2);
  queue.submit([&](sycl::handler &group) {
    group.host_task([&] {
      gate.get_future().wait();
      ++*value;
    });
  });
  queue.copy(value, value + 1, 1);
  gate.set_value();
  queue.wait();
  CHECK(value[1] == 21);
  sycl::free(value, queue);
}

CASE(profiles_are_in_order) {
  using namespace sycl::info::event_profiling;
  sycl::queue timed(queue.get_device(),
                    {sycl::property::queue::in_order(), sycl::property::queue::enable_profiling()});
  char *block = sycl::malloc_device<char>(16 * MiB, queue);
  uint64_t previous = 0;
  /* The pause outlasts a reading of the device's clock. */
  for (int pause : {0, 0, 1100, 0}) {
    std::this_thread::sleep_for(std::chrono::milliseconds(pause));
    auto before = std::chrono::steady_clock::now();
    sycl::event event = timed.memset(block, pause, 16 * MiB);
    uint64_t start = event.get_profiling_info<command_start>();
    uint64_t end = event.get_profiling_info<command_end>();
    auto took = std::chrono::steady_clock::now() - before;
    CHECK(event.get_profiling_info<command_submit>() <= start && start < end);
    CHECK(start >= previous + pause * 1'000'000ULL && std::chrono::nanoseconds(end - start) < took);
    previous = start;
  }
  CHECK(oneapi::submit_profiling_tag(queue).get_profiling_info<command_end>() > previous);
  sycl::free(block, queue);
}

CASE(threads_share_a_queue) {
  sycl::queue unordered(queue.get_device());
  auto work = [&](int thread) {
    for (int i = 0; i < 100; i++) {
      int *block = sycl::malloc_device<int>(100 + i, unordered), found = -1;
      unordered.copy(block + i, &found, 1, unordered.fill(block, thread + i, 100 + i)).wait();
      sycl::free(block, unordered);
      CHECK(found == thread + i);
      if (i % 10 == thread)
        unordered.ext_oneapi_submit_barrier();
      if (i % 25 == thread)
        unordered.wait();
    }
  };
  std::vector<std::future<void>> threads;
  for (int thread = 0; thread < 4; thread++)
    threads.push_back(std::async(std::launch::async, work, thread));
  for (auto &thread : threads)
    thread.get();
}

CASE(events_outlive_their_queue) {
  int *block = sycl::malloc_device<int>(MiB, queue);
  sycl::event filled = sycl::queue(queue.get_device()).fill(block, 3, MiB);
  int found = 0;
  queue.copy(block + MiB - 1, &found, 1, filled).wait();
  CHECK(found == 3);
  sycl::free(block, queue);
}

CASE(devices_describe_themselves) {
  namespace info = sycl::info::device;
  sycl::device device = queue.get_device();
  CHECK(device.get_info<info::global_mem_size>() >= device.get_info<info::max_mem_alloc_size>());
  CHECK(device.get_info<info::max_compute_units>() > 0 && !device.get_info<info::vendor>().empty());
  CHECK(device.get_info<info::max_work_item_sizes<3>>().size() > 0);
  CHECK(!device.get_info<info::sub_group_sizes>().empty());
  CHECK(device.get_info<info::partition_properties>().empty());
  CHECK(device.get_info<info::aspects>().size() > 5);
  CHECK(device.has(sycl::aspect::ext_oneapi_async_memory_alloc));
  CHECK(!device.has(sycl::aspect::ext_oneapi_bindless_images));
  CHECK(!device.has(sycl::aspect::ext_oneapi_limited_graph));
}

CASE(what_is_missing_throws) {
  CHECK(says(complaint_of([&] {
               oneapi::alloc_image_mem({{8}, 1, sycl::image_channel_type::fp32}, queue);
             }),
             "UNSUPPORTED"));
}
