#include "timeline/timeline_marks.h"

#include "base/error.h"

/* Past the first count a new event first retires old ones. Past the second, polling records no
 * more: a driver blocks the caller once a stalled stream is full. */
enum { MARKS_BEFORE_REAPING = 8, MARKS_BEFORE_PAUSING = 64 };

typedef struct olm_mark {
  struct olm_mark *next;
  uint64_t epoch;
  void *event;
  uint32_t references; /* the list's, and one for each thread that uses it outside the lock */
} olm_mark_t;

static void drop_mark(olm_timeline_t *timeline, olm_mark_t *mark) {
  if (--mark->references > 0)
    return;
  timeline->device->ops->ReleaseEvent(timeline->device->handle, mark->event);
  olm_free(mark);
}

uint64_t olm_marks_cut(olm_timeline_t *timeline) {
  uint64_t epoch = OLM_LOAD_RELAXED(timeline->head);
  OLM_STORE_RELEASE(timeline->closed, epoch);
  if (OLM_LOAD_RELAXED(timeline->mode) == OLM_TIMELINE_EXPOSED)
    olm_timeline_set_head(timeline, epoch + 1);
  return epoch;
}

void olm_marks_complete(olm_timeline_t *timeline, uint64_t epoch) {
  olm_timeline_set_completed(timeline, epoch);
  while (timeline->oldest_mark && timeline->oldest_mark->epoch <= epoch) {
    olm_mark_t *mark = timeline->oldest_mark;
    timeline->oldest_mark = mark->next;
    if (--timeline->mark_count == 0)
      timeline->newest_mark = NULL;
    drop_mark(timeline, mark);
  }
}

/* A lost device runs nothing more, so its memory is as safe as if it had finished. */
static bool settle_if_lost(olm_timeline_t *timeline, ol_plugin_status_t status) {
  if (status != OL_PLUGIN_DEVICE_LOST)
    return false;
  olm_marks_complete(timeline, olm_marks_cut(timeline));
  return true;
}

bool olm_marks_reap(olm_timeline_t *timeline, olm_counter_t *calls) {
  const olm_device_t *device = timeline->device;
  while (timeline->oldest_mark) {
    bool done = false;
    olm_count(calls, 1);
    ol_plugin_status_t status =
        device->ops->QueryEvent(device->handle, timeline->oldest_mark->event, &done);
    if (status)
      return settle_if_lost(timeline, status);
    if (!done)
      break;
    olm_marks_complete(timeline, timeline->oldest_mark->epoch);
  }
  return true;
}

static bool is_covered(const olm_timeline_t *timeline, uint64_t epoch) {
  return epoch <= OLM_LOAD_RELAXED(timeline->completed) ||
         (timeline->newest_mark && epoch <= timeline->newest_mark->epoch);
}

static ol_result_t check_touchable(const olm_timeline_t *timeline, bool named) {
  bool borrowed = OLM_LOAD_RELAXED(timeline->mode) == OLM_TIMELINE_BORROWED;
  if (!OLM_LOAD_RELAXED(timeline->queue) || (borrowed && !named))
    return olm_error(OL_ERRC_UNSUPPORTED, "a borrowed stream has work that no event covers");
  if (olm_timeline_capturing(timeline))
    return olm_error(OL_ERRC_UNSUPPORTED, "a queue's stream is capturing a graph");
  return OL_SUCCESS;
}

static ol_result_t record_mark(olm_timeline_t *timeline, olm_counter_t *calls) {
  const olm_device_t *device = timeline->device;
  olm_mark_t *mark = olm_calloc(1, sizeof *mark);
  if (!mark)
    return olm_error_no_host_memory();
  /* The cut comes first, so that work which the event misses opens the next epoch. */
  mark->epoch = olm_marks_cut(timeline);
  mark->references = 1;
  olm_count(calls, 1);
  ol_plugin_status_t status =
      device->ops->RecordEvent(device->handle, timeline->stream, false, &mark->event);
  if (status) {
    olm_free(mark);
    return settle_if_lost(timeline, status) ? OL_SUCCESS : olm_plugin_error(status);
  }
  *(timeline->newest_mark ? &timeline->newest_mark->next : &timeline->oldest_mark) = mark;
  timeline->newest_mark = mark;
  timeline->mark_count++;
  OLM_STORE_RELAXED(timeline->piled_up, 0);
  return OL_SUCCESS;
}

ol_result_t olm_marks_cover(olm_timeline_t *timeline, uint64_t epoch, bool named,
                            olm_counter_t *calls) {
  if (is_covered(timeline, epoch))
    return OL_SUCCESS;
  ol_result_t result = check_touchable(timeline, named);
  if (result)
    return result;
  if (timeline->mark_count >= MARKS_BEFORE_REAPING)
    olm_marks_reap(timeline, calls);
  if (epoch > OLM_LOAD_RELAXED(timeline->head))
    olm_timeline_set_head(timeline, epoch);
  return record_mark(timeline, calls);
}

