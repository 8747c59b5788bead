/* Pooled events.
 *
 * A Level Zero event is one bit, and may be reset only when every command that waits for it has
 * finished. So each wait signals a second event, its witness, which keeps a reference to the first.
 * An event is used again once it is signalled and nothing refers to it.
 *
 * Gates, the events that the host signals, are kept apart. Once an in-order list has signalled an
 * event, Intel's driver may refuse a host signal for it, also after a reset. */
#ifndef OLM_ZE_EVENT_H
#define OLM_ZE_EVENT_H

#include "driver.h"

typedef struct olm_ze_event {
  ze_event_handle_t handle; /* constant */
  uint64_t *timestamp;      /* constant; pinned memory that a timed mark writes before it signals */
  bool is_gate;             /* constant */
  /* Under the store's lock. */
  uint32_t references;
  struct olm_ze_event *witnessed;
  struct olm_ze_event *next;
} olm_ze_event_t;

/* Gives an unsignalled event with one reference. `witnessed` may be null. */
ol_plugin_status_t olm_ze_event_take(olm_ze_event_t *witnessed, olm_ze_event_t **event);
ol_plugin_status_t olm_ze_event_take_gate(olm_ze_event_t **gate);
void olm_ze_event_retain(olm_ze_event_t *event);
/* The event must be signalled sooner or later, by a command or by olm_ze_event_signal. */
void olm_ze_event_release(olm_ze_event_t *event);
void olm_ze_event_signal(olm_ze_event_t *event);

/* Waits for at most `nanoseconds`: 0 only looks, and UINT64_MAX has no limit. A list must have
 * taken the event: Intel's driver ties it to an in-order list's counter during the append, and
 * reports it complete until then. */
ol_plugin_status_t olm_ze_event_wait(olm_ze_event_t *event, uint64_t nanoseconds, bool *done);

/* Destroys all events. If a list of the caller's has yet to signal one, it leaves them all to the
 * driver and returns false. */
bool olm_ze_events_destroy(void);

#endif
