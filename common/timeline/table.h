/* The table of timelines: making and reusing them, and finding one by a queue's id. */
#ifndef OLM_TIMELINE_TABLE_H
#define OLM_TIMELINE_TABLE_H

#include "timeline/fence_set.h"

/* A timeline that no queue has, and whose every fence has passed. */
ol_result_t olm_table_take(olm_device_t *device, olm_timeline_t **taken);
/* It is taken again once its fences have passed. */
void olm_table_give_back(olm_timeline_t *timeline);
/* How many of the device's have been given back and not taken again. */
uint32_t olm_table_count_retired(const olm_device_t *device);

/* Lists it among those whose streams the caller shares. It stays there while it has a queue, or a
 * free depends on it. */
void olm_table_list_shared(olm_timeline_t *timeline);
/* Visits those of one device, each with its lock held. */
void olm_table_visit_shared(const olm_device_t *device,
                            void (*visit)(olm_timeline_t *timeline, void *context), void *context);

/* Visits every timeline: start with null. */
olm_timeline_t *olm_table_next(const olm_timeline_t *timeline);
void olm_table_shut_down(void);

/* Null if the id is 0 or its timeline has been reused. */
olm_timeline_t *olm_queue_id_timeline(uint64_t queue_id);
ol_queue_handle_t olm_queue_id_queue(uint64_t queue_id);

#endif
