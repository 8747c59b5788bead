/* The plugin table for Level Zero, in terms of the commands and queues beside it. */
#include "ipc.h"
#include "memory.h"
#include "program.h"
#include "queue.h"

#include <stdlib.h>

typedef struct hold {
  olm_ze_event_t *reached; /* signalled by the queue */
  olm_ze_event_t *gate;    /* signalled by the host */
  olm_ze_event_t *passed;  /* the witness of the queue's wait for the gate */
} hold_t;

static ol_plugin_t table; /* start sets SyncDevice; the rest is constant */

static ol_plugin_status_t sync_device(void *device) {
  return OLM_ZE_CALL(zeDeviceSynchronize, ((olm_ze_device_t *)device)->handle);
}

static ol_plugin_status_t start(const ol_plugin_host_t *host, uint32_t *device_count) {
  ol_plugin_status_t status = olm_ze_driver_open(host);
  if (status)
    return status;
  /* Before API 1.14 there is no way to wait for lists that olmem does not know. */
  table.SyncDevice = olm_ze.zeDeviceSynchronize ? sync_device : NULL;
  status = olm_ze_devices_find(device_count);
  if (status)
    olm_ze_driver_close();
  return status;
}

static void stop(void) {
  olm_ze_queues_destroy_spares();
  if (olm_ze_events_destroy())
    olm_ze_driver_close();
}

static ol_plugin_status_t run(void *device, void *queue, const olm_ze_command_t *command) {
  return queue ? olm_ze_queue_submit(queue, command, 1) : olm_ze_queue_run_alone(device, command);
}

static ol_plugin_status_t copy(void *device, void *queue, const ol_plugin_copy_t *shape) {
  return run(device, queue, &(olm_ze_command_t){.kind = OLM_ZE_COPY, .copy = *shape});
}

static ol_plugin_status_t fill(void *device, void *queue, const ol_plugin_fill_t *shape) {
  return run(device, queue, &(olm_ze_command_t){.kind = OLM_ZE_FILL, .fill = *shape});
}

/* Level Zero moves only shared memory, and only towards the device. */
static ol_plugin_status_t prefetch(void *device, void *queue, const void *address, size_t size,
                                   bool to_host) {
  if (to_host || olm_ze_memory_type(address) != ZE_MEMORY_TYPE_SHARED)
    return OL_ERRC_SUCCESS;
  return run(device, queue,
             &(olm_ze_command_t){.kind = OLM_ZE_PREFETCH, .prefetch = {address, size}});
}

static ol_plugin_status_t launch(void *device, void *queue, const ol_plugin_launch_t *request) {
  ol_plugin_status_t status = olm_ze_launch_check(device, request);
  return status ? status
                : run(device, queue, &(olm_ze_command_t){.kind = OLM_ZE_LAUNCH, .launch = request});
}

static ol_plugin_status_t create_queue(void *device, void **queue) {
  return olm_ze_queue_create(device, (olm_ze_queue_t **)queue);
}

static ol_plugin_status_t destroy_queue(void *device, void *queue) {
  (void)device;
  return olm_ze_queue_destroy(queue);
}

static ol_plugin_status_t sync_queue(void *device, void *queue) {
  (void)device;
  return olm_ze_queue_sync(queue);
}

static ol_plugin_status_t query_queue(void *device, void *queue, bool *idle) {
  (void)device;
  return olm_ze_queue_query(queue, idle);
}

static ol_plugin_status_t record_event(void *device, void *queue, bool timed, void **event) {
  (void)device;
  return olm_ze_queue_mark(queue, timed, (olm_ze_event_t **)event);
}

static void release_event(void *device, void *event) {
  (void)device;
  olm_ze_event_release(event);
}

static ol_plugin_status_t sync_event(void *device, void *event) {
  (void)device;
  bool done;
  return olm_ze_event_wait(event, UINT64_MAX, &done);
}

