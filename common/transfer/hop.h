/* A hop is a copy that one plugin call, or the CPU, can make. Transfers are made of hops. */
#ifndef OLM_TRANSFER_HOP_H
#define OLM_TRANSFER_HOP_H

#include "transfer/place.h"

typedef struct olm_hop {
  olm_place_t dst;
  olm_place_t src;
  olm_shape_t shape;
} olm_hop_t;

/* Puts the hop on the queue's stream if its device can make it, and else in a host task. With a
 * null queue it returns when the data has landed. */
ol_result_t olm_hop_run(olm_queue_t *queue, const olm_hop_t *hop);

#endif
