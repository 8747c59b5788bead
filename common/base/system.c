#include "base/system.h"

#include "base/arithmetic.h"

#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

void *olm_calloc(size_t count, size_t size) {
  return calloc(count, size);
}

void *olm_calloc_lines(size_t size) {
  size_t rounded = olm_align_up(size, OLM_CACHE_LINE);
  if (rounded < size)
    return NULL;
  void *memory = aligned_alloc(OLM_CACHE_LINE, rounded);
  return memory ? memset(memory, 0, rounded) : NULL;
}

void *olm_realloc(void *memory, size_t size) {
  return realloc(memory, size);
}

void olm_free(void *memory) {
  free(memory);
}

void *olm_table_map(size_t size) {
  void *table =
      mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return table == MAP_FAILED ? NULL : table;
}

void olm_table_unmap(void *table, size_t size) {
  munmap(table, size);
}

bool olm_thread_start(pthread_t *thread, void *(*run)(void *), void *argument) {
  /* Where one of these is blocked, the kernel ends the process without calling its handler. */
  static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
  sigset_t blocked;
  sigset_t before;
  sigfillset(&blocked);
  for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
    sigdelset(&blocked, faults[i]);
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  int failure = pthread_create(thread, NULL, run, argument);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return failure == 0;
}

int64_t olm_seconds_now(void) {
  return olm_milliseconds_now() / 1000;
}

int64_t olm_milliseconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Even the shortest sleep outlasts many kernels. */
enum { YIELDS = 64 };

void olm_poll_pause(unsigned *round) {
  enum { LONGEST_MICROSECONDS = 1000 };
  if (*round < YIELDS)
    sched_yield();
  else
    nanosleep(&(struct timespec){.tv_nsec = (*round - YIELDS) * 1000L}, NULL);
  *round += *round < YIELDS + LONGEST_MICROSECONDS;
}

void olm_nap(olm_nap_t *nap) {
  enum { FIRST_NANOSECONDS = 10000, LONGEST_NANOSECONDS = 10000000 };
  if (nap->yields < YIELDS) {
    nap->yields++;
    sched_yield();
    return;
  }
  nap->nanoseconds += nap->nanoseconds ? nap->nanoseconds / 8 : FIRST_NANOSECONDS;
  if (nap->nanoseconds > LONGEST_NANOSECONDS)
    nap->nanoseconds = LONGEST_NANOSECONDS;
  nanosleep(&(struct timespec){.tv_nsec = nap->nanoseconds}, NULL);
}
