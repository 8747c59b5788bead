/* A device's state, and the scope within which the driver is called for one. */
#ifndef OLM_CUDA_CONTEXT_H
#define OLM_CUDA_CONTEXT_H

#include "peers.h"

#include <pthread.h>
#include <stdatomic.h>

/* The first member of whatever is kept for reuse. */
typedef struct cuda_spare {
  struct cuda_spare *next;
} cuda_spare_t;

typedef struct cuda_device {
  /* Constant from start to stop. */
  CUdevice ordinal;
  size_t max_pitch;
  bool prefetches;
  CUmemAccessDesc *accessors; /* this device and each peer that can reach its memory */
  size_t num_accessors;
  CUmemAllocationProp chunk_properties;

  cuda_peer_t peer;

  /* The primary context; null until first needed. Set under wake_lock, read with acquire. */
  _Atomic(CUcontext) context;
  pthread_mutex_t wake_lock;

  atomic_bool has_tried_repeat;      /* sequentially consistent */
  CUmodule repeat_module;            /* written by the one thread that tried */
  _Atomic(CUfunction) repeat_kernel; /* release, acquire */

  /* Guards the lists below. Never held across a driver call, as the driver's callbacks take it. */
  pthread_mutex_t spare_lock;
  cuda_spare_t *spare_events[2]; /* untimed, timed */
  cuda_spare_t *spare_queues;
  cuda_spare_t *spare_gates;
  cuda_spare_t *gate_batches;
} cuda_device_t;

/* Constant from start to stop. */
typedef struct cuda_platform {
  cuda_device_t *devices;
  uint32_t num_devices;
  bool pins_in_place; /* every device reaches registered memory by its host address */
  bool stream_waits;  /* OLMEM_CUDA_STREAM_WAITS */
} cuda_platform_t;

extern cuda_platform_t cuda_platform;

/* 0 if the driver does not know the attribute. */
uint32_t cuda_attribute(const cuda_device_t *device, CUdevice_attribute attribute);

cuda_spare_t *cuda_spare_take(cuda_device_t *device, cuda_spare_t **list);
void cuda_spare_put(cuda_device_t *device, cuda_spare_t **list, cuda_spare_t *spare);

/* What cuda_leave has to undo. */
typedef struct cuda_scope {
  bool pushed;
  bool relaxed;
  CUstreamCaptureMode caller_mode;
} cuda_scope_t;

CUresult cuda_switch_context(cuda_device_t *device, cuda_scope_t *scope);

/* Makes the device's context current. cuda_leave follows whatever the result. */
static inline CUresult cuda_enter(cuda_device_t *device, cuda_scope_t *scope) {
  *scope = (cuda_scope_t){0};
  CUcontext current = NULL;
  CUresult result = cu.CtxGetCurrent(&current);
  if (result != CUDA_SUCCESS ||
      (current && current == atomic_load_explicit(&device->context, memory_order_acquire)))
    return result;
  return cuda_switch_context(device, scope);
}

/* The same, for calls that allocate, query or wait: in any other capture mode they would fail, and
 * ruin the capture, while some thread captures a graph. */
static inline CUresult cuda_enter_relaxed(cuda_device_t *device, cuda_scope_t *scope) {
  CUresult result = cuda_enter(device, scope);
  if (result != CUDA_SUCCESS)
    return result;
  scope->caller_mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  result = cu.ThreadExchangeStreamCaptureMode(&scope->caller_mode);
  scope->relaxed = result == CUDA_SUCCESS;
  return result;
}

static inline void cuda_leave(cuda_scope_t *scope) {
  if (scope->relaxed)
    cu.ThreadExchangeStreamCaptureMode(&scope->caller_mode);
  if (scope->pushed)
    cu.CtxPopCurrent(&(CUcontext){NULL});
}

/* Evaluates one driver call within such a scope, and gives its result or that of entering. */
#define CUDA_WITHIN(enter, device, call)                                                           \
  __extension__({                                                                                  \
    cuda_scope_t scope_;                                                                           \
    CUresult result_ = enter((device), &scope_);                                                   \
    if (result_ == CUDA_SUCCESS)                                                                   \
      result_ = (call);                                                                            \
    cuda_leave(&scope_);                                                                           \
    result_;                                                                                       \
  })
#define CUDA_CALL(device, call) CUDA_WITHIN(cuda_enter, device, call)
#define CUDA_CALL_RELAXED(device, call) CUDA_WITHIN(cuda_enter_relaxed, device, call)

#endif
