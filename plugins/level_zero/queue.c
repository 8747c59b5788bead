#include "queue.h"

#include <pthread.h>
#include <stdlib.h>

/* ZE_COMMAND_QUEUE_FLAG_IN_ORDER, of API 1.7, and ZE_COMMAND_QUEUE_FLAG_COPY_OFFLOAD_HINT, of 1.14,
 * which lets the driver give a compute list's copies to a copy engine. */
#define IN_ORDER_FLAG 2
#define COPY_OFFLOAD_FLAG 4
/* How long a list with nothing else to do is given to pass a mark. */
#define MARK_GRACE_NANOSECONDS 1000000
/* How long a sync may keep other threads from appending. A small copy needs no mark within it. */
#define SHORT_WAIT_NANOSECONDS 50000

struct olm_ze_queue {
  /* Constant. */
  olm_ze_device_t *device;
  ze_command_list_handle_t list;
  bool owns_list;
  bool in_order;

  /* Under all.lock. */
  olm_ze_queue_t *next;
  uint32_t users;
  /* Under spares.lock. */
  olm_ze_queue_t *next_spare;

  /* For the rest. It also keeps appends apart, as a list admits one thread at a time. */
  pthread_mutex_t lock;
  bool exposed;
  bool used;
  bool append_failed; /* at any time; part of that command may be in the list, unknown to olmem */
  olm_ze_event_t *last_mark; /* null unless the last command was a mark */
};

static struct {
  pthread_mutex_t lock;
  olm_ze_queue_t *first;
} all = {.lock = PTHREAD_MUTEX_INITIALIZER}, spares = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* The event is used again only once it is signalled. Earlier work may still be running, so the list
 * gives the signal if it will take a bare mark. */
static void salvage(olm_ze_queue_t *queue, olm_ze_event_t *signal) {
  olm_ze_command_t mark = {.kind = OLM_ZE_MARK, .signal = signal};
  if (signal && olm_ze_command_append(&mark, queue->list, OLM_ZE_ORDERED_BY_DRIVER))
    olm_ze_event_signal(signal);
}

static void set_last_mark(olm_ze_queue_t *queue, olm_ze_event_t *mark) {
  if (mark)
    olm_ze_event_retain(mark);
  if (queue->last_mark)
    olm_ze_event_release(queue->last_mark);
  queue->last_mark = mark;
}

static ol_plugin_status_t submit_one(olm_ze_queue_t *queue, const olm_ze_command_t *command) {
  olm_ze_ordering_t ordering = OLM_ZE_ORDERED_BY_DRIVER;
  if (!queue->in_order)
    ordering = queue->exposed ? OLM_ZE_BARRIER_AROUND : OLM_ZE_BARRIER_BEFORE;
  ze_result_t result = olm_ze_command_append(command, queue->list, ordering);
  queue->used = true;
  queue->append_failed |= result != ZE_RESULT_SUCCESS;
  set_last_mark(queue, result || command->awaited ? NULL : command->signal);
  return olm_ze_check(result, olm_ze_command_name(command));
}

ol_plugin_status_t olm_ze_queue_submit(olm_ze_queue_t *queue, const olm_ze_command_t *commands,
                                       size_t count) {
  ol_plugin_status_t status = OL_ERRC_SUCCESS;
  pthread_mutex_lock(&queue->lock);
  for (size_t i = 0; i < count; i++)
    if (status || (status = submit_one(queue, &commands[i])))
      salvage(queue, commands[i].signal);
  pthread_mutex_unlock(&queue->lock);
  return status;
}

ol_plugin_status_t olm_ze_queue_mark(olm_ze_queue_t *queue, bool timed, olm_ze_event_t **event) {
  olm_ze_command_t mark = {.kind = timed ? OLM_ZE_TIMED_MARK : OLM_ZE_MARK};
  ol_plugin_status_t status = olm_ze_event_take(NULL, &mark.signal);
  if (status)
    return status;
  status = olm_ze_queue_submit(queue, &mark, 1);
  if (status)
    olm_ze_event_release(mark.signal);
  else
    *event = mark.signal;
  return status;
}

/* Holds the lock, so the wait must be short. Intel's driver ends it by taking back what the list's
 * commands held, fill patterns among them, and would take those of a command appended meanwhile.
 * With a `last_mark`, this waits only if nothing has followed that. */
