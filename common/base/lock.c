#include "base/lock.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { DOUBLING_ROUNDS = 8, YIELDING_ROUNDS = 24 };

/* An unlock can miss a waiter that is just falling asleep, so no sleep is longer than this. */
static const struct timespec nap = {.tv_nsec = 100000};

static void pause_processor(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#else
  atomic_signal_fence(memory_order_seq_cst);
#endif
}

void olm_back_off(unsigned *round) {
  if (*round >= YIELDING_ROUNDS) {
    /* Yielding alone would starve a holder of lower priority. */
    nanosleep(&nap, NULL);
    return;
  }
  if (*round > DOUBLING_ROUNDS)
    sched_yield();
  /* Waiters look seldom, so that one thread does many turns while the data is in its cache. */
  unsigned pauses = 1U << (*round < DOUBLING_ROUNDS ? *round : DOUBLING_ROUNDS);
  while (pauses-- > 0)
    pause_processor();
  ++*round;
}

OLM_NOINLINE void olm_lock_contend(olm_lock_t *lock) {
  unsigned round = 0;
  do {
    if (round < YIELDING_ROUNDS) {
      olm_back_off(&round);
      continue;
    }
    atomic_fetch_add_explicit(&lock->sleepers, 1, memory_order_relaxed);
    syscall(SYS_futex, &lock->held, FUTEX_WAIT_PRIVATE, 1, &nap);
    atomic_fetch_sub_explicit(&lock->sleepers, 1, memory_order_relaxed);
  } while (OLM_LOAD_RELAXED(lock->held) ||
           atomic_exchange_explicit(&lock->held, 1, memory_order_acquire));
}

OLM_NOINLINE void olm_lock_wake(olm_lock_t *lock) {
  syscall(SYS_futex, &lock->held, FUTEX_WAKE_PRIVATE, 1);
}

#ifdef OLM_ASSERTIONS
enum { MOST_HELD = 12 };
static _Thread_local const void *held_locks[MOST_HELD];
static _Thread_local olm_lock_rank_t held_ranks[MOST_HELD];
static _Thread_local unsigned held_count;

void olm_lock_note_taken(const void *lock, olm_lock_rank_t rank, bool tried) {
  OLM_ASSERT(rank != 0 && held_count < MOST_HELD);
  for (unsigned i = 0; i < held_count; i++)
    OLM_ASSERT(tried || held_ranks[i] < rank);
  held_locks[held_count] = lock;
  held_ranks[held_count++] = rank;
}

static unsigned place_of(const void *lock) {
  unsigned i = 0;
  while (i < held_count && held_locks[i] != lock)
    i++;
  return i;
}

void olm_lock_note_dropped(const void *lock) {
  unsigned i = place_of(lock);
  OLM_ASSERT(i < held_count);
  held_locks[i] = held_locks[--held_count];
  held_ranks[i] = held_ranks[held_count];
}

bool olm_lock_is_held(const void *lock) {
  return place_of(lock) < held_count;
}
#endif
