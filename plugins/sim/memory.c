/* The entries for raw memory, pinning and virtual memory. */
#include "simulator.h"

#define MIN_ALIGNMENT 256

static olm_sim_kind kind_of(ol_alloc_type_t type) {
  if (type == OL_ALLOC_TYPE_DEVICE)
    return OLM_SIM_DEVICE;
  return type == OL_ALLOC_TYPE_HOST ? OLM_SIM_HOST : OLM_SIM_MANAGED;
}

static ol_plugin_status_t allocate(void *device, ol_alloc_type_t type, size_t size,
                                   size_t alignment, void **address) {
  ol_plugin_status_t status = sim_admit(OL_SIM_ENTRY(Allocate), device);
  if (status)
    return status;
  if (type == OL_ALLOC_TYPE_DEVICE && size > sim.settings.max_allocation)
    return sim_report(OLM_SIM_NO_MEMORY, "allocate so much at once");
  if (alignment < MIN_ALIGNMENT)
    alignment = MIN_ALIGNMENT;
  if (alignment > SIM_GRANULARITY || sim.settings.misalign)
    alignment = SIM_GRANULARITY;
  return sim_report(olm_sim_memory_allocate(sim.machine, sim_device_index(device), kind_of(type),
                                            size, alignment, sim.settings.misalign, address),
                    "allocate");
}

/* The engine checks the kind and the base; a driver's caller must also know the size. */
static ol_plugin_status_t give_back(olm_sim_kind kind, void *address, size_t size) {
  olm_sim_range range;
  bool fits = olm_sim_memory_find(sim.machine, address, &range) && range.size == size;
  return sim_report(fits ? olm_sim_memory_release(sim.machine, kind, address) : OLM_SIM_INVALID,
                    "give back this range");
}

/* As with cuMemFree in relaxed mode, a capture is left alone. */
ol_plugin_status_t sim_wait_and_give_back(uint32_t entry, void *device, olm_sim_kind kind,
                                          void *address, size_t size) {
  ol_plugin_status_t status = sim_admit_cleanup(entry, device);
  if (status)
    return status;
  sim_note_device_wait(sim_device_index(device));
  (void)olm_sim_device_drain(sim.machine, sim_device_index(device));
  return give_back(kind, address, size);
}

static ol_plugin_status_t release(void *device, ol_alloc_type_t type, void *address, size_t size) {
  return sim_wait_and_give_back(OL_SIM_ENTRY(Release), device, kind_of(type), address, size);
}

static ol_plugin_status_t get_memory_info(void *device, uint64_t *free_bytes) {
  *free_bytes =
      sim.settings.memory - olm_sim_device_used_bytes(sim.machine, sim_device_index(device));
  return sim_admit(OL_SIM_ENTRY(GetMemoryInfo), device);
}

static ol_plugin_status_t pin(void *device, void *address, size_t size, void **pinned) {
  ol_plugin_status_t status = sim_admit(OL_SIM_ENTRY(Register), device);
  if (!status)
    status = sim_report(
        olm_sim_memory_register(sim.machine, sim_device_index(device), address, size), "pin");
  if (!status)
    *pinned = address;
  return status;
}

static ol_plugin_status_t unpin(void *device, void *address, size_t size) {
  return sim_wait_and_give_back(OL_SIM_ENTRY(Unregister), device, OLM_SIM_REGISTERED, address,
                                size);
}

static bool is_pinned(void *device, const void *address) {
  (void)device;
  sim_note_call(OL_SIM_ENTRY(IsPinned));
  olm_sim_range range;
  return olm_sim_memory_find(sim.machine, address, &range);
}

static ol_plugin_status_t reserve_addresses(void *device, size_t size, void **address) {
  ol_plugin_status_t status = sim_admit(OL_SIM_ENTRY(ReserveAddresses), device);
  if (status)
    return status;
  if (!sim.settings.virtual_memory)
    return sim_report(OLM_SIM_INVALID, "use virtual memory");
  return sim_report(olm_sim_memory_reserve(sim.machine, sim_device_index(device), size, 0, address),
                    "reserve addresses");
}

static ol_plugin_status_t free_addresses(void *device, void *address, size_t size) {
  ol_plugin_status_t status = sim_admit_cleanup(OL_SIM_ENTRY(FreeAddresses), device);
  return status ? status : give_back(OLM_SIM_RESERVED, address, size);
}

static ol_plugin_status_t create_chunk(void *device, size_t size, uint64_t *chunk) {
  ol_plugin_status_t status = sim_admit(OL_SIM_ENTRY(CreateChunk), device);
  if (status)
    return status;
  return sim_report(olm_sim_chunk_create(sim.machine, sim_device_index(device), size, chunk),
                    "create a chunk");
}

static bool chunk_matches(void *device, uint64_t chunk, size_t size, bool may_be_mapped) {
  olm_sim_chunk_info info;
  return olm_sim_chunk_describe(sim.machine, chunk, &info) == OLM_SIM_OK &&
         info.device == sim_device_index(device) && info.size == size &&
         (may_be_mapped || info.mappings == 0);
}

static ol_plugin_status_t destroy_chunk(void *device, uint64_t chunk, size_t size) {
  ol_plugin_status_t status = sim_admit_cleanup(OL_SIM_ENTRY(DestroyChunk), device);
  if (status)
    return status;
  bool valid = chunk_matches(device, chunk, size, false);
  return sim_report(valid ? olm_sim_chunk_destroy(sim.machine, chunk) : OLM_SIM_INVALID,
                    "destroy this chunk");
}

static ol_plugin_status_t map(void *device, void *address, size_t size, uint64_t chunk) {
  ol_plugin_status_t status = sim_admit(OL_SIM_ENTRY(Map), device);
  if (status)
    return status;
  bool valid = chunk_matches(device, chunk, size, sim.settings.double_mapping);
  return sim_report(valid ? olm_sim_chunk_map(sim.machine, address, size, chunk) : OLM_SIM_INVALID,
                    "map this chunk");
}

static ol_plugin_status_t unmap(void *device, void *address, size_t size) {
  ol_plugin_status_t status = sim_admit_cleanup(OL_SIM_ENTRY(Unmap), device);
  if (status)
    return status;
  return sim_report(olm_sim_chunk_unmap(sim.machine, address, size), "unmap this range");
}

void sim_memory_add_entries(ol_plugin_t *table) {
  table->Allocate = allocate;
  table->Release = release;
  table->GetMemoryInfo = get_memory_info;
  table->Register = pin;
  table->Unregister = unpin;
  table->IsPinned = is_pinned;
  table->ReserveAddresses = reserve_addresses;
  table->FreeAddresses = free_addresses;
  table->CreateChunk = create_chunk;
  table->DestroyChunk = destroy_chunk;
  table->Map = map;
  table->Unmap = unmap;
}
