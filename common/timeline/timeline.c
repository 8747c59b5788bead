/* The life of timelines, and the hooks through which a queue keeps its own up to date. */
#include "base/error.h"
#include "timeline/timeline_marks.h"

#define MAX_TIMELINES (1U << OLM_LABEL_INDEX_BITS)

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
/* By a label's index; entry 0 stays null. Written under table_lock, with release order. */
static _Atomic(olm_timeline_t *) table[MAX_TIMELINES];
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
  pthread_mutex_init(&timeline->lock, NULL);
  timeline->device = device;
  OLM_STORE_RELAXED(timeline->label, ++last_index);
  OLM_STORE_RELEASE(table[last_index], timeline);
  return timeline;
}

ol_result_t olm_timeline_open(olm_device_t *device, void *stream, ol_queue_handle_t queue,
                              olm_timeline_mode_t mode, olm_timeline_t **opened) {
  pthread_mutex_lock(&table_lock);
  olm_timeline_t *timeline = reuse(device);
  bool full = !timeline && last_index == MAX_TIMELINES - 1;
  if (!timeline && !full)
    timeline = create(device);
  pthread_mutex_unlock(&table_lock);
  if (full)
    return olm_error(OL_ERRC_OUT_OF_RESOURCES, "%u queues exist already", MAX_TIMELINES - 1);
  if (!timeline)
    return olm_error_no_host_memory();

  olm_lock(&timeline->follows_lock);
  olm_fence_set_clear(&timeline->follows);
  olm_unlock(&timeline->follows_lock);
  pthread_mutex_lock(&timeline->lock);
  timeline->stream = stream;
  OLM_STORE_RELEASE(timeline->label, OLM_LOAD_RELAXED(timeline->label) + MAX_TIMELINES);
  OLM_STORE_RELEASE(timeline->mode, mode);
  OLM_STORE_RELEASE(timeline->queue, queue);
  if (mode == OLM_TIMELINE_EXPOSED)
    olm_timeline_set_head(timeline, OLM_LOAD_RELAXED(timeline->closed) + 1);
  pthread_mutex_unlock(&timeline->lock);
  *opened = timeline;
  return OL_SUCCESS;
}

/* For when no event can be had. Waiting in a capture would ruin it, and none of that has run. */
static void sync_instead(olm_timeline_t *timeline) {
  const olm_device_t *device = timeline->device;
  olm_fence_t fence = olm_timeline_cut(timeline);
  if (fence.epoch && !device->ops->SyncQueue(device->handle, timeline->stream))
    olm_fence_reach(fence);
}

ol_result_t olm_timeline_retire(olm_timeline_t *timeline, bool force, olm_fence_t *last) {
  pthread_mutex_lock(&timeline->lock);
  olm_timeline_mode_t mode = OLM_LOAD_RELAXED(timeline->mode);
  uint64_t epoch = OLM_LOAD_RELAXED(timeline->head);
  if (mode != OLM_TIMELINE_BORROWED) {
    ol_result_t result = olm_timeline_capturing(timeline)
                             ? olm_error(OL_ERRC_UNSUPPORTED, "the queue is capturing a graph")
                             : OL_SUCCESS;
    /* No work follows, so the last cut must not open another epoch. */
    OLM_STORE_RELEASE(timeline->mode, OLM_TIMELINE_PRIVATE);
    if (!result) {
      if (!olm_fence_passed((olm_fence_t){timeline, epoch}))
        olm_marks_complete_if_idle(timeline, NULL);
      result = olm_marks_cover(timeline, epoch, true, NULL);
      if (result && force) {
        timeline->device->ops->SyncQueue(timeline->device->handle, timeline->stream);
        olm_marks_complete(timeline, olm_marks_cut(timeline));
      }
    }
    if (result && !force) {
      OLM_STORE_RELEASE(timeline->mode, mode);
      olm_marks_cut(timeline);
      pthread_mutex_unlock(&timeline->lock);
      return result;
    }
  }
  OLM_STORE_RELEASE(timeline->mode, OLM_TIMELINE_PRIVATE);
  OLM_STORE_RELEASE(timeline->queue, NULL);
  /* A label that wrapped would give an old block a new queue. */
  bool worn_out = (OLM_LOAD_RELAXED(timeline->label) + MAX_TIMELINES) >> OLM_LABEL_BITS;
  pthread_mutex_unlock(&timeline->lock);

  *last = (olm_fence_t){timeline, epoch};
  if (!worn_out) {
    pthread_mutex_lock(&table_lock);
    timeline->next_retired = retired;
    retired = timeline;
    pthread_mutex_unlock(&table_lock);
  }
  return OL_SUCCESS;
}

