#include "engine.h"

#include "amdgpu.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
  /* A step takes two packets at most, so a hardware queue never fills. */
  QUEUE_PACKETS = 512,
  COMPUTE_CAPACITY = QUEUE_PACKETS / 4,
  /* The runtime's own queue for copy kernels has 64 packets, and makes the caller wait if full. */
  COPY_CAPACITY = 32,
};

static hsa_signal_t fault_alarm; /* written while no hardware queue exists */

/* ---- Engines ---- */

void olm_amdgpu_engines_start(hsa_signal_t alarm) {
  fault_alarm = alarm;
  OLM_AMDGPU_FOR_EACH_GPU(gpu) {
    for (unsigned i = 0; i < OLM_AMDGPU_ENGINES; i++) {
      olm_amdgpu_engine_t *engine = &gpu->engines[i];
      bool computes = i >= OLM_AMDGPU_COMPUTE;
      engine->gpu = gpu;
      engine->kind = computes ? OLM_AMDGPU_COMPUTE : (olm_amdgpu_engine_kind_t)i;
      engine->capacity = computes ? COMPUTE_CAPACITY : COPY_CAPACITY;
      TAILQ_INIT(&engine->running);
      TAILQ_INIT(&engine->spare);
      STAILQ_INIT(&engine->waiting);
    }
  }
}

void olm_amdgpu_engines_close(olm_amdgpu_t *gpu) {
  OLM_AMDGPU_FOR_EACH_ENGINE(engine, gpu) {
    if (engine->queue)
      olm_hsa.queue_destroy(engine->queue);
    engine->queue = NULL;
    engine->is_refused = false;
    atomic_store(&engine->fault, HSA_STATUS_SUCCESS);
    for (olm_amdgpu_step_t *step = TAILQ_FIRST(&engine->spare), *next; step; step = next) {
      next = TAILQ_NEXT(step, link);
      olm_hsa.signal_destroy(step->signal);
      if (step->buffer)
        olm_hsa.amd_memory_pool_free(step->buffer);
      free(step);
    }
    TAILQ_INIT(&engine->spare);
  }
}

/* Runs on the runtime's one thread for handlers, which must never wait for our lock. */
static void note_fault(hsa_status_t status, hsa_queue_t *queue, void *engine) {
  (void)queue;
  atomic_store(&((olm_amdgpu_engine_t *)engine)->fault, status);
  olm_hsa.signal_store_screlease(fault_alarm, 1);
}

static hsa_status_t open_queue(olm_amdgpu_engine_t *engine) {
  if (engine->queue)
    return HSA_STATUS_SUCCESS;
  hsa_queue_t *queue = NULL;
  hsa_status_t status =
      olm_hsa.queue_create(engine->gpu->agent, QUEUE_PACKETS, HSA_QUEUE_TYPE_MULTI, note_fault,
                           engine, UINT32_MAX, UINT32_MAX, &queue);
  if (status)
    return status;
  /* For timed events. The GPU reads this when it first takes up the queue. */
  status = olm_hsa.amd_profiling_set_profiler_enabled(queue, 1);
  if (status)
    olm_hsa.queue_destroy(queue);
  else
    engine->queue = queue;
  return status;
}

hsa_status_t olm_amdgpu_open_compute(olm_amdgpu_t *gpu) {
  return open_queue(&gpu->engines[OLM_AMDGPU_COMPUTE]);
}

olm_amdgpu_engine_t *olm_amdgpu_choose_compute(olm_amdgpu_t *gpu) {
  olm_amdgpu_engine_t *best = &gpu->engines[OLM_AMDGPU_COMPUTE];
  for (olm_amdgpu_engine_t *other = best + 1;
       other < gpu->engines + OLM_AMDGPU_ENGINES && best->running_count > 0; other++) {
    other->is_refused = other->is_refused || open_queue(other) != HSA_STATUS_SUCCESS;
    if (other->is_refused)
      break;
    if (other->running_count < best->running_count)
      best = other;
  }
  return best;
}

/* ---- Steps ---- */

