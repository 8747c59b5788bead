#include "peers.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static cuda_peer_t *awake; /* lock */

static void enable_access(const cuda_peer_t *from, const cuda_peer_t *owner) {
  if (cu.CtxPushCurrent(from->context) != CUDA_SUCCESS)
    return;
  (void)cu.CtxEnablePeerAccess(owner->context, 0);
  CUcontext popped = NULL;
  cu.CtxPopCurrent(&popped);
}

void cuda_peers_join(cuda_peer_t *self, CUcontext context) {
  pthread_mutex_lock(&lock);
  *self = (cuda_peer_t){.next = awake, .context = context};
  for (const cuda_peer_t *owner = awake; owner; owner = owner->next)
    if (owner->has_plain_memory)
      enable_access(self, owner);
  awake = self;
  pthread_mutex_unlock(&lock);
}

void cuda_peers_admit(cuda_peer_t *owner) {
  pthread_mutex_lock(&lock);
  for (const cuda_peer_t *peer = awake; peer && !owner->has_plain_memory; peer = peer->next)
    if (peer != owner)
      enable_access(peer, owner);
  owner->has_plain_memory = true;
  pthread_mutex_unlock(&lock);
}

void cuda_peers_leave(cuda_peer_t *self) {
  pthread_mutex_lock(&lock);
  cuda_peer_t **link = &awake;
  while (*link != self)
    link = &(*link)->next;
  *link = self->next;
  pthread_mutex_unlock(&lock);
}
