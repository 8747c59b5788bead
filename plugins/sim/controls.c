/* The table of olmem/sim.h. */
#include "simulator.h"

static bool device_exists(uint32_t device) {
  return sim.machine && device < sim.settings.devices;
}

static bool locate(const void *address, ol_sim_location_t *location) {
  olm_sim_range range;
  if (!sim.machine || !olm_sim_memory_find(sim.machine, address, &range) || !range.storage)
    return false;
  uint64_t offset = (uintptr_t)address - (uintptr_t)range.base;
  *location = (ol_sim_location_t){range.storage, offset, range.size - offset};
  return true;
}

static bool lose_device(uint32_t device) {
  if (!device_exists(device))
    return false;
  olm_sim_device_lose(sim.machine, device);
  return true;
}

static bool create_stream(uint32_t device, void **native) {
  return device_exists(device) && sim_stream_create(device, true, native) == OLM_SIM_OK;
}

static bool destroy_stream(void *native) {
  return sim_stream_destroy(native, true);
}

static bool set_pace(void *native, ol_sim_pace_t pace) {
  static const olm_sim_pace paces[] = {[OL_SIM_PACE_RUNNING] = OLM_SIM_RUNNING,
                                       [OL_SIM_PACE_ON_DEMAND] = OLM_SIM_ON_DEMAND,
                                       [OL_SIM_PACE_STOPPED] = OLM_SIM_STOPPED};
  olm_sim_stream *stream =
      (uint32_t)pace <= OL_SIM_PACE_STOPPED ? sim_stream_find_and_pin(native) : NULL;
  if (!stream)
    return false;
  olm_sim_stream_set_pace(stream, paces[pace]);
  olm_sim_stream_unpin(stream);
  return true;
}

static bool step(void *native) {
  olm_sim_stream *stream = sim_stream_find_and_pin(native);
  if (!stream)
    return false;
  bool has_stepped = olm_sim_stream_step(stream);
  olm_sim_stream_unpin(stream);
  return has_stepped;
}

static bool read_progress_and_unpin(olm_sim_stream *stream, ol_sim_progress_t *progress) {
  if (!stream)
    return false;
  progress->StreamId = olm_sim_stream_id(stream);
  olm_sim_stream_progress(stream, &progress->Enqueued, &progress->Finished);
  olm_sim_stream_unpin(stream);
  return true;
}

static bool get_progress(void *native, ol_sim_progress_t *progress) {
  return read_progress_and_unpin(sim_stream_find_and_pin(native), progress);
}

static bool get_progress_by_id(uint64_t id, ol_sim_progress_t *progress) {
  return sim.machine &&
         read_progress_and_unpin(olm_sim_stream_pin_by_id(sim.machine, id), progress);
}

static bool write_bytes(void *native, void *address, uint8_t value, size_t size) {
  olm_sim_stream *stream = sim_stream_find_and_pin(native);
  if (!stream)
    return false;
  olm_sim_fill fill = {
      .dst = address, .width = size, .height = 1, .pattern_size = 1, .pattern = {value}};
  sim_note_work();
  bool is_taken = olm_sim_stream_fill(stream, &fill) == OLM_SIM_OK;
  olm_sim_stream_unpin(stream);
  return is_taken;
}

const ol_sim_t *olSimGetControls(void) {
  static const ol_sim_t controls = {.Size = sizeof controls,
                                    .GetCounts = sim_get_counts,
                                    .CountCalls = sim_count_calls,
                                    .Locate = locate,
                                    .Fail = sim_fail,
                                    .LoseDevice = lose_device,
                                    .CreateStream = create_stream,
                                    .DestroyStream = destroy_stream,
                                    .LastStream = sim_stream_last_created,
                                    .SetPace = set_pace,
                                    .Step = step,
                                    .GetProgress = get_progress,
                                    .Write = write_bytes,
                                    .BeginCapture = sim_capture_begin,
                                    .EndCapture = sim_capture_end,
                                    .KeepCapture = sim_capture_keep,
                                    .JoinCapture = sim_capture_join,
                                    .LaunchGraph = sim_graph_launch,
                                    .DestroyGraph = sim_graph_destroy,
                                    .GetProgressById = get_progress_by_id};
  return &controls;
}