static ze_result_t wait_for_list(olm_ze_queue_t *queue, uint64_t nanoseconds,
                                 const olm_ze_event_t *last_mark) {
  ze_result_t result = ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
  pthread_mutex_lock(&queue->lock);
  if (olm_ze.zeCommandListHostSynchronize && (!last_mark || last_mark == queue->last_mark))
    result = olm_ze.zeCommandListHostSynchronize(queue->list, nanoseconds);
  pthread_mutex_unlock(&queue->lock);
  return result;
}

static ol_plugin_status_t wait_for_new_mark(olm_ze_queue_t *queue, uint64_t nanoseconds,
                                            bool *done) {
  olm_ze_event_t *mark;
  ol_plugin_status_t status = olm_ze_queue_mark(queue, false, &mark);
  if (status)
    return status;
  status = olm_ze_event_wait(mark, nanoseconds, done);
  /* A list is idle a moment after its last event, and a query must not fall in between. */
  if (!status && *done)
    wait_for_list(queue, MARK_GRACE_NANOSECONDS, mark);
  olm_ze_event_release(mark);
  return status;
}

ol_plugin_status_t olm_ze_queue_sync(olm_ze_queue_t *queue) {
  ze_result_t result = wait_for_list(queue, SHORT_WAIT_NANOSECONDS, NULL);
  bool done;
  return result == ZE_RESULT_NOT_READY || result == ZE_RESULT_ERROR_UNSUPPORTED_FEATURE
             ? wait_for_new_mark(queue, UINT64_MAX, &done)
             : olm_ze_check(result, "zeCommandListHostSynchronize");
}

/* The caller may have appended to an exposed list since any mark, so only a new one tells. It
 * needs a moment even on an idle list, which would otherwise never be seen idle. */
static ol_plugin_status_t query_by_marks(olm_ze_queue_t *queue, bool *idle) {
  pthread_mutex_lock(&queue->lock);
  bool exposed = queue->exposed;
  bool marked = queue->last_mark || !queue->used;
  bool passed = true;
  ol_plugin_status_t status = OL_ERRC_SUCCESS;
  if (queue->last_mark)
    status = olm_ze_event_wait(queue->last_mark, 0, &passed);
  pthread_mutex_unlock(&queue->lock);
  if (status)
    return status;
  if (passed && (exposed || !marked))
    return wait_for_new_mark(queue, exposed ? MARK_GRACE_NANOSECONDS : 0, idle);
  *idle = passed;
  return OL_ERRC_SUCCESS;
}

ol_plugin_status_t olm_ze_queue_query(olm_ze_queue_t *queue, bool *idle) {
  ze_result_t result = wait_for_list(queue, 0, NULL);
  if (result == ZE_RESULT_ERROR_UNSUPPORTED_FEATURE)
    return query_by_marks(queue, idle);
  if (result != ZE_RESULT_SUCCESS && result != ZE_RESULT_NOT_READY)
    return olm_ze_check(result, "zeCommandListHostSynchronize");
  *idle = result == ZE_RESULT_SUCCESS;
  return OL_ERRC_SUCCESS;
}

static ol_plugin_status_t create_list(olm_ze_queue_t *queue) {
  olm_ze_device_t *device = queue->device;
  uint32_t turn = atomic_fetch_add_explicit(&device->next_engine, 1, memory_order_relaxed);
  ze_command_queue_desc_t description = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                         .ordinal = device->group_ordinal,
                                         .index = turn % device->group.numQueues,
                                         .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS};
  /* An old driver ignores a flag that it does not know, and an old validation layer refuses it,
   * over any driver. So the newest flag is dropped after each refusal. */
  description.flags = (olm_ze_driver_has_api(1, 7) ? IN_ORDER_FLAG : 0) |
                      (olm_ze_driver_has_api(1, 14) ? COPY_OFFLOAD_FLAG : 0);
  ze_result_t result;
  while ((result = olm_ze.zeCommandListCreateImmediate(olm_ze.context, device->handle, &description,
                                                       &queue->list)) &&
         description.flags)
    description.flags = description.flags & COPY_OFFLOAD_FLAG ? IN_ORDER_FLAG : 0;
  queue->in_order = description.flags & IN_ORDER_FLAG;
  ol_plugin_status_t status = olm_ze_check(result, "zeCommandListCreateImmediate");
  if (status)
    return status;
  /* The validation layer's lifetime check takes an immediate list for closed until it is reset. */
  status = OLM_ZE_CALL(zeCommandListReset, queue->list);
  if (status)
    olm_ze.zeCommandListDestroy(queue->list);
  return status;
}

/* Under all.lock. */
static void enlist(olm_ze_queue_t *queue) {
  pthread_mutex_init(&queue->lock, NULL);
  queue->next = all.first;
  all.first = queue;
}

