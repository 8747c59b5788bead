#include "timeline/settle.h"

#include "base/system.h"
#include "threads/pool.h"
#include "timeline/epochs.h"
#include "timeline/table.h"

enum { PATIENCE_MILLISECONDS = 10000, RETRY_MILLISECONDS = 100 };

/* By olm_milliseconds_now; sequentially consistent. */
typedef struct settlement {
  _Atomic int64_t started; /* 0 unless one is running */
  _Atomic int64_t failed;
} settlement_t;

static settlement_t by_device[OLM_MAX_DEVICES];

/* A poll may list a timeline just after it has passed to a graph or a private queue, whose work a
 * wait for the device does not cover. Without host memory the timeline is only left as it is. */
static void close_epoch(olm_timeline_t *timeline, void *fences) {
  if (olm_timeline_is(timeline, OLM_TIMELINE_GRAPH) ||
      (olm_timeline_is(timeline, OLM_TIMELINE_PRIVATE) && OLM_LOAD_RELAXED(timeline->queue)))
    return;
  olm_fence_set_add(fences, (olm_fence_t){timeline, olm_epochs_close(timeline)});
}

static ol_plugin_status_t sync_and_signal(const olm_device_t *device,
                                          const olm_fence_set_t *fences) {
  ol_plugin_status_t status = device->ops->SyncDevice(device->handle);
  for (uint32_t i = 0; i < fences->count && (!status || status == OL_PLUGIN_DEVICE_LOST); i++) {
    olm_fence_t fence = olm_fence_set_at(fences, i);
    olm_mutex_lock(&fence.timeline->lock);
    olm_epochs_complete(fence.timeline, fence.epoch);
    olm_mutex_unlock(&fence.timeline->lock);
  }
  return status;
}

ol_plugin_status_t olm_settle(const olm_device_t *device) {
  olm_fence_set_t fences = {0};
  olm_table_visit_shared(device, close_epoch, &fences);
  ol_plugin_status_t status = sync_and_signal(device, &fences);
  olm_fence_set_clear(&fences);
  return status;
}

static void run(olm_thread_t *thread, void *argument) {
  const olm_device_t *device = argument;
  settlement_t *settlement = &by_device[device->index];
  olm_fence_set_t fences = {0};
  olm_table_visit_shared(device, close_epoch, &fences);
  /* Those locks may have taken long. A capture's notice is either seen here, or sees this time. */
  settlement->started = olm_milliseconds_now();
  if (olm_captures_allow_sync(device) && sync_and_signal(device, &fences))
    settlement->failed = olm_milliseconds_now();
  olm_fence_set_clear(&fences);
  olm_thread_release(thread);
  settlement->started = 0;
}

bool olm_settle_in_background(olm_device_t *device) {
  settlement_t *settlement = &by_device[device->index];
  int64_t now = olm_milliseconds_now();
  int64_t started = 0;
  if (!device->ops->SyncDevice || !olm_captures_allow_sync(device) ||
      now - settlement->failed < RETRY_MILLISECONDS)
    return false;
  if (!atomic_compare_exchange_strong(&settlement->started, &started, now))
    return now - started < PATIENCE_MILLISECONDS;
  olm_thread_t *thread;
  if (olm_thread_acquire(&thread)) {
    settlement->started = 0;
    return false;
  }
  olm_thread_run(thread, run, device);
  return true;
}

void olm_settle_wait(const olm_device_t *device, int64_t milliseconds) {
  int64_t started;
  for (unsigned round = 0; (started = by_device[device->index].started) != 0 &&
                           olm_milliseconds_now() - started < milliseconds;)
    olm_poll_pause(&round);
}
