/* The steps that copies and fills are made of. */
#ifndef OLM_AMDGPU_COPY_H
#define OLM_AMDGPU_COPY_H

#include "engine.h"

/* One end of a copy, as the GPU knows it. */
typedef struct olm_amdgpu_side_t {
  char *address;
  size_t pitch;
  hsa_agent_t agent;
} olm_amdgpu_side_t;

hsa_status_t olm_amdgpu_start_bytes(const olm_amdgpu_step_t *step, olm_amdgpu_side_t dst,
                                    olm_amdgpu_side_t src, size_t size);

/* Starts all the rows if an engine takes them as one rectangle, and else the first. Adds their
 * number to `started`. */
hsa_status_t olm_amdgpu_start_rows(const olm_amdgpu_step_t *step, olm_amdgpu_side_t dst,
                                   olm_amdgpu_side_t src, size_t width, size_t height,
                                   size_t *started);

static inline olm_amdgpu_side_t olm_amdgpu_side_at(olm_amdgpu_side_t side, size_t row,
                                                   size_t column) {
  side.address += row * side.pitch + column;
  return side;
}

static inline olm_amdgpu_side_t olm_amdgpu_buffer_of(const olm_amdgpu_step_t *step,
                                                     hsa_agent_t cpu) {
  return (olm_amdgpu_side_t){.address = step->buffer, .agent = cpu};
}

#endif
