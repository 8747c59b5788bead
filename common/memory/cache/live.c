#include "memory/cache/live.h"

#include "base/arithmetic.h"
#include "base/system.h"

#include <string.h>

/* Threads that take the room from one another this often are running side by side. Each then gets
 * all of it and a margin, so they stop meeting here, and a brief peak may go unseen. */
enum { HANDOVERS_IN_MILLISECOND = 16, MARGIN_SHARE = 64 };

static olm_tally_t *first_tally(const olm_live_t *live) {
  return OLM_LOAD_ACQUIRE(live->tallies);
}

void olm_live_enlist(olm_live_t *live, olm_tally_t *tally) {
  olm_lock(&live->lock);
  tally->next = first_tally(live);
  OLM_STORE_RELEASE(live->tallies, tally);
  olm_unlock(&live->lock);
}

olm_live_sum_t olm_live_sum(const olm_live_t *live) {
  int64_t bytes = OLM_LOAD_RELAXED(live->shared.bytes);
  int64_t blocks = OLM_LOAD_RELAXED(live->shared.blocks);
  for (const olm_tally_t *tally = first_tally(live); tally; tally = tally->next) {
    bytes += OLM_LOAD_RELAXED(tally->bytes);
    blocks += OLM_LOAD_RELAXED(tally->blocks);
  }
  /* With calls in flight a free may be seen without its allocation. */
  return (olm_live_sum_t){bytes < 0 ? 0 : (size_t)bytes, blocks < 0 ? 0 : (size_t)blocks};
}

static void allow(olm_tally_t *tally, size_t room) {
  OLM_STORE_RELAXED(tally->bound, OLM_LOAD_RELAXED(tally->bytes) + (int64_t)room);
}

static void take_back_room(olm_live_t *live) {
  for (olm_tally_t *tally = first_tally(live); tally; tally = tally->next)
    allow(tally, 0);
}

/* Gives the live bytes. */
static size_t update_peaks(olm_live_t *live) {
  OLM_ASSERT_HELD(&live->lock);
  size_t bytes = olm_live_sum(live).bytes;
  live->mark = olm_max(live->mark, bytes);
  live->peak = olm_max(live->peak, bytes);
  live->period_peaks[0] = olm_max(live->period_peaks[0], bytes);
  return bytes;
}

static bool is_contended(olm_live_t *live, const olm_tally_t *riser) {
  if (live->last_riser == riser && live->handovers <= HANDOVERS_IN_MILLISECOND)
    return false;
  int64_t now = olm_milliseconds_now();
  live->handovers = now == live->millisecond ? live->handovers + 1 : 0;
  live->millisecond = now;
  live->last_riser = riser;
  return live->handovers > HANDOVERS_IN_MILLISECOND;
}

OLM_NOINLINE void olm_live_note_rise(olm_live_t *live, olm_tally_t *tally) {
  olm_lock(&live->lock);
  size_t bytes = update_peaks(live);
  size_t room = live->mark - bytes;
  if (is_contended(live, tally))
    room += live->mark / MARGIN_SHARE;
  else
    take_back_room(live);
  allow(tally, room);
  olm_unlock(&live->lock);
}

static void change_shared(olm_live_t *live, int64_t bytes, int64_t blocks) {
  atomic_fetch_add_explicit(&live->shared.bytes, bytes, memory_order_relaxed);
  atomic_fetch_add_explicit(&live->shared.blocks, blocks, memory_order_relaxed);
}

void olm_live_add(olm_live_t *live, olm_tally_t *tally, size_t size) {
  if (!tally)
    change_shared(live, (int64_t)size, 1);
  if (!tally || olm_tally_add(tally, size))
    olm_live_note_rise(live, tally ? tally : &live->shared);
}

void olm_live_subtract(olm_live_t *live, olm_tally_t *tally, size_t size) {
  if (tally)
    olm_tally_subtract(tally, size);
  else
    change_shared(live, -(int64_t)size, -1);
}

size_t olm_live_peak(olm_live_t *live) {
  olm_lock(&live->lock);
  update_peaks(live);
  size_t peak = live->peak;
  olm_unlock(&live->lock);
  return peak;
}

size_t olm_live_recent_peak(olm_live_t *live) {
  olm_lock(&live->lock);
  size_t peak = update_peaks(live);
  for (unsigned period = 0; period <= OLM_RECENT_PERIODS; period++)
    peak = olm_max(peak, live->period_peaks[period]);
  olm_unlock(&live->lock);
  return peak;
}

static void lower_mark(olm_live_t *live) {
  take_back_room(live);
  live->mark = 0;
  update_peaks(live);
}

void olm_live_reset_peak(olm_live_t *live) {
  olm_lock(&live->lock);
  live->peak = 0;
  lower_mark(live);
  olm_unlock(&live->lock);
}

void olm_live_age(olm_live_t *live, bool wholly) {
  size_t *peaks = live->period_peaks;
  olm_lock(&live->lock);
  memmove(peaks + 1, peaks, OLM_RECENT_PERIODS * sizeof *peaks);
  memset(peaks, 0, wholly ? sizeof live->period_peaks : sizeof *peaks);
  lower_mark(live);
  olm_unlock(&live->lock);
}
