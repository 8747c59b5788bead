/* A stand-in for libhsakmt.so.1, the kernel side of AMD's HSA runtime: one CPU node and two gfx900
 * GPUs. This header is what tests see of it. It reads these variables when the runtime opens it:
 *
 *   FAKE_KFD_GPUS=0   no kernel driver
 *   FAKE_KFD_PEERS=0  no link between the GPUs
 *   FAKE_KFD_SVM=0    no shared virtual memory */
#ifndef FAKE_KFD_H
#define FAKE_KFD_H

#include <stdbool.h>
#include <stdint.h>

#define FAKE_KFD_GPU_COUNT 2
#define FAKE_KFD_GPU_BYTES (UINT64_C(16) << 30)

/* Printed before the process aborts, as it does on a real page fault. */
#define FAKE_KFD_FAULT "fake KFD: GPU page fault"
/* The same for a dispatch that the specification or the kernel's metadata forbids. */
#define FAKE_KFD_BAD_DISPATCH "fake KFD: bad dispatch"

typedef struct fake_kfd_stats_t {
  uint64_t allocations;   /* live, the runtime's own included */
  uint64_t registrations; /* live */
  uint64_t rectangles;    /* strided copies that the DMA engines have run */
  uint64_t fills;         /* fill kernels run */
  uint64_t prefetches;
  uint32_t prefetch_node;       /* where the last one went: 0 is the CPU, 1 the first GPU */
  uint32_t compute_queues;      /* live, the runtime's own included */
  uint64_t dispatches;          /* of code objects' kernels */
  uint32_t private_bytes;       /* of the last one */
  uint32_t dynamic_local_bytes; /* in the last hidden argument that gave them */
} fake_kfd_stats_t;

fake_kfd_stats_t fake_kfd_stats(void);

/* While set, every request to let a GPU reach memory fails. */
void fake_kfd_refuse_grants(bool refuse);

/* A request for a compute queue fails while this many are live. 0 is no limit. */
void fake_kfd_limit_queues(uint32_t limit);

#endif
