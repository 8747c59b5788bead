#include "timeline/timeline.h"

#include "base/error.h"
#include "timeline/epochs.h"
#include "timeline/graph.h"
#include "timeline/settle.h"

/* So many timelines may be left waiting for borrowed streams that are gone. */
enum { MOST_STRANDED = 256 };
/* Past this count the device evidently cannot be settled, and the table must not fill up. */
enum { MOST_RETIRED = OLM_MAX_TIMELINES / 2 };
/* By then a wait for the device has reached the driver, after which a capture may begin. */
enum { SYNC_ENTRY_MILLISECONDS = 50 };

static olm_counter_t *calls_of(const olm_timeline_t *timeline) {
  return &olm_queue_set_of(olm_timeline_device(timeline))->calls;
}

static void open_epoch(olm_timeline_t *timeline) {
  uint64_t epoch = OLM_LOAD_RELAXED(timeline->closed) + 1;
  if (olm_timeline_is(timeline, OLM_TIMELINE_BORROWED))
    OLM_STORE_RELEASE(timeline->latest, epoch);
  else if (OLM_LOAD_RELAXED(timeline->head) < epoch)
    olm_timeline_set_head(timeline, epoch);
}

/* Listed first, so that an announcement either finds it there or is seen here. */
static void share(olm_timeline_t *timeline, olm_timeline_mode_t mode) {
  olm_table_list_shared(timeline);
  olm_touch_note_caller(timeline);
  olm_mutex_lock(&timeline->lock);
  if (olm_timeline_is(timeline, OLM_TIMELINE_PRIVATE)) {
    /* Earlier frees must not come to depend on what the caller enqueues. */
    olm_epochs_record(timeline, olm_timeline_last_free(timeline).epoch, calls_of(timeline));
    OLM_STORE_RELEASE(timeline->mode, mode);
    olm_touch_update(timeline);
    open_epoch(timeline);
  }
  olm_mutex_unlock(&timeline->lock);
}

ol_result_t olm_timeline_open(olm_device_t *device, void *stream, ol_queue_handle_t queue,
                              olm_timeline_mode_t mode, olm_timeline_t **opened) {
  olm_timeline_t *timeline;
  ol_result_t error = olm_table_take(device, &timeline);
  if (error)
    return error;
  olm_mutex_lock(&timeline->lock);
  timeline->stream = stream;
  timeline->announced = timeline->is_default = timeline->is_gone = timeline->probed = false;
  OLM_STORE_RELAXED(timeline->seen_capturing, false);
  OLM_STORE_RELEASE(timeline->duties, 0);
  OLM_STORE_RELEASE(timeline->queue_id, OLM_LOAD_RELAXED(timeline->queue_id) + OLM_MAX_TIMELINES);
  OLM_STORE_RELEASE(timeline->mode, OLM_TIMELINE_PRIVATE);
  OLM_STORE_RELEASE(timeline->queue, queue);
  olm_mutex_unlock(&timeline->lock);
  if (mode == OLM_TIMELINE_BORROWED) {
    OLM_STORE_RELAXED(olm_queue_set_of(device)->has_borrowed, true);
    OLM_STORE_RELAXED(olm_queue_set_of(NULL)->has_borrowed, true);
  }
  if (mode != OLM_TIMELINE_PRIVATE)
    share(timeline, mode);
  *opened = timeline;
  return OL_SUCCESS;
}

void olm_timeline_expose(olm_timeline_t *timeline) {
  share(timeline, OLM_TIMELINE_EXPOSED);
}

static void mark(olm_timeline_t *timeline, bool *fact) {
  olm_mutex_lock(&timeline->lock);
  *fact = true;
  olm_mutex_unlock(&timeline->lock);
}

void olm_timeline_mark_default(olm_timeline_t *timeline) {
  mark(timeline, &timeline->is_default);
}

void olm_timeline_mark_gone(olm_timeline_t *timeline) {
  mark(timeline, &timeline->is_gone);
}

/* Needs the lock. No work follows, so closing the last epoch must not open another. */
static ol_result_t record_last_fence(olm_timeline_t *timeline, bool force) {
  if (olm_timeline_capturing(timeline))
    return olm_error(OL_ERRC_UNSUPPORTED, "the queue is capturing a graph");
  olm_timeline_mode_t mode = atomic_exchange(&timeline->mode, OLM_TIMELINE_PRIVATE);
  uint64_t epoch = OLM_LOAD_RELAXED(timeline->latest);
  if (!olm_fence_passed((olm_fence_t){timeline, epoch}))
    olm_epochs_complete_if_idle(timeline, NULL);
  ol_result_t error = olm_epochs_record(timeline, epoch, NULL);
  if (error && force) {
    const olm_device_t *device = olm_timeline_device(timeline);
    device->ops->SyncQueue(device->handle, timeline->stream);
    olm_epochs_complete(timeline, olm_epochs_close(timeline));
  } else if (error) {
    OLM_STORE_RELEASE(timeline->mode, mode);
    olm_epochs_close(timeline);
  }
  return error;
}

