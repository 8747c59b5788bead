/* The recorder. Its files are judged by the olmem command, as a user would. */
#include "support/blocks.h"
#include "support/output.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static void remove_file(void *path) {
  unlink(path);
}

static char *new_file(void) {
  static const char pattern[] = "/tmp/olmem-test-XXXXXX";
  char *path = memcpy(test_buffer(sizeof pattern), pattern, sizeof pattern);
  close(mkstemp(path));
  test_defer(remove_file, path);
  return path;
}

static const char *start_recording(void) {
  const char *path = new_file();
  test_setenv("OLMEM_RECORD", path);
  return path;
}

static const char *contents_of(const char *path) {
  char *text = test_buffer(4 * MIB);
  int file = open(path, O_RDONLY);
  assert_that(file >= 0 && read(file, text, 4 * MIB - 1) >= 0, "%s cannot be read", path);
  close(file);
  return text;
}

static size_t count_of(const char *text, const char *part) {
  size_t count = 0;
  for (size_t length = strlen(part); *text; text++)
    count += strncmp(text, part, length) == 0;
  return count;
}

static void await_success(pid_t child) {
  int status = -1;
  assert_int_equal(waitpid(child, &status, 0), child);
  assert_int_equal(status, 0);
}

/* Gives what the command printed, on either stream. */
static const char *run_olmem(const char *command, const char *trace, const char *option,
                             const char *value) {
  const char *arguments[] = {"olmem", command, trace, option, value, NULL};
  const char *environment[] = {"OLMEM_SIM_DEVICES=2", "ZE_ENABLE_ALT_DRIVERS=/nonexistent", NULL};
  const char *log = new_file();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log, O_WRONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  assert_int_equal(posix_spawn(&child, test_build_path("bin/olmem"), &actions, NULL,
                               (char **)arguments, (char **)environment),
                   0);
  posix_spawn_file_actions_destroy(&actions);
  int status = -1;
  waitpid(child, &status, 0);
  const char *output = contents_of(log);
  assert_that(status == 0 && !strstr(output, "warning"), "olmem %s said: %s", command, output);
  return output;
}

static void assert_replays(const char *path, size_t allocations, size_t frees) {
  const char *text = contents_of(path);
  assert_int_equal(count_of(text, "\na "), allocations);
  assert_int_equal(count_of(text, "\nf "), frees);
  run_olmem("replay", path, "--json", NULL);
}

__attribute__((format(printf, 2, 3))) static void assert_line(const char *text, const char *format,
                                                              ...) {
  char line[128];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(line, sizeof line, format, arguments);
  va_end(arguments);
  assert_contains(text, line);
}

static void round_trip(void) {
  const char *path = start_recording();
  const struct fixture *f = fixture_open();
  ol_queue_handle_t queue = new_queue(f->device);
  void *plain = must_alloc(f->device, DEVICE, 3000000);
  void *aligned = NULL;
  assert_ok(olMemAllocAligned(f->device, OL_ALLOC_TYPE_HOST, 200, 65536, &aligned));
  void *ordered = must_alloc_async(queue, OL_ALLOC_TYPE_MANAGED, 77);
  assert_error(olMemAlloc(f->device, DEVICE, SIZE_MAX, &plain), OL_ERRC_OUT_OF_RESOURCES);
  assert_error(olMemFree((char *)plain + 1), OL_ERRC_INVALID_ARGUMENT);
  assert_ok(olMemFreeAsync(queue, ordered));
  assert_ok(olMemFree(aligned));
  assert_ok(olMemFree(plain));
  fixture_close();

  const char *text = contents_of(path);
  assert_memory_equal(text, "olmem-trace 1\nd 0 ", 18);
  assert_line(text, "\na %p 3000000 dev=", plain);
  assert_line(text, " kind=host align=65536 t=");
  assert_line(text, " kind=managed t=");
  assert_line(text, "\nf %p t=", ordered);
  assert_int_equal(count_of(text, " q="), 2);
  assert_replays(path, 3, 3);
  assert_contains(run_olmem("replay", path, "--json", NULL), "3000");
  const char *page = new_file();
  run_olmem("report", path, "-o", page);
  assert_contains(contents_of(page), "</html>");
}

TEST(a_recording_has_every_field_and_can_be_replayed_and_reported) {
  round_trip();
}

TEST(in_checking_mode_it_has_the_sizes_that_were_asked_for) {
  test_setenv("OLMEM_CHECK", "1");
  round_trip();
}

