/* Allocation in a queue's order. */
#include "queue.h"

ur_result_t urEnqueueUSMDeviceAllocExp(ur_queue_handle_t queue, ur_usm_pool_handle_t, size_t size,
                                       const ur_exp_async_usm_alloc_properties_t *,
                                       uint32_t wait_count, const ur_event_handle_t *waits,
                                       void **address, ur_event_handle_t *event) {
  olm_ur_command_t command;
  ur_result_t result =
      olm_ur_begin(&command, (olm_ur_request_t){queue, UR_COMMAND_ENQUEUE_USM_DEVICE_ALLOC_EXP,
                                                wait_count, waits, event, false});
  if (!result)
    result = olm_ur_check(olMemAllocAsync(command.lane, OL_ALLOC_TYPE_DEVICE, size, 0, address));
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
