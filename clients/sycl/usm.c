/* Unified shared memory: allocation, pointer queries and transfers. */
#include "queue.h"

/* ---- Allocation ---- */

/* Pools of this older kind cannot be created, so none is ever passed. */
static ur_result_t allocate(ur_device_handle_t device, ol_alloc_type_t type,
                            const ur_usm_desc_t *description, size_t size, void **address) {
  size_t alignment = description ? description->align : 0;
  return olm_ur_check(alignment ? olMemAllocAligned(device->handle, type, size, alignment, address)
                                : olMemAlloc(device->handle, type, size, address));
}

/* What is pinned for one device is pinned for its platform. */
ur_result_t urUSMHostAlloc(ur_context_handle_t context, const ur_usm_desc_t *description,
                           ur_usm_pool_handle_t, size_t size, void **address) {
  return allocate(context->devices[0], OL_ALLOC_TYPE_HOST, description, size, address);
}

ur_result_t urUSMDeviceAlloc(ur_context_handle_t, ur_device_handle_t device,
                             const ur_usm_desc_t *description, ur_usm_pool_handle_t, size_t size,
                             void **address) {
  return allocate(device, OL_ALLOC_TYPE_DEVICE, description, size, address);
}

ur_result_t urUSMSharedAlloc(ur_context_handle_t, ur_device_handle_t device,
                             const ur_usm_desc_t *description, ur_usm_pool_handle_t, size_t size,
                             void **address) {
  return allocate(device, OL_ALLOC_TYPE_MANAGED, description, size, address);
}

ur_result_t urUSMFree(ur_context_handle_t, void *address) {
  return olm_ur_check(olMemFree(address));
}

ur_result_t urUSMImportExp(ur_context_handle_t context, void *address, size_t size) {
  void *pinned;
  return olm_ur_check(olMemRegister(context->devices[0]->handle, address, size,
                                    OL_MEMORY_REGISTER_FLAG_LOCK_MEMORY, &pinned));
}

ur_result_t urUSMReleaseExp(ur_context_handle_t context, void *address) {
  return olm_ur_check(
      olMemUnregister(context->devices[0]->handle, address, OL_MEMORY_REGISTER_FLAG_UNLOCK_MEMORY));
}

/* ---- Pointer queries ---- */

/* Null unless the address is in a block of one of the context's devices. */
static ur_device_handle_t find_block(ur_context_handle_t context, const void *address,
                                     ol_alloc_type_t *type) {
  ol_device_handle_t owner = NULL;
  if (olGetMemInfo(address, OL_MEM_INFO_DEVICE, sizeof(void *), &owner) ||
      olGetMemInfo(address, OL_MEM_INFO_TYPE, sizeof *type, type))
    return NULL;
  for (uint32_t i = 0; i < context->device_count; i++)
    if (context->devices[i]->handle == owner)
      return context->devices[i];
  return NULL;
}

static ur_result_t answer_word(olm_ur_query_t query, const void *address, ol_mem_info_t name) {
  uintptr_t word = 0;
  ol_result_t error = olGetMemInfo(address, name, sizeof word, &word);
  return error ? olm_ur_fail_with(error) : OLM_UR_ANSWER(query, uintptr_t, word);
}

ur_result_t urUSMGetMemAllocInfo(ur_context_handle_t context, const void *address,
                                 ur_usm_alloc_info_t name, size_t capacity, void *value,
                                 size_t *size) {
  static const ur_usm_type_t kinds[] = {[OL_ALLOC_TYPE_HOST] = UR_USM_TYPE_HOST,
                                        [OL_ALLOC_TYPE_DEVICE] = UR_USM_TYPE_DEVICE,
                                        [OL_ALLOC_TYPE_MANAGED] = UR_USM_TYPE_SHARED};
  olm_ur_query_t query = {capacity, value, size};
  ol_alloc_type_t type = OL_ALLOC_TYPE_HOST;
  ur_device_handle_t device = find_block(context, address, &type);
  if (name == UR_USM_ALLOC_INFO_TYPE)
    return OLM_UR_ANSWER(query, ur_usm_type_t, device ? kinds[type] : UR_USM_TYPE_UNKNOWN);
  if (!device)
    return UR_RESULT_ERROR_INVALID_MEM_OBJECT;
  switch (name) {
  case UR_USM_ALLOC_INFO_DEVICE:
    return OLM_UR_ANSWER(query, ur_device_handle_t, device);
  case UR_USM_ALLOC_INFO_BASE_PTR:
    return answer_word(query, address, OL_MEM_INFO_BASE);
  case UR_USM_ALLOC_INFO_SIZE:
    return answer_word(query, address, OL_MEM_INFO_SIZE);
  default:
    return UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION;
  }
}

