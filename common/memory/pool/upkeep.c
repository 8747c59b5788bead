#include "memory/pool/upkeep.h"

#include "base/mode.h"
#include "base/settings.h"
#include "base/system.h"
#include "memory/pool/headroom.h"
#include "memory/pool/shed.h"
#include "threads/pool.h"

#include <semaphore.h>
#include <stdlib.h>
#include <time.h>

/* In milliseconds. Unfinished work is tried again after pauses that double. */
enum { FIRST_PAUSE = 10, LONGEST_PAUSE = 1000, PATIENCE_AT_EXIT = 1000 };

static olm_mutex_t lock = OLM_MUTEX_INIT(OLM_RANK_UPKEEP); /* held while it visits the pools */
static sem_t alarm_bell;

/* Sequentially consistent. */
static atomic_bool is_allowed;
static atomic_bool is_running;
static atomic_bool is_requested;
static atomic_bool is_hurried;

typedef struct findings {
  bool holds_memory;
  bool is_unfinished;
} findings_t;

static void sleep_until(int64_t milliseconds) {
  int64_t left = milliseconds - olm_milliseconds_now();
  if (left <= 0)
    return;
  struct timespec end;
  clock_gettime(CLOCK_REALTIME, &end);
  int64_t nanoseconds = end.tv_nsec + left % 1000 * 1000000;
  end.tv_sec += left / 1000 + nanoseconds / 1000000000;
  end.tv_nsec = nanoseconds % 1000000000;
  sem_timedwait(&alarm_bell, &end);
}

static void visit(olm_pool_t *pool, bool period_ends, findings_t *findings) {
  bool has_memory = olm_pool_reserved(pool) > 0;
  findings->holds_memory |= has_memory;
  if (olm_captures_under_way(pool->account.device)) {
    findings->is_unfinished = true;
    return;
  }
  /* Another process may have made room. */
  if (has_memory && pool->account.is_default && OLM_LOAD_RELAXED(pool->caches.diverted))
    olm_headroom_watch(pool);
  if (has_memory && period_ends && pool->state == OLM_POOL_OPEN)
    olm_shed_decayed(pool);
  findings->is_unfinished |= olm_shed(pool);
}

static findings_t visit_all(bool period_ends) {
  findings_t findings = {0};
  olm_mutex_lock(&lock);
  for (olm_pool_t *pool = NULL; is_allowed && (pool = olm_pool_next(pool));)
    visit(pool, period_ends, &findings);
  olm_mutex_unlock(&lock);
  return findings;
}

static void run(olm_thread_t *thread, void *unused) {
  (void)unused;
  const int64_t period = (int64_t)(olm_settings.decay_seconds * 1000 / OLM_RECENT_PERIODS) + 1;
  const bool decays = olm_settings.decay_seconds > 0;
  int64_t period_end = decays ? olm_milliseconds_now() + period : INT64_MAX;
  int64_t retry = decays ? INT64_MAX : 0;
  int64_t pause = FIRST_PAUSE;
  for (bool goes_on = true; goes_on && is_allowed;) {
    int64_t now = olm_milliseconds_now();
    if (atomic_exchange(&is_hurried, false)) {
      pause = FIRST_PAUSE;
      retry = retry > now + pause ? now + pause : retry;
    }
    if (now < period_end && now < retry) {
      sleep_until(period_end < retry ? period_end : retry);
      continue;
    }
    is_requested = false;
    findings_t findings = visit_all(now >= period_end);
    period_end = now >= period_end ? now + period : period_end;
    pause = 2 * pause < LONGEST_PAUSE ? 2 * pause : LONGEST_PAUSE;
    retry = findings.is_unfinished ? olm_milliseconds_now() + pause : INT64_MAX;
    goes_on = findings.is_unfinished || (decays && findings.holds_memory);
  }
  olm_thread_rename(thread, NULL);
  olm_thread_release(thread);
  is_running = false;
  if (is_requested)
    olm_upkeep_request(true);
}

/* Drivers end in exit handlers too. Theirs are older than this one, and so run after it. */
static void stop_at_exit(void) {
  is_allowed = false;
  int64_t deadline = olm_milliseconds_now() + PATIENCE_AT_EXIT;
  for (unsigned round = 0; !(olm_mode() & OLM_MODE_FORKED) && olm_milliseconds_now() < deadline;
       olm_poll_pause(&round)) {
    if (olm_mutex_try(&lock)) {
      olm_mutex_unlock(&lock);
      return;
    }
  }
}

static void watch_exit(void) {
  (void)atexit(stop_at_exit);
}

void olm_upkeep_request(bool soon) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (!soon && olm_settings.decay_seconds <= 0)
    return;
  is_requested = true;
  if (soon && !atomic_exchange(&is_hurried, true))
    sem_post(&alarm_bell);
  if (atomic_exchange(&is_running, true))
    return;
  pthread_once(&once, watch_exit);
  olm_thread_t *thread;
  /* Without a thread, the next request tries again. */
  if (!is_allowed || olm_thread_acquire(&thread)) {
    is_running = false;
    return;
  }
  olm_thread_rename(thread, "olmem-upkeep");
  olm_thread_run(thread, run, NULL);
}

static void make_bell(void) {
  sem_init(&alarm_bell, 0, 0);
}

void olm_upkeep_allow(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, make_bell);
  is_allowed = true;
}

void olm_upkeep_stop(void) {
  if (atomic_exchange(&is_allowed, false) || is_running)
    sem_post(&alarm_bell);
  for (unsigned round = 0; is_running;)
    olm_poll_pause(&round);
}

void olm_upkeep_pause(void) {
  olm_mutex_lock(&lock);
}

void olm_upkeep_resume(void) {
  olm_mutex_unlock(&lock);
}
