/* Copies between any two places. */
#ifndef OLM_TRANSFER_COPY_H
#define OLM_TRANSFER_COPY_H

#include "transfer/hop.h"

/* Makes the copy in as many hops as it takes. `queue` may be null. */
ol_result_t olm_copy_run(olm_queue_t *queue, olm_hop_t copy);

#endif
