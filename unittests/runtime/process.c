/* The library as a guest in a process: constructors, exit handlers, fork and restarts. */
#include "support/child.h"
#include "support/library.h"

#include <dirent.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

static bool keep_device(ol_device_handle_t device, void *last) {
  *(ol_device_handle_t *)last = device;
  return true;
}

static ol_device_handle_t host;
static void *block;

/* Without the vendors' drivers, which do not survive a fork. */
static bool start_and_allocate(void) {
  const ol_platform_backend_t backend = OL_PLATFORM_BACKEND_HOST;
  const ol_init_args_t args = {sizeof args, 1, &backend};
  return !olInit(&args) && !olIterateDevices(keep_device, (void *)&host) &&
         !olMemAlloc(host, OL_ALLOC_TYPE_HOST, 64, &block);
}

static bool worked_before_main;

__attribute__((constructor)) static void use_before_main(void) {
  worked_before_main = start_and_allocate() && !olMemFree(block) && !olShutDown();
}

TEST(calls_work_from_a_constructor) {
  assert_true(worked_before_main);
}

static bool is_uninitialized(ol_result_t result, const char *word) {
  return result && result->Code == OL_ERRC_UNINITIALIZED && strstr(result->Details, word);
}

static void use_at_exit(void) {
  bool worked = !olMemFree(block) && !olShutDown() &&
                is_uninitialized(olMemFree(block), "olInit") && start_and_allocate();
  _exit(worked ? EXIT_SUCCESS : EXIT_FAILURE);
}

static bool exit_with_a_handler(void) {
  /* Registered first, so it runs after any handler that the library might register. */
  if (atexit(use_at_exit) == 0 && start_and_allocate())
    exit(EXIT_FAILURE);
  return false;
}

TEST(calls_work_from_an_exit_handler) {
  assert_child_succeeds(exit_with_a_handler);
}

static void block_for_ever(void *unused) {
  (void)unused;
  pause();
}

static bool exit_with_a_blocked_queue(void) {
  ol_queue_handle_t queue;
  if (start_and_allocate() && !olCreateQueue(host, &queue) &&
      !olLaunchHostFunction(queue, block_for_ever, NULL))
    exit(EXIT_SUCCESS);
  return false;
}

TEST(exit_does_not_wait_for_queues) {
  assert_child_succeeds(exit_with_a_blocked_queue);
}

static bool exit_with_a_spare_thread(void) {
  ol_queue_handle_t queue;
  if (start_and_allocate() && !olCreateQueue(host, &queue) &&
      !olLaunchHostFunction(queue, free, NULL) && !olSyncQueue(queue))
    exit(EXIT_SUCCESS);
  return false;
}

/* ThreadSanitizer sleeps at exit until the spare thread has ended, and fails the child on a leak.
 */
TEST(a_thread_that_ends_during_exit_is_not_leaked) {
#ifndef __SANITIZE_THREAD__
  skip_because("only ThreadSanitizer sees a leaked thread");
#endif
  assert_child_succeeds(exit_with_a_spare_thread);
}

static ol_queue_handle_t inherited_queue;
static const ol_sim_t *sim;
static atomic_bool stop_churning;

static void *churn(void *device) {
  for (size_t round = 0; !atomic_load(&stop_churning); round++) {
    void *other;
    if (!olInit(NULL) && !olMemAlloc(device, OL_ALLOC_TYPE_DEVICE, 64U << round % 20, &other))
      (void)olMemFree(other);
    (void)olShutDown();
  }
  return NULL;
}

static bool free_and_shut_down(void) {
  void *other;
  uint64_t calls = sim->CountCalls(OL_SIM_ANY_ENTRY);
  return !olMemFree(block) && !olMemFreeAsync(inherited_queue, block) &&
         is_uninitialized(olMemAllocAsync(inherited_queue, OL_ALLOC_TYPE_HOST, 1, 0, &other),
                          "fork") &&
         is_uninitialized(olSyncQueue(inherited_queue), "fork") && !olShutDown() &&
         is_uninitialized(olInit(NULL), "fork") && sim->CountCalls(OL_SIM_ANY_ENTRY) == calls;
}

