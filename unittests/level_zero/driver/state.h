/* What the software driver's files share. Memory and threads are the simulation engine's. */
#ifndef OLMEM_SOFT_ZE_STATE_H
#define OLMEM_SOFT_ZE_STATE_H

#include "sim_engine.h"
#include "soft_ze.h"

#include <level_zero/ze_ddi.h>
#include <pthread.h>
#include <stdlib.h>

typedef enum soft_kind {
  SOFT_CONTEXT,
  SOFT_LIST,
  SOFT_POOL,
  SOFT_EVENT,
  SOFT_MODULE,
  SOFT_BUILD_LOG,
  SOFT_KERNEL,
  SOFT_LAUNCH
} soft_kind_t;

/* The first member of whatever a handle points to. */
typedef struct soft_object {
  soft_kind_t kind;
  struct soft_object *parent;
  unsigned children;
} soft_object_t;

struct _ze_driver_handle_t {
  char nothing; /* only its address matters */
};

struct _ze_device_handle_t {
  uint32_t index;
};

struct _ze_event_handle_t {
  soft_object_t object;
  uint32_t index;
  bool signalled;
  bool reaches_host; /* by its pool and its scope */
  unsigned commands; /* unfinished ones that signal it or wait for it */
  unsigned signals;  /* of those, the ones that signal it */
  unsigned host_waits;
  bool follows_counter; /* for good, once an in-order list has signalled it, as in Intel's driver */
};

/* `lock` guards all the rest, and every object. */
extern struct soft_state {
  pthread_mutex_t lock;
  pthread_cond_t changed;
  olm_sim_machine *machine;
  struct _ze_driver_handle_t driver;
  struct _ze_device_handle_t devices[SOFT_ZE_DEVICES];
  soft_ze_census_t census;
  bool lost;
} soft;

/* Holds soft.lock until the enclosing block ends. */
#define SOFT_LOCK()                                                                                \
  __attribute__((cleanup(soft_unlock), unused)) int locked = pthread_mutex_lock(&soft.lock)
void soft_unlock(const int *locked);

static inline uint32_t soft_engine_count(void) {
  return soft_ze_settings.one_engine ? 1 : 4;
}

/* The path of the OpenCL driver that runs kernels, or null: then the devices take no programs. */
static inline const char *soft_opencl_driver(void) {
  return getenv("SOFT_ZE_OPENCL");
}

/* A kernel with the arguments and group size that it had when a list took it. */
typedef struct soft_launch soft_launch_t;
/* Without the lock. FAULT if memory that an argument names is gone. */
olm_sim_status soft_launch_run(const soft_launch_t *launch);

/* Entries of another file's table. */
ze_result_t soft_memory_make_resident(ze_context_handle_t context, ze_device_handle_t device,
                                      void *address, size_t size);
ze_result_t soft_device_synchronize(ze_device_handle_t device);

/* All below expect the lock to be held. */

ze_result_t soft_refuse(ze_result_t result, const char *reason);
/* Starts a call that creates or appends: gives the failure that a test asked for, if any. */
ze_result_t soft_begin(void);
uint64_t soft_timer(void);
uint64_t soft_now(void);
/* Waits for soft.changed. False once the deadline, by soft_now, has passed. */
bool soft_wait(uint64_t deadline);
uint64_t soft_deadline(uint64_t nanoseconds);

void *soft_object_create(soft_kind_t kind, void *parent, size_t size);
/* Refuses a handle that is stale or of another kind. */
ze_result_t soft_object_check(const void *handle, soft_kind_t kind);
ze_result_t soft_object_destroy(void *handle);

/* Refuses memory that a list of the device cannot reach. */
ze_result_t soft_memory_check(uint32_t device, const void *address, size_t size);
void *soft_memory_find_extension(const char *name);

/* The struct of that type in a chain of pNext, or null. */
const void *soft_chain_find(const void *chain, ze_structure_type_t type);
void soft_ipc_note_allocation(const void *chain, void *address);
void soft_ipc_note_release(void *address);
ze_result_t soft_ipc_import(uint32_t device, const ze_external_memory_import_fd_t *file,
                            void **address);
/* These two are called without the lock. */
ze_result_t soft_ipc_export(const void *address, ze_external_memory_export_fd_t *file);
ze_result_t soft_ipc_get_properties(ze_device_handle_t device,
                                    ze_device_external_memory_properties_t *properties);

ze_result_t soft_launch_create(ze_kernel_handle_t kernel, ze_device_handle_t device,
                               const ze_group_count_t *groups, soft_launch_t **made);
void soft_launch_destroy(soft_launch_t *launch);

/* Tables grow with the API. `asked` is the loader's version, and tells how long its table is. */
void soft_table_extend(void *table, ze_api_version_t asked, uint32_t since_minor, size_t slot,
                       void (*entry)(void));

#endif
