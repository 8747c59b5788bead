/* Fills of every pattern, alignment and shape. */
#include "support/fixture.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { MARGIN = 8, UNTOUCHED = 0xee };

struct request {
  size_t offset;
  size_t pattern_size;
  size_t width;
  size_t height;
  size_t gap; /* between rows */
};

/* Compares the whole block, gaps and margins included, with what a plain loop makes of it. */
static void check_fill(ol_device_handle_t device, ol_queue_handle_t queue, ol_alloc_type_t kind,
                       const uint8_t *pattern, struct request request) {
  size_t pitch = request.width + request.gap;
  size_t size = request.offset + pitch * request.height + MARGIN;
  uint8_t *expected = memset(test_buffer(size), UNTOUCHED, size);
  uint8_t *block = must_alloc(device, kind, size);
  write_bytes(device, block, expected, size);
  for (size_t row = 0; row < request.height; row++)
    for (size_t column = 0; column < request.width; column += request.pattern_size)
      memcpy(expected + request.offset + row * pitch + column, pattern, request.pattern_size);

  uint8_t *start = block + request.offset;
  if (request.height == 1)
    assert_ok(olMemFill(queue, start, request.pattern_size, pattern, request.width));
  else
    assert_ok(olMemFill2D(queue, start, pitch, request.pattern_size, pattern, request.width,
                          request.height));
  if (queue)
    assert_ok(olSyncQueue(queue));
  assert_holds(device, block, expected, size);
  assert_ok(olMemFree(block));
}

static const uint8_t *random_pattern(size_t size) {
  uint8_t *pattern = test_buffer(size);
  struct random random = random_start(0);
  random_bytes(&random, pattern, size);
  return pattern;
}

DEVICE_TEST(any_pattern_at_any_alignment) {
  static const size_t sizes[] = {1, 2, 3, 4, 8, 12, 16, 127, 1024, 40001};
  const uint8_t *pattern = random_pattern(40001);
  ol_queue_handle_t queues[] = {NULL, new_queue(f->device)};
  FOR_EACH_KIND(kind) {
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
      size_t widths[] = {sizes[i], (150000 / sizes[i] + 1) * sizes[i]};
      for (size_t variant = 0; variant < 8; variant++)
        check_fill(f->device, queues[variant & 1], kind, pattern,
                   (struct request){.offset = variant & 2 ? 1 : 0,
                                    .pattern_size = sizes[i],
                                    .width = widths[variant / 4],
                                    .height = 1});
    }
  }
}

DEVICE_TEST(patterns_that_repeat_or_nearly_do) {
  static const char *const patterns[] = {"aaaaaaaaaaaa", "abababababab", "abcabcabcabc",
                                         "abcdeabcdeab", "aaaaaaaaaaab", "abcdabcdabcd",
                                         "aabaacaabaac"};
  ol_queue_handle_t queue = new_queue(f->device);
  for (size_t i = 0; i < COUNT_OF(patterns); i++)
    check_fill(f->device, queue, OL_ALLOC_TYPE_DEVICE, (const uint8_t *)patterns[i],
               (struct request){.pattern_size = 12, .width = 1200, .height = 1});
}

DEVICE_TEST(strided_fills_leave_the_gaps) {
  static const struct request requests[] = {
      {0, 1, 5, 7, 3},  {0, 4, 16, 9, 16},   {0, 4, 16, 9, 1}, {2, 4, 8, 2, 4},
      {1, 3, 9, 33, 2}, {0, 16, 48, 100, 0}, {0, 8, 8, 50, 8}, {0, 6, 60000, 5, 7}};
  const uint8_t *pattern = random_pattern(16);
  ol_queue_handle_t queue = new_queue(f->device);
  FOR_EACH_KIND(kind) {
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
      check_fill(f->device, NULL, kind, pattern, requests[i]);
      check_fill(f->device, queue, kind, pattern, requests[i]);
    }
  }
}

/* The first is large enough for a plugin to load a kernel, which then serves the others too. */
DEVICE_TEST(large_fills_at_any_alignment) {
  static const struct request requests[] = {
      {5, 3, 3 * 5600001, 1, 0},     {0, 16, 16 * 40001, 1, 0},  {15, 127, 127 * 9001, 1, 0},
      {1, 40001, 40001 * 270, 1, 0}, {0, 8, 64 * KIB * 8, 1, 0}, {16, 12, 48, 1001, 32},
      {0, 8, 16, 270001, 16},        {0, 3, 3 * 160000, 3, 16},  {3, 3, 3 * 160001, 3, 5}};
  const uint8_t *pattern = random_pattern(40001);
  ol_queue_handle_t queue = new_queue(f->device);
  for (size_t i = 0; i < COUNT_OF(requests); i++)
    check_fill(f->device, i % 2 ? NULL : queue, DEVICE, pattern, requests[i]);
  check_fill(f->device, queue, OL_ALLOC_TYPE_MANAGED, pattern, requests[2]);
}

