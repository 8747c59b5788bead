/* Queues over streams that the caller knows. */
#ifndef OLM_QUEUE_NATIVE_H
#define OLM_QUEUE_NATIVE_H

#include "queue/queue.h"

ol_result_t olm_queue_wrap(olm_device_t *device, void *native, olm_queue_t **queue);
ol_result_t olm_queue_borrow(olm_device_t *device, void *native, olm_queue_t **queue);
ol_result_t olm_queue_get_native(olm_queue_t *queue, void **native);
/* olm_queue_destroy, after which borrowing the stream gives a new queue. */
ol_result_t olm_queue_forget_and_destroy(olm_queue_t *queue);
/* Leaves the device's borrowed queues to olm_queues_end. */
void olm_borrowed_streams_forget(const olm_device_t *device);
void olm_borrowed_streams_shut_down(void);

ol_result_t olm_queues_announce_captures(olm_device_t *device, olm_queue_t *queue /* or null */);

#endif
