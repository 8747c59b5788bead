#include "plugin_driver.h"

#include "gpus.h"
#include "releases.h"
#include "survivors.h"

#include <pthread.h>
#include <search.h>
#include <string.h>

/* ---- Contexts ---- */

static bool is_adopted(CUdevice device) {
  return device >= 0 && device < MAX_GPUS && gpus[device].is_adopted;
}

/* A context that the program made stands in for the primary one, which then never starts. */
static CUresult retain_context(CUcontext *context, CUdevice device) {
  if (device >= 0 && device < MAX_GPUS)
    gpu_withhold(device);
  if (!is_adopted(device))
    return driver.DevicePrimaryCtxRetain(context, device);
  *context = gpus[device].context;
  return CUDA_SUCCESS;
}

static CUresult release_context(CUdevice device) {
  return is_adopted(device) ? CUDA_SUCCESS : driver.DevicePrimaryCtxRelease_v2(device);
}

/* Peer access between the program's contexts is the program's to turn on and off. */
static CUresult enable_peer_access(CUcontext peer, unsigned flags) {
  return gpu_of(peer) ? CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED
                      : driver.CtxEnablePeerAccess(peer, flags);
}

/* ---- The plugin's plain allocations ---- */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* a leaf */
static void *owned;                                      /* lock; a tsearch tree of addresses */

static atomic_bool has_plain_memory; /* sequentially consistent */

bool plugin_only_maps(void) {
  return !has_plain_memory;
}

static int compare(const void *left, const void *right) {
  return ((uintptr_t)left > (uintptr_t)right) - ((uintptr_t)left < (uintptr_t)right);
}

bool plugin_owns(CUdeviceptr address) {
  pthread_mutex_lock(&lock);
  bool owns = tfind(pointer_of(address), &owned, compare) != NULL;
  pthread_mutex_unlock(&lock);
  return owns;
}

/* Without host memory the address goes unlisted, and only a stale free could tell. */
static void own(const void *address) {
  pthread_mutex_lock(&lock);
  tsearch(address, &owned, compare);
  pthread_mutex_unlock(&lock);
}

static void disown(const void *address) {
  pthread_mutex_lock(&lock);
  tdelete(address, &owned, compare);
  pthread_mutex_unlock(&lock);
}

static CUresult alloc_device(CUdeviceptr *out, size_t size) {
  has_plain_memory = true;
  CUresult result = driver.MemAlloc_v2(out, size);
  if (result == CUDA_SUCCESS)
    own(pointer_of(*out));
  return result;
}

static CUresult alloc_pinned(void **out, size_t size, unsigned flags) {
  CUresult result = driver.MemHostAlloc(out, size, flags);
  if (result == CUDA_SUCCESS)
    own(*out);
  return result;
}

static CUresult free_device(CUdeviceptr address) {
  if (!release_may_go_ahead())
    return CUDA_ERROR_NOT_PERMITTED;
  disown(pointer_of(address));
  return driver.MemFree_v2(address);
}

static CUresult free_pinned(void *address) {
  if (!release_may_go_ahead())
    return CUDA_ERROR_NOT_PERMITTED;
  disown(address);
  return driver.MemFreeHost(address);
}

static CUresult unpin(void *address) {
  return release_may_go_ahead() ? driver.MemHostUnregister(address) : CUDA_ERROR_NOT_PERMITTED;
}

void *olmem_run_find(const char *symbol) {
  static const struct {
    const char *symbol;
    void *function;
  } substitutes[] = {
      {"cuDevicePrimaryCtxRetain", (void *)retain_context},
      {"cuDevicePrimaryCtxRelease_v2", (void *)release_context},
      {"cuCtxEnablePeerAccess", (void *)enable_peer_access},
      {"cuMemAlloc_v2", (void *)alloc_device},
      {"cuMemHostAlloc", (void *)alloc_pinned},
      {"cuMemFree_v2", (void *)free_device},
      {"cuMemFreeHost", (void *)free_pinned},
      {"cuMemHostUnregister", (void *)unpin},
      {"cuMemUnmap", (void *)survivors_unmap},
      {"cuMemAddressFree", (void *)survivors_free_addresses},
  };
  for (size_t i = 0; i < sizeof substitutes / sizeof *substitutes; i++)
    if (strcmp(symbol, substitutes[i].symbol) == 0)
      return substitutes[i].function;
  return driver_find(symbol);
}
