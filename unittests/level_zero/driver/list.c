/* Immediate command lists. They run on the simulation engine's streams.
 *
 * The transfers between two barriers, kernels among them, form a group, which runs last to first:
 * the worst that commands can do when they may overlap. On an in-order list each transfer is a
 * group. */
#include "state.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define IN_ORDER_FLAG 2
#define COPY_OFFLOAD_FLAG 4
#define MAX_ENGINES 4096
/* How long a group waits for more transfers before it runs. */
#define LINGER_NANOSECONDS 1000000

typedef struct transfer {
  enum { COPY, FILL, TIMESTAMP, LAUNCH } kind;
  olm_sim_copy copy;
  olm_sim_fill fill; /* a timestamp is one too, whose pattern is read from the timer */
  soft_launch_t *launch;
  struct transfer *earlier;
} transfer_t;

/* A group of transfers, or else a barrier. */
typedef struct step {
  ze_command_list_handle_t list;
  transfer_t *latest;
  ze_event_handle_t awaited, signal;
} step_t;

/* Under soft.lock. A list has an engine to itself, unless the one_engine setting has a device's
 * lists share the first. Engines are never destroyed, as nothing would join their threads. */
typedef struct engine {
  olm_sim_stream *stream;
  unsigned lists;
  unsigned unfinished_steps; /* of all its lists */
} engine_t;
static engine_t engines[SOFT_ZE_DEVICES][MAX_ENGINES];

struct _ze_command_list_handle_t {
  soft_object_t object;
  ze_device_handle_t device;
  bool in_order;
  bool appending;
  unsigned host_waits;
  size_t largest_pattern;
  engine_t *engine;
  step_t *open_group;
  unsigned unfinished_steps;
};

static olm_sim_status run_transfer(transfer_t *transfer) {
  if (transfer->kind == TIMESTAMP) {
    uint64_t ticks = soft_timer();
    memcpy(transfer->fill.pattern, &ticks, sizeof ticks);
  }
  pthread_mutex_unlock(&soft.lock);
  olm_sim_status status;
  if (transfer->kind == LAUNCH)
    status = soft_launch_run(transfer->launch);
  else if (transfer->kind == COPY)
    status = olm_sim_copy_run(soft.machine, &transfer->copy);
  else
    status = olm_sim_fill_run(soft.machine, &transfer->fill);
  pthread_mutex_lock(&soft.lock);
  return status;
}

static void run_group(step_t *group) {
  uint64_t deadline = soft_deadline(LINGER_NANOSECONDS);
  while (group->list->open_group == group)
    if (!soft_wait(deadline) && group->list->open_group == group)
      group->list->open_group = NULL;
  while (group->latest) {
    transfer_t *transfer = group->latest;
    group->latest = transfer->earlier;
    if (!soft.lost && run_transfer(transfer) != OLM_SIM_OK)
      soft_refuse(ZE_RESULT_ERROR_UNKNOWN, "memory freed before a command that uses it");
    if (transfer->launch)
      soft_launch_destroy(transfer->launch);
    free(transfer);
  }
}

static void pass_barrier(const step_t *barrier) {
  if (barrier->awaited) {
    while (!barrier->awaited->signalled && !soft.lost)
      soft_wait(UINT64_MAX);
    barrier->awaited->commands--;
  }
  if (barrier->signal) {
    barrier->signal->signalled = true;
    barrier->signal->commands--;
    barrier->signal->signals--;
  }
}

static olm_sim_status run_step(olm_sim_machine *, void *data) {
  SOFT_LOCK();
  step_t *step = *(step_t **)data;
  if (step->latest)
    run_group(step);
  else
    pass_barrier(step);
  step->list->unfinished_steps--;
  step->list->engine->unfinished_steps--;
  free(step);
  pthread_cond_broadcast(&soft.changed);
  return OLM_SIM_OK;
}

