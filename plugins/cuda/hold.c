/* A hold is two commands. First a callback tells the host that the stream has arrived; then the
 * device itself waits for a word of pinned memory. The driver runs all callbacks on one thread, so
 * a callback that waited instead would stall the holds of every other stream. That is only the
 * fallback, for where streams cannot wait for memory.
 *
 * The callbacks are cuStreamAddCallback's because, unlike cuLaunchHostFunc's, they still run once
 * the device is lost. So awaiting and releasing need no driver call, which could be stuck behind
 * another thread's call that waits for the held stream. */
#include "hold.h"

#include "graph.h"
#include "queue.h"

#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>

#define HOLDS_IN_BATCH 256

typedef struct hold {
  cuda_spare_t spare;
  cuda_device_t *device;
  sem_t arrived;
  CUresult arrival; /* written before `arrived` is posted */
  bool blocks_callback;
  sem_t released; /* with blocks_callback */
  /* The stream goes on when the gate reaches the ticket. Each use takes a higher ticket, so a hold
   * can be reused before the device has seen its last release. Stored with release order. */
  uint32_t ticket;
  _Atomic uint32_t *gate;
} hold_t;

typedef struct batch {
  cuda_spare_t spare;
  void *gates; /* pinned memory, which has the same address on the device */
  hold_t holds[HOLDS_IN_BATCH];
} batch_t;

static void wait_for(sem_t *semaphore) {
  while (sem_wait(semaphore) != 0 && errno == EINTR)
    continue;
}

static void recycle(hold_t *hold) {
  cuda_spare_put(hold->device, &hold->device->spare_holds, &hold->spare);
}

static CUresult add_batch(cuda_device_t *device) {
  batch_t *batch = calloc(1, sizeof *batch);
  if (!batch)
    return CUDA_ERROR_OUT_OF_MEMORY;
  CUresult result =
      cu.MemHostAlloc(&batch->gates, HOLDS_IN_BATCH * sizeof(uint32_t), CU_MEMHOSTALLOC_DEVICEMAP);
  if (result != CUDA_SUCCESS) {
    free(batch);
    return result;
  }
  cuda_spare_put(device, &device->hold_batches, &batch->spare);
  for (size_t i = 0; i < HOLDS_IN_BATCH; i++) {
    hold_t *hold = &batch->holds[i];
    hold->device = device;
    hold->gate = (_Atomic uint32_t *)batch->gates + i;
    atomic_init(hold->gate, 0);
    sem_init(&hold->arrived, 0, 0);
    sem_init(&hold->released, 0, 0);
    recycle(hold);
  }
  return CUDA_SUCCESS;
}

static void CUDA_CB announce_arrival(CUstream stream, CUresult status, void *data) {
  (void)stream;
  hold_t *hold = data;
  hold->arrival = status;
  sem_post(&hold->arrived);
}

static void CUDA_CB block_until_released(CUstream stream, CUresult status, void *data) {
  (void)stream;
  (void)status;
  hold_t *hold = data;
  wait_for(&hold->released);
  recycle(hold);
}

static CUresult enqueue(hold_t *hold, CUstream stream) {
  hold->ticket++;
  CUresult result = cu.StreamAddCallback(stream, announce_arrival, hold, 0);
  if (result != CUDA_SUCCESS) {
    recycle(hold);
    return result;
  }
  hold->blocks_callback = !cuda_platform.stream_waits ||
                          cu.StreamWaitValue32(stream, cuda_address((void *)hold->gate),
                                               hold->ticket, CU_STREAM_WAIT_VALUE_GEQ) != 0;
  /* If this fails the first callback is still to run, so the hold is never used again. */
  return hold->blocks_callback ? cu.StreamAddCallback(stream, block_until_released, hold, 0)
                               : CUDA_SUCCESS;
}

ol_plugin_status_t cuda_hold_queue(void *device, void *queue, void **hold) {
  if (cuda_is_capturing(device, queue))
    return cuda_host->Fail(OL_ERRC_UNSUPPORTED, "host work cannot be captured in a CUDA graph");

  cuda_device_t *owner = device;
  hold_t *taken = NULL;
  while (!(taken = (hold_t *)cuda_spare_take(owner, &owner->spare_holds))) {
    CUresult result = CUDA_CALL_RELAXED(owner, add_batch(owner));
    if (result != CUDA_SUCCESS)
      return cuda_fail(result, "cuMemHostAlloc");
  }
  CUresult result = CUDA_CALL_RELAXED(owner, enqueue(taken, cuda_queue_stream(queue)));
  if (result == CUDA_SUCCESS)
    *hold = taken;
  return cuda_check(result, "cuStreamAddCallback");
}

ol_plugin_status_t cuda_await_hold(void *device, void *hold) {
  (void)device;
  hold_t *self = hold;
  wait_for(&self->arrived);
  return cuda_check(self->arrival, "earlier work on the stream");
}

void cuda_release_hold(void *device, void *hold) {
  (void)device;
  hold_t *self = hold;
  atomic_store_explicit(self->gate, self->ticket, memory_order_release);
  if (self->blocks_callback)
    sem_post(&self->released);
  else
    recycle(self);
}

void cuda_drop_holds(cuda_device_t *device) {
  /* cuMemFreeHost waits for the device, and so for the last users of the holds. */
  for (cuda_spare_t *batch; (batch = cuda_spare_take(device, &device->hold_batches));) {
    (void)CUDA_CALL_RELAXED(device, cu.MemFreeHost(((batch_t *)batch)->gates));
    free(batch);
  }
}
