#include "timeline/table.h"

#include "base/error.h"
#include "base/system.h"

/* Taking one looks at this many retired timelines, which is more than a queue's life adds. */
enum { RETIRED_TO_TRY = 4 };

typedef struct device_lists {
  STAILQ_HEAD(, olm_timeline) retired; /* valid while the count is not 0; oldest first */
  uint32_t retired_count;
  LIST_HEAD(, olm_timeline) shared;
} device_lists_t;

/* Guards all below, but that the table is read without it. */
static olm_mutex_t lock = OLM_MUTEX_INIT(OLM_RANK_TIMELINE_TABLE);
static _Atomic(olm_timeline_t *) table[OLM_MAX_TIMELINES]; /* entry 0 stays null; release */
static uint32_t last_index;
static device_lists_t devices[OLM_MAX_DEVICES];

static bool is_done(olm_timeline_t *timeline) {
  return !OLM_LOAD_ACQUIRE(timeline->queue) && olm_fence_passed(olm_timeline_last_free(timeline)) &&
         olm_fence_passed((olm_fence_t){timeline, OLM_LOAD_ACQUIRE(timeline->latest)});
}

static void unlist_shared(olm_timeline_t *timeline) {
  if (timeline->listed_shared)
    LIST_REMOVE(timeline, shared_link);
  timeline->listed_shared = false;
}

static void push_retired(device_lists_t *lists, olm_timeline_t *timeline) {
  if (lists->retired_count++ == 0)
    STAILQ_INIT(&lists->retired);
  STAILQ_INSERT_TAIL(&lists->retired, timeline, retired_link);
}

static olm_timeline_t *reuse(device_lists_t *lists, uint32_t tries) {
  for (uint32_t i = 0; i < tries && i < lists->retired_count; i++) {
    olm_timeline_t *timeline = STAILQ_FIRST(&lists->retired);
    STAILQ_REMOVE_HEAD(&lists->retired, retired_link);
    lists->retired_count--;
    if (is_done(timeline)) {
      unlist_shared(timeline);
      return timeline;
    }
    push_retired(lists, timeline);
  }
  return NULL;
}

static olm_timeline_t *create(void) {
  olm_timeline_t *timeline = olm_calloc_lines(sizeof *timeline);
  if (!timeline)
    return NULL;
  timeline->lock = (olm_mutex_t)OLM_MUTEX_INIT(OLM_RANK_TIMELINE);
  timeline->waited_lock.rank = OLM_RANK_WAITED_FENCES;
  timeline->index = ++last_index;
  OLM_STORE_RELAXED(timeline->queue_id, last_index);
  return timeline;
}

ol_result_t olm_table_take(olm_device_t *device, olm_timeline_t **taken) {
  olm_mutex_lock(&lock);
  olm_timeline_t *timeline = reuse(&devices[device->index], RETIRED_TO_TRY);
  bool full = last_index == OLM_MAX_TIMELINES - 1;
  if (!timeline && !full)
    timeline = create();
  for (uint32_t i = 0; !timeline && i < olm_device_count; i++)
    timeline = reuse(&devices[i], UINT32_MAX);
  if (timeline) {
    OLM_STORE_RELAXED(timeline->device, device);
    OLM_STORE_RELEASE(table[timeline->index], timeline);
  }
  olm_mutex_unlock(&lock);
  if (!timeline)
    return full ? olm_error(OL_ERRC_OUT_OF_RESOURCES, "%u queues exist already", last_index)
                : olm_error_no_host_memory();

  olm_lock(&timeline->waited_lock);
  olm_fence_set_clear(&timeline->waited);
  olm_unlock(&timeline->waited_lock);
  *taken = timeline;
  return OL_SUCCESS;
}

void olm_table_give_back(olm_timeline_t *timeline) {
  /* An id that wrapped would give an old block a new queue. */
  bool worn_out = (OLM_LOAD_RELAXED(timeline->queue_id) + OLM_MAX_TIMELINES) >> OLM_QUEUE_ID_BITS;
  olm_mutex_lock(&lock);
  if (!worn_out)
    push_retired(&devices[olm_timeline_device(timeline)->index], timeline);
  olm_mutex_unlock(&lock);
}

uint32_t olm_table_count_retired(const olm_device_t *device) {
  olm_mutex_lock(&lock);
  uint32_t count = devices[device->index].retired_count;
  olm_mutex_unlock(&lock);
  return count;
}

void olm_table_list_shared(olm_timeline_t *timeline) {
  olm_mutex_lock(&lock);
  if (!timeline->listed_shared)
    LIST_INSERT_HEAD(&devices[olm_timeline_device(timeline)->index].shared, timeline, shared_link);
  timeline->listed_shared = true;
  olm_mutex_unlock(&lock);
}

void olm_table_visit_shared(const olm_device_t *device,
                            void (*visit)(olm_timeline_t *timeline, void *context), void *context) {
  olm_mutex_lock(&lock);
  for (olm_timeline_t *timeline = LIST_FIRST(&devices[device->index].shared), *next; timeline;
       timeline = next) {
    next = LIST_NEXT(timeline, shared_link);
    olm_mutex_lock(&timeline->lock);
    if (is_done(timeline))
      unlist_shared(timeline);
    else
      visit(timeline, context);
    olm_mutex_unlock(&timeline->lock);
  }
  olm_mutex_unlock(&lock);
}

olm_timeline_t *olm_table_next(const olm_timeline_t *timeline) {
  uint32_t index = timeline ? timeline->index + 1 : 1;
  return index < OLM_MAX_TIMELINES ? OLM_LOAD_ACQUIRE(table[index]) : NULL;
}

void olm_table_shut_down(void) {
  for (; last_index > 0; last_index--) {
    olm_timeline_t *timeline = atomic_exchange(&table[last_index], NULL);
    olm_fence_set_clear(&timeline->waited);
    olm_free(timeline);
  }
  for (uint32_t i = 0; i < olm_device_count; i++)
    devices[i] = (device_lists_t){0};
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
