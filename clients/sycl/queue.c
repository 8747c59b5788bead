#include "queue.h"

#include <stdlib.h>

/* ---- Queues ---- */

ur_result_t urQueueCreate(ur_context_handle_t context, ur_device_handle_t device,
                          const ur_queue_properties_t *properties, ur_queue_handle_t *made) {
  ur_queue_handle_t queue = olm_ur_object_create(sizeof *queue);
  if (!queue)
    return UR_RESULT_ERROR_OUT_OF_HOST_MEMORY;
  urContextRetain(context);
  queue->context = context;
  queue->device = device;
  queue->flags = properties ? properties->flags : 0;
  queue->lane_count =
      queue->flags & UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE ? OLM_UR_MAX_LANES : 1;
  pthread_mutex_init(&queue->lock, NULL);
  *made = queue;
  return UR_RESULT_SUCCESS;
}

ur_result_t urQueueRetain(ur_queue_handle_t queue) {
  return olm_ur_retain(&queue->object);
}

ur_result_t urQueueRelease(ur_queue_handle_t queue) {
  if (!olm_ur_release(&queue->object))
    return UR_RESULT_SUCCESS;
  for (uint32_t i = 0; i < queue->lane_count; i++)
    if (queue->lanes[i].handle)
      olDestroyQueue(queue->lanes[i].handle);
  if (queue->barrier)
    olDestroyEvent(queue->barrier);
  pthread_mutex_destroy(&queue->lock);
  urContextRelease(queue->context);
  free(queue);
  return UR_RESULT_SUCCESS;
}

ur_result_t urQueueFinish(ur_queue_handle_t queue) {
  /* A program that waits after each command then stays on one lane. */
  pthread_mutex_lock(&queue->lock);
  queue->next_lane = 0;
  pthread_mutex_unlock(&queue->lock);
  ol_result_t first = OL_SUCCESS;
  for (uint32_t i = 0; i < queue->lane_count; i++) {
    ol_result_t error = queue->lanes[i].handle ? olSyncQueue(queue->lanes[i].handle) : OL_SUCCESS;
    first = first ? first : error;
  }
  return olm_ur_check(first);
}

/* Nothing is held back. */
ur_result_t urQueueFlush(ur_queue_handle_t) {
  return UR_RESULT_SUCCESS;
}

static ur_result_t answer_empty(olm_ur_query_t query, ur_queue_handle_t queue) {
  bool empty = true;
  ol_result_t error = OL_SUCCESS;
  for (uint32_t i = 0; i < queue->lane_count && empty && !error; i++)
    if (queue->lanes[i].handle)
      error = olQueryQueue(queue->lanes[i].handle, &empty);
  return error ? olm_ur_fail_with(error) : OLM_UR_ANSWER(query, ur_bool_t, empty);
}

ur_result_t urQueueGetInfo(ur_queue_handle_t queue, ur_queue_info_t name, size_t capacity,
                           void *value, size_t *size) {
  olm_ur_query_t query = {capacity, value, size};
  switch (name) {
  case UR_QUEUE_INFO_CONTEXT:
    return OLM_UR_ANSWER(query, ur_context_handle_t, queue->context);
  case UR_QUEUE_INFO_DEVICE:
    return OLM_UR_ANSWER(query, ur_device_handle_t, queue->device);
  case UR_QUEUE_INFO_FLAGS:
    return OLM_UR_ANSWER(query, ur_queue_flags_t, queue->flags);
  case UR_QUEUE_INFO_REFERENCE_COUNT:
    return OLM_UR_ANSWER(query, uint32_t, queue->object.references);
  case UR_QUEUE_INFO_EMPTY:
    return answer_empty(query, queue);
  default:
    return UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION;
  }
}

/* ---- Lanes; all under the queue's lock ---- */

/* A chain of commands stays on its lane, where it needs no waits. Others take turns. */
static olm_ur_lane_t *choose_lane(const olm_ur_request_t *request) {
  ur_queue_handle_t queue = request->queue;
  for (uint32_t i = 0; i < request->wait_count; i++) {
    ur_event_handle_t wait = request->waits[i];
    if (wait->queue == queue && wait->position == wait->lane->commands)
      return wait->lane;
  }
  return &queue->lanes[queue->next_lane++ % queue->lane_count];
}

static ol_result_t open_lane(ur_queue_handle_t queue, olm_ur_lane_t *lane) {
  ol_queue_handle_t handle = lane->handle;
  ol_result_t error = OL_SUCCESS;
  if (!handle && !(error = olCreateQueue(queue->device->handle, &handle)))
    lane->handle = handle;
  if (!error && queue->barrier && !lane->behind_barrier)
    error = olWaitEvents(handle, &queue->barrier, 1);
  lane->behind_barrier = !error;
  return error;
}

static ol_result_t wait_for_other_lanes(ur_queue_handle_t queue, ol_queue_handle_t waiter) {
  ol_result_t error = OL_SUCCESS;
  for (uint32_t i = 0; i < queue->lane_count && !error; i++) {
    ol_queue_handle_t other = queue->lanes[i].handle;
    ol_event_handle_t reached;
    if (!other || other == waiter || (error = olCreateEvent(other, OL_EVENT_FLAGS_NONE, &reached)))
      continue;
    error = olWaitEvents(waiter, &reached, 1);
    olDestroyEvent(reached);
  }
  return error;
}

/* The other lanes wait for it when they are next used. */
static ol_result_t raise_barrier(ur_queue_handle_t queue, ol_queue_handle_t lane) {
  ol_event_handle_t barrier;
  ol_result_t error = olCreateEvent(lane, OL_EVENT_FLAGS_NONE, &barrier);
  if (error)
    return error;
  if (queue->barrier)
    olDestroyEvent(queue->barrier);
  queue->barrier = barrier;
  for (uint32_t i = 0; i < queue->lane_count; i++)
    queue->lanes[i].behind_barrier = queue->lanes[i].handle == lane;
  return OL_SUCCESS;
}

