/* The entries for sharing memory with other processes. */
#include "simulator.h"

#include <fcntl.h>

static ol_plugin_status_t duplicate(olm_sim_status status, int file, int *descriptor) {
  int copy = status == OLM_SIM_OK ? fcntl(file, F_DUPFD_CLOEXEC, 0) : -1;
  if (copy >= 0)
    *descriptor = copy;
  else if (status == OLM_SIM_OK)
    status = OLM_SIM_NO_MEMORY;
  return sim_report(status, "export this memory");
}

static ol_plugin_status_t export_allocation(void *device, void *address, size_t size,
                                            ol_plugin_export_t *export) {
  ol_plugin_status_t status = sim_admit(OL_SIM_ENTRY(ExportAllocation), device);
  if (status)
    return status;
  olm_sim_range range;
  int file = -1;
  olm_sim_status result = olm_sim_memory_find(sim.machine, address, &range) && range.size == size
                              ? olm_sim_memory_export(sim.machine, address, &file)
                              : OLM_SIM_INVALID;
  return duplicate(result, file, &export->Descriptor);
}

static ol_plugin_status_t import_allocation(void *device, const ol_plugin_export_t *export,
                                            size_t size, void **address) {
  (void)size;
  ol_plugin_status_t status = sim_admit(OL_SIM_ENTRY(ImportAllocation), device);
  if (status)
    return status;
  return sim_report(
      olm_sim_memory_import(sim.machine, sim_device_index(device), export->Descriptor, address),
      "import an allocation");
}

static ol_plugin_status_t close_allocation(void *device, void *address, size_t size) {
  return sim_wait_and_give_back(OL_SIM_ENTRY(CloseAllocation), device, OLM_SIM_DEVICE, address,
                                size);
}

static ol_plugin_status_t export_chunk(void *device, uint64_t chunk, int *descriptor) {
  ol_plugin_status_t status = sim_admit(OL_SIM_ENTRY(ExportChunk), device);
  if (status)
    return status;
  int file = -1;
  olm_sim_status result = olm_sim_chunk_export(sim.machine, chunk, &file);
  return duplicate(result, file, descriptor);
}

static ol_plugin_status_t import_chunk(void *device, int descriptor, uint64_t *chunk) {
  ol_plugin_status_t status = sim_admit(OL_SIM_ENTRY(ImportChunk), device);
  if (status)
    return status;
  return sim_report(olm_sim_chunk_import(sim.machine, sim_device_index(device), descriptor, chunk),
                    "import a chunk");
}

void sim_ipc_add_entries(ol_plugin_t *table) {
  table->ExportAllocation = export_allocation;
  table->ImportAllocation = import_allocation;
  table->CloseAllocation = close_allocation;
  table->ExportChunk = export_chunk;
  table->ImportChunk = import_chunk;
}
