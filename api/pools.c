#include "pools.h"

#include "base/arithmetic.h"
#include "checks.h"
#include "debug/check.h"

#include <string.h>

static bool is_checking(void) {
  return olm_mode() & OLM_MODE_CHECK;
}

ol_result_t olm_api_create_pool(olm_device_t *device, const ol_mem_pool_desc_t *description,
                                olm_pool_t **pool) {
  if (description->Size < sizeof *description)
    return olm_error(OL_ERRC_INVALID_SIZE, "set Description->Size to the size of the struct first");
  for (size_t i = sizeof *description; i < description->Size; i++)
    if (((const char *)description)[i])
      return olm_error(OL_ERRC_UNSUPPORTED, "the description sets fields of a later release");
  ol_result_t error = IF_KNOWN(description->Type, olm_pool_create(device, description, pool));
  return error ? error : olm_api_reset_peaks(*pool);
}

/* For a call that wants the pool's freed memory back. */
static ol_result_t prepare(olm_pool_t *pool) {
  if (is_checking())
    olm_check_give_way(pool);
  return olm_pool_check_open(pool);
}

ol_result_t olm_api_destroy_pool(olm_pool_t *pool) {
  ol_result_t error = prepare(pool);
  return error ? error : olm_pool_destroy(pool);
}

ol_result_t olm_api_set_limit(olm_pool_t *pool, size_t bytes) {
  ol_result_t error = prepare(pool);
  if (!error)
    olm_pool_set_limit(pool, bytes);
  return error;
}

ol_result_t olm_api_trim(olm_pool_t *pool, size_t keep) {
  ol_result_t error = prepare(pool);
  return error ? error : olm_pool_trim(pool, keep);
}

ol_result_t olm_api_get_stats(olm_pool_t *pool, ol_mem_stats_t *stats) {
  if (stats->Size < sizeof stats->Size)
    return olm_error(OL_ERRC_INVALID_SIZE, "set Stats->Size to the size of the struct first");
  ol_result_t error = olm_pool_check_open(pool);
  if (error)
    return error;
  ol_mem_stats_t all = {0};
  olm_pool_get_stats(pool, &all);
  if (is_checking())
    olm_check_count_live(pool, &all);
  all.Size = stats->Size;
  memcpy(stats, &all, olm_min(all.Size, sizeof all));
  return OL_SUCCESS;
}

ol_result_t olm_api_reset_peaks(olm_pool_t *pool) {
  ol_result_t error = olm_pool_check_open(pool);
  if (error)
    return error;
  olm_pool_reset_peaks(pool);
  if (is_checking())
    olm_check_reset_peak(pool);
  return OL_SUCCESS;
}

typedef struct iteration {
  ol_mem_block_iterate_cb_t callback;
  void *user_data;
} iteration_t;

static bool report_block(const olm_block_info_t *found, void *context) {
  const iteration_t *iteration = context;
  olm_block_info_t info = *found;
  if (is_checking() && !olm_check_unwrap(&info))
    return true;
  ol_mem_block_t block = {sizeof block, info.base, info.size, info.queue};
  return iteration->callback(&block, iteration->user_data);
}

ol_result_t olm_api_iterate_blocks(olm_pool_t *pool, ol_mem_block_iterate_cb_t callback,
                                   void *user_data) {
  ol_result_t error = olm_pool_check_open(pool);
  if (!error)
    olm_pool_iterate(pool, report_block, &(iteration_t){callback, user_data});
  return error;
}
