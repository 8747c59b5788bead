#include "runtime/reset.h"

#include "debug/record.h"
#include "ipc/ipc.h"
#include "kernel/program.h"
#include "memory/memory.h"
#include "queue/event.h"
#include "queue/native.h"
#include "transfer/transfer.h"

void olm_device_end_handles(const olm_device_t *device) {
  olm_borrowed_streams_forget(device);
  olm_queues_end(device);
  olm_events_end(device);
  olm_programs_end(device);
}

/* A lost device runs nothing more, and is what a reset is most wanted for. */
static ol_result_t wait_for(olm_device_t *device) {
  unsigned losses = olm_mode_word.losses;
  ol_result_t error = olm_queues_sync_device(device);
  bool is_lost = error && error->Code == OL_ERRC_BACKEND_FAILURE && olm_mode_word.losses != losses;
  return is_lost ? OL_SUCCESS : error;
}

static ol_result_t wait_with_users(olm_device_t *device) {
  ol_result_t error = wait_for(device);
  for (uint32_t i = 0; i < olm_device_count && !error; i++) {
    if (OLM_LOAD_RELAXED(device->users[i]))
      error = wait_for(olm_devices[i]);
    if (!error)
      OLM_STORE_RELAXED(device->users[i], false);
  }
  return error;
}

static void record_free(const olm_block_info_t *block) {
  olm_record_begin_free();
  olm_record_end_free(NULL, block->base);
}

static void note_free(const olm_block_info_t *block) {
  olm_record_note_free(NULL, block->base);
}

/* The recorder's lock comes before checking mode's, as in a free on another device. */
static ol_result_t end_checked_blocks(const olm_device_t *device, bool is_recording) {
  if (!is_recording)
    return olm_check_end(device, NULL);
  olm_record_begin_free();
  ol_result_t finding = olm_check_end(device, note_free);
  olm_record_end_free(NULL, NULL);
  return finding;
}

ol_result_t olm_device_reset(olm_device_t *device) {
  ol_result_t refusal = wait_with_users(device);
  if (refusal)
    return olm_error(refusal->Code, "nothing was reset: %s", refusal->Details);
  olm_device_end_handles(device);
  OLM_STORE_RELAXED(device->wants_repeat, false);
  olm_ipc_end(device);
  bool is_recording = olm_mode() & OLM_MODE_RECORD;
  bool is_checking = olm_mode() & OLM_MODE_CHECK;
  ol_result_t finding = is_checking ? end_checked_blocks(device, is_recording) : OL_SUCCESS;
  ol_result_t pin_error = olm_transfer_reset(device);
  olm_timelines_end(device);
  ol_result_t error = olm_memory_reset(device, is_recording && !is_checking ? record_free : NULL);
  /* Memory that the driver would not take back still needs its context. */
  if (!error && device->ops->ResetDevice)
    device->ops->ResetDevice(device->handle);
  return error ? error : finding ? finding : pin_error;
}
