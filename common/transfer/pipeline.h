/* Large copies between pageable memory and a device, spread over several threads. */
#ifndef OLM_TRANSFER_PIPELINE_H
#define OLM_TRANSFER_PIPELINE_H

#include "transfer/copy_step.h"

/* Below this the threads cost more than they gain. */
#define OLM_PIPELINE_SMALLEST ((size_t)4 << 20)

/* Copies one row between host memory and a device, and returns when it has landed. Returns false,
 * having done nothing, if there are not enough processors or pinned buffers to gain anything. */
bool olm_pipeline_copy(const olm_copy_step_t *copy, ol_result_t *error);

#endif
