/* Platforms and devices. They are constant from init to shutdown, unless a field says otherwise. */
#ifndef OLM_DEVICE_DEVICE_H
#define OLM_DEVICE_DEVICE_H

#include "base/atomics.h"
#include "base/query.h"

#include <olmem/plugin.h>

#define OLM_MAX_DEVICES 256
#define OLM_MAX_POOLS 16384

typedef struct ol_platform_impl_t olm_platform_t;
typedef struct ol_mem_pool_impl_t olm_pool_t;

typedef struct ol_device_impl_t {
  /* Set by olm_memory_attach. */
  olm_pool_t *pools[OL_ALLOC_TYPE_LAST];

  /* The plugin's table, with the entries of olm_streams_install. */
  const ol_plugin_t *ops;
  void *handle;
  olm_platform_t *platform;
  uint32_t index; /* in the process, below OLM_MAX_DEVICES */
  ol_plugin_device_info_t info;

  /* By index, the devices whose queues have named its memory or events since its last reset.
   * Relaxed: the caller orders a reset after those calls. */
  atomic_bool users[OLM_MAX_DEVICES];
  atomic_bool wants_repeat; /* a large fill has had to do without CanRepeat; relaxed */
} olm_device_t;

/* In the order of olIterateDevices. */
extern olm_device_t *olm_devices[OLM_MAX_DEVICES];
extern uint32_t olm_device_count;

/* A shutdown or reset cannot report a failure and has no later chance, so it tries once more. */
#define OLM_LAST_TRY(call)                                                                         \
  for (int try = 0; try < 2 && (call) != 0; try++) {                                               \
  }

static inline void olm_device_note_user(olm_device_t *device, const olm_device_t *user) {
  if (user != device && !OLM_LOAD_RELAXED(device->users[user->index]))
    OLM_STORE_RELAXED(device->users[user->index], true);
}

/* Whether the device stands for ordinary memory in a copy. */
bool olm_device_is_host(const olm_device_t *device);

ol_result_t olm_device_iterate(ol_device_iterate_cb_t callback, void *user_data);
ol_result_t olm_device_get_info(const olm_device_t *device, ol_device_info_t property,
                                olm_query_t query);

#endif
