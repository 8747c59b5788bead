/* Device code. kfd/twins.c has the same for the simulated GPUs. */
#include "kernels.h"

#include <gpuintrin.h>

#define EXPORT __attribute__((visibility("default")))

/* ---- The conformance suite's ---- */

EXPORT uint64_t the_tally = 7;

__gpu_kernel void bump_tally(void) {
  ++the_tally;
}

__gpu_kernel void add_mixed(uint8_t a, uint64_t *sum, uint16_t b, uint32_t c) {
  *sum = (uint64_t)a + b + c;
}

__gpu_kernel void stamp_words(uint32_t *words, uint64_t count, uint32_t seed) {
  uint64_t stride = (uint64_t)__gpu_num_blocks_x() * __gpu_num_threads_x();
  uint64_t first = (uint64_t)__gpu_block_id_x() * __gpu_num_threads_x() + __gpu_thread_id_x();
  for (uint64_t i = first; i < count; i += stride)
    words[i] = seed + (uint32_t)i;
}

__gpu_kernel void report_shape(uint32_t *out) {
  for (int i = 0; i < 3; i++) {
    out[i] = __gpu_num_blocks(i);
    out[3 + i] = __gpu_num_threads(i);
  }
}

/* ---- Those below are launched with one work item ---- */

__gpu_kernel void add_wide(uint8_t a, wide_t wide, uint64_t *sum) {
  *sum = a + wide.first + wide.rest[0] + wide.rest[599];
}

static __gpu_local uint32_t own[OWN_LOCAL_WORDS] __attribute__((loader_uninitialized));
extern __gpu_local uint32_t unnamed[];

/* Blocks that overlap lose some of the sum. Asking for the shape brings hidden arguments. */
__gpu_kernel void sum_local(uint32_t *sum, uint32_t words, __gpu_local uint32_t *first,
                            __gpu_local uint32_t *second) {
  volatile __gpu_local uint32_t *blocks[] = {own, unnamed, first, second};
  for (uint32_t block = 0; block < 4; block++)
    for (uint32_t i = 0; i < (block == 0 ? OWN_LOCAL_WORDS : words); i++)
      blocks[block][i] = block + 1;
  *sum = __gpu_num_threads_x() - 1;
  for (uint32_t block = 0; block < 4; block++)
    for (uint32_t i = 0; i < (block == 0 ? OWN_LOCAL_WORDS : words); i++)
      *sum += blocks[block][i];
}

/* A launch that runs out of turn breaks the count for all that follow. */
__gpu_kernel void take_turn(uint32_t *count, uint32_t turn) {
  if (*count == turn)
    ++*count;
}

__gpu_kernel void await_flag(uint32_t *flag) {
  while (!__atomic_load_n(flag, __ATOMIC_ACQUIRE))
    continue;
}

__gpu_kernel void trap(void) {
  __builtin_trap();
}

__attribute__((amdgpu_flat_work_group_size(1, SMALL_GROUP))) __gpu_kernel void small_group(void) {}

/* ---- Constructors and destructors, each of which appends a digit ---- */

EXPORT volatile uint32_t history; /* or the compiler runs the constructors itself */
EXPORT uint32_t *epitaph;         /* where the last destructor leaves the history, if anywhere */

EXPORT __attribute__((constructor(300))) void construct_second(void) {
  history = history * 10 + 2;
}

EXPORT __attribute__((constructor(200))) void construct_first(void) {
  history = history * 10 + 1;
}

EXPORT __attribute__((destructor(200))) void destruct_last(void) {
  if (epitaph)
    *epitaph = history * 10 + 4;
}

EXPORT __attribute__((destructor(300))) void destruct_first(void) {
  history = history * 10 + 3;
}
