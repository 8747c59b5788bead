/* Copies, fills and pinned memory. Each transfer is waited for before the next. */
#include "bench/harness.h"

#include <stdlib.h>
#include <string.h>

typedef struct transfer {
  const bench_context_t *context;
  const bench_row_t *row;
  size_t size;
  bench_queue_t queue;
  void *device;
  void *host; /* null for a fill */
} transfer_t;

static bool enqueue(const transfer_t *transfer) {
  const bench_peer_t *peer = transfer->context->peer;
  void *queue = transfer->queue.handle;
  if (!transfer->host)
    return peer->fill(queue, transfer->device, transfer->size, transfer->row->pattern_size);
  if (transfer->row->to_device)
    return peer->copy(queue, transfer->device, transfer->host, transfer->size, true);
  return peer->copy(queue, transfer->host, transfer->device, transfer->size, false);
}

static bool repeat(void *state, uint64_t times) {
  const transfer_t *transfer = state;
  for (uint64_t i = 0; i < times; i++)
    if (!enqueue(transfer) || !bench_queue_sync(transfer->context, &transfer->queue))
      return false;
  return true;
}

static bool time_transfer(transfer_t *transfer, double *ns) {
  const bench_context_t *context = transfer->context;
  const bench_calls_t *calls = &context->peer->plain;
  bench_loop_t loop = {repeat, transfer, 0};
  transfer->device = calls->alloc(NULL, transfer->size);
  return transfer->device && bench_queue_open(context, BENCH_OWN_QUEUE, &transfer->queue) &&
         bench_time(context, &loop, ns) && bench_queue_close(context, &transfer->queue) &&
         calls->free(NULL, transfer->device, transfer->size);
}

static bool run_copy_time(const bench_context_t *context, const bench_row_t *row, double *values) {
  const bench_peer_t *peer = context->peer;
  if (!peer->copy)
    return true;
  void *host = row->is_pinned ? peer->pinned.alloc(NULL, row->size) : malloc(row->size);
  if (!host)
    return olm_fail("cannot allocate the host buffer");
  memset(host, 1, row->size);
  transfer_t transfer = {context, row, row->size, .host = host};
  bool ok = time_transfer(&transfer, &values[0]);
  if (row->is_pinned)
    return ok && peer->pinned.free(NULL, host, row->size);
  free(host);
  return ok;
}

static bool run_copy_rate(const bench_context_t *context, const bench_row_t *row, double *values) {
  bool ok = run_copy_time(context, row, values);
  values[0] = (double)row->size / values[0];
  return ok;
}

static bool run_fill(const bench_context_t *context, const bench_row_t *row, double *values) {
  if (!context->peer->fill)
    return true;
  /* A whole number both of patterns and of the driver's 4-byte words. */
  transfer_t transfer = {context, row, .size = row->size - row->size % (4 * row->pattern_size)};
  bool ok = time_transfer(&transfer, &values[0]);
  values[0] = (double)transfer.size / values[0];
  return ok;
}

static bool run_first_pinned(const bench_context_t *context, const bench_row_t *row,
                             double *values) {
  const bench_calls_t *pinned = &context->peer->pinned;
  if (!pinned->alloc)
    return true;
  uint64_t start = olm_clock_ns();
  void *block = pinned->alloc(NULL, row->size);
  values[0] = (double)(olm_clock_ns() - start) / 1e6;
  return block && pinned->free(NULL, block, row->size);
}

const bench_workload_t bench_copy_time = {.run = run_copy_time,
                                          .figures = {{"", "ns a copy", false}}};
const bench_workload_t bench_copy_rate = {.run = run_copy_rate, .figures = {{"", "GB/s", true}}};
const bench_workload_t bench_fill = {.run = run_fill, .figures = {{"", "GB/s", true}}};
const bench_workload_t bench_first_pinned = {.run = run_first_pinned,
                                             .figures = {{"", "ms", false}}};