static step_t *enqueue_step(step_t wanted) {
  step_t *step = malloc(sizeof *step);
  if (!step)
    abort();
  *step = wanted;
  wanted.list->unfinished_steps++;
  wanted.list->engine->unfinished_steps++;
  if (olm_sim_stream_call(wanted.list->engine->stream, run_step, &step, sizeof(step_t *)))
    abort();
  return step;
}

static void close_group(ze_command_list_handle_t list) {
  list->open_group = NULL;
  pthread_cond_broadcast(&soft.changed);
}

static ze_result_t begin_append(ze_command_list_handle_t list) {
  ze_result_t result = soft_object_check(list, SOFT_LIST);
  if (result)
    return result;
  if (list->appending || list->host_waits > 0)
    return soft_refuse(ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE, "two threads in one list");
  /* Leaves the door open for a moment, to see whether another thread comes in. */
  list->appending = true;
  pthread_mutex_unlock(&soft.lock);
  if (soft_ze_settings.slow_appends)
    usleep(100);
  pthread_mutex_lock(&soft.lock);
  list->appending = false;
  return soft_begin();
}

static ze_result_t check_event(ze_command_list_handle_t list, ze_event_handle_t event) {
  ze_result_t result = event ? soft_object_check(event, SOFT_EVENT) : ZE_RESULT_SUCCESS;
  if (!result && event && event->object.parent->parent != list->object.parent)
    return soft_refuse(ZE_RESULT_ERROR_INVALID_ARGUMENT, "an event of another context");
  return result;
}

static ze_result_t append_barrier(ze_command_list_handle_t list, ze_event_handle_t signal,
                                  uint32_t wait_count, ze_event_handle_t *waits) {
  SOFT_LOCK();
  if (wait_count > 1)
    return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
  step_t barrier = {.list = list, .awaited = wait_count ? waits[0] : NULL, .signal = signal};
  ze_result_t result = begin_append(list);
  if (result || (result = check_event(list, signal)) ||
      (result = check_event(list, barrier.awaited)))
    return result;
  if (signal && (signal->signalled || signal->signals > 0))
    return soft_refuse(ZE_RESULT_ERROR_INVALID_ARGUMENT, "an event signalled twice");
  if (signal && list->in_order && signal->host_waits > 0)
    return soft_refuse(ZE_RESULT_ERROR_INVALID_ARGUMENT, "a host wait ahead of an in-order signal");
  if (signal) {
    signal->follows_counter |= list->in_order;
    signal->commands++;
    signal->signals++;
  }
  if (barrier.awaited)
    barrier.awaited->commands++;
  /* An idle engine passes it at once, so that a busy test machine cannot make it look busy. */
  if (!barrier.awaited && list->engine->unfinished_steps == 0)
    pass_barrier(&barrier);
  else
    enqueue_step(barrier);
  close_group(list);
  return ZE_RESULT_SUCCESS;
}

static ze_result_t check_copy(uint32_t device, const olm_sim_copy *copy) {
  size_t dst_size = (copy->height - 1) * copy->dst_pitch + copy->width;
  size_t src_size = (copy->height - 1) * copy->src_pitch + copy->width;
  olm_sim_range range;
  size_t size = copy->width * copy->height;
  if ((dst_size > size && !olm_sim_memory_find(soft.machine, copy->dst, &range)) ||
      (src_size > size && !olm_sim_memory_find(soft.machine, copy->src, &range)))
    return soft_refuse(ZE_RESULT_ERROR_INVALID_ARGUMENT, "a region with gaps in pageable memory");
  ze_result_t result = soft_memory_check(device, copy->dst, dst_size);
  return result ? result : soft_memory_check(device, copy->src, src_size);
}

static ze_result_t check_fill(ze_command_list_handle_t list, const transfer_t *transfer) {
  const olm_sim_fill *fill = &transfer->fill;
  size_t size = fill->pattern_size;
  if (__builtin_popcountll(size) != 1 || (transfer->kind == FILL && size > list->largest_pattern) ||
      fill->width % size != 0 || (uintptr_t)fill->dst % size != 0)
    return soft_refuse(ZE_RESULT_ERROR_INVALID_SIZE, "a bad fill pattern");
  olm_sim_range range;
  if (!olm_sim_memory_find(soft.machine, fill->dst, &range))
    return soft_refuse(ZE_RESULT_ERROR_INVALID_ARGUMENT, "a fill of unknown memory");
  return soft_memory_check(list->device->index, fill->dst, fill->width);
}