/* Also shows that the pattern is copied before the call returns. */
static void fill_on_held_queue(const struct fixture *f, ol_alloc_type_t kind, size_t pattern_size) {
  static const uint8_t wanted[16] = "0123456789abcde";
  size_t size = pattern_size * 20000;
  ol_queue_handle_t queue = new_queue(f->device);
  void *block = must_alloc(f->device, kind, size);
  uint8_t pattern[sizeof wanted];
  memcpy(pattern, wanted, sizeof wanted);
  struct gate *gate = hold_queue(queue);
  fill_bytes(queue, block, 0, size);
  assert_ok(olMemFill(queue, block, pattern_size, pattern, size));
  memset(pattern, 0, sizeof pattern);
  open_gate(gate);
  assert_ok(olSyncQueue(queue));
  expect_bytes(f->device, block, wanted, pattern_size, size, __FILE__, __LINE__);
  assert_ok(olMemFree(block));
}

DEVICE_TEST(a_fill_does_not_wait_for_a_held_queue) {
  FOR_EACH_KIND(kind) {
    fill_on_held_queue(f, kind, 3);
    fill_on_held_queue(f, kind, 4);
    fill_on_held_queue(f, kind, 16);
  }
}

DEVICE_TEST(fills_work_with_the_pinned_pool_at_its_limit) {
  assert_ok(olMemSetLimit(f->device, OL_ALLOC_TYPE_HOST, 1));
  fill_on_held_queue(f, OL_ALLOC_TYPE_DEVICE, 3);
  check_fill(f->device, new_queue(f->device), OL_ALLOC_TYPE_DEVICE, random_pattern(1001),
             (struct request){.pattern_size = 1001, .width = 7007, .height = 1});
}

DEVICE_TEST(ordinary_memory_is_filled) {
  ol_queue_handle_t queue = new_queue(f->device);
  char text[] = "--------";
  assert_ok(olMemFill(NULL, text + 1, 3, "abc", 6));
  assert_string_equal(text, "-abcabc-");
  assert_ok(olMemFill2D(queue, text, 4, 1, "x", 2, 2));
  assert_ok(olSyncQueue(queue));
  assert_string_equal(text, "xxbcxxc-");
}

static void unmap_page(void *page) {
  munmap(page, 1);
}

DEVICE_TEST(memory_that_nobody_can_reach_is_refused) {
  void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  assert_ptr_not_equal(page, MAP_FAILED);
  test_defer(unmap_page, page);
  assert_error(olMemFill(NULL, page, 1, "x", 1), OL_ERRC_INVALID_ARGUMENT);
}

DEVICE_TEST(bad_fills_are_refused) {
  uint8_t *block = must_alloc(f->device, OL_ALLOC_TYPE_DEVICE, 100);
  fill_bytes(NULL, block, 7, 100);
  assert_error(olMemFill(NULL, block, 0, "abcd", 4), OL_ERRC_INVALID_SIZE);
  assert_error(olMemFill(NULL, block, 3, "abcd", 4), OL_ERRC_INVALID_SIZE);
  assert_error(olMemFill(NULL, block, 4, "abcd", 104), OL_ERRC_INVALID_SIZE);
  assert_error(olMemFill(NULL, block + 99, 1, "a", SIZE_MAX), OL_ERRC_INVALID_SIZE);
  assert_error(olMemFill(NULL, NULL, 4, "abcd", 4), OL_ERRC_INVALID_NULL_POINTER);
  assert_error(olMemFill(NULL, block, 4, NULL, 4), OL_ERRC_INVALID_NULL_POINTER);
  assert_error(olMemFill2D(NULL, block, 8, 0, "abcd", 4, 2), OL_ERRC_INVALID_SIZE);
  assert_error(olMemFill2D(NULL, block, 8, 3, "abcd", 4, 2), OL_ERRC_INVALID_SIZE);
  assert_error(olMemFill2D(NULL, block, 2, 4, "abcd", 4, 2), OL_ERRC_INVALID_SIZE);
  assert_error(olMemFill2D(NULL, block, 97, 4, "abcd", 4, 2), OL_ERRC_INVALID_SIZE);
  assert_error(olMemFill2D(NULL, block, SIZE_MAX / 2 + 1, 1, "a", 1, 3), OL_ERRC_INVALID_SIZE);
  assert_ok(olMemFill(NULL, block, 4, "abcd", 0));
  assert_ok(olMemFill2D(NULL, block, 4, 4, "abcd", 4, 0));
  assert_filled(f->device, block, 7, 100);
  assert_ok(olMemFree(block));
}

/* Simulated memory is backed where it is touched, so only hardware fills all of it. */
DEVICE_TEST(offsets_pass_four_gibibytes) {
  size_t size = 4 * GIB + 5 * MIB;
  uint64_t largest = 0;
  assert_ok(
      olGetDeviceInfo(f->device, OL_DEVICE_INFO_MAX_MEM_ALLOC_SIZE, sizeof largest, &largest));
  if (largest < size + GIB)
    skip_because("the device cannot allocate over 4 GiB");
  uint8_t *block = must_alloc(f->device, OL_ALLOC_TYPE_DEVICE, size);
  size_t last = size - 6;
  assert_ok(olMemFill2D(NULL, block, last, 3, "abc", 6, 2));
  assert_holds(f->device, block + last, "abcabc", 6);
  if (getenv("OLMEM_TEST_HARDWARE")) {
    assert_ok(olMemFill(NULL, block, 3, "xyz", size));
    assert_holds(f->device, block + last, "xyzxyz", 6);
    assert_holds(f->device, block + 4 * GIB - 1, "xyzxyz", 6);
  }
  assert_ok(olMemFree(block));
}
