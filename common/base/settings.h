/* The environment, read whenever the reference count leaves zero. */
#ifndef OLM_BASE_SETTINGS_H
#define OLM_BASE_SETTINGS_H

#include "base/parse.h"

#include <olmem/plugin.h>

#include <sched.h>

typedef struct olm_settings {
  olm_amount_t limit;      /* OLMEM_LIMIT */
  olm_amount_t slack;      /* OLMEM_SLACK */
  bool virtual_memory;     /* OLMEM_VIRTUAL_MEMORY */
  bool whole_allocations;  /* OLMEM_WHOLE_ALLOCATIONS */
  double decay_seconds;    /* OLMEM_DECAY; 0 for never */
  bool queue_waits;        /* OLMEM_QUEUE_WAITS */
  bool free_waits;         /* OLMEM_FREE_WAITS */
  bool check;              /* OLMEM_CHECK */
  const char *record;      /* OLMEM_RECORD, or null */
  bool trace;              /* OFFLOAD_TRACE */
  uint64_t pool_threshold; /* OLMEM_POOL_THRESHOLD or libomptarget's; UINT64_MAX for none */
  double ipc_timeout;      /* OLMEM_IPC_TIMEOUT, in seconds; 0 for none */
  cpu_set_t copy_cpus;     /* OLMEM_COPY_CPUS; empty if unset */
} olm_settings_t;

/* Written under the init lock before any other call can run; constant until shutdown. */
extern olm_settings_t olm_settings;

ol_result_t olm_settings_read(void);

/* ReadSize and ReadCount of ol_plugin_host_t. */
ol_plugin_status_t olm_settings_read_size(const char *name, uint64_t *value);
ol_plugin_status_t olm_settings_read_count(const char *name, uint64_t largest, uint64_t *value);

#endif