/* Intel's recent drivers make a small pageable copy on the CPU, once the list has drained. */
static void drain_if_pageable(ze_command_list_handle_t list, const olm_sim_copy *copy) {
  olm_sim_range range;
  if (!list->in_order || (olm_sim_memory_find(soft.machine, copy->dst, &range) &&
                          olm_sim_memory_find(soft.machine, copy->src, &range)))
    return;
  list->appending = true;
  while (list->unfinished_steps > 0)
    soft_wait(UINT64_MAX);
  list->appending = false;
}

static void add_to_group(ze_command_list_handle_t list, transfer_t wanted) {
  transfer_t *transfer = malloc(sizeof *transfer);
  if (!transfer)
    abort();
  if (!list->open_group)
    list->open_group = enqueue_step((step_t){.list = list});
  *transfer = wanted;
  transfer->earlier = list->open_group->latest;
  list->open_group->latest = transfer;
  if (list->in_order)
    close_group(list);
}

/* Only barriers take events here. */
static ze_result_t append_transfer(ze_command_list_handle_t list, transfer_t wanted,
                                   bool has_events) {
  SOFT_LOCK();
  ze_result_t result = has_events ? ZE_RESULT_ERROR_UNSUPPORTED_FEATURE : begin_append(list);
  if (!result)
    result = wanted.kind == COPY ? check_copy(list->device->index, &wanted.copy)
                                 : check_fill(list, &wanted);
  if (result)
    return result;
  if (wanted.kind == COPY)
    drain_if_pageable(list, &wanted.copy);
  add_to_group(list, wanted);
  soft.census.wide_fills += wanted.kind == FILL && wanted.fill.pattern_size > 1;
  soft.census.regions += wanted.copy.height > 1;
  return ZE_RESULT_SUCCESS;
}

static ze_result_t append_copy(ze_command_list_handle_t list, void *dst, const void *src,
                               size_t size, ze_event_handle_t signal, uint32_t wait_count,
                               ze_event_handle_t *) {
  transfer_t copy = {.kind = COPY, .copy = {.dst = dst, .src = src, .width = size, .height = 1}};
  return append_transfer(list, copy, signal || wait_count);
}

static ze_result_t append_region(ze_command_list_handle_t list, void *dst,
                                 const ze_copy_region_t *to, uint32_t dst_pitch, uint32_t,
                                 const void *src, const ze_copy_region_t *from, uint32_t src_pitch,
                                 uint32_t, ze_event_handle_t signal, uint32_t wait_count,
                                 ze_event_handle_t *) {
  if (memcmp(to, from, sizeof *to) != 0 || to->originX || to->originY || to->depth > 1)
    return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
  transfer_t copy = {.kind = COPY, .copy = {dst, dst_pitch, src, src_pitch, to->width, to->height}};
  return append_transfer(list, copy, signal || wait_count);
}

static ze_result_t append_fill(ze_command_list_handle_t list, void *dst, const void *pattern,
                               size_t pattern_size, size_t size, ze_event_handle_t signal,
                               uint32_t wait_count, ze_event_handle_t *) {
  transfer_t fill = {
      .kind = FILL, .fill = {.dst = dst, .width = size, .height = 1, .pattern_size = pattern_size}};
  if (pattern_size <= sizeof fill.fill.pattern)
    memcpy(fill.fill.pattern, pattern, pattern_size);
  return append_transfer(list, fill, signal || wait_count);
}

