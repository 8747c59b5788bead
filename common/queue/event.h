/* The caller's events. Whenever one is seen to be complete, its queue's timeline learns of it. */
#ifndef OLM_QUEUE_EVENT_H
#define OLM_QUEUE_EVENT_H

#include "queue/work.h"

typedef struct ol_event_impl_t olm_event_t;

ol_result_t olm_event_create(olm_queue_t *queue, ol_event_flags_t flags, olm_event_t **out);
/* Always succeeds. */
ol_result_t olm_event_release(olm_event_t *event);

ol_result_t olm_event_sync(olm_event_t *event);
ol_result_t olm_event_get_info(olm_event_t *event, ol_event_info_t property, olm_query_t query);
ol_result_t olm_event_get_elapsed(const olm_event_t *start, const olm_event_t *end,
                                  float *milliseconds);

/* Those of the queue that the caller still has. False too if that cannot be told. */
bool olm_events_are_complete(olm_queue_t *queue);

/* Delays the queue's later work until events of any device are complete. */
ol_result_t olm_events_delay_queue(olm_queue_t *queue, olm_event_t *const *events, size_t count);

/* Destroys the device's events. It follows olm_queues_end. */
void olm_events_end(const olm_device_t *device);

#endif
