/* What the parts of the stand-in share. */
#ifndef FAKE_KFD_INTERNAL_H
#define FAKE_KFD_INTERNAL_H

#include "fake_kfd.h"

#include <hsa/amd_hsa_queue.h>
#include <hsakmt.h>
#include <pthread.h>
#include <stddef.h>

enum { KFD_CPU_NODE = 0, KFD_NODE_COUNT = 1 + FAKE_KFD_GPU_COUNT, KFD_LOCAL_BYTES = 64 << 10 };

/* Reports what real hardware would not have survived, and aborts. */
_Noreturn void kfd_die(const char *format, ...) __attribute__((format(printf, 1, 2)));

bool kfd_are_linked(uint32_t from, uint32_t to);

/* Where the CPU finds the bytes that a GPU knows at `address`. Dies unless they were granted. */
void *kfd_translate(uint32_t node, uint64_t address, uint64_t size);

/* Held for reading while a command runs, and for writing while memory moves into a file. */
extern pthread_rwlock_t kfd_contents_lock;

bool kfd_is_device_memory(uint64_t address);
/* True of the pool for kernel arguments. */
bool kfd_is_uncached(uint64_t address);

/* The GPUs' clock, and the system's. */
uint64_t kfd_ticks(void);

/* Wakes whoever waits for the event, as the interrupt at the end of a command does. */
void kfd_interrupt(uint32_t event_id);

typedef enum kfd_outcome_t { KFD_DONE, KFD_MUST_WAIT, KFD_HALTED } kfd_outcome_t;

/* Runs a kernel of a code object. False if it traps. */
bool kfd_dispatch(uint32_t node, const amd_queue_t *queue,
                  const hsa_kernel_dispatch_packet_t *packet);

/* Each runs the command at `command` for the GPU `node`. The DMA form returns its size in bytes, or
 * 0 if it must wait. */
kfd_outcome_t kfd_run_aql(uint32_t node, const amd_queue_t *queue, const void *command);
size_t kfd_run_dma(uint32_t node, const uint32_t *command);

/* Relaxed atomics: a test reads them after the work that they count has finished. */
typedef struct kfd_counters_t {
  _Atomic uint64_t allocations, registrations, rectangles, fills, prefetches, dispatches;
  _Atomic uint32_t prefetch_node, compute_queues, private_bytes, dynamic_local_bytes;
} kfd_counters_t;

extern kfd_counters_t kfd_counters;

static inline void *kfd_pointer(uint64_t address) {
  return (void *)(uintptr_t)address;
}

#endif