static ol_result_t join_lane(olm_ur_command_t *command) {
  const olm_ur_request_t *request = &command->request;
  olm_ur_lane_t *lane = choose_lane(request);
  ol_result_t error = open_lane(request->queue, lane);
  command->lane = lane->handle;
  lane->commands++;
  if (command->event) {
    command->event->lane = lane;
    command->event->position = lane->commands;
  }
  for (uint32_t i = 0; i < request->wait_count && !error; i++)
    if (request->waits[i]->lane != lane)
      error = olWaitEvents(command->lane, &request->waits[i]->end, 1);

  /* Without a list of its own, a command that only waits does so for all before it. */
  bool is_barrier = request->type == UR_COMMAND_EVENTS_WAIT_WITH_BARRIER;
  if (!error && request->wait_count == 0 && (is_barrier || request->type == UR_COMMAND_EVENTS_WAIT))
    error = wait_for_other_lanes(request->queue, command->lane);
  if (!error && is_barrier && request->queue->lane_count > 1)
    error = raise_barrier(request->queue, command->lane);
  return error;
}

/* ---- Commands ---- */

static ur_result_t create_event(olm_ur_command_t *command) {
  ur_queue_handle_t queue = command->request.queue;
  ur_event_handle_t event = command->event = olm_ur_object_create(sizeof *event);
  if (!event)
    return UR_RESULT_ERROR_OUT_OF_HOST_MEMORY;
  urQueueRetain(queue);
  event->queue = queue;
  event->type = command->request.type;
  if (!(queue->flags & UR_QUEUE_FLAG_PROFILING_ENABLE) &&
      event->type != UR_COMMAND_TIMESTAMP_RECORDING_EXP)
    return UR_RESULT_SUCCESS;
  event->queued = olm_ur_now();
  ol_result_t error =
      olm_ur_clock_read(&queue->device->clock, queue->device->handle, &event->reading);
  return error || event->reading ? olm_ur_check(error) : UR_RESULT_ERROR_OUT_OF_HOST_MEMORY;
}

ur_result_t olm_ur_begin(olm_ur_command_t *command, olm_ur_request_t request) {
  *command = (olm_ur_command_t){.request = request};
  for (uint32_t i = 0; i < request.wait_count; i++)
    olm_ur_event_acquire(request.waits[i]);
  ur_result_t result = request.event ? create_event(command) : UR_RESULT_SUCCESS;
  if (result)
    return result;
  pthread_mutex_lock(&request.queue->lock);
  ol_result_t error = join_lane(command);
  pthread_mutex_unlock(&request.queue->lock);
  if (!error && command->event && command->event->reading)
    error = olCreateEvent(command->lane, OL_EVENT_FLAGS_ENABLE_PROFILING, &command->event->start);
  return olm_ur_check(error);
}

ur_result_t olm_ur_end(olm_ur_command_t *command, ur_result_t result) {
  ur_event_handle_t event = command->event;
  if (!result && event)
    result = olm_ur_check(olCreateEvent(
        command->lane, event->start ? OL_EVENT_FLAGS_ENABLE_PROFILING : OL_EVENT_FLAGS_NONE,
        &event->end));
  if (!result && command->request.blocking)
    result = olm_ur_check(olSyncQueue(command->lane));
  if (event && result) {
    urEventRelease(event);
  } else if (event) {
    atomic_store_explicit(&event->is_published, true, memory_order_release);
    *command->request.event = event;
  }
  return result;
}

/* ---- Commands without work ---- */

static ur_result_t mark(olm_ur_request_t request) {
  olm_ur_command_t command;
  return olm_ur_end(&command, olm_ur_begin(&command, request));
}

ur_result_t urEnqueueEventsWait(ur_queue_handle_t queue, uint32_t wait_count,
                                const ur_event_handle_t *waits, ur_event_handle_t *event) {
  return mark((olm_ur_request_t){queue, UR_COMMAND_EVENTS_WAIT, wait_count, waits, event, false});
}

ur_result_t urEnqueueEventsWaitWithBarrier(ur_queue_handle_t queue, uint32_t wait_count,
                                           const ur_event_handle_t *waits,
                                           ur_event_handle_t *event) {
  return mark((olm_ur_request_t){queue, UR_COMMAND_EVENTS_WAIT_WITH_BARRIER, wait_count, waits,
                                 event, false});
}

ur_result_t urEnqueueEventsWaitWithBarrierExt(ur_queue_handle_t queue,
                                              const ur_exp_enqueue_ext_properties_t *,
                                              uint32_t wait_count, const ur_event_handle_t *waits,
                                              ur_event_handle_t *event) {
  return urEnqueueEventsWaitWithBarrier(queue, wait_count, waits, event);
}

ur_result_t urEnqueueTimestampRecordingExp(ur_queue_handle_t queue, bool blocking,
                                           uint32_t wait_count, const ur_event_handle_t *waits,
                                           ur_event_handle_t *event) {
  return mark((olm_ur_request_t){queue, UR_COMMAND_TIMESTAMP_RECORDING_EXP, wait_count, waits,
                                 event, blocking});
}

/* Advice is a hint, and olmem takes none. */
ur_result_t urEnqueueUSMAdvise(ur_queue_handle_t queue, const void *, size_t, ur_usm_advice_flags_t,
                               ur_event_handle_t *event) {
  return mark((olm_ur_request_t){queue, UR_COMMAND_USM_ADVISE, 0, NULL, event, false});
}
