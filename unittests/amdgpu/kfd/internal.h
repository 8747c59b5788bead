/* What the parts of the stand-in share. */
#ifndef FAKE_KFD_INTERNAL_H
#define FAKE_KFD_INTERNAL_H

#include "fake_kfd.h"

#include <hsakmt.h>
#include <pthread.h>
#include <stddef.h>

enum { KFD_CPU_NODE = 0, KFD_NODE_COUNT = 1 + FAKE_KFD_GPU_COUNT };

/* Reports what real hardware would not have survived, and aborts. */
_Noreturn void kfd_die(const char *format, ...) __attribute__((format(printf, 1, 2)));

bool kfd_are_linked(uint32_t from, uint32_t to);

/* Where the CPU finds the bytes that a GPU knows at `address`. Dies unless they were granted. */
void *kfd_translate(uint32_t node, uint64_t address, uint64_t size);

/* Held for reading while a command runs, and for writing while memory moves into a file. */
extern pthread_rwlock_t kfd_contents_lock;

/* Wakes whoever waits for the event, as the interrupt at the end of a command does. */
void kfd_interrupt(uint32_t event_id);

/* Each runs the command at `command` for the GPU `node`. The DMA form returns its size in bytes. */
void kfd_run_aql(uint32_t node, const void *command);
size_t kfd_run_dma(uint32_t node, const uint32_t *command);

/* Relaxed atomics: a test reads them after the work that they count has finished. */
typedef struct kfd_counters_t {
  _Atomic uint64_t allocations, registrations, rectangles, fills, prefetches;
  _Atomic uint32_t prefetch_node;
} kfd_counters_t;

extern kfd_counters_t kfd_counters;

static inline void *kfd_pointer(uint64_t address) {
  return (void *)(uintptr_t)address;
}

#endif
