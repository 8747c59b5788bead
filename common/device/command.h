/* A command is one call of a plugin entry that works on a queue. */
#ifndef OLM_DEVICE_COMMAND_H
#define OLM_DEVICE_COMMAND_H

#include "device/device.h"

typedef enum olm_command_kind {
  OLM_COMMAND_COPY,
  OLM_COMMAND_FILL,
  OLM_COMMAND_PREFETCH,
  OLM_COMMAND_LAUNCH,
} olm_command_kind_t;

typedef struct olm_prefetch {
  const void *address;
  size_t size;
  bool to_host;
} olm_prefetch_t;

/* What it points to is the submitter's, and valid only during that call. */
typedef struct olm_command {
  olm_command_kind_t kind;
  union {
    const ol_plugin_copy_t *copy;
    const ol_plugin_fill_t *fill;
    const olm_prefetch_t *prefetch;
    const ol_plugin_launch_t *launch;
  };
} olm_command_t;

/* `queue` is the plugin's own, or null. */
static inline ol_plugin_status_t olm_command_run(const olm_device_t *device, void *queue,
                                                 olm_command_t command) {
  switch (command.kind) {
  case OLM_COMMAND_COPY:
    return device->ops->Copy(device->handle, queue, command.copy);
  case OLM_COMMAND_FILL:
    return device->ops->Fill(device->handle, queue, command.fill);
  case OLM_COMMAND_PREFETCH:
    return device->ops->Prefetch(device->handle, queue, command.prefetch->address,
                                 command.prefetch->size, command.prefetch->to_host);
  default:
    return device->ops->Launch(device->handle, queue, command.launch);
  }
}

/* The storage that a copy of all that the command points to takes, or SIZE_MAX. */
size_t olm_command_saved_size(olm_command_t command);
/* The same command, pointing into `storage`. */
olm_command_t olm_command_save(olm_command_t command, void *storage);

#endif
