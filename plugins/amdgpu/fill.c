/* Fills are copied from a pinned seed, then doubled. The runtime's own fill is faster, but it makes
 * the caller wait and takes whole words. And it can be trusted only with device memory that it
 * allocated: elsewhere it may repeat one byte, or miss the device, and report success. */
#include "amdgpu.h"
#include "copy.h"
#include "scheduler.h"

#include <string.h>

enum { WORD = sizeof(uint32_t), LARGEST_SEED = 64 << 10 };

typedef struct fill_t {
  olm_amdgpu_command_t command;
  olm_amdgpu_side_t dst;
  size_t width, height;
  uint32_t word; /* every step starts at a multiple of the pattern's size, so it serves for all */
  size_t bytes, rows; /* that are started: of the first row, and whole */
} fill_t;

static hsa_status_t start_seed(const fill_t *fill, olm_amdgpu_step_t *step, size_t size) {
  hsa_status_t status = olm_amdgpu_step_reserve(step, size);
  if (status)
    return status;
  uint32_t *words = step->buffer;
  for (size_t i = 0; i * WORD < size; i++)
    words[i] = fill->word;
  return olm_amdgpu_start_bytes(step, fill->dst, olm_amdgpu_buffer_of(step, fill->command.gpu->cpu),
                                size);
}

static hsa_status_t extend_first_row(fill_t *fill, olm_amdgpu_step_t *step) {
  size_t size = olm_amdgpu_min(fill->bytes ? fill->bytes : LARGEST_SEED, fill->width - fill->bytes);
  hsa_status_t status =
      fill->bytes ? olm_amdgpu_start_bytes(step, olm_amdgpu_side_at(fill->dst, 0, fill->bytes),
                                           fill->dst, size)
                  : start_seed(fill, step, size);
  if (!status)
    fill->bytes += size;
  return status;
}

static hsa_status_t start_fill(olm_amdgpu_command_t *command, olm_amdgpu_step_t *step) {
  fill_t *fill = (fill_t *)command;
  hsa_status_t status =
      fill->bytes < fill->width
          ? extend_first_row(fill, step)
          : olm_amdgpu_start_rows(
                step, olm_amdgpu_side_at(fill->dst, fill->rows, 0), fill->dst, fill->width,
                olm_amdgpu_min(fill->rows, fill->height - fill->rows), &fill->rows);
  command->has_more_steps = fill->bytes < fill->width || fill->rows < fill->height;
  return status;
}

ol_plugin_status_t olm_amdgpu_fill(void *device, void *queue, const ol_plugin_fill_t *fill) {
  static const olm_amdgpu_command_type_t type = {
      .name = "a fill", .engine = OLM_AMDGPU_COPY, .start = start_fill};
  olm_amdgpu_t *gpu = device;
  uint32_t word = 0;
  for (size_t offset = 0; offset < WORD; offset += fill->PatternSize)
    memcpy((char *)&word + offset, fill->Pattern, fill->PatternSize);
  void *dst = fill->Dst;
  ol_plugin_status_t status =
      olm_amdgpu_resolve(gpu, &dst, fill->Pitch * (fill->Height - 1) + fill->Width);
  if (status)
    return status;

  size_t filled = 0;
  if (!queue && (uintptr_t)dst % WORD == 0 && fill->Width >= WORD && olm_amdgpu_owns(gpu, dst)) {
    filled = fill->Width - fill->Width % WORD;
    status = OLM_HSA_CALL(amd_memory_fill, dst, word, filled / WORD);
    if (status || (filled == fill->Width && fill->Height == 1))
      return status;
  }
  fill_t *made = olm_amdgpu_command_create(&type, gpu, sizeof *made);
  if (!made)
    return olm_amdgpu_out_of_host_memory();
  made->dst = (olm_amdgpu_side_t){dst, fill->Pitch, gpu->agent};
  made->width = fill->Width;
  made->height = fill->Height;
  made->word = word;
  made->bytes = filled;
  made->rows = 1;
  return olm_amdgpu_submit_and_release(queue, &made->command);
}
