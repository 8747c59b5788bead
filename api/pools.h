/* The calls on pools, which checking mode has a part in. */
#ifndef OLM_API_POOLS_H
#define OLM_API_POOLS_H

#include "memory/memory.h"

ol_result_t olm_api_create_pool(olm_device_t *device, const ol_mem_pool_desc_t *description,
                                olm_pool_t **pool);
ol_result_t olm_api_destroy_pool(olm_pool_t *pool);
ol_result_t olm_api_set_limit(olm_pool_t *pool, size_t bytes);
ol_result_t olm_api_trim(olm_pool_t *pool, size_t keep);
ol_result_t olm_api_get_stats(olm_pool_t *pool, ol_mem_stats_t *stats);
ol_result_t olm_api_reset_peaks(olm_pool_t *pool);
ol_result_t olm_api_iterate_blocks(olm_pool_t *pool, ol_mem_block_iterate_cb_t callback,
                                   void *user_data);

#endif
