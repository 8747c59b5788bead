#include "timeline/timeline.h"

#include "base/error.h"
#include "base/system.h"
#include "timeline/epochs.h"

static olm_mutex_t table_lock = OLM_MUTEX_INIT(OLM_RANK_TIMELINE_TABLE);
/* By index; entry 0 stays null. Written under table_lock, with release order. */
static _Atomic(olm_timeline_t *) table[OLM_MAX_TIMELINES];
static uint32_t last_index;     /* under table_lock */
static olm_timeline_t *retired; /* under table_lock */

static bool is_reusable(olm_timeline_t *timeline) {
  return olm_fence_passed((olm_fence_t){timeline, olm_timeline_latest(timeline)});
}

static olm_timeline_t *reuse(const olm_device_t *device) {
  for (olm_timeline_t **link = &retired; *link; link = &(*link)->next_retired) {
    olm_timeline_t *timeline = *link;
    if (timeline->device == device && is_reusable(timeline)) {
      *link = timeline->next_retired;
      return timeline;
    }
  }
  return NULL;
}

static olm_timeline_t *create(olm_device_t *device) {
  olm_timeline_t *timeline = olm_calloc_lines(sizeof *timeline);
  if (!timeline)
    return NULL;
  timeline->lock = (olm_mutex_t)OLM_MUTEX_INIT(OLM_RANK_TIMELINE);
  timeline->waited_lock.rank = OLM_RANK_WAITED_FENCES;
  timeline->index = ++last_index;
  timeline->device = device;
  OLM_STORE_RELAXED(timeline->queue_id, last_index);
  OLM_STORE_RELEASE(table[last_index], timeline);
  return timeline;
}

ol_result_t olm_timeline_open(olm_device_t *device, void *stream, ol_queue_handle_t queue,
                              olm_timeline_mode_t mode, olm_timeline_t **opened) {
  olm_mutex_lock(&table_lock);
  olm_timeline_t *timeline = reuse(device);
  bool full = !timeline && last_index == OLM_MAX_TIMELINES - 1;
  if (!timeline && !full)
    timeline = create(device);
  olm_mutex_unlock(&table_lock);
  if (full)
    return olm_error(OL_ERRC_OUT_OF_RESOURCES, "%u queues exist already", OLM_MAX_TIMELINES - 1);
  if (!timeline)
    return olm_error_no_host_memory();

  olm_lock(&timeline->waited_lock);
  olm_fence_set_clear(&timeline->waited);
  olm_unlock(&timeline->waited_lock);
  olm_mutex_lock(&timeline->lock);
  timeline->stream = stream;
  OLM_STORE_RELEASE(timeline->queue_id, OLM_LOAD_RELAXED(timeline->queue_id) + OLM_MAX_TIMELINES);
  OLM_STORE_RELEASE(timeline->mode, mode);
  OLM_STORE_RELEASE(timeline->queue, queue);
  if (mode == OLM_TIMELINE_EXPOSED)
    olm_timeline_set_head(timeline, OLM_LOAD_RELAXED(timeline->closed) + 1);
  olm_mutex_unlock(&timeline->lock);
  *opened = timeline;
  return OL_SUCCESS;
}

/* For when no event can be had. Waiting in a capture would ruin it, and none of that has run. */
static void sync_instead(olm_timeline_t *timeline) {
  const olm_device_t *device = timeline->device;
  olm_fence_t fence = olm_timeline_close_epoch(timeline);
  if (fence.epoch && !device->ops->SyncQueue(device->handle, timeline->stream))
    olm_fence_signal(fence);
}

ol_result_t olm_timeline_retire(olm_timeline_t *timeline, bool force, olm_fence_t *last) {
  olm_mutex_lock(&timeline->lock);
  olm_timeline_mode_t mode = OLM_LOAD_RELAXED(timeline->mode);
  uint64_t epoch = OLM_LOAD_RELAXED(timeline->head);
  if (mode != OLM_TIMELINE_BORROWED) {
    ol_result_t result = olm_timeline_capturing(timeline)
                             ? olm_error(OL_ERRC_UNSUPPORTED, "the queue is capturing a graph")
                             : OL_SUCCESS;
    /* No work follows, so closing the last epoch must not open another. */
    OLM_STORE_RELEASE(timeline->mode, OLM_TIMELINE_PRIVATE);
    if (!result) {
      if (!olm_fence_passed((olm_fence_t){timeline, epoch}))
        olm_epochs_complete_if_idle(timeline, NULL);
      result = olm_epochs_record(timeline, epoch, true, NULL);
      if (result && force) {
        timeline->device->ops->SyncQueue(timeline->device->handle, timeline->stream);
        olm_epochs_complete(timeline, olm_epochs_close(timeline));
      }
    }
    if (result && !force) {
      OLM_STORE_RELEASE(timeline->mode, mode);
      olm_epochs_close(timeline);
      olm_mutex_unlock(&timeline->lock);
      return result;
    }
  }
  OLM_STORE_RELEASE(timeline->mode, OLM_TIMELINE_PRIVATE);
  OLM_STORE_RELEASE(timeline->queue, NULL);
  /* An id that wrapped would give an old block a new queue. */
  bool worn_out = (OLM_LOAD_RELAXED(timeline->queue_id) + OLM_MAX_TIMELINES) >> OLM_QUEUE_ID_BITS;
  olm_mutex_unlock(&timeline->lock);

  *last = (olm_fence_t){timeline, epoch};
  if (!worn_out) {
    olm_mutex_lock(&table_lock);
    timeline->next_retired = retired;
    retired = timeline;
    olm_mutex_unlock(&table_lock);
  }
  return OL_SUCCESS;
}

