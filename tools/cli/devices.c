/* olmem devices */
#include "support/devices.h"
#include "cli/commands.h"
#include "support/problem.h"
#include "support/text.h"

#include <inttypes.h>

static bool print_idle_plugin(const ol_plugin_report_t *report, void *data) {
  bool *is_first = data;
  if (!report->Reason)
    return true;
  printf("%s  %-13s %s\n", *is_first ? "\nNo devices from:\n" : "", report->Name, report->Reason);
  *is_first = false;
  return true;
}

static bool print_text(const olm_device_list_t *list) {
  for (unsigned i = 0; i < list->count; i++) {
    const olm_listed_device_t *device = &list->devices[i];
    char label[sizeof device->plugin + 16];
    (void)snprintf(label, sizeof label, "%s:%u", device->plugin, device->ordinal);
    printf("%3u  %-13s %10s  %s\n", i, label, olm_size_text(device->capacity).text, device->name);
  }
  if (list->count == 0)
    puts("No devices.");
  bool is_first = true;
  return olm_ok(olIteratePlugins(print_idle_plugin, &is_first));
}

static bool print_plugin_json(const ol_plugin_report_t *report, void *data) {
  bool *is_first = data;
  printf("%s\n    {\"name\": ", *is_first ? "" : ",");
  olm_text_write_json(stdout, report->Name);
  printf(", \"path\": ");
  olm_text_write_json(stdout, report->Path);
  printf(", \"devices\": %" PRIu32 ", \"reason\": ", report->NumDevices);
  olm_text_write_json(stdout, report->Reason);
  printf("}");
  *is_first = false;
  return true;
}

static bool print_json(const olm_device_list_t *list) {
  printf("{\n  \"devices\": [");
  for (unsigned i = 0; i < list->count; i++) {
    const olm_listed_device_t *device = &list->devices[i];
    printf("%s\n    {\"number\": %u, \"plugin\": ", i ? "," : "", i);
    olm_text_write_json(stdout, device->plugin);
    printf(", \"ordinal\": %u, \"name\": ", device->ordinal);
    olm_text_write_json(stdout, device->name);
    printf(", \"memory_bytes\": %" PRIu64 "}", device->capacity);
  }
  printf("\n  ],\n  \"plugins\": [");
  bool is_first = true;
  bool done = olm_ok(olIteratePlugins(print_plugin_json, &is_first));
  printf("\n  ]\n}\n");
  return done;
}

bool olm_command_devices(const olm_options_t *options) {
  if (!olm_library_start())
    return false;
  olm_device_list_t list;
  bool done = olm_devices_list(&list) && (options->json ? print_json(&list) : print_text(&list));
  olShutDown();
  return done;
}
