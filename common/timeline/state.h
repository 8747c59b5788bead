/* The structures of this folder.
 *
 * A timeline divides one queue's work into epochs. A free belongs to the `latest`. Once that is
 * closed, whatever is recorded or observed on the stream covers it. So always
 * completed <= closed <= latest <= closed + 1. The queue is busy while completed < head, the last
 * epoch with work that the library answers for: it lags only on a borrowed stream and in a graph.
 * A timeline is reused once its queue is destroyed and done, and its epochs go on rising, so an old
 * fence never needs to be forgotten. */
#ifndef OLM_TIMELINE_STATE_H
#define OLM_TIMELINE_STATE_H

#include "base/lock.h"
#include "device/device.h"

#include <sys/queue.h>

/* A queue id names one queue: its timeline's index, and how often that was reused. 0 names none. */
#define OLM_MAX_TIMELINES (1U << 16)
#define OLM_QUEUE_ID_BITS 38

typedef struct olm_timeline olm_timeline_t;

/* A point in a queue's work. It may be kept until shutdown. With epoch 0 it has always passed. */
typedef struct olm_fence {
  olm_timeline_t *timeline;
  uint64_t epoch;
} olm_fence_t;

/* The latest fence of each of some timelines. All zeroes is the empty set. */
typedef struct olm_fence_set {
  uint32_t count;
  uint32_t spill_capacity;
  olm_fence_t first[2]; /* sorted by timeline, as there may be thousands of busy queues */
  olm_fence_t *spill;   /* takes the place of `first` once that is too small */
} olm_fence_set_t;

typedef _Atomic uint64_t olm_counter_t; /* a statistic; relaxed */

static inline void olm_count(olm_counter_t *counter, uint64_t amount) {
  if (counter)
    atomic_fetch_add_explicit(counter, amount, memory_order_relaxed);
}

/* The queues that can reach some memory: one device's, or all. Written under the busy lock. */
typedef struct olm_queue_set {
  _Alignas(
      OLM_CACHE_LINE) _Atomic uint32_t busy; /* how many are; release, so 0 orders their work */
  _Atomic uint64_t version;                  /* rises with any of their heads; release */
  atomic_bool has_borrowed; /* so there may be work that `busy` does not count; relaxed */
  olm_counter_t calls;      /* plugin calls for fences that no pool asked for just then */
} olm_queue_set_t;

typedef enum olm_timeline_mode {
  OLM_TIMELINE_PRIVATE,  /* all of its work comes through the library */
  OLM_TIMELINE_EXPOSED,  /* the caller knows the stream, so it may be busy at any time */
  OLM_TIMELINE_BORROWED, /* the stream may vanish: only a call that names it may touch it */
  OLM_TIMELINE_GRAPH,    /* one stream's share of a capture: it passes when the graph is gone */
} olm_timeline_mode_t;

/* What a call that names the queue must see to. */
enum {
  OLM_DUTY_CHECK_CAPTURE = 1 << 0, /* the stream may be capturing without notice */
  OLM_DUTY_RECORD_FENCE = 1 << 1,  /* someone who may not touch the stream wants a fence */
};

struct olm_timeline {
  /* Written under `lock`, with release order; read without it. */
  _Atomic uint64_t latest;
  _Atomic uint64_t head;
  _Atomic uint64_t closed;
  _Atomic uint64_t completed;
  _Atomic uint64_t queue_id;
  _Atomic olm_timeline_mode_t mode;
  _Atomic unsigned duties;

  uint32_t index;             /* constant, and below OLM_MAX_TIMELINES */
  _Atomic uint64_t last_free; /* the last epoch that a free depends on; it only rises; relaxed */

  _Atomic(void *) cache_hint; /* the memory manager's; release */

  /* These change only between one queue and the next, under `lock`. */
  _Atomic(ol_queue_handle_t) queue; /* null once retired; release */
  _Atomic(olm_device_t *) device;   /* relaxed */
  void *stream;

  olm_mutex_t lock; /* held across recording and querying, never across a wait */
  struct olm_epoch_event *oldest_event;
  struct olm_epoch_event *newest_event;
  uint32_t event_count;
  const atomic_bool *graph_gone; /* null unless it is a live graph's */
  olm_counter_t pending_bytes;   /* that have come to wait for it since the last event */
  _Atomic uint64_t stalled_at;   /* the epoch that an allocation gave up waiting for; relaxed */

  /* What touch.h goes by. The atomics are relaxed, and the rest is under `lock`. */
  _Atomic uint64_t last_caller; /* the thread that last named it */
  atomic_bool seen_capturing;
  bool announced;  /* the caller gives notice of its captures */
  bool is_default; /* the default stream, which is never captured or destroyed */
  bool is_gone;    /* its handle now names another stream */
  bool probed;     /* it has been watched for a capture for a while */

  olm_lock_t waited_lock;
  olm_fence_set_t waited; /* fences that all later work on this queue happens after */

  LIST_ENTRY(olm_timeline) busy_link; /* these two under the busy lock */
  bool listed_busy;
  STAILQ_ENTRY(olm_timeline) retired_link; /* these three under the table's lock */
  LIST_ENTRY(olm_timeline) shared_link;
  bool listed_shared;
};

static inline olm_device_t *olm_timeline_device(const olm_timeline_t *timeline) {
  return OLM_LOAD_RELAXED(timeline->device);
}

static inline bool olm_timeline_is(const olm_timeline_t *timeline, olm_timeline_mode_t mode) {
  return OLM_LOAD_RELAXED(timeline->mode) == mode;
}

/* Whether it has not moved since an allocation gave up waiting for it. */
static inline bool olm_timeline_is_stalled(const olm_timeline_t *timeline) {
  return OLM_LOAD_RELAXED(timeline->stalled_at) == OLM_LOAD_RELAXED(timeline->completed) + 1;
}

static inline bool olm_fence_passed(olm_fence_t fence) {
  return fence.epoch == 0 || OLM_LOAD_ACQUIRE(fence.timeline->completed) >= fence.epoch;
}

/* The fence of a free that comes behind the work of an epoch. */
static inline olm_fence_t olm_timeline_fence_at(olm_timeline_t *timeline, uint64_t epoch) {
  uint64_t last = OLM_LOAD_RELAXED(timeline->last_free);
  while (OLM_UNLIKELY(last < epoch) &&
         !atomic_compare_exchange_weak_explicit(&timeline->last_free, &last, epoch,
                                                memory_order_relaxed, memory_order_relaxed)) {
  }
  return (olm_fence_t){timeline, epoch};
}

/* The fence behind all work so far, for a free. It comes after every fence which olm_fence_allows
 * has granted this queue. It calls no driver. */
static inline olm_fence_t olm_timeline_free_fence(olm_timeline_t *timeline) {
  return olm_timeline_fence_at(timeline, OLM_LOAD_ACQUIRE(timeline->latest));
}

/* The fence that every free so far lies before. */
static inline olm_fence_t olm_timeline_last_free(olm_timeline_t *timeline) {
  return (olm_fence_t){timeline, OLM_LOAD_RELAXED(timeline->last_free)};
}

#endif
