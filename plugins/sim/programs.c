/* The entries for programs, which are the host's shared objects, and for launches. */
#include "simulator.h"

#include "host/program.h"

#include <stdlib.h>

/* Enough for the widest vector type, since an argument's own alignment is not known. */
#define ARGUMENT_ALIGNMENT 64

static bool is_valid_image(void *device, const void *image, size_t size) {
  sim_note_call(OL_SIM_ENTRY(IsValidImage));
  return olm_host_is_valid_image(device, image, size);
}

static ol_plugin_status_t load_program(void *device, const void *image, size_t size,
                                       void **program) {
  ol_plugin_status_t status = sim_admit(OL_SIM_ENTRY(LoadProgram), device);
  return status ? status : olm_host_load_program(sim.host, image, size, program);
}

static ol_plugin_status_t unload_program(void *device, void *program) {
  ol_plugin_status_t status = sim_admit_cleanup(OL_SIM_ENTRY(UnloadProgram), device);
  /* The library cannot wait for a lost device, or a borrowed stream, where the code may yet run. */
  (void)olm_sim_device_drain(sim.machine, sim_device_index(device));
  (void)olm_host_unload_program(device, program);
  return status;
}

static ol_plugin_status_t get_global(void *device, void *program, const char *name, void **address,
                                     size_t *size) {
  ol_plugin_status_t status = sim_admit(OL_SIM_ENTRY(GetGlobal), device);
  return status ? status : olm_host_get_global(device, program, name, address, size);
}

static ol_plugin_status_t get_kernel(void *device, void *program, const char *name, void **kernel) {
  ol_plugin_status_t status = sim_admit(OL_SIM_ENTRY(GetKernel), device);
  return status ? status : olm_host_get_kernel(device, program, name, kernel);
}

static ol_plugin_status_t get_best_group_size(void *device, void *kernel, size_t shared_bytes,
                                              size_t *group_size) {
  (void)kernel;
  ol_plugin_status_t status = sim_admit(OL_SIM_ENTRY(GetBestGroupSize), device);
  if (!status)
    *group_size = shared_bytes <= SIM_LOCAL_MEMORY ? SIM_MAX_GROUP_SIZE : 0;
  return status;
}

/* ---- Launches ---- */

/* The engine moves it, and a graph runs it again, so it holds no pointer into itself. */
typedef struct saved_launch {
  void *kernel;
  ol_kernel_launch_size_args_t shape;
  size_t count;
  size_t value_bytes;
  size_t offsets[]; /* of each argument among the values, which come next */
} saved_launch;

static olm_sim_status run_launch(olm_sim_machine *machine, void *data) {
  (void)machine;
  const saved_launch *saved = data;
  void *values = NULL;
  if (posix_memalign(&values, ARGUMENT_ALIGNMENT,
                     saved->value_bytes + saved->count * sizeof(void *)) != 0)
    return OLM_SIM_NO_MEMORY;
  memcpy(values, saved->offsets + saved->count, saved->value_bytes);
  void **arguments = (void **)((char *)values + saved->value_bytes);
  for (size_t i = 0; i < saved->count; i++)
    arguments[i] = (char *)values + saved->offsets[i];
  olm_host_run_kernel(saved->kernel, arguments, &saved->shape);
  free(values);
  return OLM_SIM_OK;
}

static size_t padded(size_t size) {
  return (size + ARGUMENT_ALIGNMENT - 1) / ARGUMENT_ALIGNMENT * ARGUMENT_ALIGNMENT;
}

static olm_sim_status enqueue_launch(olm_sim_stream *stream, const ol_plugin_launch_t *launch) {
  size_t count = launch->NumArgs;
  size_t value_bytes = 0;
  for (size_t i = 0; i < count; i++)
    value_bytes += padded(launch->ArgSizes[i]);
  size_t size = sizeof(saved_launch) + count * sizeof(size_t) + value_bytes;
  saved_launch *saved = calloc(1, size);
  if (!saved)
    return OLM_SIM_NO_MEMORY;
  *saved = (saved_launch){launch->Kernel, *launch->Shape, count, value_bytes};
  for (size_t i = 0, offset = 0; i < count; offset += padded(launch->ArgSizes[i++])) {
    saved->offsets[i] = offset;
    memcpy((char *)(saved->offsets + count) + offset, launch->Args[i], launch->ArgSizes[i]);
  }
  olm_sim_status status = olm_sim_stream_call(stream, run_launch, saved, size);
  free(saved);
  return status;
}