ol_result_t olm_timeline_retire(olm_timeline_t *timeline, bool force, olm_fence_t *last) {
  olm_device_t *device = olm_timeline_device(timeline);
  bool can_settle =
      !force && device->ops->SyncDevice && olm_table_count_retired(device) < MOST_RETIRED;
  olm_mutex_lock(&timeline->lock);
  bool borrowed = olm_timeline_is(timeline, OLM_TIMELINE_BORROWED);
  ol_result_t error = borrowed ? OL_SUCCESS : record_last_fence(timeline, force);
  if (error && !force) {
    olm_mutex_unlock(&timeline->lock);
    return error;
  }
  OLM_STORE_RELEASE(timeline->mode, OLM_TIMELINE_PRIVATE);
  OLM_STORE_RELEASE(timeline->duties, 0);
  OLM_STORE_RELEASE(timeline->queue, NULL);
  /* A borrowed stream may still be using its live blocks, unless it has long been gone. Their frees
   * wait for the open epoch, provided that something can complete it. */
  if (borrowed && (timeline->is_gone || !can_settle) &&
      olm_timeline_last_free(timeline).epoch < OLM_LOAD_RELAXED(timeline->latest))
    OLM_STORE_RELEASE(timeline->latest, OLM_LOAD_RELAXED(timeline->closed));
  bool stranded = !olm_epochs_recorded(timeline, OLM_LOAD_RELAXED(timeline->latest));
  *last = (olm_fence_t){timeline, OLM_LOAD_RELAXED(timeline->head)};
  olm_mutex_unlock(&timeline->lock);

  olm_table_give_back(timeline);
  if (stranded && !force && olm_table_count_retired(device) > MOST_STRANDED)
    olm_settle_in_background(device);
  return OL_SUCCESS;
}

void olm_timelines_end(olm_device_t *device) {
  olm_settle_wait(device, INT64_MAX);
  olm_graphs_end(device);
  for (olm_timeline_t *timeline = NULL; (timeline = olm_table_next(timeline));) {
    if (olm_timeline_device(timeline) != device)
      continue;
    olm_fence_t last = olm_timeline_free_fence(timeline);
    olm_fence_wait(last);
    if (!olm_fence_passed(last) && device->ops->SyncDevice)
      olm_settle(device);
    olm_mutex_lock(&timeline->lock);
    olm_epochs_complete(timeline, olm_epochs_close(timeline));
    olm_mutex_unlock(&timeline->lock);
  }
}

void olm_timelines_shut_down(void) {
  for (uint32_t i = 0; i < olm_device_count; i++) {
    olm_timelines_end(olm_devices[i]);
    OLM_STORE_RELAXED(olm_queue_set_of(olm_devices[i])->calls, 0);
    OLM_STORE_RELAXED(olm_queue_set_of(olm_devices[i])->has_borrowed, false);
  }
  OLM_STORE_RELAXED(olm_queue_set_of(NULL)->has_borrowed, false);
  olm_table_shut_down();
  olm_touch_shut_down();
}

void olm_timelines_note_capture(const olm_device_t *device) {
  olm_captures_begin(device);
  olm_settle_wait(device, SYNC_ENTRY_MILLISECONDS);
}

/* Where the fence has passed meanwhile, asking is what ends the duty. */
static OLM_NOINLINE void record_wanted_fence(olm_timeline_t *timeline) {
  olm_mutex_lock(&timeline->lock);
  olm_touch_ask(timeline, OLM_TOUCH_NAMED);
  olm_mutex_unlock(&timeline->lock);
  olm_fence_progress(olm_timeline_last_free(timeline), OLM_TOUCH_NAMED, calls_of(timeline));
}

static OLM_NOINLINE bool name_with_care(olm_timeline_t *timeline) {
  if (!timeline->is_default && olm_timeline_capturing(timeline))
    return true;
  if (OLM_LOAD_RELAXED(timeline->duties) & OLM_DUTY_RECORD_FENCE)
    record_wanted_fence(timeline);
  return false;
}

bool olm_timeline_name(olm_timeline_t *timeline) {
  olm_touch_note_caller(timeline);
  const olm_device_t *device = olm_timeline_device(timeline);
  /* Another stream's capture may bar the default one, but that matters only to a touch. */
  if (OLM_LIKELY(
          OLM_LOAD_ACQUIRE(timeline->duties) == OLM_DUTY_CHECK_CAPTURE &&
          (timeline->is_default || !device->ops->IsCapturing(device->handle, timeline->stream))))
    return false;
  return name_with_care(timeline);
}

/* For when no event can be had. Waiting in a capture would ruin it, and none of that has run. */
static void sync_instead(olm_timeline_t *timeline) {
  const olm_device_t *device = olm_timeline_device(timeline);
  olm_fence_t fence = olm_timeline_close_epoch(timeline);
  if (fence.epoch && !device->ops->SyncQueue(device->handle, timeline->stream))
    olm_fence_signal(fence);
}

