#include "ipc/closing.h"

#include "base/arithmetic.h"
#include "base/lock.h"
#include "base/system.h"
#include "timeline/releaser.h"

#include <time.h>

enum { SHORTEST_NAP_MICROSECONDS = 250, LONGEST_NAP_MICROSECONDS = 50000 };

typedef STAILQ_HEAD(list, olm_closing) list_t;

/* Held, across driver calls, by the one thread that has taken the list to work on it. */
static olm_mutex_t collect_lock = OLM_MUTEX_INIT(OLM_RANK_IPC_COLLECT);

static olm_mutex_t lock = OLM_MUTEX_INIT(OLM_RANK_LEAF); /* guards the rest */
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static list_t waiting = STAILQ_HEAD_INITIALIZER(waiting);
static atomic_size_t unfinished; /* on any list; also read without the lock, relaxed */
static size_t nap_microseconds;
static pthread_t thread;
static bool has_thread;

/* They make the closes that wait for a device. By device; the second is for host memory. */
static olm_releaser_t releasers[OLM_MAX_DEVICES][2];

typedef struct caller {
  olm_touch_t touch;
  const olm_timeline_t *named;    /* or null */
  const olm_releaser_t *releaser; /* null unless it is one */
  bool may_wait;                  /* for work that the library does not know of */
} caller_t;

static void sweep(caller_t caller, const olm_device_t *ending, bool all_end);

/* It asks about every one, so that each has an event behind it from the first time on. */
static bool have_passed(const olm_fence_set_t *fences, caller_t caller) {
  bool passed = true;
  for (uint32_t i = 0; i < fences->count; i++) {
    olm_fence_t fence = olm_fence_set_at(fences, i);
    olm_touch_t touch = fence.timeline == caller.named ? OLM_TOUCH_NAMED : caller.touch;
    passed &= olm_fence_progress(fence, touch, NULL) == OLM_PROGRESS_PASSED;
  }
  return passed;
}

static void release(olm_releaser_t *releaser) {
  olm_mutex_lock(&collect_lock);
  sweep((caller_t){.touch = OLM_TOUCH_ROUTINE, .releaser = releaser}, NULL, false);
  olm_mutex_unlock(&collect_lock);
}

/* False if that is left to a releaser. */
static bool try_unmap(olm_ipc_mapping_t *mapping, caller_t caller, bool *unmapped) {
  olm_device_t *owner = mapping->device;
  bool is_host_memory = mapping->layout.kind == OLM_IPC_PAGES;
  olm_releaser_t *releaser = &releasers[owner->index][is_host_memory];
  if (!olm_ipc_mapping_close_waits(mapping) || caller.releaser == releaser) {
    *unmapped = olm_ipc_mapping_close(mapping);
    return true;
  }
  bool is_busy = false;
  for (uint32_t i = 0; i < olm_device_count; i++) {
    const olm_device_t *device = olm_devices[i];
    if (is_host_memory ? device->platform == owner->platform : device == owner)
      is_busy |= caller.may_wait ? !olm_queue_set_poll_idle(olm_queue_set_of(device), NULL)
                                 : olm_device_may_be_busy(device, NULL);
  }
  if (is_busy || !olm_waiting_calls_begin(owner, is_host_memory)) {
    olm_releaser_start(releaser, owner, is_host_memory, release);
    return false;
  }
  *unmapped = olm_ipc_mapping_close(mapping);
  olm_waiting_calls_end(owner, is_host_memory);
  return true;
}

static void hang_up(olm_closing_t *closing) {
  olm_connection_close(closing->connection);
  closing->connection = NULL;
}

static void destroy(olm_closing_t *closing) {
  olm_ipc_mapping_abandon(&closing->mapping);
  olm_fence_set_clear(&closing->fences);
  olm_free(closing);
}

/* Does what can be done now. True means that it is finished, and destroyed. */
static bool advance(olm_closing_t *closing, caller_t caller) {
  olm_ipc_mapping_t *mapping = &closing->mapping;
  if (!have_passed(&closing->fences, caller))
    return false;
  bool unmapped = false;
  bool put_off = !try_unmap(mapping, caller, &unmapped);
  /* A driver forbids the exporter to release an allocation that is still open here. */
  if (put_off && mapping->layout.kind == OLM_IPC_ALLOCATION)
    return false;
  if (closing->connection && olm_connection_release(closing->connection, closing->hold))
    hang_up(closing);
  if (!unmapped || closing->connection)
    return false;
  destroy(closing);
  return true;
}

