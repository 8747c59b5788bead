/* SYCL moves a buffer between contexts, and leaves it to the adapter within one. So a buffer has a
 * copy for each device that has used it, and knows which of them are current. */
#ifndef OLM_UR_BUFFER_H
#define OLM_UR_BUFFER_H

#include "queue.h"

/* The buffer's address for a command that has begun, with its contents brought there. */
ur_result_t olm_ur_buffer_acquire(ur_mem_handle_t buffer, const olm_ur_command_t *command,
                                  bool writes, char **address);

#endif
