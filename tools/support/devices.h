/* Lists olmem's devices and picks one by name. */
#ifndef OLM_DEVICES_H
#define OLM_DEVICES_H

#include <olmem/olmem.h>

enum { OLM_MAX_LISTED_DEVICES = 256 };

typedef struct olm_listed_device {
  ol_device_handle_t handle;
  unsigned ordinal; /* among its plugin's devices */
  uint64_t capacity;
  char plugin[64];
  char name[256];
} olm_listed_device_t;

/* In the order of olIterateDevices. */
typedef struct olm_device_list {
  olm_listed_device_t devices[OLM_MAX_LISTED_DEVICES];
  unsigned count;
} olm_device_list_t;

/* olInit, without OLMEM_RECORD: the file that it names is the user's recording, and often the very
 * trace that is being replayed. The variable is left for the programs that a tool starts. */
bool olm_library_start(void);

/* For these two, the library must be initialised. */
bool olm_devices_list(olm_device_list_t *list);
bool olm_devices_find(const char *wanted, olm_listed_device_t *device);

/* Initialises the library, which the caller shuts down after a success. `wanted` is a number,
 * PLUGIN or PLUGIN:N. Null asks for the first GPU, else a simulated device, else the host. */
bool olm_devices_open(const char *wanted, olm_listed_device_t *device);

#endif
