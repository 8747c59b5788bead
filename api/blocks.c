#include "blocks.h"

#include "base/error.h"
#include "debug/record.h"
#include "queue/work.h"

/* Constant, because clients ask about foreign pointers as a matter of course. */
static const ol_error_struct_t not_found = {OL_ERRC_NOT_FOUND,
                                            "the address is not inside a live block"};

ol_result_t olm_api_get_info(const void *address, ol_mem_info_t property, olm_query_t query) {
  olm_block_info_t block;
  if (!olm_find_callers_block(address, &block))
    return &not_found;
  switch (property) {
  case OL_MEM_INFO_DEVICE:
    return OLM_ANSWER(query, ol_device_handle_t, block.device);
  case OL_MEM_INFO_BASE:
    return OLM_ANSWER(query, void *, block.base);
  case OL_MEM_INFO_SIZE:
    return OLM_ANSWER(query, size_t, block.size);
  case OL_MEM_INFO_TYPE:
    return OLM_ANSWER(query, ol_alloc_type_t, block.type);
  default:
    return olm_query_unknown("memory", property);
  }
}

ol_result_t olm_api_get_queue(const void *address, ol_queue_handle_t *queue) {
  olm_block_info_t block;
  if (!olm_find_callers_block(address, &block))
    return &not_found;
  *queue = block.queue;
  return OL_SUCCESS;
}

/* To the manager, guards and freed blocks are live. */
static bool is_hidden(const void *address) {
  olm_block_info_t block;
  return olm_mode() & OLM_MODE_CHECK && !olm_check_find(address, &block);
}

ol_result_t olm_api_set_queue(const void *address, ol_queue_handle_t queue) {
  return is_hidden(address) ? &not_found
                            : olm_memory_set_queue(address, queue ? queue->timeline : NULL);
}

ol_result_t olm_api_record_use(const void *address, ol_queue_handle_t queue) {
  return is_hidden(address) ? &not_found : olm_memory_record_use(address, queue->timeline);
}

ol_result_t olm_api_alloc(olm_alloc_args_t args, olm_caller_t caller, void **out) {
  unsigned mode = olm_mode();
  ol_result_t error = mode & OLM_MODE_LOSS ? olm_pool_check_device(args.pool) : OL_SUCCESS;
  if (error)
    return error;
  if (mode & OLM_MODE_CHECK) {
    olm_site_t site;
    olm_site_describe(caller, &site);
    error = olm_check_alloc(&args, &site, out);
  } else {
    error = olm_memory_alloc_any(&args, out);
  }
  if (!error && mode & OLM_MODE_RECORD)
    olm_record_alloc(&args, *out);
  return error;
}

/* If the device is lost or capturing, the plain free is still safe, and must still happen. */
static void wait_for_device_of(const void *address) {
  olm_block_info_t block;
  if (olm_find_callers_block(address, &block) && block.base == address)
    (void)olm_queues_sync_device(block.device);
}

ol_result_t olm_api_free(olm_timeline_t *timeline, void *address, olm_caller_t caller) {
  unsigned mode = olm_mode();
  olm_site_t site;
  if (mode & OLM_MODE_CHECK)
    olm_site_describe(caller, &site);
  if (mode & OLM_MODE_FREE_WAITS && !timeline)
    wait_for_device_of(address);
  if (mode & OLM_MODE_RECORD)
    olm_record_begin_free();
  bool freed;
  ol_result_t error;
  if (mode & OLM_MODE_CHECK) {
    error = olm_check_free(timeline, address, &site, &freed);
  } else {
    error = timeline ? olm_memory_free_async(timeline, address) : olm_memory_free(address);
    freed = !error;
  }
  if (mode & OLM_MODE_RECORD)
    olm_record_end_free(timeline, freed ? address : NULL);
  return error;
}
