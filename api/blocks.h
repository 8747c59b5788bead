/* The calls on blocks that need more than one step of the memory manager. */
#ifndef OLM_API_BLOCKS_H
#define OLM_API_BLOCKS_H

#include "debug/check.h"

#include <olmem/olmem.h>

ol_result_t olm_api_get_info(const void *address, ol_mem_info_t property, olm_query_t query);
ol_result_t olm_api_get_queue(const void *address, ol_queue_handle_t *queue);
ol_result_t olm_api_set_queue(const void *address, ol_queue_handle_t queue /* or null */);
ol_result_t olm_api_record_use(const void *address, ol_queue_handle_t queue);

/* Allocation and free in any mode but 0. A null timeline stands for olMemFree. */
ol_result_t olm_api_alloc(olm_alloc_args_t args, olm_caller_t caller, void **out);
ol_result_t olm_api_free(olm_timeline_t *timeline, void *address, olm_caller_t caller);

#endif
