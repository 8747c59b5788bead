#include "support/devices.h"

#include "support/problem.h"
#include "support/text.h"

#include <stdlib.h>
#include <string.h>

bool olm_library_start(void) {
  static const char variable[] = "OLMEM_RECORD";
  const char *value = getenv(variable);
  char *path = value ? strdup(value) : NULL;
  if (value && !olm_granted(path))
    return false;
  unsetenv(variable);
  bool has_started = olm_ok(olInit(NULL));
  if (path)
    setenv(variable, path, 1);
  free(path);
  return has_started;
}

static bool add_device(ol_device_handle_t handle, void *data) {
  olm_device_list_t *list = data;
  list->devices[list->count++] = (olm_listed_device_t){.handle = handle};
  return list->count < OLM_MAX_LISTED_DEVICES;
}

static bool name_plugin(const ol_plugin_report_t *report, void *data) {
  olm_device_list_t *list = data;
  unsigned ordinal = 0;
  for (unsigned i = 0; i < list->count; i++) {
    olm_listed_device_t *device = &list->devices[i];
    ol_platform_handle_t platform = NULL;
    if (olGetDeviceInfo(device->handle, OL_DEVICE_INFO_PLATFORM, sizeof(ol_platform_handle_t),
                        &platform) ||
        platform != report->Platform)
      continue;
    (void)snprintf(device->plugin, sizeof device->plugin, "%s", report->Name);
    device->ordinal = ordinal++;
  }
  return true;
}

bool olm_devices_list(olm_device_list_t *list) {
  list->count = 0;
  if (!olm_ok(olIterateDevices(add_device, list)) || !olm_ok(olIteratePlugins(name_plugin, list)))
    return false;
  for (unsigned i = 0; i < list->count; i++) {
    olm_listed_device_t *device = &list->devices[i];
    if (!olm_ok(olGetDeviceInfo(device->handle, OL_DEVICE_INFO_NAME, sizeof device->name,
                                device->name)) ||
        !olm_ok(olGetDeviceInfo(device->handle, OL_DEVICE_INFO_GLOBAL_MEM_SIZE,
                                sizeof device->capacity, &device->capacity)))
      return false;
  }
  return true;
}

static bool matches(const olm_listed_device_t *device, unsigned number, const char *wanted) {
  uint64_t wanted_number = 0;
  if (olm_text_to_number(wanted, &wanted_number))
    return wanted_number == number;
  if (strcmp(wanted, "gpu") == 0)
    return strcmp(device->plugin, "host") != 0 && strcmp(device->plugin, "sim") != 0;
  char full_name[sizeof device->plugin + 16];
  (void)snprintf(full_name, sizeof full_name, "%s:%u", device->plugin, device->ordinal);
  return strcmp(wanted, device->plugin) == 0 || strcmp(wanted, full_name) == 0;
}

bool olm_devices_find(const char *wanted, olm_listed_device_t *device) {
  olm_device_list_t list;
  if (!olm_devices_list(&list))
    return false;
  for (unsigned i = 0; i < list.count; i++) {
    if (matches(&list.devices[i], i, wanted)) {
      *device = list.devices[i];
      return true;
    }
  }
  return olm_fail("there is no device '%s'; 'olmem devices' lists them", wanted);
}

static bool open_named(const char *wanted, olm_listed_device_t *device) {
  if (strcmp(wanted, "sim") == 0 || strcmp(wanted, "sim:0") == 0)
    setenv("OLMEM_SIM_DEVICES", "1", 0);
  if (!olm_library_start())
    return false;
  if (olm_devices_find(wanted, device))
    return true;
  olShutDown();
  return false;
}

bool olm_devices_open(const char *wanted, olm_listed_device_t *device) {
  if (wanted)
    return open_named(wanted, device);
  return open_named("gpu", device) || open_named("sim", device) || open_named("host", device);
}
