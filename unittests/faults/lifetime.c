/* Threads that end at awkward moments, and a fork in the middle of a start or a shutdown. */
#include "stage.h"

#include "memory/verify.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 4, ROUNDS = 40 };

static void start(void) {
  test_setenv("OLMEM_SIM_DEVICES", "2");
  assert_true(stage_open());
  sim = olSimOpen("sim");
}

static void finish(void) {
  stage_clear(false);
  assert_ok(olShutDown());
  assert_nothing_held(sim);
}

static bool use_cache(void) {
  void *block = NULL;
  return !olMemAlloc(gpu, DEVICE, 100, &block) && !olMemFree(block);
}

static pthread_key_t key;
static atomic_uint late_calls;

static void free_at_thread_exit(void *block) {
  late_calls += !olMemFree(block) && use_cache();
}

static void leave_block_to_destructor(unsigned index, void *unused) {
  (void)unused;
  pthread_setspecific(key, must_alloc(gpu, DEVICE, index % 2 ? 100 : MIB));
}

/* This key is younger than the library's, so its destructor runs after the thread's cache is gone.
 */
TEST(a_destructor_can_free_and_allocate_as_its_thread_ends) {
  start();
  assert_int_equal(pthread_key_create(&key, free_at_thread_exit), 0);
  run_threads(THREADS, leave_block_to_destructor, NULL);
  pthread_key_delete(key);
  assert_int_equal(late_calls, THREADS);
  finish();
}

static void end_or_restart(unsigned index, void *barrier) {
  bool used = use_cache();
  pthread_barrier_wait(barrier);
  assert_that(used, "an allocation or a free failed");
  if (index == 0) {
    assert_ok(olShutDown());
    assert_that(stage_open(), "the library did not start again");
  }
}

TEST(threads_can_end_during_a_restart) {
  start();
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, NULL, THREADS);
  for (int round = 0; round < ROUNDS; round++) {
    run_threads(THREADS, end_or_restart, &barrier);
    assert_null(olm_memory_verify());
  }
  pthread_barrier_destroy(&barrier);
  finish();
}

/* In the child the library is either stopped or abandoned. */
static void restart_or_fork(unsigned index, void *done) {
  while (index == 0 && !*(atomic_bool *)done) {
    assert_that(stage_open() && use_cache(), "the library did not start");
    assert_ok(olShutDown());
  }
  int status = 0;
  for (int round = 0; index == 1 && round < ROUNDS && status == 0; round++) {
    pid_t child = fork();
    if (child == 0) {
      alarm(20);
      ol_result_t result = olMemFree(&status);
      ol_result_t ended = olShutDown();
      _exit((result && result->Code != OL_ERRC_UNINITIALIZED) ||
            (ended && ended->Code != OL_ERRC_UNINITIALIZED));
    }
    waitpid(child, &status, 0);
  }
  *(atomic_bool *)done = true;
  assert_that(status == 0, "a child ended with status %#x", status);
}

TEST(a_child_forked_during_a_restart_can_free_and_shut_down) {
  test_setenv("OLMEM_SIM_DEVICES", "2");
  atomic_bool done = false;
  run_threads(2, restart_or_fork, &done);
}
