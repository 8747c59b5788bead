#include "copy.h"

#include "amdgpu.h"
#include "scheduler.h"

enum {
  /* What the DMA engine takes as one rectangle, whatever the width. */
  RECTANGLE_ALIGNMENT = 4,
  RECTANGLE_MAX_PITCH = 1 << 19,
  STAGED_PIECE = 1 << 20,
};

typedef olm_amdgpu_side_t side_t;

/* ---- Steps ---- */

/* The runtime refuses a list that is empty but not null. */
static const hsa_signal_t *list_dependencies(const olm_amdgpu_step_t *step, hsa_signal_t *signals) {
  for (uint32_t i = 0; i < step->dependency_count; i++)
    signals[i] = step->dependencies[i]->signal;
  return step->dependency_count > 0 ? signals : NULL;
}

hsa_status_t olm_amdgpu_start_bytes(const olm_amdgpu_step_t *step, side_t dst, side_t src,
                                    size_t size) {
  hsa_signal_t signals[OLM_AMDGPU_MAX_DEPENDENCIES];
  return olm_hsa.amd_memory_async_copy(dst.address, dst.agent, src.address, src.agent, size,
                                       step->dependency_count, list_dependencies(step, signals),
                                       step->signal);
}

static bool suits_rectangle(side_t side) {
  return ((uintptr_t)side.address | side.pitch) % RECTANGLE_ALIGNMENT == 0 &&
         side.pitch <= RECTANGLE_MAX_PITCH;
}

/* False, with nothing begun, if the shape does not suit or the GPU has no such engine. */
static bool start_rectangle(const olm_amdgpu_step_t *step, side_t dst, side_t src, size_t width,
                            size_t height) {
  if (!olm_hsa.amd_memory_async_copy_rect || height == 1 || height > UINT32_MAX ||
      !suits_rectangle(dst) || !suits_rectangle(src))
    return false;
  const hsa_pitched_ptr_t to = {dst.address, dst.pitch, 0};
  const hsa_pitched_ptr_t from = {src.address, src.pitch, 0};
  const hsa_dim3_t origin = {0, 0, 0};
  const hsa_dim3_t range = {(uint32_t)width, (uint32_t)height, 1};
  bool from_gpu = olm_amdgpu_has_type(src.agent, HSA_DEVICE_TYPE_GPU);
  hsa_amd_copy_direction_t direction = hsaHostToDevice;
  if (from_gpu)
    direction =
        olm_amdgpu_has_type(dst.agent, HSA_DEVICE_TYPE_GPU) ? hsaDeviceToDevice : hsaDeviceToHost;
  hsa_signal_t signals[OLM_AMDGPU_MAX_DEPENDENCIES];
  return olm_hsa.amd_memory_async_copy_rect(
             &to, &origin, &from, &origin, &range, from_gpu ? src.agent : dst.agent, direction,
             step->dependency_count, list_dependencies(step, signals),
             step->signal) == HSA_STATUS_SUCCESS;
}

hsa_status_t olm_amdgpu_start_rows(const olm_amdgpu_step_t *step, side_t dst, side_t src,
                                   size_t width, size_t height, size_t *started) {
  if (start_rectangle(step, dst, src, width, height)) {
    *started += height;
    return HSA_STATUS_SUCCESS;
  }
  hsa_status_t status = olm_amdgpu_start_bytes(step, dst, src, width);
  if (!status)
    ++*started;
  return status;
}

/* ---- Commands ---- */

typedef struct copy_t {
  olm_amdgpu_command_t command;
  side_t dst, src;
  size_t width, height;
  size_t row, column; /* where the next step begins */
  bool is_staged;     /* the piece there is in the last step's buffer */
} copy_t;

static hsa_status_t start_direct(olm_amdgpu_command_t *command, olm_amdgpu_step_t *step) {
  copy_t *copy = (copy_t *)command;
  hsa_status_t status = olm_amdgpu_start_rows(step, olm_amdgpu_side_at(copy->dst, copy->row, 0),
                                              olm_amdgpu_side_at(copy->src, copy->row, 0),
                                              copy->width, copy->height - copy->row, &copy->row);
  command->has_more_steps = copy->row < copy->height;
  return status;
}

/* Each piece takes two steps. The second depends on the first, which keeps that one's buffer. */
static hsa_status_t start_staged(olm_amdgpu_command_t *command, olm_amdgpu_step_t *step) {
  copy_t *copy = (copy_t *)command;
  size_t size = olm_amdgpu_min(copy->width - copy->column, STAGED_PIECE);
  hsa_agent_t cpu = command->gpu->cpu;
  hsa_status_t status;
  if (copy->is_staged) {
    status = olm_amdgpu_start_bytes(step, olm_amdgpu_side_at(copy->dst, copy->row, copy->column),
                                    olm_amdgpu_buffer_of(command->step, cpu), size);
  } else {
    status = olm_amdgpu_step_reserve(step, size);
    if (!status)
      status = olm_amdgpu_start_bytes(step, olm_amdgpu_buffer_of(step, cpu),
                                      olm_amdgpu_side_at(copy->src, copy->row, copy->column), size);
  }
  if (status)
    return status;
  if (copy->is_staged) {
    copy->column = (copy->column + size) % copy->width;
    copy->row += copy->column == 0;
  }
  copy->is_staged = !copy->is_staged;
  command->has_more_steps = copy->row < copy->height;
  return HSA_STATUS_SUCCESS;
}

/* olmem passes only such host memory as it had pinned here, by the address that GPUs use. */
static ol_plugin_status_t place(side_t *side, const olm_amdgpu_t *owner,
                                const ol_plugin_copy_t *copy) {
  if (!owner)
    return OL_ERRC_SUCCESS;
  void *address = side->address;
  ol_plugin_status_t status =
      olm_amdgpu_resolve(owner, &address, side->pitch * (copy->Height - 1) + copy->Width);
  side->address = address;
  side->agent = owner->agent;
  return status;
}

ol_plugin_status_t olm_amdgpu_copy(void *device, void *queue, const ol_plugin_copy_t *copy) {
  static const olm_amdgpu_command_type_t direct = {
      .name = "a copy", .engine = OLM_AMDGPU_COPY, .start = start_direct};
  static const olm_amdgpu_command_type_t staged = {
      .name = "a staged copy", .engine = OLM_AMDGPU_COPY, .start = start_staged};
  olm_amdgpu_t *gpu = device;
  side_t dst = {copy->Dst, copy->DstPitch, gpu->cpu};
  side_t src = {(char *)copy->Src, copy->SrcPitch, gpu->cpu};
  ol_plugin_status_t status = place(&dst, copy->DstDevice, copy);
  if (!status)
    status = place(&src, copy->SrcDevice, copy);
  if (status)
    return status;
  /* The runtime may have either GPU do the work. */
  bool needs_staging = copy->DstDevice && copy->SrcDevice && copy->DstDevice != copy->SrcDevice &&
                       (olm_amdgpu_is_hidden(src.agent, dst.address) ||
                        olm_amdgpu_is_hidden(dst.agent, src.address));

  copy_t *made = olm_amdgpu_command_create(needs_staging ? &staged : &direct, gpu, sizeof *made);
  if (!made)
    return olm_amdgpu_out_of_host_memory();
  made->dst = dst;
  made->src = src;
  made->width = copy->Width;
  made->height = copy->Height;
  return olm_amdgpu_submit_and_release(queue, &made->command);
}