static void force(olm_closing_t *closing) {
  OLM_LAST_TRY(!olm_ipc_mapping_close(&closing->mapping));
  if (closing->connection) {
    olm_connection_release(closing->connection, closing->hold);
    hang_up(closing);
  }
  destroy(closing);
}

/* Needs collect_lock. Those of `ending` are finished by force, and with `all_end` every one. */
static void sweep(caller_t caller, const olm_device_t *ending, bool all_end) {
  list_t taken = STAILQ_HEAD_INITIALIZER(taken);
  list_t kept = STAILQ_HEAD_INITIALIZER(kept);
  olm_mutex_lock(&lock);
  STAILQ_CONCAT(&taken, &waiting);
  olm_mutex_unlock(&lock);

  size_t finished = 0;
  for (olm_closing_t *closing; (closing = STAILQ_FIRST(&taken));) {
    STAILQ_REMOVE_HEAD(&taken, link);
    bool is_forced = all_end || closing->mapping.device == ending;
    if (is_forced)
      force(closing);
    if (is_forced || advance(closing, caller))
      finished++;
    else
      STAILQ_INSERT_TAIL(&kept, closing, link);
  }

  olm_mutex_lock(&lock);
  STAILQ_CONCAT(&waiting, &kept);
  OLM_STORE_RELAXED(unfinished, OLM_LOAD_RELAXED(unfinished) - finished);
  olm_mutex_unlock(&lock);
}

/* Needs the lock. */
static void nap(void) {
  struct timespec until;
  clock_gettime(CLOCK_MONOTONIC, &until);
  long nanoseconds = until.tv_nsec + (long)nap_microseconds * 1000;
  until = (struct timespec){until.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
  nap_microseconds = olm_min(2 * nap_microseconds, LONGEST_NAP_MICROSECONDS);
  pthread_cond_clockwait(&changed, &lock.native, CLOCK_MONOTONIC, &until);
}

static void *run(void *unused) {
  olm_mutex_lock(&lock);
  while (has_thread) {
    if (OLM_LOAD_RELAXED(unfinished) == 0) {
      pthread_cond_wait(&changed, &lock.native);
      continue;
    }
    nap();
    olm_mutex_unlock(&lock);
    olm_closing_collect(OLM_TOUCH_ROUTINE, false);
    olm_mutex_lock(&lock);
  }
  olm_mutex_unlock(&lock);
  return unused;
}

ol_result_t olm_closing_prepare(void) {
  olm_mutex_lock(&lock);
  if (!has_thread)
    has_thread = olm_thread_start(&thread, run, NULL);
  bool is_ready = has_thread;
  olm_mutex_unlock(&lock);
  return is_ready ? OL_SUCCESS
                  : olm_error(OL_ERRC_OUT_OF_RESOURCES, "cannot start a thread for imports");
}

void olm_closing_begin(olm_closing_t *closing, const olm_timeline_t *named) {
  if (advance(closing, (caller_t){.touch = OLM_TOUCH_ROUTINE, .named = named}))
    return;
  olm_mutex_lock(&lock);
  STAILQ_INSERT_TAIL(&waiting, closing, link);
  OLM_STORE_RELAXED(unfinished, OLM_LOAD_RELAXED(unfinished) + 1);
  nap_microseconds = SHORTEST_NAP_MICROSECONDS;
  pthread_cond_signal(&changed);
  olm_mutex_unlock(&lock);
}

void olm_closing_collect(olm_touch_t touch, bool may_wait) {
  if (OLM_LOAD_RELAXED(unfinished) == 0)
    return;
  if (may_wait)
    olm_mutex_lock(&collect_lock);
  else if (!olm_mutex_try(&collect_lock))
    return;
  sweep((caller_t){.touch = touch, .may_wait = may_wait}, NULL, false);
  olm_mutex_unlock(&collect_lock);
}

static void stop_thread(void) {
  olm_mutex_lock(&lock);
  bool had_thread = has_thread;
  has_thread = false;
  pthread_cond_signal(&changed);
  olm_mutex_unlock(&lock);
  if (had_thread)
    pthread_join(thread, NULL);
}

void olm_closing_finish(const olm_device_t *device) {
  if (!device)
    stop_thread();
  olm_mutex_lock(&collect_lock);
  sweep((caller_t){.touch = OLM_TOUCH_ROUTINE}, device, !device);
  olm_mutex_unlock(&collect_lock);
  for (uint32_t i = 0; i < olm_device_count; i++) {
    if (!device || device == olm_devices[i]) {
      olm_releaser_dismiss(&releasers[i][false]);
      olm_releaser_dismiss(&releasers[i][true]);
    }
  }
}
