/* Queues: immediate command lists.
 *
 * Lock order: the list of all queues, one queue, the event store. */
#ifndef OLM_ZE_QUEUE_H
#define OLM_ZE_QUEUE_H

#include "command.h"

typedef struct olm_ze_queue olm_ze_queue_t;

ol_plugin_status_t olm_ze_queue_create(olm_ze_device_t *device, olm_ze_queue_t **queue);
/* A list has one queue, and so one lock, however often it is wrapped. */
ol_plugin_status_t olm_ze_queue_wrap(olm_ze_device_t *device, ze_command_list_handle_t list,
                                     olm_ze_queue_t **queue);
ol_plugin_status_t olm_ze_queue_destroy(olm_ze_queue_t *queue);
/* From now on the caller may append to the list. */
ze_command_list_handle_t olm_ze_queue_expose(olm_ze_queue_t *queue);

/* Enqueues the commands with nothing between them. Their events get signalled even on failure. */
ol_plugin_status_t olm_ze_queue_submit(olm_ze_queue_t *queue, const olm_ze_command_t *commands,
                                       size_t count);
/* Submits a mark, and gives a reference to its event. */
ol_plugin_status_t olm_ze_queue_mark(olm_ze_queue_t *queue, bool timed, olm_ze_event_t **event);

ol_plugin_status_t olm_ze_queue_sync(olm_ze_queue_t *queue);
ol_plugin_status_t olm_ze_queue_query(olm_ze_queue_t *queue, bool *idle);

/* Runs one command to its end on a spare queue. */
ol_plugin_status_t olm_ze_queue_run_alone(olm_ze_device_t *device, const olm_ze_command_t *command);
void olm_ze_queues_destroy_spares(void);

#endif
