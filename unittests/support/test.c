#include "test.h"
#include "runner.h"

#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

unsigned test_skipped_count;

unsigned test_timeout_seconds(void) {
  const char *setting = getenv("OLMEM_TEST_TIMEOUT");
  return setting ? (unsigned)strtoul(setting, NULL, 10) : 120;
}

struct deferred {
  void (*undo)(void *);
  void *argument;
  struct deferred *next;
};

static pthread_mutex_t deferred_lock = PTHREAD_MUTEX_INITIALIZER;
static struct deferred *deferred_list; /* deferred_lock */

static void *allocate(size_t size) {
  void *memory = calloc(1, size ? size : 1);
  assert_that(memory, "the test cannot get %zu bytes for itself", size);
  return memory;
}

void test_defer(void (*undo)(void *), void *argument) {
  struct deferred *deferred = allocate(sizeof *deferred);
  pthread_mutex_lock(&deferred_lock);
  *deferred = (struct deferred){undo, argument, deferred_list};
  deferred_list = deferred;
  pthread_mutex_unlock(&deferred_lock);
}

/* The case's threads have ended by now, so no lock is needed. */
void test_run_deferred(void) {
  while (deferred_list) {
    struct deferred first = *deferred_list;
    free(deferred_list);
    deferred_list = first.next;
    first.undo(first.argument);
  }
}

void *test_buffer(size_t size) {
  void *buffer = allocate(size);
  test_defer(free, buffer);
  return buffer;
}

static char *keep_text(const char *text) {
  size_t size = text ? strlen(text) + 1 : 0;
  return text ? memcpy(test_buffer(size), text, size) : NULL;
}

struct variable {
  const char *name;
  const char *value;
};

static void apply_variable(void *argument) {
  const struct variable *variable = argument;
  if (variable->value)
    setenv(variable->name, variable->value, 1);
  else
    unsetenv(variable->name);
}

void test_setenv(const char *name, const char *value) {
  struct variable *before = test_buffer(sizeof *before);
  before->name = keep_text(name);
  before->value = keep_text(getenv(name));
  test_defer(apply_variable, before);
  apply_variable(&(struct variable){name, value});
}

const char *test_build_path(const char *relative) {
  char *path = test_buffer(PATH_MAX + strlen(relative) + sizeof "/../");
  assert_that(readlink("/proc/self/exe", path, PATH_MAX) > 0, "cannot find the test program");
  sprintf(strrchr(path, '/'), "/../%s", relative);
  return path;
}

void skip_because(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fputs("Skipped: ", stdout);
  vprintf(format, arguments);
  putchar('\n');
  va_end(arguments);
  test_skipped_count++;
  skip();
  abort();
}

struct worker {
  pthread_t thread;
  unsigned index;
  void (*body)(unsigned, void *);
  void *shared;
  jmp_buf on_failure;
  bool failed;
};

static _Thread_local struct worker *this_worker;

void test_fail_at(const char *file, int line, const char *format, ...) {
  char message[1024];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  fprintf(stderr, "%s:%d: %s\n", file, line, message);
  if (this_worker)
    longjmp(this_worker->on_failure, 1);
  _fail(file, line);
  abort();
}

static void *run_worker(void *argument) {
  this_worker = argument;
  if (setjmp(this_worker->on_failure) == 0)
    this_worker->body(this_worker->index, this_worker->shared);
  else
    this_worker->failed = true;
  return NULL;
}

void run_threads(unsigned count, void (*body)(unsigned index, void *shared), void *shared) {
  struct worker *workers = test_buffer(count * sizeof *workers);
  for (unsigned i = 0; i < count; i++) {
    workers[i] = (struct worker){.index = i, .body = body, .shared = shared};
    assert_that(pthread_create(&workers[i].thread, NULL, run_worker, &workers[i]) == 0,
                "cannot start thread %u", i);
  }
  unsigned failures = 0;
  for (unsigned i = 0; i < count; i++) {
    pthread_join(workers[i].thread, NULL);
    failures += workers[i].failed;
  }
  assert_that(failures == 0, "%u of %u threads failed", failures, count);
}

void expect_part(const char *text, const char *part, const char *file, int line) {
  if (!strstr(text, part))
    test_fail_at(file, line, "\"%s\" is not in:\n%s", part, text);
}

double seconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void sleep_ms(unsigned milliseconds) {
  struct timespec time = {milliseconds / 1000, milliseconds % 1000 * 1000000L};
  nanosleep(&time, NULL);
}

static uint64_t seed;

static void choose_seed(void) {
  const char *setting = getenv("OLMEM_TEST_SEED");
  seed = setting ? strtoull(setting, NULL, 0) : 1;
  printf("OLMEM_TEST_SEED=%" PRIu64 "\n", seed);
}

struct random random_start(unsigned stream) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, choose_seed);
  struct random mixer = {seed ^ (uint64_t)stream << 32};
  return (struct random){random_next(&mixer)};
}

/* SplitMix64. */
uint64_t random_next(struct random *random) {
  random->state += 0x9e3779b97f4a7c15;
  uint64_t value = random->state;
  value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
  value = (value ^ value >> 27) * 0x94d049bb133111eb;
  return value ^ value >> 31;
}

uint64_t random_below(struct random *random, uint64_t bound) {
  return random_next(random) % bound;
}

void random_bytes(struct random *random, void *bytes, size_t size) {
  for (size_t done = 0; done < size; done += sizeof(uint64_t)) {
    uint64_t word = random_next(random);
    memcpy((char *)bytes + done, &word, size - done < sizeof word ? size - done : sizeof word);
  }
}

uint8_t *random_buffer(size_t size, unsigned stream) {
  uint8_t *bytes = test_buffer(size);
  struct random random = random_start(stream);
  random_bytes(&random, bytes, size);
  return bytes;
}