/* Any free may come to wait for this work, when the stream can no longer be touched. */
static void note_borrowed_work(olm_timeline_t *timeline) {
  olm_mutex_lock(&timeline->lock);
  uint64_t epoch = OLM_LOAD_RELAXED(timeline->latest);
  ol_result_t error = olm_epochs_try_record(timeline, epoch, OLM_TOUCH_NAMED, NULL);
  if (!error && !olm_fence_passed((olm_fence_t){timeline, epoch}))
    olm_timeline_set_head(timeline, epoch);
  olm_mutex_unlock(&timeline->lock);
  if (error)
    sync_instead(timeline);
}

/* In this order: an epoch that is still open after the submission covers it. */
static bool has_open_work(const olm_timeline_t *timeline) {
  uint64_t head = OLM_LOAD_ACQUIRE(timeline->head);
  return head > OLM_LOAD_ACQUIRE(timeline->closed);
}

static OLM_NOINLINE void note_any_work(olm_timeline_t *timeline) {
  if (olm_timeline_is(timeline, OLM_TIMELINE_BORROWED)) {
    note_borrowed_work(timeline);
    return;
  }
  if (OLM_UNLIKELY(olm_timeline_is(timeline, OLM_TIMELINE_EXPOSED))) {
    olm_touch_note_caller(timeline);
    if (OLM_LOAD_RELAXED(timeline->duties) & OLM_DUTY_RECORD_FENCE)
      record_wanted_fence(timeline);
  }
  if (has_open_work(timeline))
    return;
  olm_mutex_lock(&timeline->lock);
  open_epoch(timeline);
  olm_mutex_unlock(&timeline->lock);
}

void olm_timeline_note_work(olm_timeline_t *timeline) {
  if (OLM_UNLIKELY(!olm_timeline_is(timeline, OLM_TIMELINE_PRIVATE) || !has_open_work(timeline)))
    note_any_work(timeline);
}

void olm_timeline_flush(olm_timeline_t *timeline) {
  olm_fence_t freed = olm_timeline_last_free(timeline);
  if (olm_fence_passed(freed))
    return;
  /* If this fails, a later event covers those frees: they are delayed but safe. */
  olm_mutex_lock(&timeline->lock);
  olm_epochs_try_record(timeline, freed.epoch, OLM_TOUCH_NAMED, calls_of(timeline));
  olm_mutex_unlock(&timeline->lock);
}

olm_fence_t olm_timeline_close_epoch(olm_timeline_t *timeline) {
  if (olm_timeline_has_duties(timeline) && olm_timeline_name(timeline))
    return (olm_fence_t){timeline, 0};
  olm_mutex_lock(&timeline->lock);
  uint64_t epoch = olm_epochs_close(timeline);
  olm_mutex_unlock(&timeline->lock);
  return (olm_fence_t){timeline, epoch};
}

void olm_timeline_note_wait(olm_timeline_t *timeline, olm_fence_t fence) {
  /* A captured wait orders the graph's work, not the stream's. */
  if (fence.timeline == timeline || olm_fence_passed(fence) || olm_timeline_capturing(timeline))
    return;
  /* First, so that memory taken over on the strength of this wait is fenced behind it. */
  olm_timeline_note_work(timeline);
  olm_lock(&timeline->waited_lock);
  olm_fence_set_add(&timeline->waited, fence); /* forgetting it only delays reuse */
  olm_unlock(&timeline->waited_lock);
}

bool olm_timeline_wait_for(olm_timeline_t *timeline, olm_fence_t fence, olm_counter_t *calls) {
  if (olm_timeline_device(fence.timeline)->platform != olm_timeline_device(timeline)->platform ||
      olm_timeline_is(timeline, OLM_TIMELINE_GRAPH))
    return false;
  olm_timeline_flush(timeline);
  bool waiting = olm_fence_enqueue_wait(&fence, timeline, calls);
  if (waiting)
    olm_timeline_note_wait(timeline, fence);
  return waiting;
}

olm_fence_t olm_queue_id_fence(uint64_t queue_id, olm_counter_t *calls) {
  olm_timeline_t *timeline = olm_queue_id_timeline(queue_id);
  if (!timeline)
    return (olm_fence_t){0};
  olm_fence_t fence = olm_timeline_free_fence(timeline);
  /* Where the device cannot be settled, no later moment may come to fence a borrowed stream. */
  if (olm_timeline_is(timeline, OLM_TIMELINE_BORROWED) &&
      !olm_timeline_device(timeline)->ops->SyncDevice) {
    olm_mutex_lock(&timeline->lock);
    olm_epochs_try_record(timeline, fence.epoch, OLM_TOUCH_NAMED, calls);
    olm_mutex_unlock(&timeline->lock);
  }
  return fence;
}
