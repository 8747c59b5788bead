#include "cli/player.h"

#include "support/problem.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static uint64_t limit_in_bytes(const olm_player_t *player, const olm_limit_t *limit) {
  double bytes = ceil(limit->times_peak * (double)player->trace.peak_bytes +
                      limit->percent_of_capacity / 100 * (double)player->device.capacity);
  return bytes >= 0x1p64 ? UINT64_MAX : limit->bytes + (uint64_t)bytes;
}

static bool prepare(olm_player_t *player) {
  const olm_trace_t *trace = &player->trace;
  ol_device_handle_t device = player->device.handle;
  for (unsigned kind = 0; kind < OLM_KIND_COUNT; kind++)
    if (player->limit && trace->has_kind[kind] &&
        !olm_ok(olMemSetLimit(device, (ol_alloc_type_t)kind, player->limit)))
      return false;
  uint32_t queue_count = trace->queue_count ? trace->queue_count : player->is_busy;
  while (player->queue_count < queue_count && player->queue_count < OLM_PLAYER_QUEUES) {
    if (!olm_ok(olCreateQueue(device, &player->queues[player->queue_count])))
      return false;
    player->queue_count++;
  }
  player->blocks = calloc(trace->slot_count, sizeof *player->blocks);
  return olm_granted(player->blocks);
}

bool olm_player_open(olm_player_t *player, const olm_options_t *options) {
  *player = (olm_player_t){.path = options->trace, .is_busy = options->busy};
  if (!olm_trace_load(options->trace, &player->trace))
    return olm_fail("%s", player->trace.message);
  if (*player->trace.message)
    fprintf(stderr, "olmem: %s\n", player->trace.message);
  if (!olm_devices_open(options->device, &player->device)) {
    olm_trace_destroy(&player->trace);
    return false;
  }
  player->limit = limit_in_bytes(player, &options->limit);
  if (!prepare(player)) {
    olm_player_close(player);
    return false;
  }
  return true;
}

void olm_player_close(olm_player_t *player) {
  for (uint32_t slot = 0; player->blocks && slot < player->trace.slot_count; slot++)
    if (player->blocks[slot])
      olMemFree(player->blocks[slot]);
  for (unsigned i = 0; i < player->queue_count; i++)
    olDestroyQueue(player->queues[i]);
  olShutDown();
  free(player->blocks);
  olm_trace_destroy(&player->trace);
}

static ol_result_t play_op(olm_player_t *player, const olm_op_t *op) {
  void **block = &player->blocks[op->slot];
  ol_queue_handle_t queue = op->queue ? player->queues[(op->queue - 1) % OLM_PLAYER_QUEUES] : NULL;
  if (op->is_free) {
    void *address = *block;
    *block = NULL;
    return queue ? olMemFreeAsync(queue, address) : olMemFree(address);
  }
  ol_alloc_type_t kind = (ol_alloc_type_t)op->kind;
  if (queue)
    return olMemAllocAsync(queue, kind, op->bytes, olm_op_alignment(op), block);
  if (op->is_aligned)
    return olMemAllocAligned(player->device.handle, kind, op->bytes, olm_op_alignment(op), block);
  return olMemAlloc(player->device.handle, kind, op->bytes, block);
}

static bool keep_busy(olm_player_t *player) {
  for (unsigned i = 0; i < player->queue_count; i++)
    if (!olm_load_top_up(&player->loads[i], player->queues[i]))
      return false;
  return true;
}

bool olm_player_play(olm_player_t *player, size_t first, size_t end) {
  const olm_trace_t *trace = &player->trace;
  for (size_t i = first; i < end; i++) {
    if (player->is_busy && !keep_busy(player))
      return false;
    if (olm_ok(play_op(player, &trace->ops[i])))
      continue;
    if (i >= trace->file_op_count)
      return olm_fail("%s: cannot free what is left: %s", player->path, olm_problem());
    return olm_fail("%s:%" PRIu64 ": %s", player->path, trace->origins[i].line, olm_problem());
  }
  return true;
}

bool olm_player_sync(const olm_player_t *player) {
  for (unsigned i = 0; i < player->queue_count; i++)
    if (!olm_ok(olSyncQueue(player->queues[i])))
      return false;
  return true;
}

bool olm_player_stats(const olm_player_t *player, ol_mem_stats_t *total) {
  *total = (ol_mem_stats_t){.Size = sizeof *total};
  for (unsigned kind = 0; kind < OLM_KIND_COUNT; kind++) {
    ol_mem_stats_t pool = {.Size = sizeof pool};
    if (player->trace.has_kind[kind] &&
        !olm_ok(olMemGetStats(player->device.handle, (ol_alloc_type_t)kind, &pool)))
      return false;
    total->LiveBytes += pool.LiveBytes;
    total->LiveBlocks += pool.LiveBlocks;
    total->ReservedBytes += pool.ReservedBytes;
    total->PeakReservedBytes += pool.PeakReservedBytes;
    total->DriverCalls += pool.DriverCalls;
  }
  return true;
}
