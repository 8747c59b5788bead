/* Lets GPUs reach each other's plain allocations. The driver grants that from context to context,
 * so it is asked for when both are awake and one has such memory, and wakes neither. A peer that
 * the driver refuses goes without. */
#ifndef OLM_CUDA_PEERS_H
#define OLM_CUDA_PEERS_H

#include "driver.h"

/* A device embeds it. Its fields are under the lock in peers.c. */
typedef struct cuda_peer {
  struct cuda_peer *next;
  CUcontext context;
  bool has_plain_memory;
} cuda_peer_t;

/* Call these two in relaxed capture mode: when the device gets its context, and before each plain
 * allocation of device memory. */
void cuda_peers_join(cuda_peer_t *self, CUcontext context);
void cuda_peers_admit(cuda_peer_t *owner);
/* Call before the device that has joined lets go of its context. */
void cuda_peers_leave(cuda_peer_t *self);

#endif