static ze_result_t append_timestamp(ze_command_list_handle_t list, uint64_t *dst,
                                    ze_event_handle_t signal, uint32_t wait_count,
                                    ze_event_handle_t *) {
  transfer_t write = {
      .kind = TIMESTAMP,
      .fill = {.dst = dst, .width = sizeof *dst, .height = 1, .pattern_size = sizeof *dst}};
  return append_transfer(list, write, signal || wait_count);
}

static ze_result_t append_launch(ze_command_list_handle_t list, ze_kernel_handle_t kernel,
                                 const ze_group_count_t *groups, ze_event_handle_t signal,
                                 uint32_t wait_count, ze_event_handle_t *) {
  SOFT_LOCK();
  transfer_t launch = {.kind = LAUNCH};
  ze_result_t result =
      signal || wait_count ? ZE_RESULT_ERROR_UNSUPPORTED_FEATURE : begin_append(list);
  if (result || (result = soft_launch_create(kernel, list->device, groups, &launch.launch)))
    return result;
  add_to_group(list, launch);
  return ZE_RESULT_SUCCESS;
}

static ze_result_t append_cooperative(ze_command_list_handle_t list, ze_kernel_handle_t kernel,
                                      const ze_group_count_t *groups, ze_event_handle_t signal,
                                      uint32_t wait_count, ze_event_handle_t *waits) {
  ze_result_t result = append_launch(list, kernel, groups, signal, wait_count, waits);
  SOFT_LOCK();
  soft.census.cooperative_launches++;
  return result;
}

static ze_result_t append_prefetch(ze_command_list_handle_t list, const void *address,
                                   size_t size) {
  SOFT_LOCK();
  ze_result_t result = begin_append(list);
  if (result)
    return result;
  olm_sim_range range;
  if (!olm_sim_memory_find(soft.machine, address, &range) || range.kind != OLM_SIM_MANAGED)
    return soft_refuse(ZE_RESULT_ERROR_INVALID_ARGUMENT, "a prefetch of memory that is not shared");
  soft.census.prefetches++;
  return soft_memory_check(list->device->index, address, size);
}

static ze_result_t create_list(ze_context_handle_t context, ze_device_handle_t device,
                               const ze_command_queue_desc_t *description,
                               ze_command_list_handle_t *made) {
  SOFT_LOCK();
  ze_result_t result = soft_object_check(context, SOFT_CONTEXT);
  if (result || (result = soft_begin()))
    return result;
  if (description->ordinal > SOFT_ZE_COMPUTE_GROUP || description->index >= soft_engine_count())
    return soft_refuse(ZE_RESULT_ERROR_INVALID_ARGUMENT, "an engine that does not exist");

  engine_t *engine = engines[device->index];
  const engine_t *end = engine + MAX_ENGINES;
  while (engine < end && engine->lists > 0 && !soft_ze_settings.one_engine)
    engine++;
  if (engine == end ||
      (!engine->stream && olm_sim_stream_create(soft.machine, device->index, &engine->stream)))
    return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
  ze_command_list_handle_t list = soft_object_create(SOFT_LIST, context, sizeof *list);
  list->device = device;
  list->engine = engine;
  engine->lists++;
  list->largest_pattern = description->ordinal == SOFT_ZE_COMPUTE_GROUP ? SOFT_ZE_MAX_PATTERN : 1;
  /* An old driver takes the flag and does nothing about it. */
  list->in_order = (description->flags & IN_ORDER_FLAG) && soft_ze_settings.api_minor >= 7;
  soft.census.in_order_lists += list->in_order;
  soft.census.offloading_lists += (description->flags & COPY_OFFLOAD_FLAG) != 0;
  *made = list;
  return ZE_RESULT_SUCCESS;
}

static ze_result_t check_idle(ze_command_list_handle_t list) {
  ze_result_t result = soft_object_check(list, SOFT_LIST);
  while (!result && soft.lost && list->unfinished_steps > 0)
    soft_wait(UINT64_MAX);
  if (!result && list->unfinished_steps > 0)
    return soft_refuse(ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE, "a list with unfinished commands");
  return result;
}

