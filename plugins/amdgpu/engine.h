/* What a GPU runs work on: its copy engines, the runtime's prefetcher and a few hardware queues.
 * All of this is under the scheduler's lock, except where it says otherwise. */
#ifndef OLM_AMDGPU_ENGINE_H
#define OLM_AMDGPU_ENGINE_H

#include "runtime.h"

#include <sys/queue.h>

/* A GPU has few hardware queues for all processes, and past that number the driver shares them out
 * in time slices. HIP takes as many. */
#define OLM_AMDGPU_HARDWARE_QUEUES 4
#define OLM_AMDGPU_MAX_DEPENDENCIES 2

/* Each is also the index of the GPU's first engine of that kind. */
typedef enum olm_amdgpu_engine_kind_t {
  OLM_AMDGPU_COPY,
  OLM_AMDGPU_PREFETCH,
  OLM_AMDGPU_COMPUTE,
} olm_amdgpu_engine_kind_t;

#define OLM_AMDGPU_ENGINES (OLM_AMDGPU_COMPUTE + OLM_AMDGPU_HARDWARE_QUEUES)

typedef struct olm_amdgpu_t olm_amdgpu_t;
typedef struct olm_amdgpu_command_t olm_amdgpu_command_t;
typedef struct olm_amdgpu_engine_t olm_amdgpu_engine_t;
typedef STAILQ_HEAD(olm_amdgpu_commands_t, olm_amdgpu_command_t) olm_amdgpu_commands_t;

/* One packet or copy in the hardware's hands. The signal falls to 0 when it ends, and must stay
 * there while anything may still look, so a step is reused only after its last reference. */
typedef struct olm_amdgpu_step_t {
  olm_amdgpu_engine_t *engine;
  hsa_signal_t signal;
  void *buffer; /* pinned, for arguments or data */
  size_t buffer_size;
  TAILQ_ENTRY(olm_amdgpu_step_t) link;
  unsigned references;
  bool is_running;
  bool has_sleeper; /* the runtime lets one thread sleep on a signal, and makes the others spin */
  olm_amdgpu_command_t *command; /* that ends with this step, or null */
  struct olm_amdgpu_step_t *dependencies[OLM_AMDGPU_MAX_DEPENDENCIES];
  uint32_t dependency_count;
} olm_amdgpu_step_t;

struct olm_amdgpu_engine_t {
  olm_amdgpu_t *gpu; /* constant, as are the next two */
  olm_amdgpu_engine_kind_t kind;
  unsigned capacity;
  TAILQ_HEAD(, olm_amdgpu_step_t) running, spare; /* oldest first */
  unsigned running_count;
  bool is_exhausted;             /* out of memory until a step ends */
  olm_amdgpu_commands_t waiting; /* for room */
  hsa_queue_t *queue;            /* of a compute engine, once it is open */
  bool is_refused;               /* by the driver, so it is not asked for again */
  _Atomic hsa_status_t fault;    /* that stopped the queue; sequentially consistent, no lock */
};

/* The signal `alarm` is set to 1 when a hardware queue faults. */
void olm_amdgpu_engines_start(hsa_signal_t alarm);
/* Gives back the GPU's hardware queues and spare steps. None of its steps may be running. */
void olm_amdgpu_engines_close(olm_amdgpu_t *gpu);

/* Creates the first hardware queue, if that is still to do. */
hsa_status_t olm_amdgpu_open_compute(olm_amdgpu_t *gpu);
/* The compute engine with the least to do. Opens another rather than share one. */
olm_amdgpu_engine_t *olm_amdgpu_choose_compute(olm_amdgpu_t *gpu);

/* Gives a step with one reference and its signal at 1. */
hsa_status_t olm_amdgpu_step_take(olm_amdgpu_engine_t *engine, olm_amdgpu_step_t **step);
void olm_amdgpu_step_release(olm_amdgpu_step_t *step);
void olm_amdgpu_step_add_dependency(olm_amdgpu_step_t *step, olm_amdgpu_step_t *dependency);
void olm_amdgpu_step_drop_dependencies(olm_amdgpu_step_t *step);
/* Makes the buffer at least `size` bytes long. */
hsa_status_t olm_amdgpu_step_reserve(olm_amdgpu_step_t *step, size_t size);

/* Each puts a compute engine's step into its queue, behind the step's dependencies. The header and
 * the signal of `packet` are filled in here. */
void olm_amdgpu_push_barrier(const olm_amdgpu_step_t *step);
void olm_amdgpu_push_dispatch(const olm_amdgpu_step_t *step, hsa_kernel_dispatch_packet_t packet);

#endif
