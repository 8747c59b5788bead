/* A platform is one plugin module, whether or not it gave any devices. Platforms are written under
 * the init lock, and are constant from init to shutdown. */
#ifndef OLM_DEVICE_PLATFORM_H
#define OLM_DEVICE_PLATFORM_H

#include "base/error.h"
#include "device/device.h"

#include <limits.h>
#include <olmem/olmem.h>
#include <sys/queue.h>

struct ol_platform_impl_t {
  STAILQ_ENTRY(ol_platform_impl_t) link;
  char name[NAME_MAX + 1];
  char path[PATH_MAX];
  char reason[OLM_ERROR_TEXT_SIZE]; /* why it has no devices; empty if nothing is wrong */

  void *module;
  const ol_plugin_t *exported; /* the module's own table; null if that was refused */
  ol_plugin_t plugin;          /* a copy at full length */
  ol_plugin_t ops;             /* the same, with streams for the plugin's queues */
  bool started;

  olm_device_t *devices;
  uint32_t num_devices;
};

typedef STAILQ_HEAD(olm_platform_list, ol_platform_impl_t) olm_platform_list_t;

ol_result_t olm_platform_get_info(const olm_platform_t *platform, ol_platform_info_t property,
                                  olm_query_t query);

__attribute__((format(printf, 2, 3))) void olm_platform_refuse(olm_platform_t *platform,
                                                               const char *format, ...);

#endif
