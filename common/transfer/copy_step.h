/* A copy step is a copy that one plugin call, or the CPU, can make. Transfers are made of steps. */
#ifndef OLM_TRANSFER_COPY_STEP_H
#define OLM_TRANSFER_COPY_STEP_H

#include "transfer/endpoint.h"

typedef struct olm_copy_step {
  olm_endpoint_t dst;
  olm_endpoint_t src;
  olm_shape_t shape;
} olm_copy_step_t;

/* Puts the step on the queue's stream if its device can make it, and else in a host task. With a
 * null queue it returns when the data has landed. */
ol_result_t olm_copy_step_run(olm_queue_t *queue, const olm_copy_step_t *step);

#endif
