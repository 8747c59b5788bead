/* A gate is two words of pinned memory: the stream writes one when it arrives, and then waits for
 * the host to write the other. Where streams cannot do that, a callback blocks instead. That is
 * only the fallback, since the driver runs all callbacks on one thread, and makes the caller wait
 * once a stream has 56 of them pending.
 *
 * The thread that awaits and opens a gate makes no driver call: it could be stuck behind another
 * thread's call that waits for the gated stream. */
#include "host_gate.h"

#include "graph.h"
#include "queue.h"

#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>
#include <time.h>

#define GATES_IN_BATCH 256
/* Polls of a gate slow down to this pause, and so many of them lie between two health checks. */
#define LONGEST_PAUSE_MICROSECONDS 500
#define POLLS_BETWEEN_CHECKS 500

/* Each holds the ticket of the gate's latest use. Acquire, release. */
typedef struct words {
  _Atomic uint32_t arrived;
  _Atomic uint32_t opened;
} words_t;

typedef struct gate {
  cuda_spare_t spare;
  cuda_device_t *device;
  /* Each use takes a higher one, so a gate can be reused before the device has seen it open. */
  uint32_t ticket;
  words_t *words;

  bool is_checking; /* `checker` has yet to be joined */
  pthread_t checker;

  bool uses_callback; /* the rest is for that */
  sem_t arrived;
  CUresult arrival; /* written before `arrived` is posted */
  sem_t opened;
} gate_t;

typedef struct batch {
  cuda_spare_t spare;
  void *words; /* pinned memory, which has the same address on the device */
  gate_t gates[GATES_IN_BATCH];
} batch_t;

static void wait_for(sem_t *semaphore) {
  while (sem_wait(semaphore) != 0 && errno == EINTR)
    continue;
}

static void recycle(gate_t *gate) {
  cuda_spare_put(gate->device, &gate->device->spare_gates, &gate->spare);
}

static CUresult add_batch(cuda_device_t *device) {
  batch_t *batch = calloc(1, sizeof *batch);
  if (!batch)
    return CUDA_ERROR_OUT_OF_MEMORY;
  CUresult result =
      cu.MemHostAlloc(&batch->words, GATES_IN_BATCH * sizeof(words_t), CU_MEMHOSTALLOC_DEVICEMAP);
  if (result != CUDA_SUCCESS) {
    free(batch);
    return result;
  }
  cuda_spare_put(device, &device->gate_batches, &batch->spare);
  for (size_t i = 0; i < GATES_IN_BATCH; i++) {
    gate_t *gate = &batch->gates[i];
    gate->device = device;
    gate->words = (words_t *)batch->words + i;
    *gate->words = (words_t){0};
    sem_init(&gate->arrived, 0, 0);
    sem_init(&gate->opened, 0, 0);
    recycle(gate);
  }
  return CUDA_SUCCESS;
}

/* It is cuStreamAddCallback's because, unlike cuLaunchHostFunc's, it runs on a lost device too. */
static void CUDA_CB block_until_opened(CUstream stream, CUresult status, void *data) {
  (void)stream;
  gate_t *gate = data;
  gate->arrival = status;
  sem_post(&gate->arrived);
  wait_for(&gate->opened);
  recycle(gate);
}

/* After a failure the stream may still write to the gate, so it is never used again. */
static CUresult enqueue(gate_t *gate, CUstream stream) {
  CUdeviceptr arrived = cuda_address((void *)&gate->words->arrived);
  CUdeviceptr opened = cuda_address((void *)&gate->words->opened);
  gate->ticket++;
  gate->uses_callback =
      !cuda_platform.stream_waits ||
      cu.StreamWriteValue32(stream, arrived, gate->ticket, CU_STREAM_WRITE_VALUE_DEFAULT) != 0 ||
      cu.StreamWaitValue32(stream, opened, gate->ticket, CU_STREAM_WAIT_VALUE_GEQ) != 0;
  return gate->uses_callback ? cu.StreamAddCallback(stream, block_until_opened, gate, 0)
                             : CUDA_SUCCESS;
}

ol_plugin_status_t cuda_hold_queue(void *device, void *queue, void **hold) {
  if (cuda_is_capturing(device, queue))
    return cuda_host->Fail(OL_ERRC_UNSUPPORTED, "host work cannot be captured in a CUDA graph");

  cuda_device_t *owner = device;
  gate_t *gate = NULL;
  while (!(gate = (gate_t *)cuda_spare_take(owner, &owner->spare_gates))) {
    CUresult result = CUDA_CALL_RELAXED(owner, add_batch(owner));
    if (result != CUDA_SUCCESS)
      return cuda_fail(result, "cuMemHostAlloc");
  }
  CUresult result = CUDA_CALL_RELAXED(owner, enqueue(gate, cuda_queue_stream(queue)));
  if (result == CUDA_SUCCESS)
    *hold = gate;
  return cuda_check(result, "cuStreamAddCallback");
}

static CUresult query_new_stream(void) {
  CUstream stream = NULL;
  CUresult result = cu.StreamCreate(&stream, CU_STREAM_NON_BLOCKING);
  if (result != CUDA_SUCCESS)
    return result;
  result = cu.StreamQuery(stream);
  cu.StreamDestroy(stream);
  return result;
}

static void *check_health(void *device) {
  return (void *)(uintptr_t)CUDA_CALL_RELAXED(device, query_new_stream());
}

/* The stream of a lost device never arrives, and only the driver can tell. So another thread asks.
 */
static CUresult poll_for_arrival(gate_t *gate) {
  for (uint64_t polls = 1;
       atomic_load_explicit(&gate->words->arrived, memory_order_acquire) != gate->ticket; polls++) {
    void *health = NULL;
    if (gate->is_checking && pthread_tryjoin_np(gate->checker, &health) == 0)
      gate->is_checking = false;
    if (cuda_is_lost((CUresult)(uintptr_t)health))
      return (CUresult)(uintptr_t)health;
    if (!gate->is_checking && polls % POLLS_BETWEEN_CHECKS == 0)
      gate->is_checking = pthread_create(&gate->checker, NULL, check_health, gate->device) == 0;
    long pause = polls < LONGEST_PAUSE_MICROSECONDS ? (long)polls : LONGEST_PAUSE_MICROSECONDS;
    nanosleep(&(struct timespec){.tv_nsec = pause * 1000}, NULL);
  }
  return CUDA_SUCCESS;
}

ol_plugin_status_t cuda_await_hold(void *device, void *hold) {
  (void)device;
  gate_t *gate = hold;
  if (gate->uses_callback)
    wait_for(&gate->arrived);
  return cuda_check(gate->uses_callback ? gate->arrival : poll_for_arrival(gate),
                    "earlier work on the stream");
}

void cuda_release_hold(void *device, void *hold) {
  (void)device;
  gate_t *gate = hold;
  atomic_store_explicit(&gate->words->opened, gate->ticket, memory_order_release);
  if (gate->uses_callback)
    sem_post(&gate->opened);
  else
    recycle(gate);
}

void cuda_drop_gates(cuda_device_t *device) {
  /* cuMemFreeHost waits for the device, and so for the last users of the gates. */
  for (batch_t *batch; (batch = (batch_t *)cuda_spare_take(device, &device->gate_batches));) {
    (void)CUDA_CALL_RELAXED(device, cu.MemFreeHost(batch->words));
    for (gate_t *gate = batch->gates; gate < batch->gates + GATES_IN_BATCH; gate++)
      if (gate->is_checking)
        pthread_join(gate->checker, NULL);
    free(batch);
  }
}
