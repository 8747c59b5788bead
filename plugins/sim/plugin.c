/* The simulated plugin's settings, devices and table. */
#include "simulator.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#define DEFAULT_MEMORY (UINT64_C(80) << 30)

sim_state sim;

static ol_plugin_t table;

static ol_plugin_status_t read_backend(const ol_plugin_host_t *host) {
  static const char *const names[] = {[OL_PLATFORM_BACKEND_UNKNOWN] = "unknown",
                                      [OL_PLATFORM_BACKEND_CUDA] = "cuda",
                                      [OL_PLATFORM_BACKEND_AMDGPU] = "amdgpu",
                                      [OL_PLATFORM_BACKEND_LEVEL_ZERO] = "level_zero"};
  const char *text = getenv("OLMEM_SIM_BACKEND");
  char wanted[16] = "unknown";
  char extra;
  bool is_one_word = !text || sscanf(text, "%15s %c", wanted, &extra) < 2;
  for (size_t i = 0; is_one_word && i < sizeof names / sizeof *names; i++) {
    if (strcasecmp(wanted, names[i]) == 0) {
      table.Backend = (ol_platform_backend_t)i;
      return OL_ERRC_SUCCESS;
    }
  }
  return host->Fail(OL_ERRC_INVALID_VALUE,
                    "OLMEM_SIM_BACKEND is \"%.40s\", not unknown, cuda, amdgpu or level_zero",
                    text);
}

static ol_plugin_status_t read_settings(const ol_plugin_host_t *host, sim_settings *settings) {
  *settings = (sim_settings){.memory = DEFAULT_MEMORY,
                             .max_allocation = UINT64_MAX,
                             .virtual_memory = 1,
                             .double_mapping = 1,
                             .peers = 1};
  const struct {
    const char *name;
    uint64_t *value;
    uint64_t largest; /* 0 for a size */
  } variables[] = {
      {"OLMEM_SIM_DEVICES", &settings->devices, OLM_SIM_MAX_DEVICES},
      {"OLMEM_SIM_MEMORY", &settings->memory, 0},
      {"OLMEM_SIM_MAX_ALLOCATION", &settings->max_allocation, 0},
      {"OLMEM_SIM_MISALIGN", &settings->misalign, SIM_GRANULARITY - 1},
      {"OLMEM_SIM_VIRTUAL_MEMORY", &settings->virtual_memory, 1},
      {"OLMEM_SIM_DOUBLE_MAPPING", &settings->double_mapping, 1},
      {"OLMEM_SIM_PEERS", &settings->peers, 1},
      {"OLMEM_SIM_REUSE_ADDRESSES", &settings->reuse_addresses, 1},
      {"OLMEM_SIM_ON_DEMAND", &settings->on_demand, 1},
      {"OLMEM_SIM_EARLY_EVENTS", &settings->early_events, 1},
  };
  for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
    ol_plugin_status_t status =
        variables[i].largest
            ? host->ReadCount(variables[i].name, variables[i].largest, variables[i].value)
            : host->ReadSize(variables[i].name, variables[i].value);
    if (status)
      return status;
  }
  if (settings->max_allocation > settings->memory)
    settings->max_allocation = settings->memory;
  return read_backend(host);
}

static ol_plugin_status_t start(const ol_plugin_host_t *host, uint32_t *device_count) {
  sim.host = host;
  ol_plugin_status_t status = read_settings(host, &sim.settings);
  if (status)
    return status;
  if (sim.settings.devices == 0)
    return host->Fail(OL_ERRC_NOT_FOUND, "switched off; set OLMEM_SIM_DEVICES to use it");

  olm_sim_config config = {.devices = (uint32_t)sim.settings.devices,
                           .capacity = sim.settings.memory,
                           .granularity = SIM_GRANULARITY};
  if (olm_sim_machine_create(&config, &sim.machine) != OLM_SIM_OK)
    return sim_report(OLM_SIM_NO_MEMORY, "start");
  olm_sim_memory_reuse_addresses(sim.machine, sim.settings.reuse_addresses);
  for (uint32_t i = 0; i < config.devices; i++)
    sim.devices[i].index = i;
  sim_calls_start();
  *device_count = config.devices;
  return OL_ERRC_SUCCESS;
}

