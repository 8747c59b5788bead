/* The life of a queue, from its creation until its work is done and its last event is gone. */
#include "queue/queue.h"

#include "base/error.h"
#include "base/system.h"

/* Each create or destroy looks at this many retired queues, which is more than it adds. */
#define QUEUES_TO_REAP 2

static olm_mutex_t lists_lock = OLM_MUTEX_INIT(OLM_RANK_QUEUE_LIST);
static LIST_HEAD(, ol_queue_impl_t) all_queues;
static STAILQ_HEAD(queue_list,
                   ol_queue_impl_t) retired_queues = STAILQ_HEAD_INITIALIZER(retired_queues);
static atomic_size_t open_queues[OLM_MAX_DEVICES]; /* not yet closed; sequentially consistent */

void olm_queue_retain(olm_queue_t *queue) {
  atomic_fetch_add(&queue->references, 1);
}

void olm_queue_release(olm_queue_t *queue) {
  if (atomic_fetch_sub(&queue->references, 1) != 1)
    return;
  olm_mutex_lock(&lists_lock);
  LIST_REMOVE(queue, link);
  olm_mutex_unlock(&lists_lock);
  OLM_ASSERT(LIST_EMPTY(&queue->events));
  olm_stream_release(queue->stream);
  olm_free(queue);
}

static void close_queue(olm_queue_t *queue) {
  /* The queue's owner has gone, so there is nobody to tell of a failure. */
  const olm_device_t *device = queue->device;
  (void)device->ops->DestroyQueue(device->handle, queue->stream);
  olm_queue_release(queue);
  open_queues[device->index]--;
}

static void keep_retired(olm_queue_t *queue) {
  olm_mutex_lock(&lists_lock);
  STAILQ_INSERT_TAIL(&retired_queues, queue, retired_link);
  olm_mutex_unlock(&lists_lock);
}

static olm_queue_t *take_retired(void) {
  olm_mutex_lock(&lists_lock);
  olm_queue_t *queue = STAILQ_FIRST(&retired_queues);
  if (queue)
    STAILQ_REMOVE_HEAD(&retired_queues, retired_link);
  olm_mutex_unlock(&lists_lock);
  return queue;
}

/* Recording an event is no work to the timeline, so one may still be pending behind the last fence.
 * Not so on an exposed stream, which always counts as busy and may be gone by now. */
static bool may_have_event_pending(olm_queue_t *queue) {
  const olm_device_t *device = queue->device;
  if (atomic_load_explicit(&queue->exposed, memory_order_relaxed))
    return false;
  bool idle = false;
  ol_plugin_status_t status = device->ops->QueryQueue(device->handle, queue->stream, &idle);
  return !idle && status != OL_PLUGIN_DEVICE_LOST;
}

static void close_when_done(olm_queue_t *queue) {
  /* On a lost device the fence has passed, but a host function may still be running. */
  if (!olm_stream_has_tasks(queue->stream) && olm_fence_poll(queue->last) &&
      !may_have_event_pending(queue))
    close_queue(queue);
  else
    keep_retired(queue);
}

static void reap(void) {
  for (int i = 0; i < QUEUES_TO_REAP; i++) {
    olm_queue_t *queue = take_retired();
    if (!queue)
      return;
    close_when_done(queue);
  }
}

ol_result_t olm_queue_adopt(olm_device_t *device, void *native, olm_timeline_mode_t mode,
                            olm_queue_t **out) {
  reap();
  olm_stream_t *stream;
  ol_result_t error = olm_stream_create(device, native, mode != OLM_TIMELINE_PRIVATE, &stream);
  if (error)
    return error;
  error = olm_error_no_host_memory();
  olm_queue_t *queue = olm_calloc_lines(sizeof *queue);
  if (!queue)
    goto destroy_stream;
  queue->device = device;
  queue->stream = stream;
  atomic_init(&queue->exposed, mode != OLM_TIMELINE_PRIVATE);
  atomic_init(&queue->references, 1);
  error = olm_timeline_open(device, stream, queue, mode, &queue->timeline);
  if (error)
    goto free_queue;

  olm_stream_retain(stream);
  open_queues[device->index]++;
  queue->event_lock = (olm_mutex_t)OLM_MUTEX_INIT(OLM_RANK_QUEUE_EVENTS);
  olm_mutex_lock(&lists_lock);
  queue->is_borrowed = mode == OLM_TIMELINE_BORROWED;
  LIST_INSERT_HEAD(&all_queues, queue, link);
  olm_mutex_unlock(&lists_lock);
  *out = queue;
  return OL_SUCCESS;

free_queue:
  olm_free(queue);
destroy_stream:
  (void)device->ops->DestroyQueue(device->handle, stream);
  return error;
}

