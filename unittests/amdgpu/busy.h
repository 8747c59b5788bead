/* Kernels that keep a queue busy or check its order. */
#ifndef AMDGPU_TEST_BUSY_H
#define AMDGPU_TEST_BUSY_H

#include "support/programs.h"

struct rig {
  ol_device_handle_t device;
  ol_program_handle_t program;
};

struct rig rig_for(const struct fixture *f, ol_device_handle_t device);

/* Launches a kernel that runs until the flag is raised, which the end of the case does too. */
uint32_t *occupy(struct rig rig, ol_queue_handle_t queue);
void raise_flag(void *flag);

/* Launches a kernel that adds one to the count if that is `turn`. */
void take_turn(struct rig rig, ol_queue_handle_t queue, uint32_t *count, uint32_t turn);

/* Makes `queue` wait for the work that `other` has now. */
void follow(ol_queue_handle_t queue, ol_queue_handle_t other);

bool is_idle(ol_queue_handle_t queue);

#endif
