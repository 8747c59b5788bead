/* Waiting for a queue, and running host code in its order. */
#ifndef OLM_QUEUE_WORK_H
#define OLM_QUEUE_WORK_H

#include "queue/queue.h"

ol_result_t olm_queue_sync(olm_queue_t *queue);
ol_result_t olm_queue_query(olm_queue_t *queue, bool *idle /* or null */);
ol_result_t olm_queue_get_info(olm_queue_t *queue, ol_queue_info_t property, olm_query_t query);
ol_result_t olm_queues_sync_device(olm_device_t *device);

/* Has one of the library's threads call `run` after the earlier work and before the later. Its
 * error comes out of the next sync. `run` is skipped if the device is lost, but `finish`, which may
 * be null, is called either way, before the queue goes on. Neither is called if this call fails. */
ol_result_t olm_queue_run_task(olm_queue_t *queue, ol_result_t (*run)(void *),
                               void (*finish)(void *), void *argument);
ol_result_t olm_queue_run_function(olm_queue_t *queue, ol_host_function_cb_t function,
                                   void *user_data);

/* Whether a host task may be unfinished. On a thread-run queue all work counts as one. */
bool olm_queue_has_tasks(const olm_queue_t *queue);

#endif
