/* Copies between any two endpoints. */
#ifndef OLM_TRANSFER_COPY_H
#define OLM_TRANSFER_COPY_H

#include "transfer/copy_step.h"

/* Makes the copy in as many steps as it takes. `queue` may be null. */
ol_result_t olm_copy_run(olm_queue_t *queue, olm_copy_step_t copy);

#endif
