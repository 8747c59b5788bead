/* What the benchmark needs from an allocator. One that has build dependencies is a module, which
 * exports a bench_peer_t. A call that fails says why through the target's `fail`. */
#ifndef BENCH_PEER_H
#define BENCH_PEER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define BENCH_EXPORT __attribute__((visibility("default")))

/* Outlives the peer. On a CUDA device, the primary context is current in every call. */
typedef struct bench_target {
  const char *device; /* as --device takes it */
  bool is_cuda;
  int ordinal;
  __attribute__((format(printf, 1, 2))) bool (*fail)(const char *format, ...);
} bench_target_t;

/* Plain and stream-ordered calls share a shape, so that one loop times both. */
typedef struct bench_calls {
  void *(*alloc)(void *queue, size_t size);
  bool (*free)(void *queue, void *block, size_t size);
} bench_calls_t;

typedef enum bench_queue_kind {
  BENCH_NO_QUEUE,
  BENCH_MADE_POOL, /* no queue: olmem alone, from a pool of the program's */
  BENCH_OWN_QUEUE,
  /* The rest have a CUDA stream of the program's. Only olmem tells them apart. */
  BENCH_WRAPPED_STREAM,
  BENCH_BORROWED_STREAM, /* as in an allocator hook, which is given the stream at each allocation */
  BENCH_ANNOUNCED_STREAM, /* the same, from a hook that gives notice of captures */
  BENCH_BESIDE_STREAM     /* plain calls, while olmem has the stream wrapped */
} bench_queue_kind_t;

typedef struct bench_queue {
  bench_queue_kind_t kind;
  bench_calls_t calls;
  void *handle; /* what the calls take */
  void *stream; /* the CUDA stream, if the benchmark made one */
} bench_queue_t;

typedef struct bench_stats {
  uint64_t peak_reserved;
  uint64_t driver_calls;
} bench_stats_t;

/* The kernel that a launch row runs. It takes one 64-bit argument and does nothing. */
#define BENCH_EMPTY_KERNEL "nothing"

typedef struct bench_peer {
  /* Each opening gives an empty pool. `close` may be null. */
  bool (*open)(const bench_target_t *target);
  void (*close)(void);
  bench_calls_t plain;

  /* The rest is optional; a row that needs a missing part is left out. */
  bench_calls_t ordered;
  bool (*stats)(bench_stats_t *stats);
  bool (*set_limit)(size_t bytes);

  /* Sets the queue's handle, and may change its calls. Without this, a queue is a CUDA stream. */
  bool (*create_queue)(bench_queue_t *queue);
  void (*destroy_queue)(const bench_queue_t *queue);
  /* For a queue without a stream. */
  bool (*sync_queue)(void *queue);

  bench_calls_t pinned;
  bool (*copy)(void *queue, void *to, const void *from, size_t size, bool to_device);
  bool (*fill)(void *queue, void *block, size_t size, size_t pattern_size);

  /* The kernel stays loaded until `close`. */
  bool (*load_kernel)(const void *image, size_t size);
  bool (*launch)(void *queue);
} bench_peer_t;

#endif
