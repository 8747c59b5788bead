/* One operation of a queue, and the Level Zero commands that carry it out. */
#ifndef OLM_ZE_COMMAND_H
#define OLM_ZE_COMMAND_H

#include "device.h"
#include "event.h"
#include "kernel.h"

typedef enum olm_ze_command_kind {
  OLM_ZE_COPY,
  OLM_ZE_FILL,
  OLM_ZE_PREFETCH,
  OLM_ZE_LAUNCH,
  /* The kinds from here on signal an event. */
  OLM_ZE_MARK,       /* signals when all before it has finished */
  OLM_ZE_TIMED_MARK, /* and notes the time */
  OLM_ZE_WAIT,       /* waits for an event, then signals its witness */
} olm_ze_command_kind_t;

typedef struct olm_ze_command {
  olm_ze_command_kind_t kind;
  olm_ze_event_t *signal;  /* marks and waits */
  olm_ze_event_t *awaited; /* waits; `signal` keeps it alive */
  union {
    ol_plugin_copy_t copy;
    ol_plugin_fill_t fill;
    struct {
      const void *address;
      size_t size;
    } prefetch;
    const ol_plugin_launch_t *launch; /* one that has been checked */
  };
} olm_ze_command_t;

/* How a list orders its commands, which by themselves start in order but may overlap. */
typedef enum olm_ze_ordering {
  OLM_ZE_ORDERED_BY_DRIVER,
  OLM_ZE_BARRIER_BEFORE,
  OLM_ZE_BARRIER_AROUND, /* the caller appends to the list too */
} olm_ze_ordering_t;

/* The caller has the list to itself meanwhile. On failure `signal` has not been appended. */
ze_result_t olm_ze_command_append(const olm_ze_command_t *command, ze_command_list_handle_t list,
                                  olm_ze_ordering_t ordering);

/* The Level Zero call that stands for the command in error messages. */
const char *olm_ze_command_name(const olm_ze_command_t *command);

#endif
