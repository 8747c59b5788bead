/* Memory pools, and allocation in a queue's order. DPC++ has both for device memory only. */
#include "queue.h"

#include <stdlib.h>

/* DPC++ gives the pool's maximum size and its threshold in two fields that are meant for others. */
ur_result_t urUSMPoolCreateExp(ur_context_handle_t, ur_device_handle_t device,
                               ur_usm_pool_desc_t *description, ur_usm_pool_handle_t *made) {
  const ur_usm_pool_limits_desc_t *limits = description->pNext;
  ur_usm_pool_handle_t pool = olm_ur_object_create(sizeof *pool);
  if (!pool)
    return UR_RESULT_ERROR_OUT_OF_HOST_MEMORY;
  pool->zeroes = description->flags & UR_USM_POOL_FLAG_ZERO_INITIALIZE_BLOCK;
  pool->threshold = limits ? limits->minDriverAllocSize : 0;
  ol_mem_pool_desc_t wanted = {.Size = sizeof wanted,
                               .Type = OL_ALLOC_TYPE_DEVICE,
                               .Limit = limits ? limits->maxPoolableSize : 0};
  ol_result_t error = olCreateMemPool(device->handle, &wanted, &pool->handle);
  if (error)
    free(pool);
  else
    *made = pool;
  return olm_ur_check(error);
}

ur_result_t urUSMPoolDestroyExp(ur_context_handle_t, ur_device_handle_t,
                                ur_usm_pool_handle_t pool) {
  ol_result_t error = olDestroyMemPool(pool->handle);
  if (!error)
    free(pool);
  return olm_ur_check(error);
}

ur_result_t urUSMPoolGetDefaultDevicePoolExp(ur_context_handle_t, ur_device_handle_t device,
                                             ur_usm_pool_handle_t *pool) {
  *pool = &device->default_pool;
  return UR_RESULT_SUCCESS;
}

ur_result_t urUSMPoolGetInfoExp(ur_usm_pool_handle_t pool, ur_usm_pool_info_t name, void *value,
                                size_t *size) {
  olm_ur_query_t query = {sizeof(size_t), value, size};
  ol_mem_stats_t stats = {.Size = sizeof stats};
  ol_result_t error = olMemPoolGetStats(pool->handle, &stats);
  if (error)
    return olm_ur_fail_with(error);
  switch (name) {
  case UR_USM_POOL_INFO_RELEASE_THRESHOLD_EXP:
    return OLM_UR_ANSWER(query, size_t, pool->threshold);
  case UR_USM_POOL_INFO_RESERVED_CURRENT_EXP:
    return OLM_UR_ANSWER(query, size_t, stats.ReservedBytes);
  case UR_USM_POOL_INFO_USED_CURRENT_EXP:
    return OLM_UR_ANSWER(query, size_t, stats.LiveBytes);
  default:
    return UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION;
  }
}

ur_result_t urUSMPoolSetInfoExp(ur_usm_pool_handle_t pool, ur_usm_pool_info_t name, void *value,
                                size_t size) {
  if (name != UR_USM_POOL_INFO_RELEASE_THRESHOLD_EXP || size != sizeof(size_t))
    return UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION;
  pool->threshold = *(const size_t *)value;
  return UR_RESULT_SUCCESS;
}

/* ---- In a queue's order ---- */

static ol_result_t allocate(ur_usm_pool_handle_t pool, ol_queue_handle_t lane, size_t size,
                            void **address) {
  ol_result_t error = olMemPoolAlloc(pool->handle, lane, size, 0, address);
  if (!error && pool->zeroes && (error = olMemFill(lane, *address, 1, "", size)))
    olMemFreeAsync(lane, *address);
  return error;
}

ur_result_t urEnqueueUSMDeviceAllocExp(ur_queue_handle_t queue, ur_usm_pool_handle_t pool,
                                       size_t size, const ur_exp_async_usm_alloc_properties_t *,
                                       uint32_t wait_count, const ur_event_handle_t *waits,
                                       void **address, ur_event_handle_t *event) {
  olm_ur_command_t command;
  void *block = NULL;
  ur_result_t result =
      olm_ur_begin(&command, (olm_ur_request_t){queue, UR_COMMAND_ENQUEUE_USM_DEVICE_ALLOC_EXP,
                                                wait_count, waits, event, false});
  if (!result && size > 0)
    result = olm_ur_check(
        allocate(pool ? pool : &queue->device->default_pool, command.lane, size, &block));
  if (!result)
    *address = block;
  return olm_ur_end(&command, result);
}

ur_result_t urEnqueueUSMFreeExp(ur_queue_handle_t queue, ur_usm_pool_handle_t, void *address,
                                uint32_t wait_count, const ur_event_handle_t *waits,
                                ur_event_handle_t *event) {
  olm_ur_command_t command;
  ur_result_t result =
      olm_ur_begin(&command, (olm_ur_request_t){queue, UR_COMMAND_ENQUEUE_USM_FREE_EXP, wait_count,
                                                waits, event, false});
  if (!result && address)
    result = olm_ur_check(olMemFreeAsync(command.lane, address));
  return olm_ur_end(&command, result);
}
