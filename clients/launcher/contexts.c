#include "contexts.h"

#include "blocks.h"
#include "captures.h"

#include <pthread.h>
#include <stdlib.h>

typedef struct context {
  /* Constant while it is listed. */
  CUcontext handle;
  CUdevice device;
  bool is_primary;
  unsigned references;  /* lock */
  struct context *next; /* written under the lock, behind the closed gate */
} context_t;

/* Comes after the gate. It is held across the driver's retains and releases, so that `references`
 * follows the driver's count, which cannot be read. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* Written under the lock; sequentially consistent. The lock or the gate lets one walk it. */
static _Atomic(context_t *) contexts;

static context_t *find(CUcontext handle) {
  context_t *context = contexts;
  while (context && context->handle != handle)
    context = context->next;
  return context;
}

static context_t *find_primary(CUdevice device) {
  context_t *context = contexts;
  while (context && !(context->is_primary && context->device == device))
    context = context->next;
  return context;
}

/* The lock is held. */
static CUresult add(context_t fields) {
  context_t *context = malloc(sizeof *context);
  if (!context)
    return CUDA_ERROR_OUT_OF_MEMORY;
  *context = fields;
  context->next = contexts;
  contexts = context;
  return CUDA_SUCCESS;
}

/* For the next two, the gate is closed and the lock is held. */

static void let_go_of(const context_t *context) {
  if (!context)
    return;
  gpu_t *gpu = gpu_of(context->handle);
  if (gpu) {
    blocks_end_context(gpu);
    gpu_release(gpu);
  }
  captures_end_context(context->handle);
}

static void end(context_t *context) {
  let_go_of(context);
  if (contexts == context)
    contexts = context->next;
  for (context_t *other = contexts; other; other = other->next)
    if (other->next == context)
      other->next = context->next;
  free(context);
}

static void lock_all(void) {
  gate_close();
  pthread_mutex_lock(&lock);
}

static CUresult unlock_all(CUresult result) {
  pthread_mutex_unlock(&lock);
  gate_leave();
  return result;
}

/* ---- Serving ---- */

outcome_t context_admit(CUstream stream, gpu_t **gpu) {
  if (capture_is_under_way())
    return CAPTURING;
  CUcontext handle = NULL;
  if (driver.StreamGetCtx(stream, &handle) != CUDA_SUCCESS)
    return INVALID;
  /* After a kernel's fault every call must fail, also one that a pool could answer. */
  CUresult health = driver.StreamQuery(stream);
  if (health != CUDA_SUCCESS && health != CUDA_ERROR_NOT_READY)
    return INVALID;
  const context_t *context = find(handle);
  if (!context)
    return OTHER_CONTEXT;
  if (!start_device(context->device))
    return NOT_STARTED;
  *gpu = gpus[context->device].context == handle
             ? &gpus[context->device]
             : gpu_claim(context->device, handle, context->is_primary);
  return *gpu ? SERVED : OTHER_CONTEXT;
}

/* cuCtxSynchronize would ruin a capture. A real free waits for the work outside the capture, or
 * fails if the capture's mode forbids it. */
static CUresult wait_by_freeing(void) {
  CUdeviceptr token = 0;
  CUresult result = driver.MemAlloc_v2(&token, 1);
  return result == CUDA_SUCCESS ? driver.MemFree_v2(token) : result;
}

static CUresult wait_for(CUcontext context) {
  CUresult result = driver.CtxPushCurrent_v2(context);
  if (result != CUDA_SUCCESS)
    return result;
  result = capture_is_under_way() ? wait_by_freeing() : driver.CtxSynchronize();
  driver.CtxPopCurrent_v2(&context);
  return result;
}

/* Any context may be using the memory, as a peer or for a copy. Their errors are their own. */
CUresult contexts_wait(CUcontext owner) {
  CUresult result = wait_for(owner);
  for (const context_t *other = contexts; other && result == CUDA_SUCCESS; other = other->next) {
    unsigned flags = 0;
    int active = 1;
    if (other->handle == owner)
      continue;
    if (other->is_primary)
      driver.DevicePrimaryCtxGetState(other->device, &flags, &active);
    if (active)
      wait_for(other->handle);
  }
  return result;
}

/* ---- Primary contexts ---- */

CUresult context_retain_primary(CUcontext *out, CUdevice device) {
  pthread_mutex_lock(&lock);
  context_t *known = find_primary(device);
  /* If it is active already, someone unseen holds it, and may for ever. */
  unsigned flags = 0;
  int active = 0;
  if (!known)
    driver.DevicePrimaryCtxGetState(device, &flags, &active);
  CUresult result = driver.DevicePrimaryCtxRetain(out, device);
  if (result == CUDA_SUCCESS && known)
    known->references++;
  else if (result == CUDA_SUCCESS &&
           (result = add((context_t){*out, device, true, active ? 2 : 1, NULL})) != CUDA_SUCCESS)
    driver.DevicePrimaryCtxRelease_v2(device);
  pthread_mutex_unlock(&lock);
  return result;
}

CUresult context_release_primary(CUresult (*release)(CUdevice), CUdevice device) {
  /* Libraries retain and release freely, and only the last release need wait for the gate. */
  pthread_mutex_lock(&lock);
  context_t *context = find_primary(device);
  bool is_shared = context && context->references > 1;
  CUresult result = is_shared ? release(device) : CUDA_SUCCESS;
  if (is_shared && result == CUDA_SUCCESS)
    context->references--;
  pthread_mutex_unlock(&lock);
  if (is_shared)
    return result;

  lock_all();
  context = find_primary(device);
  if (context && --context->references == 0)
    end(context);
  return unlock_all(release(device));
}

CUresult context_reset_primary(CUresult (*reset)(CUdevice), CUdevice device) {
  lock_all();
  let_go_of(find_primary(device));
  return unlock_all(reset(device));
}

/* ---- Contexts that the program makes. The driver refuses to end a primary one this way. ---- */

CUresult context_note_created(CUresult result, const CUcontext *context, CUdevice device) {
  if (result != CUDA_SUCCESS)
    return result;
  pthread_mutex_lock(&lock);
  result = add((context_t){*context, device, false, 1, NULL});
  pthread_mutex_unlock(&lock);
  if (result != CUDA_SUCCESS)
    driver.CtxDestroy_v2(*context);
  return result;
}

static context_t *find_created(CUcontext handle) {
  context_t *context = find(handle);
  return context && !context->is_primary ? context : NULL;
}

CUresult context_note_attached(CUresult result, const CUcontext *context) {
  pthread_mutex_lock(&lock);
  context_t *known = result == CUDA_SUCCESS ? find_created(*context) : NULL;
  if (known)
    known->references++;
  pthread_mutex_unlock(&lock);
  return result;
}

CUresult context_detach(CUcontext context) {
  lock_all();
  CUcontext current = NULL;
  driver.CtxGetCurrent(&current);
  context_t *known = context == current ? find_created(context) : NULL;
  if (known && --known->references == 0)
    end(known);
  return unlock_all(driver.CtxDetach(context));
}

CUresult context_destroy(CUresult (*destroy)(CUcontext), CUcontext context) {
  lock_all();
  context_t *known = find_created(context);
  if (known)
    end(known);
  return unlock_all(destroy(context));
}
