/* What the caller may ask about a queue. */
#ifndef OLM_QUEUE_QUERY_H
#define OLM_QUEUE_QUERY_H

#include "queue/queue.h"

ol_result_t olm_queue_query(olm_queue_t *queue, bool *idle /* or null */);
ol_result_t olm_queue_get_info(olm_queue_t *queue, ol_queue_info_t property, olm_query_t query);

#endif