ol_result_t olm_queue_create(olm_device_t *device, olm_queue_t **queue) {
  void *native = NULL;
  ol_plugin_status_t status = device->ops->CreateQueue
                                  ? device->ops->CreateQueue(device->handle, &native)
                                  : OL_ERRC_SUCCESS;
  return status ? olm_plugin_error(status)
                : olm_queue_adopt(device, native, OLM_TIMELINE_PRIVATE, queue);
}

ol_result_t olm_queue_destroy(olm_queue_t *queue) {
  ol_result_t error = olm_timeline_retire(queue->timeline, false, &queue->last);
  if (error)
    return error;
  olm_mutex_lock(&lists_lock);
  queue->is_retired = true;
  olm_mutex_unlock(&lists_lock);
  reap();
  close_when_done(queue);
  return OL_SUCCESS;
}

bool olm_queue_is_capturing(const olm_queue_t *queue) {
  return olm_timeline_capturing(queue->timeline);
}

ol_result_t olm_queue_refuse_capture(const olm_queue_t *queue, const char *action) {
  if (!olm_queue_is_capturing(queue))
    return OL_SUCCESS;
  return olm_error(OL_ERRC_UNSUPPORTED,
                   "the queue's stream is being captured into a graph, so it cannot %s", action);
}

bool olm_queues_are_capturing(const olm_device_t *device) {
  bool capturing = false;
  olm_mutex_lock(&lists_lock);
  for (olm_queue_t *queue = LIST_FIRST(&all_queues); queue && !capturing;
       queue = LIST_NEXT(queue, link))
    if (queue->device == device && !queue->is_retired && !queue->is_borrowed)
      capturing = olm_queue_is_capturing(queue);
  olm_mutex_unlock(&lists_lock);
  return capturing;
}

static void retire_all(const olm_device_t *device) {
  struct queue_list live = STAILQ_HEAD_INITIALIZER(live);
  olm_mutex_lock(&lists_lock);
  for (olm_queue_t *queue = LIST_FIRST(&all_queues); queue; queue = LIST_NEXT(queue, link))
    if (queue->device == device && !queue->is_retired) {
      queue->is_retired = true;
      STAILQ_INSERT_TAIL(&live, queue, retired_link);
    }
  olm_mutex_unlock(&lists_lock);

  for (olm_queue_t *queue; (queue = STAILQ_FIRST(&live)); keep_retired(queue)) {
    STAILQ_REMOVE_HEAD(&live, retired_link);
    (void)olm_timeline_retire(queue->timeline, true, &queue->last);
  }
}

static void close_retired(const olm_device_t *device) {
  struct queue_list taken = STAILQ_HEAD_INITIALIZER(taken);
  struct queue_list others = STAILQ_HEAD_INITIALIZER(others);
  olm_mutex_lock(&lists_lock);
  for (olm_queue_t *queue; (queue = STAILQ_FIRST(&retired_queues));) {
    STAILQ_REMOVE_HEAD(&retired_queues, retired_link);
    struct queue_list *list = queue->device == device ? &taken : &others;
    STAILQ_INSERT_TAIL(list, queue, retired_link);
  }
  STAILQ_CONCAT(&retired_queues, &others);
  olm_mutex_unlock(&lists_lock);

  for (olm_queue_t *queue; (queue = STAILQ_FIRST(&taken)); close_queue(queue)) {
    STAILQ_REMOVE_HEAD(&taken, retired_link);
    OLM_LAST_TRY(olm_fence_wait(queue->last));
    if (may_have_event_pending(queue))
      OLM_LAST_TRY(device->ops->SyncQueue(device->handle, queue->stream));
  }
}

void olm_queues_end(const olm_device_t *device) {
  retire_all(device);
  close_retired(device);
  /* A thread that uses another device may be reaping one of these. */
  for (unsigned round = 0; open_queues[device->index] > 0; close_retired(device))
    olm_poll_pause(&round);
}

olm_queue_t *olm_queues_first_kept(const olm_device_t *device) {
  olm_mutex_lock(&lists_lock);
  olm_queue_t *queue = LIST_FIRST(&all_queues);
  while (queue && queue->device != device)
    queue = LIST_NEXT(queue, link);
  olm_mutex_unlock(&lists_lock);
  return queue;
}
