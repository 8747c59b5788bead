#include "base/system.h"

#include "base/arithmetic.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

/* All relaxed: they count, and publish nothing. */
static _Atomic uint64_t first_to_fail; /* 0: no test is making calls fail */
static _Atomic uint64_t calls;
static atomic_bool keep_failing;
static atomic_bool counting;
static _Atomic int64_t held;

int64_t olm_system_count_held(void) {
  atomic_store_explicit(&counting, true, memory_order_relaxed);
  return atomic_load_explicit(&held, memory_order_relaxed);
}

static void *count_held(void *memory, int change) {
  if (memory && atomic_load_explicit(&counting, memory_order_relaxed))
    atomic_fetch_add_explicit(&held, change, memory_order_relaxed);
  return memory;
}

void olm_system_fail(uint64_t nth, bool lasting) {
  atomic_store_explicit(&calls, 0, memory_order_relaxed);
  atomic_store_explicit(&keep_failing, lasting, memory_order_relaxed);
  atomic_store_explicit(&first_to_fail, nth, memory_order_relaxed);
}

bool olm_system_has_failed(void) {
  uint64_t first = atomic_load_explicit(&first_to_fail, memory_order_relaxed);
  return first != 0 && atomic_load_explicit(&calls, memory_order_relaxed) >= first;
}

static bool must_fail(void) {
  uint64_t first = atomic_load_explicit(&first_to_fail, memory_order_relaxed);
  if (first == 0)
    return false;
  uint64_t call = atomic_fetch_add_explicit(&calls, 1, memory_order_relaxed) + 1;
  return atomic_load_explicit(&keep_failing, memory_order_relaxed) ? call >= first : call == first;
}

void *olm_calloc(size_t count, size_t size) {
  return must_fail() ? NULL : count_held(calloc(count, size), 1);
}

void *olm_calloc_lines(size_t size) {
  size_t rounded = olm_align_up(size, OLM_CACHE_LINE);
  if (rounded < size || must_fail())
    return NULL;
  void *memory = count_held(aligned_alloc(OLM_CACHE_LINE, rounded), 1);
  return memory ? memset(memory, 0, rounded) : NULL;
}

void *olm_realloc(void *memory, size_t size) {
  int added = memory ? 0 : 1;
  return must_fail() ? NULL : count_held(realloc(memory, size), added);
}

void olm_free(void *memory) {
  free(count_held(memory, -1));
}

void *olm_table_map(size_t size) {
  if (must_fail())
    return NULL;
  void *table =
      mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return table == MAP_FAILED ? NULL : count_held(table, 1);
}

void olm_table_unmap(void *table, size_t size) {
  munmap(count_held(table, -1), size);
}

bool olm_thread_start(pthread_t *thread, void *(*run)(void *), void *argument) {
  if (must_fail())
    return false;
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  int failure = pthread_create(thread, NULL, run, argument);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return failure == 0;
}

int64_t olm_seconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec;
}