/* ---- Transfers ---- */

ur_result_t urEnqueueUSMMemcpy2D(ur_queue_handle_t queue, bool blocking, void *to, size_t to_pitch,
                                 const void *from, size_t from_pitch, size_t width, size_t height,
                                 uint32_t wait_count, const ur_event_handle_t *waits,
                                 ur_event_handle_t *event) {
  olm_ur_command_t command;
  ur_command_t type = height == 1 ? UR_COMMAND_USM_MEMCPY : UR_COMMAND_USM_MEMCPY_2D;
  ur_result_t result =
      olm_ur_begin(&command, (olm_ur_request_t){queue, type, wait_count, waits, event, blocking});
  if (!result && width > 0 && height > 0)
    result = olm_ur_check(olMemcpy2D(command.lane, to, to_pitch, olm_ur_host, from, from_pitch,
                                     olm_ur_host, width, height));
  return olm_ur_end(&command, result);
}

ur_result_t urEnqueueUSMMemcpy(ur_queue_handle_t queue, bool blocking, void *to, const void *from,
                               size_t size, uint32_t wait_count, const ur_event_handle_t *waits,
                               ur_event_handle_t *event) {
  return urEnqueueUSMMemcpy2D(queue, blocking, to, size, from, size, size, 1, wait_count, waits,
                              event);
}

ur_result_t urUSMContextMemcpyExp(ur_context_handle_t, void *to, const void *from, size_t size) {
  return olm_ur_check(olMemcpy(NULL, to, olm_ur_host, from, olm_ur_host, size));
}

static ur_result_t fill(olm_ur_request_t request, void *address, size_t pitch, size_t pattern_size,
                        const void *pattern, size_t width, size_t height) {
  olm_ur_command_t command;
  ur_result_t result = olm_ur_begin(&command, request);
  if (!result && width > 0 && height > 0)
    result = olm_ur_check(
        olMemFill2D(command.lane, address, pitch, pattern_size, pattern, width, height));
  return olm_ur_end(&command, result);
}

ur_result_t urEnqueueUSMFill(ur_queue_handle_t queue, void *address, size_t pattern_size,
                             const void *pattern, size_t size, uint32_t wait_count,
                             const ur_event_handle_t *waits, ur_event_handle_t *event) {
  return fill((olm_ur_request_t){queue, UR_COMMAND_USM_FILL, wait_count, waits, event, false},
              address, size, pattern_size, pattern, size, 1);
}

/* The header says that the pitch and the width are bytes, but DPC++ counts them in patterns. */
ur_result_t urEnqueueUSMFill2D(ur_queue_handle_t queue, void *address, size_t pitch,
                               size_t pattern_size, const void *pattern, size_t width,
                               size_t height, uint32_t wait_count, const ur_event_handle_t *waits,
                               ur_event_handle_t *event) {
  if (__builtin_mul_overflow(pitch, pattern_size, &pitch) ||
      __builtin_mul_overflow(width, pattern_size, &width))
    return UR_RESULT_ERROR_INVALID_SIZE;
  return fill((olm_ur_request_t){queue, UR_COMMAND_USM_FILL_2D, wait_count, waits, event, false},
              address, pitch, pattern_size, pattern, width, height);
}

ur_result_t urEnqueueUSMPrefetch(ur_queue_handle_t queue, const void *address, size_t size,
                                 ur_usm_migration_flags_t, uint32_t wait_count,
                                 const ur_event_handle_t *waits, ur_event_handle_t *event) {
  olm_ur_command_t command;
  ur_result_t result = olm_ur_begin(&command, (olm_ur_request_t){queue, UR_COMMAND_USM_PREFETCH,
                                                                 wait_count, waits, event, false});
  if (!result && size > 0)
    result = olm_ur_check(
        olMemPrefetch(command.lane, 1, &address, &size, OL_MEM_MIGRATION_FLAG_HOST_TO_DEVICE));
  return olm_ur_end(&command, result);
}
