/* A program with what makes a shared object hard to treat as device code. */
#include <stdint.h>
#include <stdlib.h>

/* The C library has these two names too. */
int optind = 40;

int getpagesize(void) {
  return 2;
}

void add_own_symbols(void **arguments) {
  int (*volatile function)(void) = getpagesize;
  **(uint64_t **)arguments[0] = (uint64_t)optind + (uint64_t)function();
}

/* As g++ marks an inline variable. Clang would not let one that C defines change its binding. */
extern uint64_t inline_count;
__asm__(".pushsection .data\n.balign 8\n.weak inline_count\n"
        ".type inline_count, %gnu_unique_object\n.size inline_count, 8\n"
        "inline_count: .zero 8\n.popsection");

void count(void) {
  inline_count++;
}

/* Two symbols of different sizes at one address. */
uint64_t whole[4];
__asm__(".globl first\n.type first, %object\n.set first, whole\n.size first, 8");

_Thread_local uint64_t per_thread;

static void store_five(void **arguments) {
  **(uint64_t **)arguments[0] = 5;
}

/* As target_clones chooses among versions. It runs before a sanitizer could. */
__attribute__((used, no_sanitize("address", "thread"))) static void (*choose(void))(void **) {
  return store_five;
}
void chosen(void **arguments) __attribute__((ifunc("choose")));

/* Stores its second argument's address. */
void locate(void **arguments) {
  **(void ***)arguments[0] = arguments[1];
}

uint64_t the_trail;
uint64_t *the_report;

__attribute__((constructor(300))) static void append_2(void) {
  the_trail = the_trail * 10 + 2;
}

__attribute__((constructor(200))) static void append_1(void) {
  the_trail = the_trail * 10 + strtoul("1", NULL, 10);
}

__attribute__((destructor)) static void report(void) {
  if (the_report)
    *the_report = the_trail * 10 + 3;
}

#ifdef NEEDS_MORE
void found_nowhere(void);
void call_what_is_missing(void) {
  found_nowhere();
}
#endif
