/* Cases that register themselves, and what any test needs. fixture.h adds a device.
 *
 *   TEST(adds_up) { assert_int_equal(1 + 1, 2); }
 *
 * main comes with this. `program [PATTERN...]` runs the cases whose name, FILE.CASE, matches a
 * shell pattern, or whose FILE is given; `program --list` names them. */
#ifndef OLMEM_TEST_H
#define OLMEM_TEST_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

struct test_case {
  const char *file;
  const char *name;
  void (*run)(void);
  /* Optional. Why the case cannot run on this machine, or null if it can. */
  const char *(*obstacle)(void);
};

void test_register(const struct test_case *test);

#define TEST_WITH(case_name, ...)                                                                  \
  __attribute__((constructor)) static void register_##case_name(void) {                            \
    static const struct test_case test = {.file = __FILE__, .name = #case_name, __VA_ARGS__};      \
    test_register(&test);                                                                          \
  }

#define TEST(name)                                                                                 \
  static void case_##name(void);                                                                   \
  TEST_WITH(name, .run = case_##name)                                                              \
  static void case_##name(void)

/* Has `undo` called when the case ends, however it ends; the last one given runs first. */
void test_defer(void (*undo)(void *), void *argument);

/* Zeroed memory that lives until the case ends. */
void *test_buffer(size_t size);

/* Sets a variable, or unsets it for a null value, until the case ends. */
void test_setenv(const char *name, const char *value);

/* `relative`, taken from the root of the build tree, such as "lib/olmem/plugins/sim.so". */
const char *test_build_path(const char *relative);

/* Ends the case as skipped. */
_Noreturn void skip_because(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Unlike cmocka's assertions, these also work on the threads of run_threads. */
_Noreturn void test_fail_at(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
#define fail_because(...) test_fail_at(__FILE__, __LINE__, __VA_ARGS__)
#define assert_that(condition, ...) ((condition) ? (void)0 : fail_because(__VA_ARGS__))
#define assert_contains(text, part) expect_part(text, part, __FILE__, __LINE__)
void expect_part(const char *text, const char *part, const char *file, int line);

/* Runs body(0) to body(count - 1) at once, and fails if any of them did. */
void run_threads(unsigned count, void (*body)(unsigned index, void *shared), void *shared);

void sleep_ms(unsigned milliseconds);
double seconds_now(void);

/* Random numbers. The seed is printed, and OLMEM_TEST_SEED sets it. Give each thread a stream. */
struct random {
  uint64_t state;
};
struct random random_start(unsigned stream);
uint64_t random_next(struct random *random);
uint64_t random_below(struct random *random, uint64_t bound);
void random_bytes(struct random *random, void *bytes, size_t size);
/* A test_buffer with the first bytes of that stream. */
uint8_t *random_buffer(size_t size, unsigned stream);

#endif
