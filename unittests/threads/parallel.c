/* The threads that share large copies start late, keep to the affinity mask, and end. */
#include "support/fixture.h"
#include "support/tasks.h"

#include <glob.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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

static void bind_caller(void) {
  test_defer(set_mask, current_mask());
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  set_mask(&one);
}

DEVICE_TEST(one_allowed_processor_starts_none) {
  bind_caller();
  upload(f, LARGE);
  assert_int_equal(count_threads(THREAD_NAME), 0);
}

static bool some_thread_has(const cpu_set_t *wanted) {
  glob_t tasks;
  assert_int_equal(glob("/proc/self/task/*", 0, NULL, &tasks), 0);
  bool found = false;
  for (size_t i = 0; i < tasks.gl_pathc; i++) {
    cpu_set_t mask;
    pid_t task = (pid_t)strtol(strrchr(tasks.gl_pathv[i], '/') + 1, NULL, 10);
    found |= sched_getaffinity(task, sizeof mask, &mask) == 0 && CPU_EQUAL(&mask, wanted);
  }
  globfree(&tasks);
  return found;
}

/* Binds the caller, and expects helpers with the mask that it had. */
static void expect_helpers_beyond_the_caller(void) {
  const cpu_set_t *job = current_mask();
  if (CPU_COUNT(job) < 2)
    skip_because("there is only one processor");
  bind_caller();
  upload(fixture_open(), LARGE);
  assert_in_range(count_threads(THREAD_NAME), 1, CPU_COUNT(job) - 1);
  assert_int_equal(CPU_COUNT(current_mask()), 1);
  /* The copy may have finished before any of them had a CPU. */
  while (!some_thread_has(job))
    usleep(1000);
}

TEST(a_thread_that_openmp_has_bound_is_helped_by_the_whole_job) {
  test_setenv("OMP_PROC_BIND", "true");
  expect_helpers_beyond_the_caller();
}

TEST(a_setting_chooses_their_processors) {
  const cpu_set_t *job = current_mask();
  char *list = test_buffer(8 * CPU_SETSIZE);
  for (int cpu = 0, length = 0; cpu < CPU_SETSIZE; cpu++)
    if (CPU_ISSET(cpu, job))
      length += sprintf(list + length, length ? ", %d" : "%d", cpu);
  test_setenv("OLMEM_COPY_CPUS", list);
  expect_helpers_beyond_the_caller();
}