hsa_status_t olm_amdgpu_step_take(olm_amdgpu_engine_t *engine, olm_amdgpu_step_t **step) {
  olm_amdgpu_step_t *taken = TAILQ_FIRST(&engine->spare);
  if (taken) {
    TAILQ_REMOVE(&engine->spare, taken, link);
    olm_hsa.signal_store_screlease(taken->signal, 1);
  } else {
    taken = calloc(1, sizeof *taken);
    hsa_status_t status = taken ? olm_hsa.signal_create(1, 0, NULL, &taken->signal)
                                : HSA_STATUS_ERROR_OUT_OF_RESOURCES;
    if (status) {
      free(taken);
      return status;
    }
    taken->engine = engine;
  }
  taken->references = 1;
  *step = taken;
  return HSA_STATUS_SUCCESS;
}

void olm_amdgpu_step_release(olm_amdgpu_step_t *step) {
  if (--step->references == 0)
    TAILQ_INSERT_HEAD(&step->engine->spare, step, link);
}

void olm_amdgpu_step_add_dependency(olm_amdgpu_step_t *step, olm_amdgpu_step_t *dependency) {
  if (step->engine->kind == OLM_AMDGPU_COMPUTE && step->engine == dependency->engine)
    return; /* the barrier bit orders them */
  dependency->references++;
  step->dependencies[step->dependency_count++] = dependency;
}

void olm_amdgpu_step_drop_dependencies(olm_amdgpu_step_t *step) {
  while (step->dependency_count > 0)
    olm_amdgpu_step_release(step->dependencies[--step->dependency_count]);
}

hsa_status_t olm_amdgpu_step_reserve(olm_amdgpu_step_t *step, size_t size) {
  if (size <= step->buffer_size)
    return HSA_STATUS_SUCCESS;
  size_t rounded = OLM_AMDGPU_PAGE;
  while (rounded < size)
    rounded *= 2;
  const olm_amdgpu_t *gpu = step->engine->gpu;
  void *buffer = NULL;
  if (olm_amdgpu_allocate_from(
          gpu, step->engine->kind == OLM_AMDGPU_COMPUTE ? gpu->kernarg_pool : gpu->host_pool,
          OL_ALLOC_TYPE_HOST, rounded, &buffer))
    return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  if (step->buffer)
    olm_hsa.amd_memory_pool_free(step->buffer);
  step->buffer = buffer;
  step->buffer_size = rounded;
  return HSA_STATUS_SUCCESS;
}

/* ---- Packets ---- */

/* Every packet waits for those before it. Its fences reach the whole system, because the work on
 * either side may be a copy, another GPU's or the host's. */
static uint16_t header_for(hsa_packet_type_t type) {
  return (uint16_t)(type << HSA_PACKET_HEADER_TYPE | 1 << HSA_PACKET_HEADER_BARRIER |
                    HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE |
                    HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE);
}

/* The GPU may take a packet as soon as its first word is valid, so that goes last, in one store. */
static void push(hsa_queue_t *queue, const void *packet) {
  const size_t size = sizeof(hsa_kernel_dispatch_packet_t);
  uint64_t index = olm_hsa.queue_add_write_index_relaxed(queue, 1);
  /* The slot's last packet has ended, but the read index may lag behind its signal. */
  while (index - olm_hsa.queue_load_read_index_scacquire(queue) >= queue->size)
    sched_yield();
  char *slot = (char *)queue->base_address + index % queue->size * size;
  uint32_t first_word;
  memcpy(&first_word, packet, sizeof first_word);
  memcpy(slot + sizeof first_word, (const char *)packet + sizeof first_word,
         size - sizeof first_word);
  atomic_store_explicit((_Atomic uint32_t *)slot, first_word, memory_order_release);
  olm_hsa.signal_store_screlease(queue->doorbell_signal, (hsa_signal_value_t)index);
}

static void push_barrier(const olm_amdgpu_step_t *step, hsa_signal_t completion) {
  hsa_barrier_and_packet_t packet = {.header = header_for(HSA_PACKET_TYPE_BARRIER_AND),
                                     .completion_signal = completion};
  for (uint32_t i = 0; i < step->dependency_count; i++)
    packet.dep_signal[i] = step->dependencies[i]->signal;
  push(step->engine->queue, &packet);
}

void olm_amdgpu_push_barrier(const olm_amdgpu_step_t *step) {
  push_barrier(step, step->signal);
}

void olm_amdgpu_push_dispatch(const olm_amdgpu_step_t *step, hsa_kernel_dispatch_packet_t packet) {
  if (step->dependency_count > 0)
    push_barrier(step, (hsa_signal_t){0});
  packet.header = header_for(HSA_PACKET_TYPE_KERNEL_DISPATCH);
  packet.completion_signal = step->signal;
  push(step->engine->queue, &packet);
}
