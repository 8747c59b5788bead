#include "device/plugin_table.h"

#include <string.h>

/* A table may end after any entry from Copy on. */
#define SHORTEST_TABLE offsetof(ol_plugin_t, Fill)

typedef struct group {
  size_t first; /* the offsets of its first and last entries */
  size_t last;
  const char *fault;
} group_t;

#define GROUP(first, last, name)                                                                   \
  {                                                                                                \
    offsetof(ol_plugin_t, first), offsetof(ol_plugin_t, last),                                     \
        "it has only some entries of the " name " group, " #first " to " #last                     \
  }

static const group_t optional_groups[] = {
    GROUP(Register, Unregister, "pinning"),
    GROUP(ReserveAddresses, Unmap, "virtual memory"),
    GROUP(CreateQueue, ReleaseHold, "queue"),
    GROUP(WrapStream, GetStreamId, "native stream"),
    GROUP(IsValidImage, Launch, "program"),
    GROUP(WatchBlock, UnwatchBlock, "sanitizer"),
    GROUP(GetCapture, WatchGraph, "graph"),
    GROUP(ExportAllocation, CloseAllocation, "allocation sharing"),
    GROUP(ExportChunk, ImportChunk, "chunk sharing"),
};

static bool is_partial(const ol_plugin_t *table, const group_t *group) {
  bool has_set = false;
  bool has_null = false;
  void (*entry)(void);
  for (size_t offset = group->first; offset <= group->last; offset += sizeof entry) {
    memcpy((void *)&entry, (const char *)table + offset, sizeof entry);
    has_set |= entry != NULL;
    has_null |= entry == NULL;
  }
  return has_set && has_null;
}

static const char *check_entries(const ol_plugin_t *table) {
  if (!table->Name || !table->Vendor)
    return "it has no Name or no Vendor";
  if ((uint32_t)table->Backend >= OL_PLATFORM_BACKEND_LAST)
    return "its Backend is not an ol_platform_backend_t";
  if (!table->Start || !table->Stop || !table->GetDevice)
    return "it lacks Start, Stop or GetDevice";
  if (!table->Allocate || !table->Release || !table->Copy)
    return "it lacks Allocate, Release or Copy";
  for (size_t i = 0; i < sizeof optional_groups / sizeof *optional_groups; i++)
    if (is_partial(table, &optional_groups[i]))
      return optional_groups[i].fault;
  if (table->GetCapture && !table->IsCapturing)
    return "it has graphs but no IsCapturing";
  if (!table->CreateQueue && (table->WrapStream || table->IsCapturing))
    return "it has native streams but no queues";
  if (!table->Launch && table->GetParameterSizes)
    return "it has GetParameterSizes but no programs";
  return NULL;
}

const char *olm_plugin_table_read(const ol_plugin_t *exported, ol_plugin_t *table) {
  if (!exported)
    return "olPluginGetTable returned null";
  if (exported->Size < SHORTEST_TABLE || exported->Size % sizeof(void *) != 0)
    return "its Size is too small or ends inside an entry";
  if (exported->Version != OL_PLUGIN_VERSION)
    return "its Version is not one that this library knows";
  memset(table, 0, sizeof *table);
  memcpy(table, exported, exported->Size < sizeof *table ? exported->Size : sizeof *table);
  return check_entries(table);
}

static bool is_power_of_two(uint64_t value) {
  return value != 0 && (value & (value - 1)) == 0;
}

const char *olm_plugin_device_check(const ol_plugin_t *table, ol_plugin_device_info_t *info) {
  char *texts[] = {info->Name, info->ProductName, info->Uid, info->Vendor, info->DriverVersion};
  for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
    texts[i][OL_PLUGIN_TEXT_SIZE - 1] = '\0';

  if (!info->Handle)
    return "its Handle is null";
  if (info->Alignment != 0 && !is_power_of_two(info->Alignment))
    return "its Alignment is not a power of two";
  if (info->MaxFillPattern != 0 && !table->Fill)
    return "it has a MaxFillPattern but the table has no Fill";
  if (info->Flags & OL_PLUGIN_DEVICE_VIRTUAL_MEMORY) {
    if (!table->Map)
      return "it claims virtual memory but the table lacks that group";
    if (!is_power_of_two(info->Granularity))
      return "its Granularity is not a power of two";
  }
  return NULL;
}
