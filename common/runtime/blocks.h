/* The calls on blocks and pools that need more than one step of the memory manager. */
#ifndef OLM_RUNTIME_BLOCKS_H
#define OLM_RUNTIME_BLOCKS_H

#include "debug/check.h"

#include <olmem/olmem.h>

ol_result_t olm_block_get_info(const void *address, ol_mem_info_t property, olm_query_t query);
ol_result_t olm_block_get_queue(const void *address, ol_queue_handle_t *queue);
ol_result_t olm_block_get_stats(olm_device_t *device, ol_alloc_type_t type, ol_mem_stats_t *stats);
ol_result_t olm_block_set_queue(const void *address, ol_queue_handle_t queue /* or null */);
ol_result_t olm_block_record_use(const void *address, ol_queue_handle_t queue);
ol_result_t olm_block_set_limit(olm_device_t *device, ol_alloc_type_t type, size_t bytes);
ol_result_t olm_block_trim(olm_device_t *device, ol_alloc_type_t type, size_t keep);

/* Allocation and free in any mode but 0. A null timeline stands for olMemFree. */
ol_result_t olm_block_alloc(olm_ask_t ask, olm_caller_t caller, void **out);
ol_result_t olm_block_free(olm_timeline_t *timeline, void *address, olm_caller_t caller);

#endif