static ol_plugin_status_t query_event(void *device, void *event, bool *done) {
  (void)device;
  return olm_ze_event_wait(event, 0, done);
}

static ol_plugin_status_t wait_event(void *device, void *queue, void *event) {
  (void)device;
  olm_ze_command_t wait = {.kind = OLM_ZE_WAIT, .awaited = event};
  ol_plugin_status_t status = olm_ze_event_take(event, &wait.signal);
  if (status)
    return status;
  status = olm_ze_queue_submit(queue, &wait, 1);
  olm_ze_event_release(wait.signal);
  return status;
}

static ol_plugin_status_t read_timestamp(olm_ze_event_t *event, uint64_t *ticks) {
  bool done = false;
  ol_plugin_status_t status = olm_ze_event_wait(event, 0, &done);
  if (status)
    return status;
  if (!done)
    return olm_ze.host->Fail(OL_ERRC_INVALID_EVENT, "the event has not completed");
  *ticks = *event->timestamp;
  return OL_ERRC_SUCCESS;
}

static ol_plugin_status_t elapsed_time(void *handle, void *start, void *end, float *milliseconds) {
  const olm_ze_device_t *device = handle;
  uint64_t from = 0;
  uint64_t to = 0;
  ol_plugin_status_t status = read_timestamp(start, &from);
  if (!status)
    status = read_timestamp(end, &to);
  if (status)
    return status;
  /* The timer wraps, so take the shorter way round. */
  uint32_t bits = device->properties.timestampValidBits;
  uint64_t mask = bits > 0 && bits < 64 ? (UINT64_C(1) << bits) - 1 : UINT64_MAX;
  uint64_t forwards = (to - from) & mask;
  uint64_t backwards = (from - to) & mask;
  double ticks = forwards <= backwards ? (double)forwards : -(double)backwards;
  *milliseconds = (float)(ticks * device->tick_nanoseconds / 1e6);
  return OL_ERRC_SUCCESS;
}

static void release_hold(void *device, void *handle) {
  (void)device;
  hold_t *hold = handle;
  olm_ze_event_signal(hold->gate);
  olm_ze_event_release(hold->gate);
  if (hold->passed)
    olm_ze_event_release(hold->passed);
  if (hold->reached)
    olm_ze_event_release(hold->reached);
  free(hold);
}

static ol_plugin_status_t submit_hold(olm_ze_queue_t *queue, hold_t *hold) {
  ol_plugin_status_t status = olm_ze_event_take(hold->gate, &hold->passed);
  if (status)
    return status;
  status = olm_ze_event_take(NULL, &hold->reached);
  olm_ze_command_t commands[] = {
      {.kind = OLM_ZE_MARK, .signal = hold->reached},
      {.kind = OLM_ZE_WAIT, .awaited = hold->gate, .signal = hold->passed}};
  if (status)
    olm_ze_event_signal(hold->passed);
  else
    status = olm_ze_queue_submit(queue, commands, 2);
  return status;
}

static ol_plugin_status_t hold_queue(void *device, void *queue, void **handle) {
  hold_t *hold = calloc(1, sizeof *hold);
  if (!hold)
    return olm_ze_out_of_host_memory();
  ol_plugin_status_t status = olm_ze_event_take_gate(&hold->gate);
  if (status) {
    free(hold);
    return status;
  }
  status = submit_hold(queue, hold);
  if (status)
    release_hold(device, hold);
  else
    *handle = hold;
  return status;
}

static ol_plugin_status_t await_hold(void *device, void *hold) {
  return sync_event(device, ((hold_t *)hold)->reached);
}