static ze_result_t reset_list(ze_command_list_handle_t list) {
  SOFT_LOCK();
  ze_result_t result = check_idle(list);
  return result ? result : soft_begin();
}

static ze_result_t destroy_list(ze_command_list_handle_t list) {
  SOFT_LOCK();
  ze_result_t result = check_idle(list);
  if (result)
    return result;
  list->engine->lists--;
  return soft_object_destroy(list);
}

static ze_result_t check_newer_call(ze_command_list_handle_t list, uint32_t since_minor) {
  return soft_ze_settings.api_minor < since_minor ? ZE_RESULT_ERROR_UNSUPPORTED_FEATURE
                                                  : soft_object_check(list, SOFT_LIST);
}

static ze_result_t synchronize_list(ze_command_list_handle_t list, uint64_t nanoseconds) {
  SOFT_LOCK();
  ze_result_t result = check_newer_call(list, 6);
  if (result)
    return result;
  /* Intel's driver takes the list's fill patterns back here, with no lock. */
  if (list->appending)
    return soft_refuse(ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE, "two threads in one list");
  soft.census.list_syncs++;
  if (nanoseconds > 0)
    close_group(list);
  uint64_t deadline = soft_deadline(nanoseconds);
  list->host_waits++;
  for (bool in_time = true; in_time && list->unfinished_steps > 0 && !soft.lost;)
    in_time = soft_wait(deadline);
  list->host_waits--;
  if (soft.lost)
    return ZE_RESULT_ERROR_DEVICE_LOST;
  return list->unfinished_steps == 0 ? ZE_RESULT_SUCCESS : ZE_RESULT_NOT_READY;
}

ze_result_t soft_device_synchronize(ze_device_handle_t device) {
  if (soft_ze_settings.api_minor < 14)
    return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
  olm_sim_device_drain(soft.machine, device->index);
  SOFT_LOCK();
  return soft.lost ? ZE_RESULT_ERROR_DEVICE_LOST : ZE_RESULT_SUCCESS;
}

static ze_result_t get_device(ze_command_list_handle_t list, ze_device_handle_t *device) {
  SOFT_LOCK();
  ze_result_t result = check_newer_call(list, 9);
  if (!result)
    *device = list->device;
  return result;
}

static ze_result_t get_context(ze_command_list_handle_t list, ze_context_handle_t *context) {
  SOFT_LOCK();
  ze_result_t result = check_newer_call(list, 9);
  if (!result)
    *context = (ze_context_handle_t)list->object.parent;
  return result;
}

static ze_result_t is_immediate(ze_command_list_handle_t list, ze_bool_t *immediate) {
  SOFT_LOCK();
  *immediate = true;
  return check_newer_call(list, 9);
}

ze_result_t zeGetCommandListProcAddrTable(ze_api_version_t version,
                                          ze_command_list_dditable_t *pDdiTable) {
  pDdiTable->pfnCreateImmediate = create_list;
  pDdiTable->pfnDestroy = destroy_list;
  pDdiTable->pfnReset = reset_list;
  pDdiTable->pfnAppendBarrier = append_barrier;
  pDdiTable->pfnAppendMemoryCopy = append_copy;
  pDdiTable->pfnAppendMemoryCopyRegion = append_region;
  pDdiTable->pfnAppendMemoryFill = append_fill;
  pDdiTable->pfnAppendMemoryPrefetch = append_prefetch;
  pDdiTable->pfnAppendWriteGlobalTimestamp = append_timestamp;
  pDdiTable->pfnAppendLaunchKernel = append_launch;
  pDdiTable->pfnAppendLaunchCooperativeKernel = append_cooperative;
  soft_table_extend(pDdiTable, version, 6, 28, (void (*)(void))synchronize_list);
  soft_table_extend(pDdiTable, version, 9, 29, (void (*)(void))get_device);
  soft_table_extend(pDdiTable, version, 9, 30, (void (*)(void))get_context);
  soft_table_extend(pDdiTable, version, 9, 33, (void (*)(void))is_immediate);
  return ZE_RESULT_SUCCESS;
}
