/* What the simulated plugin's files share. */
#ifndef OLM_SIMULATOR_H
#define OLM_SIMULATOR_H

#include "sim_engine.h"

#include <olmem/sim.h>

#define SIM_GRANULARITY ((size_t)2 << 20)
#define SIM_MAX_FILL_PATTERN 4
#define SIM_MAX_GROUP_SIZE 1024
#define SIM_MAX_GROUP_EXTENT ((ol_dimensions_t){1024, 1024, 64})
#define SIM_MAX_GRID_EXTENT ((ol_dimensions_t){UINT32_MAX, 65535, 65535})
#define SIM_LOCAL_MEMORY (48 << 10)
#define SIM_MAX_ARGUMENT_SIZE (32 << 10)

typedef struct sim_settings {
  uint64_t devices, memory, max_allocation, misalign;
  uint64_t virtual_memory, double_mapping, peers, reuse_addresses, on_demand, early_events;
} sim_settings;

typedef struct sim_device {
  uint32_t index;
} sim_device;

/* Constant from Start to Stop. Outside that time the machine is null. */
typedef struct sim_state {
  const ol_plugin_host_t *host;
  olm_sim_machine *machine;
  sim_settings settings;
  sim_device devices[OLM_SIM_MAX_DEVICES];
} sim_state;

extern sim_state sim;

static inline uint32_t sim_device_index(const void *device) {
  return ((const sim_device *)device)->index;
}

/* ---- calls.c: counts, injected failures and error reports ---- */

typedef enum sim_counter {
  SIM_QUEUES,
  SIM_EVENTS,
  SIM_INJECTED_FAILURES,
  SIM_MISUSES,
  SIM_BUSY_WAITS,
  SIM_COUNTERS
} sim_counter;

void sim_calls_start(void);
/* Keeps the machine's last census, and removes the failure rules. */
void sim_calls_stop(void);
void sim_count(sim_counter counter, int change);

/* Every entry starts with one of these three. The first is for those that cannot fail, the second
 * for those that give something back, which work on a lost device too. */
void sim_note_call(uint32_t entry);
ol_plugin_status_t sim_admit_cleanup(uint32_t entry, void *device);
ol_plugin_status_t sim_admit(uint32_t entry, void *device);

/* Whether this thread has done nothing but poll in vain for so long that it must be waiting. */
bool sim_caller_is_spinning(void);
void sim_note_vain_poll(void);
/* Whoever enqueues work is not waiting. */
void sim_note_work(void);

/* `action` completes "cannot ...". */
ol_plugin_status_t sim_report(olm_sim_status status, const char *action);

void sim_get_counts(ol_sim_counts_t *counts);
uint64_t sim_count_calls(uint32_t entry);
bool sim_fail(uint32_t entry, uint64_t nth, bool lasting, ol_plugin_status_t status);

/* ---- streams.c: native handles ---- */

/* `external` streams are the application's. Null stands for a device's default stream. */
olm_sim_status sim_stream_create(uint32_t device, bool external, void **native);
bool sim_stream_destroy(void *native, bool external);
void sim_streams_clear(void);

/* Null if the handle is dead or another device's. */
olm_sim_stream *sim_stream_find(uint32_t device, void *native);
/* For the controls, which race with the library's DestroyQueue. Unpin what it gives. */
olm_sim_stream *sim_stream_find_and_pin(void *native);
void *sim_stream_last_created(void);

/* ---- captures.c ---- */

/* These six are the controls. */
bool sim_capture_begin(void *native);
bool sim_capture_end(void *native);
bool sim_capture_keep(void *native, void **graph);
bool sim_capture_join(void *native, void *captured);
bool sim_graph_launch(void *graph, void *native);
void sim_graph_destroy(void *graph);

bool sim_capture_is_active(void *native);
/* 0 for no capture. False if it is spoiled. */
bool sim_capture_id(void *native, uint64_t *id);
olm_sim_status sim_capture_watch(void *native, void (*gone)(void *), void *data);
/* Ends the capture of a stream that is being destroyed. */
void sim_capture_abandon(void *native);
void sim_captures_clear(void);
/* Both say whether there was a capture to spoil. */
bool sim_capture_spoil(void *native);
bool sim_capture_spoil_device(uint32_t device);

/* ---- memory.c, programs.c and queues.c: the entries ---- */

void sim_memory_add_entries(ol_plugin_t *table);
void sim_programs_add_entries(ol_plugin_t *table);
void sim_ipc_add_entries(ol_plugin_t *table);
void sim_queues_add_entries(ol_plugin_t *table);
ol_plugin_status_t sim_queue_find_stream(void *device, void *queue, olm_sim_stream **stream);

/* Counts a call that is about to wait for the whole device, if that is busy. */
void sim_note_device_wait(uint32_t device);

/* The whole of an entry that waits for the device and then gives a range back. */
ol_plugin_status_t sim_wait_and_give_back(uint32_t entry, void *device, olm_sim_kind kind,
                                          void *address, size_t size);

#endif