enum { THREADS = 4, PAIRS = 2000 };

/* Blocks of this size pass from thread to thread through the pool. */
static void churn(unsigned index, void *device) {
  for (size_t i = 0; i < PAIRS; i++)
    assert_ok(olMemFree(must_alloc(device, DEVICE, (1 + (i + index) % 3) * 300 * KIB)));
}

TEST(a_free_precedes_the_next_use_of_its_address_by_any_thread) {
  const char *path = start_recording();
  run_threads(THREADS, churn, fixture_open()->device);
  assert_replays(path, (size_t)THREADS * PAIRS, (size_t)THREADS * PAIRS);
}

TEST(a_restart_goes_on_in_the_same_file) {
  const char *path = start_recording();
  for (int i = 0; i < 3; i++) {
    must_alloc(fixture_open()->device, DEVICE, 100);
    assert_ok(olShutDown());
  }
  fixture_open();
  assert_replays(path, 3, 3);
}

TEST(a_sudden_exit_loses_nothing_and_a_forked_child_adds_nothing) {
  const char *path = start_recording();
  pid_t child = fork();
  if (child == 0) {
    void *block = must_alloc(fixture_open()->device, DEVICE, 100);
    if (fork() == 0)
      _exit(olMemFree(block) || olShutDown());
    wait(NULL);
    _exit(0);
  }
  await_success(child);
  assert_replays(path, 1, 0);
}

TEST(a_second_process_gets_a_file_of_its_own) {
  const char *path = start_recording();
  const struct fixture *f = fixture_open();
  void *block = must_alloc(f->device, DEVICE, 100);
  const char *arguments[] = {"tour", NULL};
  pid_t child = 0;
  assert_int_equal(posix_spawn(&child, test_build_path("examples/tour"), NULL, NULL,
                               (char **)arguments, environ),
                   0);
  await_success(child);
  char *other = test_buffer(64);
  (void)snprintf(other, 64, "%s.%d", path, child);
  test_defer(remove_file, other);
  assert_contains(contents_of(other), "olmem-trace 1\n");
  assert_ok(olMemFree(block));
  assert_replays(path, 1, 1);
}

static void assert_one_warning(const char *cause) {
  catch_output();
  for (int start = 0; start < 2; start++) {
    free_all(alloc_many(fixture_open()->device, DEVICE, 100, 100));
    fixture_close();
  }
  const char *output = take_output();
  assert_contains(output, cause);
  assert_int_equal(count_of(output, "\n"), 1);
}

TEST(a_full_disk_gives_one_warning) {
  test_setenv("OLMEM_RECORD", "/dev/full");
  assert_one_warning("No space left on device");
}

static void restore_limit(void *limit) {
  setrlimit(RLIMIT_FSIZE, limit);
}

TEST(a_file_that_fills_up_keeps_whole_lines) {
  const char *path = start_recording();
  struct rlimit *before = test_buffer(sizeof *before);
  getrlimit(RLIMIT_FSIZE, before);
  test_defer(restore_limit, before);
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, before->rlim_max});
  assert_one_warning("File too large");
  restore_limit(before);
  assert_in_range(strlen(contents_of(path)), 900, 1000);
  run_olmem("replay", path, NULL, NULL);
}

TEST(a_file_that_cannot_be_made_fails_init) {
  test_setenv("OLMEM_RECORD", "/dev/null/trace");
  assert_contains(assert_error(olInit(NULL), OL_ERRC_INVALID_VALUE), "OLMEM_RECORD");
}

static void record_a_reset(void) {
  const char *path = start_recording();
  const struct fixture *f = fixture_open();
  void *other = must_alloc(f->host, DEVICE, 100);
  for (int round = 0; round < 2; round++) {
    must_alloc(f->device, DEVICE, 100);
    assert_ok(olMemFree(must_alloc(f->device, OL_ALLOC_TYPE_HOST, MIB)));
    must_alloc(f->device, OL_ALLOC_TYPE_HOST, MIB);
    assert_ok(olResetDevice(f->device));
  }
  assert_replays(path, 7, f->device == f->host ? 7 : 6);
  if (f->device != f->host)
    assert_ok(olMemFree(other));
}

TEST(a_reset_frees_its_devices_blocks) {
  record_a_reset();
}

TEST(a_reset_frees_its_devices_blocks_in_checking_mode) {
  test_setenv("OLMEM_CHECK", "1");
  record_a_reset();
}
