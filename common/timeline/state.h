/* The structures of this folder.
 *
 * A timeline divides one queue's work into epochs. Work and frees belong to the open epoch, `head`.
 * Once that is closed, whatever is recorded or observed on the stream covers it. So always
 * completed <= closed <= head <= closed + 1, and the queue is busy while completed < head.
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
  olm_counter_t calls; /* plugin calls for fences that no pool asked for just then */
} olm_queue_set_t;

typedef enum olm_timeline_mode {
  OLM_TIMELINE_PRIVATE,  /* all of its work comes through the library */
  OLM_TIMELINE_EXPOSED,  /* the caller knows the stream, so it may be busy at any time */
  OLM_TIMELINE_BORROWED, /* the stream may vanish: only a call that names it may touch it */
} olm_timeline_mode_t;

struct olm_timeline {
  /* Written under `lock`, with release order; read without it. */
  _Atomic uint64_t head;
  _Atomic uint64_t closed;
  _Atomic uint64_t completed;
  _Atomic uint64_t promised; /* borrowed: the last epoch that a free was given, beyond `head` */
  _Atomic uint64_t queue_id;
  _Atomic(ol_queue_handle_t) queue; /* null once retired */
  _Atomic olm_timeline_mode_t mode;

  uint32_t index;             /* constant, and below OLM_MAX_TIMELINES */
  _Atomic uint64_t last_free; /* the last epoch that a free depends on; a relaxed hint */
  olm_device_t *device;       /* constant */
  void *stream;               /* constant from open to retire */

  olm_mutex_t lock; /* held across recording and querying, never across a wait */
  struct olm_epoch_event *oldest_event;
  struct olm_epoch_event *newest_event;
  uint32_t event_count;
  olm_counter_t pending_bytes; /* that have come to wait for it since the last event */

  olm_lock_t waited_lock;
  olm_fence_set_t waited; /* fences that all later work on this queue happens after */

  LIST_ENTRY(olm_timeline) busy_link; /* these two under the busy lock */
  bool listed_busy;
  olm_timeline_t *next_retired; /* under the table lock */
};

static inline bool olm_fence_passed(olm_fence_t fence) {
  return fence.epoch == 0 || OLM_LOAD_ACQUIRE(fence.timeline->completed) >= fence.epoch;
}

/* Only while the queue lives, and for a borrowed stream only in a call that names it. */
static inline bool olm_timeline_capturing(const olm_timeline_t *timeline) {
  const olm_device_t *device = timeline->device;
  return OLM_LOAD_RELAXED(timeline->mode) != OLM_TIMELINE_PRIVATE && device->ops->IsCapturing &&
         device->ops->IsCapturing(device->handle, timeline->stream);
}

/* The fence behind all work so far, for a free. It calls no driver. */
static inline olm_fence_t olm_timeline_free_fence(olm_timeline_t *timeline) {
  uint64_t head = OLM_LOAD_ACQUIRE(timeline->head);
  if (OLM_LOAD_RELAXED(timeline->last_free) != head)
    OLM_STORE_RELAXED(timeline->last_free, head);
  return (olm_fence_t){timeline, head};
}

/* The first epoch that comes after every fence which olm_fence_allows has granted this queue. */
static inline uint64_t olm_timeline_latest(const olm_timeline_t *timeline) {
  uint64_t head = OLM_LOAD_ACQUIRE(timeline->head);
  uint64_t promised = OLM_LOAD_ACQUIRE(timeline->promised);
  return head > promised ? head : promised;
}

#endif
