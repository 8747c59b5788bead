/* olmem, through the shared library's public API. */
#include "bench/peers/built_in.h"
#include "support/devices.h"
#include "support/problem.h"

#include <stdlib.h>

static ol_device_handle_t device;
static ol_device_handle_t host;
static ol_program_handle_t program;
static ol_symbol_handle_t kernel;

static bool olmem_open(const bench_target_t *target) {
  olm_listed_device_t found;
  if (!olm_devices_open(target->device, &found))
    return false;
  device = found.handle;
  if (!olm_devices_find("host", &found))
    return false;
  host = found.handle;
  return true;
}

static void olmem_close(void) {
  if (program)
    olDestroyProgram(program);
  program = NULL;
  olShutDown();
}

static void *plain_alloc(void *queue, size_t size) {
  (void)queue;
  void *block;
  return olm_ok(olMemAlloc(device, OL_ALLOC_TYPE_DEVICE, size, &block)) ? block : NULL;
}

static void *pinned_alloc(void *queue, size_t size) {
  (void)queue;
  void *block;
  return olm_ok(olMemAlloc(device, OL_ALLOC_TYPE_HOST, size, &block)) ? block : NULL;
}

static bool plain_free(void *queue, void *block, size_t size) {
  (void)queue, (void)size;
  return olm_ok(olMemFree(block));
}

static void *ordered_alloc(void *queue, size_t size) {
  void *block;
  return olm_ok(olMemAllocAsync(queue, OL_ALLOC_TYPE_DEVICE, size, 0, &block)) ? block : NULL;
}

static bool ordered_free(void *queue, void *block, size_t size) {
  (void)size;
  return olm_ok(olMemFreeAsync(queue, block));
}

static void *pool_alloc(void *pool, size_t size) {
  void *block;
  return olm_ok(olMemPoolAlloc(pool, NULL, size, 0, &block)) ? block : NULL;
}

/* A hook finds the queue at each allocation, and remembers it for the free. */
typedef struct borrower {
  _Alignas(128) void *stream; /* so that threads share no cache line */
  ol_queue_handle_t queue;
} borrower_t;

static void *borrowed_alloc(void *handle, size_t size) {
  borrower_t *borrower = handle;
  return olm_ok(olBorrowQueue(device, borrower->stream, &borrower->queue))
             ? ordered_alloc(borrower->queue, size)
             : NULL;
}

static bool borrowed_free(void *handle, void *block, size_t size) {
  return ordered_free(((borrower_t *)handle)->queue, block, size);
}

static bool get_stats(bench_stats_t *stats) {
  ol_mem_stats_t pool = {.Size = sizeof pool};
  bool done = olm_ok(olMemGetStats(device, OL_ALLOC_TYPE_DEVICE, &pool));
  *stats = (bench_stats_t){pool.PeakReservedBytes, pool.DriverCalls};
  return done;
}

static bool set_limit(size_t bytes) {
  return olm_ok(olMemSetLimit(device, OL_ALLOC_TYPE_DEVICE, bytes));
}

static bool is_borrowed(const bench_queue_t *queue) {
  return queue->kind == BENCH_BORROWED_STREAM || queue->kind == BENCH_ANNOUNCED_STREAM;
}

static bool create_borrower(bench_queue_t *queue) {
  borrower_t *borrower = aligned_alloc(_Alignof(borrower_t), sizeof *borrower);
  if (!olm_granted(borrower))
    return false;
  *borrower = (borrower_t){.stream = queue->stream};
  queue->handle = borrower;
  queue->calls = (bench_calls_t){borrowed_alloc, borrowed_free};
  return queue->kind != BENCH_ANNOUNCED_STREAM || olm_ok(olAnnounceCaptures(device, NULL));
}

static bool create_pool(bench_queue_t *queue) {
  ol_mem_pool_handle_t pool = NULL;
  ol_mem_pool_desc_t description = {.Size = sizeof description, .Type = OL_ALLOC_TYPE_DEVICE};
  bool done = olm_ok(olCreateMemPool(device, &description, &pool));
  queue->handle = pool;
  queue->calls.alloc = pool_alloc;
  return done;
}

static bool create_queue(bench_queue_t *queue) {
  if (is_borrowed(queue))
    return create_borrower(queue);
  if (queue->kind == BENCH_MADE_POOL)
    return create_pool(queue);
  ol_queue_handle_t created = NULL;
  bool done = olm_ok(queue->stream ? olCreateQueueFromNative(device, queue->stream, &created)
                                   : olCreateQueue(device, &created));
  queue->handle = created;
  return done;
}

static void destroy_queue(const bench_queue_t *queue) {
  if (is_borrowed(queue))
    free(queue->handle);
  else if (queue->kind == BENCH_MADE_POOL)
    olDestroyMemPool(queue->handle);
  else
    olDestroyQueue(queue->handle);
}

static bool sync_queue(void *queue) {
  return olm_ok(olSyncQueue(queue));
}

static bool copy(void *queue, void *to, const void *from, size_t size, bool to_device) {
  return olm_ok(to_device ? olMemcpy(queue, to, device, from, host, size)
                          : olMemcpy(queue, to, host, from, device, size));
}

static bool fill(void *queue, void *block, size_t size, size_t pattern_size) {
  static const char pattern[] = "0123456789abcdef";
  return olm_ok(olMemFill(queue, block, pattern_size, pattern, size));
}

static bool load_kernel(const void *image, size_t size) {
  return olm_ok(olCreateProgram(device, image, size, &program)) &&
         olm_ok(olGetSymbol(program, BENCH_EMPTY_KERNEL, OL_SYMBOL_KIND_KERNEL, &kernel));
}

static bool launch(void *queue) {
  static const ol_kernel_launch_size_args_t one_thread = {1, {1, 1, 1}, {1, 1, 1}, 0};
  uint64_t argument = 0;
  void *arguments[] = {&argument};
  size_t sizes[] = {sizeof argument};
  return olm_ok(olLaunchKernel(queue, device, kernel, &one_thread, NULL, 1, arguments, sizes));
}

const bench_peer_t bench_olmem = {
    .open = olmem_open,
    .close = olmem_close,
    .plain = {plain_alloc, plain_free},
    .ordered = {ordered_alloc, ordered_free},
    .stats = get_stats,
    .set_limit = set_limit,
    .create_queue = create_queue,
    .destroy_queue = destroy_queue,
    .sync_queue = sync_queue,
    .pinned = {pinned_alloc, plain_free},
    .copy = copy,
    .fill = fill,
    .load_kernel = load_kernel,
    .launch = launch,
};