static void stop_churn(void *thread) {
  atomic_store(&stop_churning, true);
  pthread_join(*(pthread_t *)thread, NULL);
}

TEST(a_child_forked_under_load_can_free_and_calls_no_driver) {
  start_library();
  sim = olSimOpen("sim");
  ol_device_handle_t device = first_device_of("sim");
  block = must_alloc(device, OL_ALLOC_TYPE_DEVICE, 64);
  assert_ok(olCreateQueue(device, &inherited_queue));
  static pthread_t thread;
  assert_int_equal(pthread_create(&thread, NULL, churn, device), 0);
  test_defer(stop_churn, &thread);
  for (int round = 0; round < 30; round++)
    assert_child_succeeds(free_and_shut_down);
  assert_ok(olMemFree(block));
}

static size_t count_entries(const char *path) {
  DIR *folder = opendir(path);
  assert_that(folder, "cannot read %s", path);
  size_t count = 0;
  while (readdir(folder))
    count++;
  closedir(folder);
  return count;
}

static void start_work_and_shut_down(void) {
  start_library();
  static const char *const plugins[] = {"sim", "host"};
  for (size_t i = 0; i < COUNT_OF(plugins); i++) {
    ol_device_handle_t device = first_device_of(plugins[i]);
    ol_queue_handle_t queue;
    assert_ok(olCreateQueue(device, &queue));
    assert_ok(olLaunchHostFunction(queue, free, malloc(1)));
    fill_bytes(queue, must_alloc(device, OL_ALLOC_TYPE_DEVICE, KIB), 1, KIB);
  }
  assert_ok(olShutDown());
}

TEST(restarts_leave_no_thread_or_file_behind) {
  start_work_and_shut_down();
  size_t threads = count_entries("/proc/self/task");
  size_t files = count_entries("/proc/self/fd");
  for (int round = 0; round < 20; round++)
    start_work_and_shut_down();
  /* A joined thread stays listed for a moment. */
  for (int tries = 0; tries < 1000 && count_entries("/proc/self/task") > threads; tries++)
    sleep_ms(5);
  assert_true(count_entries("/proc/self/task") <= threads);
  assert_int_equal(count_entries("/proc/self/fd"), files);
}

static bool init_without_descriptors(void) {
  struct rlimit files;
  getrlimit(RLIMIT_NOFILE, &files);
  setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, files.rlim_max});
  ol_result_t error = olInit(NULL);
  setrlimit(RLIMIT_NOFILE, &files);
  return error && error->Code == OL_ERRC_OUT_OF_RESOURCES && start_and_allocate();
}

TEST(init_fails_while_no_file_can_be_opened) {
  assert_child_succeeds(init_without_descriptors);
}

static char *guard_page;

static void open_guard_page(int signal_number) {
  (void)signal_number;
  mprotect(guard_page, 1, PROT_READ | PROT_WRITE);
}

static void write_guard_page(void *unused) {
  (void)unused;
  *(volatile char *)guard_page = 1;
}

static bool fault_on_a_queue(void) {
  ol_queue_handle_t queue;
  guard_page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  sigaction(SIGSEGV, &(struct sigaction){.sa_handler = open_guard_page}, NULL);
  return start_and_allocate() && !olCreateQueue(host, &queue) &&
         !olLaunchHostFunction(queue, write_guard_page, NULL) && !olSyncQueue(queue) &&
         *guard_page == 1 && !mprotect(guard_page, 1, PROT_NONE) &&
         !olMemcpy(queue, guard_page, host, "\2", host, 1) && !olSyncQueue(queue) &&
         *guard_page == 2 && !olShutDown();
}

TEST(a_fault_on_a_queue_reaches_the_programs_handler) {
  assert_child_succeeds(fault_on_a_queue);
}
