#include "device/discovery.h"

#include "base/system.h"
#include "device/loader.h"
#include "device/plugin_table.h"
#include "device/stream.h"

static olm_platform_list_t platforms = STAILQ_HEAD_INITIALIZER(platforms);

static bool check_selected(olm_platform_t *platform, const ol_init_args_t *args) {
  ol_platform_backend_t backend = platform->plugin.Backend;
  if (!args || args->NumPlatforms == 0 || backend == OL_PLATFORM_BACKEND_HOST)
    return true;
  for (uint32_t i = 0; i < args->NumPlatforms; i++)
    if (args->Platforms[i] == backend)
      return true;
  olm_platform_refuse(platform, "olInit was not asked for its backend");
  return false;
}

static bool describe_device(olm_platform_t *platform, uint32_t index) {
  olm_device_t *device = &platform->devices[index];
  device->info.Size = sizeof device->info;
  ol_result_t error = olm_plugin_result(platform->plugin.GetDevice(index, &device->info));
  const char *fault =
      error ? error->Details : olm_plugin_device_check(&platform->plugin, &device->info);
  if (fault) {
    olm_platform_refuse(platform, "device %u is refused: %s", index, fault);
    return false;
  }
  device->ops = &platform->ops;
  device->handle = device->info.Handle;
  device->platform = platform;
  device->index = olm_device_count + index;
  return true;
}

/* A platform gives all of its devices or none, so that their numbers are the driver's. */
static ol_result_t add_devices(olm_platform_t *platform, uint32_t count) {
  if (count == 0) {
    olm_platform_refuse(platform, "it found no devices");
    return OL_SUCCESS;
  }
  if (count > OLM_MAX_DEVICES - olm_device_count) {
    olm_platform_refuse(platform, "its %u devices would pass the limit of %d in a process", count,
                        OLM_MAX_DEVICES);
    return OL_SUCCESS;
  }
  platform->ops = platform->plugin;
  olm_streams_install(&platform->ops);
  platform->devices = olm_calloc_lines(count * sizeof *platform->devices);
  if (!platform->devices)
    return olm_error_no_host_memory();
  for (uint32_t i = 0; i < count; i++)
    if (!describe_device(platform, i))
      return OL_SUCCESS;
  for (uint32_t i = 0; i < count; i++)
    olm_devices[olm_device_count++] = &platform->devices[i];
  platform->num_devices = count;
  return OL_SUCCESS;
}

static void stop(olm_platform_t *platform) {
  if (platform->started)
    platform->plugin.Stop();
  platform->started = false;
  olm_free(platform->devices);
  platform->devices = NULL;
}

static ol_result_t start(olm_platform_t *platform, const ol_init_args_t *args,
                         const ol_plugin_host_t *host) {
  /* Only Start can tell which backend a plugin of an unknown one will report. */
  if (platform->plugin.Backend != OL_PLATFORM_BACKEND_UNKNOWN && !check_selected(platform, args))
    return OL_SUCCESS;
  uint32_t count = 0;
  ol_result_t error = olm_plugin_result(platform->plugin.Start(host, &count));
  if (error) {
    olm_platform_refuse(platform, "%s", error->Details);
    return error->Code == OL_ERRC_INVALID_VALUE ? error : OL_SUCCESS;
  }
  platform->started = true;
  platform->plugin.Backend = platform->exported->Backend;
  if (platform->exported->Size > offsetof(ol_plugin_t, SyncDevice))
    platform->plugin.SyncDevice = platform->exported->SyncDevice;
  if (check_selected(platform, args))
    error = add_devices(platform, count);
  if (platform->num_devices == 0)
    stop(platform);
  return error;
}

ol_result_t olm_platforms_start(const ol_init_args_t *args, const ol_plugin_host_t *host) {
  ol_result_t error = olm_loader_load(&platforms);
  for (olm_platform_t *platform = STAILQ_FIRST(&platforms); platform && !error;
       platform = STAILQ_NEXT(platform, link))
    if (platform->exported)
      error = start(platform, args, host);
  return error;
}

void olm_platforms_stop(void) {
  for (olm_platform_t *platform = STAILQ_FIRST(&platforms); platform;
       platform = STAILQ_NEXT(platform, link))
    stop(platform);
  olm_device_count = 0;
  olm_loader_unload(&platforms);
}

ol_result_t olm_platforms_iterate(ol_plugin_iterate_cb_t callback, void *user_data) {
  for (olm_platform_t *platform = STAILQ_FIRST(&platforms); platform;
       platform = STAILQ_NEXT(platform, link)) {
    bool has_devices = platform->num_devices > 0;
    ol_plugin_report_t report = {
        .Size = sizeof report,
        .Name = platform->name,
        .Path = platform->path,
        .Reason = has_devices ? NULL : platform->reason,
        .Platform = has_devices ? platform : NULL,
        .NumDevices = platform->num_devices,
    };
    if (!callback(&report, user_data))
      break;
  }
  return OL_SUCCESS;
}
