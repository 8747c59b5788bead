/* Which device may touch another's plain allocations. */
#include "standin.h"

static atomic_bool refusing;
static atomic_bool enabled[DEVICES][DEVICES]; /* by whom, to whose */

void refuse_peers(int refuse) {
  refusing = refuse;
}

bool peer_is_refused(uint32_t device, uint32_t owner) {
  return device != owner && refusing;
}

bool peer_is_enabled(uint32_t device, uint32_t owner) {
  return device == owner || enabled[device][owner];
}

void forget_peers(uint32_t device) {
  for (uint32_t other = 0; other < DEVICES; other++)
    enabled[device][other] = enabled[other][device] = false;
}

CUresult cuCtxEnablePeerAccess(CUcontext peerContext, unsigned Flags) {
  BEGIN(USUAL | UNSAFE);
  uint32_t device = current_context()->device;
  if (peerContext->references == 0)
    crash("peer access was asked for a context that is gone");
  REQUIRE(Flags == 0 && peerContext->device != device);
  if (refusing)
    return CUDA_ERROR_TOO_MANY_PEERS;
  return atomic_exchange(&enabled[device][peerContext->device], true)
             ? CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED
             : CUDA_SUCCESS;
}
