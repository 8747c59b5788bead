/* What the benchmark itself asks of the CUDA driver. The module "cuda" exports it as bench_gpu. */
#ifndef BENCH_GPU_H
#define BENCH_GPU_H

#include "peer.h"

typedef struct bench_gpu {
  /* Retains the primary context for the life of the process, and binds the calling thread. */
  bool (*open)(const bench_target_t *target);
  bool (*bind_thread)(void);
  bool (*free_bytes)(size_t *bytes);
  /* It lasts as long as the process, since PyTorch expects that of its streams. */
  bool (*create_stream)(void **stream);
  bool (*sync_stream)(void *stream);

  /* Work that no allocator is told of. */
  bool (*fill)(void *stream, void *block, size_t size);
  bool (*spin)(void *stream, uint64_t nanoseconds);

  bool (*begin_capture)(void *stream);
  /* Gives the graph ready to launch. */
  bool (*end_capture)(void *stream, void **graph);
  bool (*launch_graph)(void *graph, void *stream);
  void (*destroy_graph)(void *graph);

  /* A cubin that holds BENCH_EMPTY_KERNEL, valid for the life of the process. */
  bool (*kernel_image)(const void **image, size_t *size);

  bool (*pipeline_open)(void);
  /* A kernel on the producer writes the block; after an event, one on the consumer checks it. */
  bool (*pipeline_hand_over)(void *producer, void *consumer, void *block, size_t size);
  /* Ends a turn, and waits so that the CPU runs only a few turns ahead of the consumer. */
  bool (*pipeline_pace)(void *consumer);
  /* Fails if the consumer saw wrong data. The streams must be idle. */
  bool (*pipeline_close)(void);
} bench_gpu_t;

#endif