void olm_timelines_shut_down(void) {
  for (uint32_t index = 1; index <= last_index; index++) {
    olm_timeline_t *timeline = OLM_LOAD_RELAXED(table[index]);
    const olm_device_t *device = timeline->device;
    olm_fence_wait(olm_timeline_fence(timeline));
    if (!is_reusable(timeline) && device->ops->SyncDevice)
      device->ops->SyncDevice(device->handle);
    pthread_mutex_lock(&timeline->lock);
    olm_marks_complete(timeline, UINT64_MAX);
    pthread_mutex_unlock(&timeline->lock);
  }
  for (; last_index > 0; last_index--) {
    olm_timeline_t *timeline = OLM_LOAD_RELAXED(table[last_index]);
    OLM_STORE_RELAXED(table[last_index], NULL);
    olm_fence_set_clear(&timeline->follows);
    pthread_mutex_destroy(&timeline->lock);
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
  pthread_mutex_lock(&timeline->lock);
  if (OLM_LOAD_RELAXED(timeline->mode) == OLM_TIMELINE_PRIVATE) {
    /* Earlier frees must not come to depend on what the caller enqueues. */
    olm_marks_cover(timeline, OLM_LOAD_RELAXED(timeline->wanted), true,
                    &timeline->device->domain->calls);
    OLM_STORE_RELEASE(timeline->mode, OLM_TIMELINE_EXPOSED);
    open_epoch(timeline);
  }
  pthread_mutex_unlock(&timeline->lock);
}

void olm_timeline_note_work(olm_timeline_t *timeline) {
  bool borrowed = OLM_LOAD_RELAXED(timeline->mode) == OLM_TIMELINE_BORROWED;
  /* In this order: an epoch that is still open after the submission covers it. */
  uint64_t head = OLM_LOAD_ACQUIRE(timeline->head);
  if (!borrowed && head > OLM_LOAD_ACQUIRE(timeline->closed))
    return;
  bool covered = true;
  pthread_mutex_lock(&timeline->lock);
  if (borrowed)
    covered = !olm_marks_cover(timeline, OLM_LOAD_RELAXED(timeline->closed) + 1, true, NULL);
  else
    open_epoch(timeline);
  pthread_mutex_unlock(&timeline->lock);
  if (!covered)
    sync_instead(timeline);
}

void olm_timeline_seal(olm_timeline_t *timeline) {
  olm_fence_t wanted = {timeline, OLM_LOAD_RELAXED(timeline->wanted)};
  if (olm_fence_passed(wanted))
    return;
  /* If this fails, a later event covers those frees: they are delayed but safe. */
  pthread_mutex_lock(&timeline->lock);
  olm_marks_cover(timeline, wanted.epoch, true, &timeline->device->domain->calls);
  pthread_mutex_unlock(&timeline->lock);
}

olm_fence_t olm_timeline_cut(olm_timeline_t *timeline) {
  if (olm_timeline_capturing(timeline))
    return (olm_fence_t){timeline, 0};
  pthread_mutex_lock(&timeline->lock);
  /* The caller has named the stream, so what a capture left unrecorded can be covered now. */
  olm_marks_cover(timeline, OLM_LOAD_RELAXED(timeline->promised), true, NULL);
  uint64_t epoch = olm_marks_cut(timeline);
  pthread_mutex_unlock(&timeline->lock);
  return (olm_fence_t){timeline, epoch};
}

void olm_fence_reach(olm_fence_t fence) {
  if (olm_fence_passed(fence))
    return;
  pthread_mutex_lock(&fence.timeline->lock);
  olm_marks_complete(fence.timeline, fence.epoch);
  pthread_mutex_unlock(&fence.timeline->lock);
}

void olm_timeline_follow(olm_timeline_t *timeline, olm_fence_t fence) {
  /* A captured wait orders the graph's work, not the stream's. */
  if (fence.timeline == timeline || olm_fence_passed(fence) || olm_timeline_capturing(timeline))
    return;
  /* First, so that memory taken over on the strength of this wait is fenced behind it. */
  olm_timeline_note_work(timeline);
  olm_lock(&timeline->follows_lock);
  olm_fence_set_add(&timeline->follows, fence); /* forgetting it only delays reuse */
  olm_unlock(&timeline->follows_lock);
}

bool olm_timeline_follows(olm_timeline_t *timeline, olm_fence_t fence) {
  olm_lock(&timeline->follows_lock);
  bool follows = olm_fence_set_covers(&timeline->follows, fence);
  olm_unlock(&timeline->follows_lock);
  return follows;
}

olm_fence_t olm_timeline_fence(olm_timeline_t *timeline) {
  return (olm_fence_t){timeline, OLM_LOAD_ACQUIRE(timeline->head)};
}

olm_timeline_t *olm_label_timeline(uint64_t label) {
  olm_timeline_t *timeline = OLM_LOAD_ACQUIRE(table[label % MAX_TIMELINES]);
  return timeline && OLM_LOAD_ACQUIRE(timeline->label) == label ? timeline : NULL;
}

ol_queue_handle_t olm_label_queue(uint64_t label) {
  olm_timeline_t *timeline = olm_label_timeline(label);
  ol_queue_handle_t queue = timeline ? OLM_LOAD_ACQUIRE(timeline->queue) : NULL;
  /* Again, as the timeline may have passed to another queue in between. */
  return queue && olm_label_timeline(label) ? queue : NULL;
}

olm_fence_t olm_label_fence(uint64_t label, olm_counter_t *calls) {
  olm_timeline_t *timeline = olm_label_timeline(label);
  if (!timeline)
    return (olm_fence_t){0};
  if (OLM_LOAD_ACQUIRE(timeline->mode) != OLM_TIMELINE_BORROWED)
    return olm_timeline_want(timeline);
  pthread_mutex_lock(&timeline->lock);
  uint64_t epoch = OLM_LOAD_RELAXED(timeline->head);
  if (OLM_LOAD_RELAXED(timeline->label) == label && OLM_LOAD_RELAXED(timeline->queue)) {
    epoch = OLM_LOAD_RELAXED(timeline->closed) + 1;
    if (olm_marks_cover(timeline, epoch, true, calls))
      OLM_STORE_RELEASE(timeline->promised, epoch);
  }
  pthread_mutex_unlock(&timeline->lock);
  return (olm_fence_t){timeline, epoch};
}