/* Before API 1.9 a list cannot be asked, and we take the caller's word. */
static const char *find_list_fault(const olm_ze_device_t *device, ze_command_list_handle_t list) {
  if (!list)
    return "is null; Level Zero has no default one";
  ze_bool_t immediate;
  if (olm_ze.zeCommandListIsImmediate && !olm_ze.zeCommandListIsImmediate(list, &immediate) &&
      !immediate)
    return "is not an immediate one";
  ze_context_handle_t context;
  if (olm_ze.zeCommandListGetContextHandle &&
      !olm_ze.zeCommandListGetContextHandle(list, &context) && context != olm_ze.context)
    return "is of another context than olmem's";
  ze_device_handle_t owner;
  if (olm_ze.zeCommandListGetDeviceHandle && !olm_ze.zeCommandListGetDeviceHandle(list, &owner) &&
      owner != device->handle)
    return "is another device's";
  return NULL;
}

static ol_plugin_status_t wrap_stream(void *device, void *native, void **queue) {
  const char *fault = find_list_fault(device, native);
  if (fault)
    return olm_ze.host->Fail(OL_ERRC_INVALID_ARGUMENT, "the command list %s", fault);
  return olm_ze_queue_wrap(device, native, (olm_ze_queue_t **)queue);
}

static ol_plugin_status_t get_stream(void *device, void *queue, void **native) {
  (void)device;
  *native = olm_ze_queue_expose(queue);
  return OL_ERRC_SUCCESS;
}

/* A list has no id, but its handle will do: a list must be idle to be destroyed, so a new one that
 * is taken for the old inherits no work. */
static ol_plugin_status_t get_stream_id(void *device, void *native, uint64_t *id) {
  (void)device;
  if (!olm_ze.zeDeviceSynchronize)
    return olm_ze.host->Fail(OL_ERRC_UNSUPPORTED,
                             "borrowing a list takes Level Zero 1.14, which can wait for a device; "
                             "use olCreateQueueFromNative");
  *id = (uintptr_t)native;
  return OL_ERRC_SUCCESS;
}

static ol_plugin_t table = {
    .Size = sizeof table,
    .Version = OL_PLUGIN_VERSION,
    .Name = "LEVEL_ZERO",
    .Vendor = "Intel",
    .Backend = OL_PLATFORM_BACKEND_LEVEL_ZERO,
    .Start = start,
    .Stop = stop,
    .GetDevice = olm_ze_device_describe,
    .Allocate = olm_ze_memory_allocate,
    .Release = olm_ze_memory_release,
    .Copy = copy,
    .Fill = fill,
    .Prefetch = prefetch,
    .Register = olm_ze_memory_register,
    .Unregister = olm_ze_memory_unregister,
    .IsPinned = olm_ze_memory_is_pinned,
    .ExportAllocation = olm_ze_export_allocation,
    .ImportAllocation = olm_ze_import_allocation,
    .CloseAllocation = olm_ze_close_allocation,
    .CreateQueue = create_queue,
    .DestroyQueue = destroy_queue,
    .SyncQueue = sync_queue,
    .QueryQueue = query_queue,
    .RecordEvent = record_event,
    .ReleaseEvent = release_event,
    .SyncEvent = sync_event,
    .QueryEvent = query_event,
    .WaitEvent = wait_event,
    .ElapsedTime = elapsed_time,
    .HoldQueue = hold_queue,
    .AwaitHold = await_hold,
    .ReleaseHold = release_hold,
    .WrapStream = wrap_stream,
    .GetStream = get_stream,
    .GetStreamId = get_stream_id,
    .IsValidImage = olm_ze_program_is_valid,
    .LoadProgram = olm_ze_program_load,
    .UnloadProgram = olm_ze_program_unload,
    .GetGlobal = olm_ze_program_get_global,
    .GetKernel = olm_ze_program_get_kernel,
    .GetBestGroupSize = olm_ze_kernel_best_group_size,
    .GetResidentGroups = olm_ze_kernel_resident_groups,
    .Launch = launch,
    .GetParameterSizes = olm_ze_kernel_parameter_sizes,
};

const ol_plugin_t *olPluginGetTable(void) {
  return &table;
}
