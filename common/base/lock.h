/* The library's two kinds of lock. Each has a rank (lock_rank.h), which is set before its use. */
#ifndef OLM_BASE_LOCK_H
#define OLM_BASE_LOCK_H

#include "base/assertions.h"
#include "base/atomics.h"
#include "base/lock_rank.h"

#include <pthread.h>
#include <stdint.h>

/* Test builds keep a list of the locks that each thread holds. One that was only tried may come
 * out of order, since that cannot deadlock. */
#ifdef OLM_ASSERTIONS
void olm_lock_note_taken(const void *lock, olm_lock_rank_t rank, bool tried);
void olm_lock_note_dropped(const void *lock);
#else
#define olm_lock_note_taken(lock, rank, tried) ((void)0)
#define olm_lock_note_dropped(lock) ((void)0)
#endif
bool olm_lock_is_held(const void *lock);
#define OLM_ASSERT_HELD(lock) OLM_ASSERT(olm_lock_is_held(lock))

/* For short sections, and never held across a driver call. A waiter spins, then sleeps on a futex.
 * Unlocking is a plain store, which is what makes it cheaper than a mutex. */
typedef struct olm_lock {
  _Atomic uint32_t held;     /* acquire, release */
  _Atomic uint16_t sleepers; /* relaxed */
  olm_lock_rank_t rank;
} olm_lock_t;

#define OLM_LOCK_INIT(its_rank)                                                                    \
  { .rank = (its_rank) }

void olm_lock_contend(olm_lock_t *lock);
void olm_lock_wake(olm_lock_t *lock);

static inline void olm_lock(olm_lock_t *lock) {
  olm_lock_note_taken(lock, lock->rank, false);
  if (OLM_UNLIKELY(atomic_exchange_explicit(&lock->held, 1, memory_order_acquire)))
    olm_lock_contend(lock);
}

static inline void olm_unlock(olm_lock_t *lock) {
  olm_lock_note_dropped(lock);
  /* Read first, since the next holder may free the lock. */
  bool wake = OLM_LOAD_RELAXED(lock->sleepers) != 0;
  OLM_STORE_RELEASE(lock->held, 0);
  if (OLM_UNLIKELY(wake))
    olm_lock_wake(lock);
}

/* For long sections, driver calls and condition variables. */
typedef struct olm_mutex {
  pthread_mutex_t native;
  olm_lock_rank_t rank;
} olm_mutex_t;

#define OLM_MUTEX_INIT(its_rank)                                                                   \
  { PTHREAD_MUTEX_INITIALIZER, its_rank }

static inline void olm_mutex_lock(olm_mutex_t *mutex) {
  olm_lock_note_taken(mutex, mutex->rank, false);
  pthread_mutex_lock(&mutex->native);
}

static inline bool olm_mutex_try(olm_mutex_t *mutex) {
  if (pthread_mutex_trylock(&mutex->native) != 0)
    return false;
  olm_lock_note_taken(mutex, mutex->rank, true);
  return true;
}

static inline void olm_mutex_unlock(olm_mutex_t *mutex) {
  olm_lock_note_dropped(mutex);
  pthread_mutex_unlock(&mutex->native);
}

/* One step of a wait, from pausing through yielding to sleeping. `round` starts at 0. */
void olm_back_off(unsigned *round);

#endif