static bool exceeds(ol_dimensions_t extent, ol_dimensions_t limit) {
  return extent.x > limit.x || extent.y > limit.y || extent.z > limit.z;
}

static ol_plugin_status_t check_shape(const ol_kernel_launch_size_args_t *shape) {
  ol_dimensions_t size = shape->GroupSize;
  if (exceeds(size, SIM_MAX_GROUP_EXTENT) || size.x * size.y * size.z > SIM_MAX_GROUP_SIZE ||
      exceeds(shape->NumGroups, SIM_MAX_GRID_EXTENT) || shape->DynSharedMemory > SIM_LOCAL_MEMORY)
    return sim.host->Fail(OL_ERRC_INVALID_ARGUMENT,
                          "the launch has more work items or local memory than the device allows");
  return OL_ERRC_SUCCESS;
}

/* Kernels run on the CPU, which would fault on it. Structs are searched too. */
static bool holds_device_address(const char *value, size_t size) {
  void *address;
  olm_sim_range range;
  for (size_t offset = 0; offset + sizeof address <= size; offset += sizeof address) {
    memcpy((void *)&address, value + offset, sizeof address);
    if (olm_sim_memory_is_device_address(sim.machine, address) &&
        olm_sim_memory_find(sim.machine, address, &range))
      return true;
  }
  return false;
}

static ol_plugin_status_t check_arguments(const ol_plugin_launch_t *launch) {
  if (launch->Packed)
    return sim.host->Fail(OL_ERRC_UNSUPPORTED, "a shared object's kernels take listed arguments");
  for (size_t i = 0; i < launch->NumArgs; i++) {
    if (!launch->Args[i])
      return sim.host->Fail(OL_ERRC_INVALID_NULL_POINTER, "argument %zu is missing", i);
    if (launch->ArgSizes[i] > SIM_MAX_ARGUMENT_SIZE)
      return sim.host->Fail(OL_ERRC_INVALID_ARGUMENT, "argument %zu is larger than %d bytes", i,
                            SIM_MAX_ARGUMENT_SIZE);
    if (holds_device_address(launch->Args[i], launch->ArgSizes[i]))
      return sim.host->Fail(OL_ERRC_UNSUPPORTED,
                            "argument %zu points to device memory, but the simulated device's "
                            "kernels reach only host and managed memory",
                            i);
  }
  return OL_ERRC_SUCCESS;
}

static ol_plugin_status_t launch_kernel(void *device, void *queue,
                                        const ol_plugin_launch_t *launch) {
  ol_plugin_status_t status = sim_admit(OL_SIM_ENTRY(Launch), device);
  if (!status)
    status = check_shape(launch->Shape);
  if (!status)
    status = check_arguments(launch);
  if (status)
    return status;
  if (!queue) {
    olm_host_run_kernel(launch->Kernel, launch->Args, launch->Shape);
    return OL_ERRC_SUCCESS;
  }
  olm_sim_stream *stream = NULL;
  status = sim_queue_find_stream(device, queue, &stream);
  return status ? status : sim_report(enqueue_launch(stream, launch), "enqueue a launch");
}

void sim_programs_add_entries(ol_plugin_t *table) {
  table->IsValidImage = is_valid_image;
  table->LoadProgram = load_program;
  table->UnloadProgram = unload_program;
  table->GetGlobal = get_global;
  table->GetKernel = get_kernel;
  table->GetBestGroupSize = get_best_group_size;
  table->GetResidentGroups = olm_host_get_resident_groups;
  table->Launch = launch_kernel;
}