void olm_timelines_shut_down(void) {
  for (uint32_t index = 1; index <= last_index; index++) {
    olm_timeline_t *timeline = OLM_LOAD_RELAXED(table[index]);
    const olm_device_t *device = timeline->device;
    olm_fence_wait(olm_timeline_free_fence(timeline));
    if (!is_reusable(timeline) && device->ops->SyncDevice)
      device->ops->SyncDevice(device->handle);
    olm_mutex_lock(&timeline->lock);
    olm_epochs_complete(timeline, UINT64_MAX);
    olm_mutex_unlock(&timeline->lock);
    OLM_STORE_RELAXED(olm_queue_set_of(device)->calls, 0);
  }
  for (; last_index > 0; last_index--) {
    olm_timeline_t *timeline = OLM_LOAD_RELAXED(table[last_index]);
    OLM_STORE_RELAXED(table[last_index], NULL);
    olm_fence_set_clear(&timeline->waited);
    olm_free(timeline);
  }
  retired = NULL;
}

static void open_epoch(olm_timeline_t *timeline) {
  uint64_t epoch = OLM_LOAD_RELAXED(timeline->closed) + 1;
  if (OLM_LOAD_RELAXED(timeline->head) < epoch)
    olm_timeline_set_head(timeline, epoch);
}

void olm_timeline_expose(olm_timeline_t *timeline) {
  olm_mutex_lock(&timeline->lock);
  if (OLM_LOAD_RELAXED(timeline->mode) == OLM_TIMELINE_PRIVATE) {
    /* Earlier frees must not come to depend on what the caller enqueues. */
    olm_epochs_record(timeline, OLM_LOAD_RELAXED(timeline->last_free), true,
                      &olm_queue_set_of(timeline->device)->calls);
    OLM_STORE_RELEASE(timeline->mode, OLM_TIMELINE_EXPOSED);
    open_epoch(timeline);
  }
  olm_mutex_unlock(&timeline->lock);
}

void olm_timeline_note_work(olm_timeline_t *timeline) {
  bool borrowed = OLM_LOAD_RELAXED(timeline->mode) == OLM_TIMELINE_BORROWED;
  /* In this order: an epoch that is still open after the submission covers it. */
  uint64_t head = OLM_LOAD_ACQUIRE(timeline->head);
  if (!borrowed && head > OLM_LOAD_ACQUIRE(timeline->closed))
    return;
  bool covered = true;
  olm_mutex_lock(&timeline->lock);
  if (borrowed)
    covered = !olm_epochs_record(timeline, OLM_LOAD_RELAXED(timeline->closed) + 1, true, NULL);
  else
    open_epoch(timeline);
  olm_mutex_unlock(&timeline->lock);
  if (!covered)
    sync_instead(timeline);
}

void olm_timeline_flush(olm_timeline_t *timeline) {
  olm_fence_t freed = {timeline, OLM_LOAD_RELAXED(timeline->last_free)};
  if (olm_fence_passed(freed))
    return;
  /* If this fails, a later event covers those frees: they are delayed but safe. */
  olm_mutex_lock(&timeline->lock);
  olm_epochs_record(timeline, freed.epoch, true, &olm_queue_set_of(timeline->device)->calls);
  olm_mutex_unlock(&timeline->lock);
}

olm_fence_t olm_timeline_close_epoch(olm_timeline_t *timeline) {
  if (olm_timeline_capturing(timeline))
    return (olm_fence_t){timeline, 0};
  olm_mutex_lock(&timeline->lock);
  /* The caller has named the stream, so what a capture left unrecorded can be covered now. */
  olm_epochs_record(timeline, OLM_LOAD_RELAXED(timeline->promised), true, NULL);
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
  if (fence.timeline->device->platform != timeline->device->platform)
    return false;
  olm_timeline_flush(timeline);
  bool waiting = olm_fence_enqueue_wait(&fence, timeline, calls);
  if (waiting)
    olm_timeline_note_wait(timeline, fence);
  return waiting;
}

olm_timeline_t *olm_queue_id_timeline(uint64_t queue_id) {
  olm_timeline_t *timeline = OLM_LOAD_ACQUIRE(table[queue_id % OLM_MAX_TIMELINES]);
  return timeline && OLM_LOAD_ACQUIRE(timeline->queue_id) == queue_id ? timeline : NULL;
}

ol_queue_handle_t olm_queue_id_queue(uint64_t queue_id) {
  olm_timeline_t *timeline = olm_queue_id_timeline(queue_id);
  ol_queue_handle_t queue = timeline ? OLM_LOAD_ACQUIRE(timeline->queue) : NULL;
  /* Again, as the timeline may have passed to another queue in between. */
  return queue && olm_queue_id_timeline(queue_id) ? queue : NULL;
}

olm_fence_t olm_queue_id_fence(uint64_t queue_id, olm_counter_t *calls) {
  olm_timeline_t *timeline = olm_queue_id_timeline(queue_id);
  if (!timeline)
    return (olm_fence_t){0};
  if (OLM_LOAD_ACQUIRE(timeline->mode) != OLM_TIMELINE_BORROWED)
    return olm_timeline_free_fence(timeline);
  olm_mutex_lock(&timeline->lock);
  uint64_t epoch = OLM_LOAD_RELAXED(timeline->head);
  if (OLM_LOAD_RELAXED(timeline->queue_id) == queue_id && OLM_LOAD_RELAXED(timeline->queue)) {
    epoch = OLM_LOAD_RELAXED(timeline->closed) + 1;
    if (olm_epochs_record(timeline, epoch, true, calls))
      OLM_STORE_RELEASE(timeline->promised, epoch);
  }
  olm_mutex_unlock(&timeline->lock);
  return (olm_fence_t){timeline, epoch};
}
