/* A platform is one plugin module, whether or not it gave any devices. Platforms are written under
 * the init lock, and are constant from init to shutdown. */
#ifndef OLM_DEVICE_PLATFORM_H
#define OLM_DEVICE_PLATFORM_H

#include "base/error.h"
#include "device/device.h"

#include <limits.h>
#include <olmem/olmem.h>

struct ol_platform_impl_t {
  olm_platform_t *next;
  char name[NAME_MAX + 1];
  char path[PATH_MAX];
  char reason[OLM_ERROR_TEXT_SIZE]; /* why it has no devices; empty if nothing is wrong */

  void *module;
  const ol_plugin_t *exported; /* the module's own table; null if that was refused */
  ol_plugin_t plugin;          /* a copy at full length */
  ol_plugin_t ops;             /* the same, with thread-run queues if the plugin has none */
  bool started;

  olm_device_t *devices;
  uint32_t num_devices;
};

/* Finds and loads every module. The list is in the order of the devices, and is the caller's to
 * unload, even after an error. */
ol_result_t olm_loader_load(olm_platform_t **platforms);
void olm_loader_unload(olm_platform_t *platforms);

/* Copies a table of any version to one of ours. Returns what is wrong with it, or null. */
const char *olm_plugin_table_read(const ol_plugin_t *exported, ol_plugin_t *table);
/* Returns what is wrong with a device's description, or null. */
const char *olm_plugin_device_check(const ol_plugin_t *table, ol_plugin_device_info_t *info);

/* Fills olm_devices from the backends that `args` selects. Stop also undoes a failed start. */
ol_result_t olm_platforms_start(const ol_init_args_t *args, const ol_plugin_host_t *host);
void olm_platforms_stop(void);

ol_result_t olm_platforms_iterate(ol_plugin_iterate_cb_t callback, void *user_data);
ol_result_t olm_platform_get_info(const olm_platform_t *platform, ol_platform_info_t property,
                                  olm_query_t query);

__attribute__((format(printf, 2, 3))) void olm_platform_refuse(olm_platform_t *platform,
                                                               const char *format, ...);

static inline bool olm_platform_has_thread_queues(const olm_platform_t *platform) {
  return !platform->plugin.CreateQueue;
}

#endif
