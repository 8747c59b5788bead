/* Whom a call keeps waiting. A program may end a kernel from the host, so a wait that the driver
 * would not make is a deadlock. */
#include "scene.h"

#include <unistd.h>

#define SMALLEST_SERVED (4 * MIB)

static CUevent event_behind_kernel(CUstream stream, unsigned milliseconds) {
  CUevent event = NULL;
  MUST(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
  spin(stream, milliseconds);
  MUST(cuEventRecord(event, stream));
  return event;
}

SCENE(a_large_pageable_copy_waits_for_its_stream) {
  open_primary();
  CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
  CUdeviceptr block = new_block(SMALLEST_SERVED);
  uint32_t *words = new_words(SMALLEST_SERVED, 0);
  CUevent before_upload = event_behind_kernel(stream, 300);
  MUST(cuMemcpyHtoDAsync(block, words, SMALLEST_SERVED, stream));
  SHOW(cuEventQuery(before_upload));
  CUevent before_download = event_behind_kernel(stream, 300);
  MUST(cuMemcpyDtoHAsync(words, block, SMALLEST_SERVED, stream));
  SHOW(cuEventQuery(before_download));
}

/* The first of each kind makes olmem start, or grow. */
SCENE(calls_that_wait_for_no_other_stream) {
  open_primary();
  CUstream busy = new_stream(CU_STREAM_NON_BLOCKING);
  CUstream idle = new_stream(CU_STREAM_NON_BLOCKING);
  uint32_t *words = new_words(LARGE, 0);
  spin(busy, 5000);
  CUdeviceptr block = new_block(LARGE);
  new_block(100);
  SHOW(cuStreamQuery(busy));
  MUST(cuMemAllocHost(&(void *){0}, LARGE));
  SHOW(cuStreamQuery(busy));
  MUST(cuMemcpyHtoDAsync(block, words, LARGE, idle));
  MUST(cuMemcpyDtoHAsync(words, block, LARGE, idle));
  SHOW(cuStreamQuery(busy));
  for (size_t size = 1000; size < 1000 * MIB; size *= 5) {
    MUST(cuMemAllocAsync(&block, size, size % 2000 ? busy : idle));
    MUST(cuMemFreeAsync(block, size % 2000 ? busy : idle));
  }
  SHOW(cuStreamQuery(busy));
  MUST(cuStreamDestroy(idle));
  SHOW(cuStreamQuery(busy));
  stop_spinning();
}

/* The test shortens OLMEM_DECAY, so that olmem tires of the freed memory during the pause. */
SCENE(idle_memory_stays_while_a_kernel_runs) {
  open_primary();
  CUstream busy = new_stream(CU_STREAM_NON_BLOCKING);
  CUstream idle = new_stream(CU_STREAM_NON_BLOCKING);
  CUdeviceptr kept = new_block(LARGE);
  uint32_t *words = new_words(LARGE, 0);
  void *pinned = NULL;
  MUST(cuMemAllocHost(&pinned, 16 * MIB));
  MUST(cuMemFree(new_block(64 * MIB)));
  MUST(cuMemFreeHost(pinned));
  spin(busy, 10000);
  for (int turn = 0; turn < 3; turn++) {
    usleep(300000);
    MUST(cuMemcpyHtoDAsync(kept, words, LARGE, idle));
    EXPECT(cuStreamQuery(busy) == CUDA_ERROR_NOT_READY);
  }
  stop_spinning();
  /* It goes with a later free. */
  for (int turn = 0; is_allocated((uintptr_t)pinned); turn++) {
    EXPECT(turn < 500);
    usleep(20000);
    MUST(cuMemFree(kept));
    kept = new_block(LARGE);
  }
}
