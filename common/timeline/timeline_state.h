/* The inside of timelines, for their own code and the memory manager's fast paths.
 *
 * Work and frees belong to the open epoch, `head`. A cut closes it, and whatever is recorded or
 * observed on the stream afterwards covers it. So always: completed <= closed <= head <= closed +
 * 1, and the queue is busy while completed < head. A timeline is reused once its queue is destroyed
 * and done, and its epochs go on rising, so an old fence never needs to be forgotten. */
#ifndef OLM_TIMELINE_TIMELINE_STATE_H
#define OLM_TIMELINE_TIMELINE_STATE_H

#include "base/lock.h"
#include "base/system.h"
#include "timeline/fence_set.h"

/* A label names one queue: its timeline's index, and how often that was reused. 0 names none. */
#define OLM_LABEL_INDEX_BITS 16
#define OLM_LABEL_BITS 38

typedef _Atomic uint64_t olm_counter_t; /* a statistic; relaxed */

static inline void olm_count(olm_counter_t *counter, uint64_t amount) {
  if (counter)
    atomic_fetch_add_explicit(counter, amount, memory_order_relaxed);
}

/* The queues that can reach some memory: one device's, or all. Written under the busy lock. */
typedef struct olm_domain {
  _Atomic uint32_t busy;    /* how many are busy; release, so that 0 orders their work before us */
  _Atomic uint64_t version; /* rises with any of their heads; release */
  const olm_device_t *device; /* null for all */
  olm_counter_t calls;        /* plugin calls for fences that no pool asked for just then */
} olm_domain_t;

extern olm_domain_t olm_all_queues;

struct olm_timeline {
  /* Written under `lock`, with release order; read without it. */
  _Atomic uint64_t head;
  _Atomic uint64_t closed;
  _Atomic uint64_t completed;
  _Atomic uint64_t promised; /* borrowed: the last epoch handed out that could not be recorded */
  _Atomic uint64_t label;
  _Atomic(ol_queue_handle_t) queue; /* null once retired */
  _Atomic olm_timeline_mode_t mode;

  _Atomic uint64_t wanted;         /* the last epoch that a free depends on; a relaxed hint */
  _Atomic(struct olm_lane *) lane; /* the manager's; set once, with release order */
  olm_device_t *device;            /* constant */
  void *stream;                    /* constant from open to retire */

  pthread_mutex_t lock; /* held across recording and querying, never across a wait */
  struct olm_mark *oldest_mark;
  struct olm_mark *newest_mark;
  uint32_t mark_count;
  olm_counter_t piled_up; /* bytes that have come to wait for it since the last event */

  olm_lock_t follows_lock;
  olm_fence_set_t follows; /* fences that all later work on this queue comes after */

  /* Under the busy lock. */
  bool listed_busy;
  olm_timeline_t *previous_busy;
  olm_timeline_t *next_busy;

  olm_timeline_t *next_retired; /* under the table lock */
};

static inline bool olm_fence_passed(olm_fence_t fence) {
  return fence.epoch == 0 || OLM_LOAD_ACQUIRE(fence.timeline->completed) >= fence.epoch;
}

bool olm_timeline_follows(olm_timeline_t *timeline, olm_fence_t fence);

/* Whether work enqueued on `user` from now on comes after the fence. Null stands for anyone. */
static inline bool olm_fence_allows(olm_fence_t fence, olm_timeline_t *user) {
  return fence.timeline == user || olm_fence_passed(fence) ||
         (user && olm_timeline_follows(user, fence));
}

/* Only while the queue lives, and for a borrowed stream only in a call that names it. */
static inline bool olm_timeline_capturing(const olm_timeline_t *timeline) {
  const olm_device_t *device = timeline->device;
  return OLM_LOAD_RELAXED(timeline->mode) != OLM_TIMELINE_PRIVATE && device->ops->IsCapturing &&
         device->ops->IsCapturing(device->handle, timeline->stream);
}

/* olm_timeline_fence, for a free: see `wanted`. */
static inline olm_fence_t olm_timeline_want(olm_timeline_t *timeline) {
  uint64_t head = OLM_LOAD_ACQUIRE(timeline->head);
  if (OLM_LOAD_RELAXED(timeline->wanted) != head)
    OLM_STORE_RELAXED(timeline->wanted, head);
  return (olm_fence_t){timeline, head};
}

/* The first epoch that comes after every fence which olm_fence_allows has granted this queue. */
static inline uint64_t olm_timeline_latest(const olm_timeline_t *timeline) {
  uint64_t head = OLM_LOAD_ACQUIRE(timeline->head);
  uint64_t promised = OLM_LOAD_ACQUIRE(timeline->promised);
  return head > promised ? head : promised;
}

/* The fence of a free in a call that names the queue or one of its blocks. For a borrowed stream
 * this is the one moment at which it can be recorded. It holds for a destroyed queue too. */
olm_fence_t olm_label_fence(uint64_t label, olm_counter_t *calls);
/* Null if the label is 0 or its timeline has been reused. */
olm_timeline_t *olm_label_timeline(uint64_t label);
ol_queue_handle_t olm_label_queue(uint64_t label);

typedef enum olm_progress {
  OLM_PROGRESS_PASSED,
  OLM_PROGRESS_PENDING,
  OLM_PROGRESS_UNKNOWN, /* it cannot be observed now, so waiting for it might never end */
} olm_progress_t;

olm_progress_t olm_fence_progress(olm_fence_t fence, olm_counter_t *calls);
/* Notes that more bytes wait for the fence, and polls it once `enough` have piled up. */
void olm_fence_pile_up(olm_fence_t fence, size_t bytes, size_t enough, olm_counter_t *calls);
/* Makes the queue, not the caller, wait for the fence. False if that cannot be done. */
bool olm_timeline_wait_for(olm_timeline_t *timeline, olm_fence_t fence, olm_counter_t *calls);

/* Adds the fences of the domain's busy queues. False means no host memory. */
bool olm_domain_fences(olm_domain_t *domain, olm_fence_set_t *fences);
bool olm_domain_poll_idle(olm_domain_t *domain, olm_counter_t *calls);
/* Waits for the work enqueued so far. It skips what cannot be waited for, and reports that. */
ol_result_t olm_domain_wait_idle(olm_domain_t *domain);

/* Both are called with the timeline's lock held, and keep the domains in step with it. */
void olm_timeline_set_head(olm_timeline_t *timeline, uint64_t epoch);
void olm_timeline_set_completed(olm_timeline_t *timeline, uint64_t epoch);

/* Waits for every timeline's work, and frees them all. */
void olm_timelines_shut_down(void);

#endif
