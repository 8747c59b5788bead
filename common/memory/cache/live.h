/* What is live in a pool, and its peaks, counted without a shared cache line.
 *
 * Each thread keeps a tally. A block may be counted in by one and out by another, so only the sum
 * means anything. The room below the peak is dealt out as bounds on the tallies, so the sum can
 * reach a new peak only when some thread passes its bound. */
#ifndef OLM_MEMORY_CACHE_LIVE_H
#define OLM_MEMORY_CACHE_LIVE_H

#include "base/lock.h"

#include <stddef.h>

/* A peak is recent for this many calls of olm_live_age, and part of one more. */
#define OLM_RECENT_PERIODS 4

/* All relaxed. */
typedef struct olm_tally {
  _Atomic int64_t bytes; /* these two are written by its thread alone */
  _Atomic int64_t blocks;
  _Atomic int64_t bound;  /* written under the lock */
  struct olm_tally *next; /* constant */
} olm_tally_t;

typedef struct olm_live {
  _Atomic(olm_tally_t *) tallies; /* it only grows; written under the lock, release */
  olm_tally_t shared;             /* for threads that have none */

  olm_lock_t lock;                             /* guards the rest */
  size_t mark;                                 /* what the bounds add up to, at most */
  size_t peak;                                 /* since the last reset */
  size_t period_peaks[OLM_RECENT_PERIODS + 1]; /* the newest first */
  const olm_tally_t *last_riser;
  int64_t millisecond;
  unsigned handovers; /* of the room from one thread to another, in that millisecond */
} olm_live_t;

typedef struct olm_live_sum {
  size_t bytes;
  size_t blocks;
} olm_live_sum_t;

/* If it is true, call olm_live_note_rise once no cache is held. */
static inline bool olm_tally_add(olm_tally_t *tally, size_t size) {
  int64_t bytes = OLM_LOAD_RELAXED(tally->bytes) + (int64_t)size;
  OLM_STORE_RELAXED(tally->bytes, bytes);
  OLM_ADD_UNSHARED(tally->blocks, 1);
  return bytes > OLM_LOAD_RELAXED(tally->bound);
}

static inline void olm_tally_subtract(olm_tally_t *tally, size_t size) {
  OLM_SUBTRACT_UNSHARED(tally->bytes, size);
  OLM_SUBTRACT_UNSHARED(tally->blocks, 1);
}

void olm_live_note_rise(olm_live_t *live, olm_tally_t *tally);

/* For slow paths. `tally` is the calling thread's, or null. */
void olm_live_add(olm_live_t *live, olm_tally_t *tally, size_t size);
void olm_live_subtract(olm_live_t *live, olm_tally_t *tally, size_t size);

void olm_live_enlist(olm_live_t *live, olm_tally_t *tally);
olm_live_sum_t olm_live_sum(const olm_live_t *live);

size_t olm_live_peak(olm_live_t *live);
size_t olm_live_recent_peak(olm_live_t *live);
void olm_live_reset_peak(olm_live_t *live);
/* Starts a new period, and forgets the oldest; or with `wholly` all of them. */
void olm_live_age(olm_live_t *live, bool wholly);

#endif
