/* The threads that share large copies start late, keep to the affinity mask, and end. */
#include "support/fixture.h"
#include "support/tasks.h"

#include <sched.h>
#include <string.h>

#define LARGE (16 * MIB)
#define THREAD_NAME "olmem-worker"

static void upload(const struct fixture *f, size_t size) {
  void *block = must_alloc(f->device, OL_ALLOC_TYPE_DEVICE, size);
  write_bytes(f->device, block, memset(test_buffer(size), 4, size), size);
  assert_filled(f->device, block, 4, size);
  assert_ok(olMemFree(block));
}

static cpu_set_t *current_mask(void) {
  cpu_set_t *mask = test_buffer(sizeof *mask);
  assert_int_equal(sched_getaffinity(0, sizeof *mask, mask), 0);
  return mask;
}

static void set_mask(void *mask) {
  sched_setaffinity(0, sizeof(cpu_set_t), mask);
}

DEVICE_TEST(only_a_large_copy_starts_them_and_shutdown_ends_them) {
  int processors = CPU_COUNT(current_mask());
  if (processors < 2)
    skip_because("there is only one processor");
  upload(f, MIB);
  assert_int_equal(count_threads(THREAD_NAME), 0);
  upload(f, LARGE);
  assert_in_range(count_threads(THREAD_NAME), 1, processors - 1);
  fixture_close();
  assert_threads_end(THREAD_NAME);
}

DEVICE_TEST(one_allowed_processor_starts_none) {
  test_defer(set_mask, current_mask());
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  set_mask(&one);
  upload(f, LARGE);
  assert_int_equal(count_threads(THREAD_NAME), 0);
}