ol_plugin_status_t olm_ze_queue_create(olm_ze_device_t *device, olm_ze_queue_t **queue) {
  olm_ze_queue_t *made = malloc(sizeof *made);
  if (!made)
    return olm_ze_out_of_host_memory();
  *made = (olm_ze_queue_t){.device = device, .owns_list = true, .users = 1};
  ol_plugin_status_t status = create_list(made);
  if (status) {
    free(made);
    return status;
  }
  pthread_mutex_lock(&all.lock);
  enlist(made);
  pthread_mutex_unlock(&all.lock);
  *queue = made;
  return OL_ERRC_SUCCESS;
}

ol_plugin_status_t olm_ze_queue_wrap(olm_ze_device_t *device, ze_command_list_handle_t list,
                                     olm_ze_queue_t **queue) {
  ol_plugin_status_t status = OL_ERRC_SUCCESS;
  pthread_mutex_lock(&all.lock);
  olm_ze_queue_t *found = all.first;
  /* A borrowed list may be gone, and its handle given to one of another device. */
  while (found && (found->list != list || (found->device != device && !found->owns_list)))
    found = found->next;
  if (!found && (found = malloc(sizeof *found))) {
    *found = (olm_ze_queue_t){.device = device, .list = list, .exposed = true};
    enlist(found);
  }
  if (!found) {
    status = olm_ze_out_of_host_memory();
  } else if (found->device != device) {
    status = olm_ze.host->Fail(OL_ERRC_INVALID_ARGUMENT, "the command list is another device's");
  } else {
    found->users++;
    *queue = found;
  }
  pthread_mutex_unlock(&all.lock);
  return status;
}

ze_command_list_handle_t olm_ze_queue_expose(olm_ze_queue_t *queue) {
  pthread_mutex_lock(&queue->lock);
  /* Our last command may have no barrier behind it yet. A failure will show in the next append. */
  if (!queue->exposed && queue->used && !queue->in_order)
    olm_ze.zeCommandListAppendBarrier(queue->list, NULL, 0, NULL);
  queue->exposed = true;
  pthread_mutex_unlock(&queue->lock);
  return queue->list;
}

ol_plugin_status_t olm_ze_queue_destroy(olm_ze_queue_t *queue) {
  pthread_mutex_lock(&all.lock);
  bool last_user = --queue->users == 0;
  if (last_user) {
    olm_ze_queue_t **link = &all.first;
    while (*link != queue)
      link = &(*link)->next;
    *link = queue->next;
  }
  pthread_mutex_unlock(&all.lock);
  if (!last_user)
    return OL_ERRC_SUCCESS;

  ol_plugin_status_t status = OL_ERRC_SUCCESS;
  if (queue->owns_list && queue->append_failed)
    olm_ze_queue_sync(queue);
  if (queue->owns_list)
    status = OLM_ZE_CALL(zeCommandListDestroy, queue->list);
  set_last_mark(queue, NULL);
  pthread_mutex_destroy(&queue->lock);
  free(queue);
  return status;
}

/* A null device stands for any. */
static olm_ze_queue_t *take_spare(const olm_ze_device_t *device) {
  pthread_mutex_lock(&spares.lock);
  olm_ze_queue_t **link = &spares.first;
  while (*link && device && (*link)->device != device)
    link = &(*link)->next_spare;
  olm_ze_queue_t *queue = *link;
  if (queue)
    *link = queue->next_spare;
  pthread_mutex_unlock(&spares.lock);
  return queue;
}

ol_plugin_status_t olm_ze_queue_run_alone(olm_ze_device_t *device,
                                          const olm_ze_command_t *command) {
  olm_ze_queue_t *queue = take_spare(device);
  ol_plugin_status_t status = queue ? OL_ERRC_SUCCESS : olm_ze_queue_create(device, &queue);
  if (!queue)
    return status;
  status = olm_ze_queue_submit(queue, command, 1);
  /* The caller takes its buffers back even on failure, when some rows may be under way. So we wait
   * then too, and try again if the wait itself could not be enqueued. */
  ol_plugin_status_t synced = olm_ze_queue_sync(queue);
  if (synced)
    synced = olm_ze_queue_sync(queue);

  pthread_mutex_lock(&spares.lock);
  queue->next_spare = spares.first;
  spares.first = queue;
  pthread_mutex_unlock(&spares.lock);
  return synced ? synced : status;
}

void olm_ze_queues_destroy_spares(void) {
  for (olm_ze_queue_t *queue; (queue = take_spare(NULL));)
    olm_ze_queue_destroy(queue);
}
