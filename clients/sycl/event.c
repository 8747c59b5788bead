/* Events, once queue.c has made them. */
#include "queue.h"

#include <stdlib.h>

ur_result_t urEventRetain(ur_event_handle_t event) {
  return olm_ur_retain(&olm_ur_event_acquire(event)->object);
}

ur_result_t urEventRelease(ur_event_handle_t event) {
  if (!olm_ur_release(&olm_ur_event_acquire(event)->object))
    return UR_RESULT_SUCCESS;
  if (event->end)
    olDestroyEvent(event->end);
  if (event->start)
    olDestroyEvent(event->start);
  olm_ur_reading_release(event->reading);
  urQueueRelease(event->queue);
  free(event);
  return UR_RESULT_SUCCESS;
}

ur_result_t urEventWait(uint32_t count, const ur_event_handle_t *events) {
  ol_result_t first = OL_SUCCESS;
  for (uint32_t i = 0; i < count; i++) {
    ol_result_t error = olSyncEvent(olm_ur_event_acquire(events[i])->end);
    first = first ? first : error;
  }
  return olm_ur_check(first);
}

static ur_result_t answer_status(olm_ur_query_t query, ur_event_handle_t event) {
  bool done = false;
  ol_result_t error = olGetEventInfo(event->end, OL_EVENT_INFO_IS_COMPLETE, sizeof done, &done);
  return error ? olm_ur_fail_with(error)
               : OLM_UR_ANSWER(query, ur_event_status_t,
                               done ? UR_EVENT_STATUS_COMPLETE : UR_EVENT_STATUS_SUBMITTED);
}

ur_result_t urEventGetInfo(ur_event_handle_t event, ur_event_info_t name, size_t capacity,
                           void *value, size_t *size) {
  olm_ur_query_t query = {capacity, value, size};
  olm_ur_event_acquire(event);
  switch (name) {
  case UR_EVENT_INFO_COMMAND_QUEUE:
    return OLM_UR_ANSWER(query, ur_queue_handle_t, event->queue);
  case UR_EVENT_INFO_CONTEXT:
    return OLM_UR_ANSWER(query, ur_context_handle_t, event->queue->context);
  case UR_EVENT_INFO_COMMAND_TYPE:
    return OLM_UR_ANSWER(query, ur_command_t, event->type);
  case UR_EVENT_INFO_COMMAND_EXECUTION_STATUS:
    return answer_status(query, event);
  case UR_EVENT_INFO_REFERENCE_COUNT:
    return OLM_UR_ANSWER(query, uint32_t, event->object.references);
  default:
    return UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION;
  }
}

ur_result_t urEventGetProfilingInfo(ur_event_handle_t event, ur_profiling_info_t name,
                                    size_t capacity, void *value, size_t *size) {
  olm_ur_query_t query = {capacity, value, size};
  olm_ur_event_acquire(event);
  if (!event->start)
    return UR_RESULT_ERROR_PROFILING_INFO_NOT_AVAILABLE;
  if (name == UR_PROFILING_INFO_COMMAND_QUEUED || name == UR_PROFILING_INFO_COMMAND_SUBMIT)
    return OLM_UR_ANSWER(query, uint64_t, event->queued);
  uint64_t time = event->reading->time;
  ol_result_t error = olSyncEvent(event->end);
  if (!error)
    error = olm_ur_add_elapsed(event->reading->event, event->start, &time);
  if (time < event->queued)
    time = event->queued;
  /* From the start, so that a duration is exact however long the command was queued. */
  if (!error && name != UR_PROFILING_INFO_COMMAND_START &&
      event->type != UR_COMMAND_TIMESTAMP_RECORDING_EXP)
    error = olm_ur_add_elapsed(event->start, event->end, &time);
  return error ? olm_ur_fail_with(error) : OLM_UR_ANSWER(query, uint64_t, time);
}