static void stop(void) {
  if (!sim.machine)
    return;
  sim_calls_stop();
  sim_captures_clear();
  sim_streams_clear();
  olm_sim_machine_destroy(sim.machine);
  sim.machine = NULL;
}

static uint32_t device_flags(const sim_settings *settings) {
  uint32_t flags = OL_PLUGIN_DEVICE_RELEASE_WAITS | OL_PLUGIN_DEVICE_COPIES_PAGEABLE |
                   OL_PLUGIN_DEVICE_PREFERS_PINNED;
  if (settings->virtual_memory)
    flags |= OL_PLUGIN_DEVICE_VIRTUAL_MEMORY;
  if (settings->virtual_memory && settings->double_mapping)
    flags |= OL_PLUGIN_DEVICE_DOUBLE_MAPPING;
  if (settings->peers)
    flags |= OL_PLUGIN_DEVICE_COPIES_TO_PEERS;
  return flags;
}

static ol_plugin_status_t get_device(uint32_t index, ol_plugin_device_info_t *info) {
  ol_plugin_status_t status = sim_admit(OL_SIM_ENTRY(GetDevice), &sim.devices[index]);
  if (status)
    return status;
  const ol_device_fp_capability_flags_t ieee = OL_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_NEAREST |
                                               OL_DEVICE_FP_CAPABILITY_FLAG_INF_NAN |
                                               OL_DEVICE_FP_CAPABILITY_FLAG_DENORM;
  ol_plugin_device_info_t all = {.Size = info->Size,
                                 .Flags = device_flags(&sim.settings),
                                 .Handle = &sim.devices[index],
                                 .Type = OL_DEVICE_TYPE_GPU,
                                 .Name = "Simulated device",
                                 .ProductName = "Simulated device",
                                 .Vendor = "olmem",
                                 .DriverVersion = "1.0",
                                 .VendorId = 0xffff, /* which PCI gives to no vendor */
                                 .NumComputeUnits = 1,
                                 .MaxClockFrequency = 1000,
                                 .MemoryClockRate = 1000,
                                 .AddressBits = 64,
                                 .MaxWorkGroupSize = SIM_MAX_GROUP_SIZE,
                                 .MaxWorkGroupSizePerDimension = SIM_MAX_GROUP_EXTENT,
                                 .MaxWorkSize = UINT32_MAX,
                                 .MaxWorkSizePerDimension = SIM_MAX_GRID_EXTENT,
                                 .MaxMemAllocSize = sim.settings.max_allocation,
                                 .GlobalMemSize = sim.settings.memory,
                                 .WorkGroupLocalMemSize = SIM_LOCAL_MEMORY,
                                 .SingleFpConfig = ieee,
                                 .DoubleFpConfig = ieee,
                                 .NativeVectorWidth = {1, 1, 1, 1, 1, 1, 0},
                                 .Alignment = SIM_GRANULARITY,
                                 .Granularity = SIM_GRANULARITY,
                                 .MaxFillPattern = SIM_MAX_FILL_PATTERN};
  (void)snprintf(all.Uid, sizeof all.Uid, "SIM-%u", index);
  memcpy(info, &all, all.Size < sizeof all ? all.Size : sizeof all);
  return OL_ERRC_SUCCESS;
}

static void build_table(void) {
  table = (ol_plugin_t){.Size = sizeof table,
                        .Version = OL_PLUGIN_VERSION,
                        .Name = "Simulator",
                        .Vendor = "olmem",
                        .Start = start,
                        .Stop = stop,
                        .GetDevice = get_device};
  sim_memory_add_entries(&table);
  sim_programs_add_entries(&table);
  sim_ipc_add_entries(&table);
  sim_queues_add_entries(&table);
}

const ol_plugin_t *olPluginGetTable(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, build_table);
  table.Backend = OL_PLATFORM_BACKEND_UNKNOWN; /* until Start has read the setting again */
  return &table;
}