void olm_marks_complete_if_idle(olm_timeline_t *timeline, olm_counter_t *calls) {
  const olm_device_t *device = timeline->device;
  uint64_t epoch = olm_marks_cut(timeline);
  bool idle = false;
  olm_count(calls, 1);
  if (!device->ops->QueryQueue(device->handle, timeline->stream, &idle) && idle)
    olm_marks_complete(timeline, epoch);
}

olm_progress_t olm_fence_progress(olm_fence_t fence, olm_counter_t *calls) {
  if (olm_fence_passed(fence))
    return OLM_PROGRESS_PASSED;
  olm_timeline_t *timeline = fence.timeline;
  /* The holder may be stuck behind a full stream, and a poll must not be. */
  if (pthread_mutex_trylock(&timeline->lock) != 0)
    return OLM_PROGRESS_PENDING;
  bool observable = olm_marks_reap(timeline, calls);
  if (observable && !is_covered(timeline, fence.epoch) &&
      timeline->mark_count < MARKS_BEFORE_PAUSING) {
    if (timeline->mark_count == 0 && !check_touchable(timeline, false))
      olm_marks_complete_if_idle(timeline, calls);
    observable = !olm_marks_cover(timeline, fence.epoch, false, calls) || timeline->mark_count > 0;
  }
  pthread_mutex_unlock(&timeline->lock);
  if (olm_fence_passed(fence))
    return OLM_PROGRESS_PASSED;
  return observable ? OLM_PROGRESS_PENDING : OLM_PROGRESS_UNKNOWN;
}

void olm_fence_pile_up(olm_fence_t fence, size_t bytes, size_t enough, olm_counter_t *calls) {
  olm_counter_t *pile = &fence.timeline->piled_up;
  if (olm_fence_passed(fence) ||
      atomic_fetch_add_explicit(pile, bytes, memory_order_relaxed) + bytes < enough)
    return;
  OLM_STORE_RELAXED(*pile, 0);
  olm_fence_progress(fence, calls);
}

bool olm_fence_poll(olm_fence_t fence) {
  return olm_fence_progress(fence, NULL) == OLM_PROGRESS_PASSED;
}

/* Takes a reference to the first event that covers the fence; null if the fence has passed. */
static ol_result_t hold_mark(olm_fence_t fence, olm_counter_t *calls, olm_mark_t **held) {
  olm_timeline_t *timeline = fence.timeline;
  *held = NULL;
  if (olm_fence_passed(fence))
    return OL_SUCCESS;
  pthread_mutex_lock(&timeline->lock);
  ol_result_t result = olm_marks_cover(timeline, fence.epoch, false, calls);
  if (!result && !olm_fence_passed(fence)) {
    olm_mark_t *mark = timeline->oldest_mark;
    while (mark->epoch < fence.epoch)
      mark = mark->next;
    mark->references++;
    *held = mark;
  }
  pthread_mutex_unlock(&timeline->lock);
  return result;
}

ol_result_t olm_fence_wait(olm_fence_t fence) {
  olm_mark_t *mark;
  ol_result_t result = hold_mark(fence, NULL, &mark);
  if (!mark)
    return result;
  olm_timeline_t *timeline = fence.timeline;
  ol_plugin_status_t status =
      timeline->device->ops->SyncEvent(timeline->device->handle, mark->event);
  pthread_mutex_lock(&timeline->lock);
  if (!status)
    olm_marks_complete(timeline, mark->epoch);
  else if (!settle_if_lost(timeline, status))
    result = olm_plugin_error(status);
  drop_mark(timeline, mark);
  pthread_mutex_unlock(&timeline->lock);
  return result;
}

bool olm_timeline_wait_for(olm_timeline_t *timeline, olm_fence_t fence, olm_counter_t *calls) {
  const olm_device_t *device = timeline->device;
  if (fence.timeline->device->platform != device->platform)
    return false;
  olm_mark_t *mark;
  ol_result_t result = hold_mark(fence, calls, &mark);
  if (!mark)
    return !result;
  olm_timeline_seal(timeline);
  olm_count(calls, 1);
  bool waiting = !device->ops->WaitEvent(device->handle, timeline->stream, mark->event);
  if (waiting)
    olm_timeline_follow(timeline, (olm_fence_t){fence.timeline, mark->epoch});
  pthread_mutex_lock(&fence.timeline->lock);
  drop_mark(fence.timeline, mark);
  pthread_mutex_unlock(&fence.timeline->lock);
  return waiting;
}
