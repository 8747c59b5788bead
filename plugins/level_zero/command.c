#include "command.h"

#include "memory.h"

static ze_result_t append_barrier(ze_command_list_handle_t list, ze_event_handle_t signal) {
  return olm_ze.zeCommandListAppendBarrier(list, signal, 0, NULL);
}

/* Region copies count in 32 bits. And Intel's driver leaves the pitch out when it works out how
 * much pageable memory to pin for one, so gaps between rows need memory that it allocated. */
static bool suits_region(const ol_plugin_copy_t *copy, const void *address, size_t pitch) {
  return pitch <= UINT32_MAX / copy->Height &&
         (pitch == copy->Width || olm_ze_memory_type(address) != ZE_MEMORY_TYPE_UNKNOWN);
}

static ze_result_t append_region(ze_command_list_handle_t list, const ol_plugin_copy_t *copy) {
  uint32_t height = (uint32_t)copy->Height;
  uint32_t dst_pitch = (uint32_t)copy->DstPitch;
  uint32_t src_pitch = (uint32_t)copy->SrcPitch;
  ze_copy_region_t region = {.width = (uint32_t)copy->Width, .height = height, .depth = 1};
  return olm_ze.zeCommandListAppendMemoryCopyRegion(list, copy->Dst, &region, dst_pitch,
                                                    dst_pitch * height, copy->Src, &region,
                                                    src_pitch, src_pitch * height, NULL, 0, NULL);
}

static ze_result_t append_copy(ze_command_list_handle_t list, ol_plugin_copy_t copy) {
  if (copy.DstPitch == copy.Width && copy.SrcPitch == copy.Width) {
    copy.Width *= copy.Height;
    copy.Height = 1;
  }
  if (copy.Height > 1 && suits_region(&copy, copy.Dst, copy.DstPitch) &&
      suits_region(&copy, copy.Src, copy.SrcPitch))
    return append_region(list, &copy);
  ze_result_t result = ZE_RESULT_SUCCESS;
  for (size_t row = 0; !result && row < copy.Height; row++)
    result = olm_ze.zeCommandListAppendMemoryCopy(list, (char *)copy.Dst + row * copy.DstPitch,
                                                  (const char *)copy.Src + row * copy.SrcPitch,
                                                  copy.Width, NULL, 0, NULL);
  return result;
}

static ze_result_t append_fill(ze_command_list_handle_t list, ol_plugin_fill_t fill) {
  if (fill.Pitch == fill.Width) {
    fill.Width *= fill.Height;
    fill.Height = 1;
  }
  ze_result_t result = ZE_RESULT_SUCCESS;
  for (size_t row = 0; !result && row < fill.Height; row++)
    result = olm_ze.zeCommandListAppendMemoryFill(list, (char *)fill.Dst + row * fill.Pitch,
                                                  fill.Pattern, fill.PatternSize, fill.Width, NULL,
                                                  0, NULL);
  return result;
}

static ze_result_t append_work(ze_command_list_handle_t list, const olm_ze_command_t *command) {
  switch (command->kind) {
  case OLM_ZE_COPY:
    return append_copy(list, command->copy);
  case OLM_ZE_FILL:
    return append_fill(list, command->fill);
  case OLM_ZE_PREFETCH:
    return olm_ze.zeCommandListAppendMemoryPrefetch(list, command->prefetch.address,
                                                    command->prefetch.size);
  case OLM_ZE_LAUNCH:
    return olm_ze_launch_append(command->launch, list);
  default:
    /* The global timer has more bits than an event's own, which wraps within minutes. */
    return olm_ze.zeCommandListAppendWriteGlobalTimestamp(list, command->signal->timestamp, NULL, 0,
                                                          NULL);
  }
}

ze_result_t olm_ze_command_append(const olm_ze_command_t *command, ze_command_list_handle_t list,
                                  olm_ze_ordering_t ordering) {
  bool signals = command->kind >= OLM_ZE_MARK;
  ze_event_handle_t signal = signals ? command->signal->handle : NULL;
  if (command->awaited)
    return olm_ze.zeCommandListAppendBarrier(list, signal, 1, &command->awaited->handle);
  if (command->kind == OLM_ZE_MARK)
    return append_barrier(list, signal);

  ze_result_t result = ZE_RESULT_SUCCESS;
  if (ordering != OLM_ZE_ORDERED_BY_DRIVER)
    result = append_barrier(list, NULL);
  if (!result)
    result = append_work(list, command);
  if (!result && (signals || ordering == OLM_ZE_BARRIER_AROUND))
    result = append_barrier(list, signal);
  return result;
}

const char *olm_ze_command_name(const olm_ze_command_t *command) {
  switch (command->kind) {
  case OLM_ZE_COPY:
    return "zeCommandListAppendMemoryCopy";
  case OLM_ZE_FILL:
    return "zeCommandListAppendMemoryFill";
  case OLM_ZE_PREFETCH:
    return "zeCommandListAppendMemoryPrefetch";
  case OLM_ZE_LAUNCH:
    return "zeCommandListAppendLaunchKernel";
  case OLM_ZE_TIMED_MARK:
    return "zeCommandListAppendWriteGlobalTimestamp";
  default:
    return "zeCommandListAppendBarrier";
  }
}
