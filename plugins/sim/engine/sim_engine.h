/* A simulated machine with accelerators, of no vendor: memory, streams and events. The simulated
 * plugin and the driver stand-ins in unittests are built on it.
 *
 * Device addresses are invented, so the CPU faults on them, and are translated when an operation
 * runs. Storage is backed only where it is touched. Every call is thread-safe. Devices are
 * numbered from 0, and the caller passes only valid numbers and live handles. */
#ifndef OLMEM_SIM_ENGINE_H
#define OLMEM_SIM_ENGINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct olm_sim_machine olm_sim_machine;
typedef struct olm_sim_stream olm_sim_stream;
typedef struct olm_sim_event olm_sim_event;
typedef struct olm_sim_hold olm_sim_hold;
typedef struct olm_sim_graph olm_sim_graph;

typedef enum olm_sim_status {
  OLM_SIM_OK,
  OLM_SIM_INVALID,   /* an argument that a driver would refuse */
  OLM_SIM_NO_MEMORY, /* on the device or the host */
  OLM_SIM_FAULT,     /* an operation touched memory that is unmapped or released */
  OLM_SIM_LOST,      /* the device is lost */
  OLM_SIM_PENDING    /* from a query: not finished yet */
} olm_sim_status;

/* ---- The machine ---- */

#define OLM_SIM_MAX_DEVICES 64

typedef struct olm_sim_config {
  uint32_t devices;
  uint64_t capacity;    /* of each device */
  uint64_t granularity; /* of chunks and reservations; a power of two */
  /* Device addresses lie in a window of 2^52 bytes. Machines with the same window give the same
   * addresses; those that share a process should differ. From 0 to 14. */
  uint32_t window;
  /* Device allocations lie at real addresses instead, for kernels that run on the CPU. */
  bool real_addresses;
} olm_sim_config;

/* What exists now, and how many faults there have been. */
typedef struct olm_sim_census {
  uint64_t allocations, registrations, reservations, chunks, mappings, streams, events;
  uint64_t device_bytes, reserved_address_bytes;
  uint64_t faults;
} olm_sim_census;

olm_sim_status olm_sim_machine_create(const olm_sim_config *config, olm_sim_machine **machine);
/* Drops work that has not started, waits for the rest and frees whatever is left. */
void olm_sim_machine_destroy(olm_sim_machine *machine);
olm_sim_census olm_sim_machine_census(olm_sim_machine *machine);

uint64_t olm_sim_device_used_bytes(olm_sim_machine *machine, uint32_t device);
/* Whether any of the device's streams has unfinished work. */
bool olm_sim_device_is_busy(olm_sim_machine *machine, uint32_t device);
/* Waits for the work enqueued so far. Faults stay with their streams. */
olm_sim_status olm_sim_device_drain(olm_sim_machine *machine, uint32_t device);
/* The same, and reports its streams' faults as olm_sim_stream_sync does. */
olm_sim_status olm_sim_device_sync(olm_sim_machine *machine, uint32_t device);
/* Its streams drop their work, and their calls and pending events give OLM_SIM_LOST for ever.
 * Memory calls go on working: what a lost device refuses is up to the driver. */
void olm_sim_device_lose(olm_sim_machine *machine, uint32_t device);
bool olm_sim_device_is_lost(olm_sim_machine *machine, uint32_t device);

/* ---- Memory. None of these calls waits for a stream. ---- */

typedef enum olm_sim_kind {
  OLM_SIM_DEVICE,     /* a plain allocation; counts against the capacity */
  OLM_SIM_HOST,       /* real pages */
  OLM_SIM_MANAGED,    /* real pages */
  OLM_SIM_REGISTERED, /* the caller's own memory */
  OLM_SIM_RESERVED,   /* addresses with nothing mapped */
  OLM_SIM_MAPPED      /* a chunk in a reservation */
} olm_sim_kind;

typedef struct olm_sim_range {
  olm_sim_kind kind;
  uint32_t device;
  void *base;
  size_t size;
  /* Names the storage, and is never reused. For a mapping it is the chunk's handle. */
  uint64_t storage;
} olm_sim_range;

/* Kind is DEVICE, HOST or MANAGED. The address is skew bytes past a multiple of alignment, which
 * is a power of two. */
olm_sim_status olm_sim_memory_allocate(olm_sim_machine *machine, uint32_t device, olm_sim_kind kind,
                                       size_t size, size_t alignment, size_t skew, void **address);
/* INVALID if the range overlaps a known one. */
olm_sim_status olm_sim_memory_register(olm_sim_machine *machine, uint32_t device, void *address,
                                       size_t size);
/* Size is a multiple of the granularity; so is the address, and of alignment unless that is 0. */
olm_sim_status olm_sim_memory_reserve(olm_sim_machine *machine, uint32_t device, size_t size,
                                      size_t alignment, void **address);
/* Undoes any of the three above. INVALID unless a range of that kind starts at the address, or if
 * a reservation still has mappings. */
olm_sim_status olm_sim_memory_release(olm_sim_machine *machine, olm_sim_kind kind, void *address);
/* Finds the innermost range that holds the address. */
bool olm_sim_memory_find(olm_sim_machine *machine, const void *address, olm_sim_range *range);
/* Whether the address lies in the machine's window, be it in use or not. */
bool olm_sim_memory_is_device_address(const olm_sim_machine *machine, const void *address);
/* Off by default: a released device address stays unused, so a stale access faults. On, it is the
 * next one given out, as with real drivers. */
void olm_sim_memory_reuse_addresses(olm_sim_machine *machine, bool reuse);

typedef struct olm_sim_chunk_info {
  uint32_t device;
  size_t size;
  uint32_t mappings;
} olm_sim_chunk_info;

/* Handles are never 0 and never reused; an unknown one is INVALID. A destroyed chunk lives on
 * until its last mapping goes. */
olm_sim_status olm_sim_chunk_create(olm_sim_machine *machine, uint32_t device, size_t size,
                                    uint64_t *chunk);
olm_sim_status olm_sim_chunk_destroy(olm_sim_machine *machine, uint64_t chunk);
olm_sim_status olm_sim_chunk_describe(olm_sim_machine *machine, uint64_t chunk,
                                      olm_sim_chunk_info *info);
/* Maps the whole chunk at unmapped addresses of one reservation. It may be mapped elsewhere too. */
olm_sim_status olm_sim_chunk_map(olm_sim_machine *machine, void *address, size_t size,
                                 uint64_t chunk);
/* The range is exactly one mapping. */
olm_sim_status olm_sim_chunk_unmap(olm_sim_machine *machine, void *address, size_t size);

/* For other processes: a plain allocation, by its start, or a chunk, as a file. The descriptor is
 * the engine's, and stays open as long as the storage. */
olm_sim_status olm_sim_memory_export(olm_sim_machine *machine, const void *address, int *file);
olm_sim_status olm_sim_chunk_export(olm_sim_machine *machine, uint64_t chunk, int *file);
/* These make an allocation of kind DEVICE, or a chunk, on such a file, which stays the caller's.
 * Neither counts against the capacity. */
olm_sim_status olm_sim_memory_import(olm_sim_machine *machine, uint32_t device, int file,
                                     void **address);
olm_sim_status olm_sim_chunk_import(olm_sim_machine *machine, uint32_t device, int file,
                                    uint64_t *chunk);

/* ---- Transfers: height rows of width bytes. Either side is a device or a host address. ---- */

typedef struct olm_sim_copy {
  void *dst;
  size_t dst_pitch;
  const void *src;
  size_t src_pitch;
  size_t width, height;
} olm_sim_copy;

#define OLM_SIM_MAX_PATTERN 128

/* Each row starts the pattern afresh. Its size is from 1 to OLM_SIM_MAX_PATTERN. */
typedef struct olm_sim_fill {
  void *dst;
  size_t pitch;
  size_t width, height;
  size_t pattern_size;
  unsigned char pattern[OLM_SIM_MAX_PATTERN];
} olm_sim_fill;

/* These run at once, on the caller's thread. A device address with nothing behind it, or a row
 * that runs past the end of an allocation, gives FAULT and is counted. */
olm_sim_status olm_sim_copy_run(olm_sim_machine *machine, const olm_sim_copy *copy);
olm_sim_status olm_sim_fill_run(olm_sim_machine *machine, const olm_sim_fill *fill);

/* ---- Streams: operations run later, in order, on a thread of the stream's own ---- */

typedef enum olm_sim_pace {
  OLM_SIM_RUNNING,   /* as soon as it can */
  OLM_SIM_ON_DEMAND, /* when stepped, and as far as a sync or another stream's wait needs */
  OLM_SIM_STOPPED    /* only when stepped */
} olm_sim_pace;

/* Data is the engine's copy of what was enqueued. Any status but OK is a fault of the stream. */
typedef olm_sim_status (*olm_sim_function)(olm_sim_machine *machine, void *data);

olm_sim_status olm_sim_stream_create(olm_sim_machine *machine, uint32_t device,
                                     olm_sim_stream **stream);
/* Does not wait: work that is pending still runs, at the stream's pace. */
void olm_sim_stream_destroy(olm_sim_stream *stream);
/* Keeps the handle valid for queries, steps and syncs while its owner may destroy it. */
void olm_sim_stream_pin(olm_sim_stream *stream);
void olm_sim_stream_unpin(olm_sim_stream *stream);
/* Null once the stream is destroyed and its work is over. */
olm_sim_stream *olm_sim_stream_pin_by_id(olm_sim_machine *machine, uint64_t id);
/* Never 0 and never reused. */
uint64_t olm_sim_stream_id(const olm_sim_stream *stream);
uint32_t olm_sim_stream_device(const olm_sim_stream *stream);
/* How many operations it has been given, and how many of them are over. */
void olm_sim_stream_progress(olm_sim_stream *stream, uint64_t *enqueued, uint64_t *finished);

olm_sim_status olm_sim_stream_call(olm_sim_stream *stream, olm_sim_function function,
                                   const void *data, size_t size);
/* These also fault if host memory that the machine knew is released before they run. */
olm_sim_status olm_sim_stream_copy(olm_sim_stream *stream, const olm_sim_copy *copy);
olm_sim_status olm_sim_stream_fill(olm_sim_stream *stream, const olm_sim_fill *fill);
/* The event completes when the stream comes to this point. INVALID if it was recorded before. */
olm_sim_status olm_sim_stream_record(olm_sim_stream *stream, olm_sim_event *event);
/* The event need not have been recorded yet. */
olm_sim_status olm_sim_stream_wait(olm_sim_stream *stream, olm_sim_event *event);

/* Waits for the work enqueued so far. FAULT, once, if an operation has failed since the last. */
olm_sim_status olm_sim_stream_sync(olm_sim_stream *stream);
/* OK, PENDING or LOST. */
olm_sim_status olm_sim_stream_query(olm_sim_stream *stream);

void olm_sim_stream_set_pace(olm_sim_stream *stream, olm_sim_pace pace);
/* Both demand what a sync would, and return when the on-demand streams have done all they can. */
void olm_sim_stream_urge(olm_sim_stream *stream);
void olm_sim_event_urge(olm_sim_event *event);
/* Runs the next operation and waits for it. False if there is none, or it waits for an event
 * that is not complete. */
bool olm_sim_stream_step(olm_sim_stream *stream);

/* ---- Events complete once. For one that can be recorded again, keep the latest of a series. ----
 */

/* The caller holds one reference; operations that name the event hold their own. */
olm_sim_status olm_sim_event_create(olm_sim_machine *machine, olm_sim_event **event);
void olm_sim_event_retain(olm_sim_event *event);
void olm_sim_event_release(olm_sim_event *event);
/* Completes it from the host. */
void olm_sim_event_signal(olm_sim_event *event);
/* OK or LOST. */
olm_sim_status olm_sim_event_sync(olm_sim_event *event);
/* OK, PENDING or LOST. */
olm_sim_status olm_sim_event_query(olm_sim_event *event);
/* As the query; with OK, also when it completed, by CLOCK_MONOTONIC. */
olm_sim_status olm_sim_event_time(olm_sim_event *event, uint64_t *nanoseconds);

/* ---- A hold stops a stream until the host lets it go ---- */

olm_sim_status olm_sim_hold_enqueue(olm_sim_stream *stream, olm_sim_hold **hold);
/* Returns when the stream has come to the hold, or with LOST. It demands that much. */
olm_sim_status olm_sim_hold_await(olm_sim_hold *hold);
/* Ends the hold's life, whether or not the stream has come to it. */
void olm_sim_hold_release(olm_sim_hold *hold);

/* ---- A graph is captured calls, copies and fills. It may outlive the machine. ---- */

/* Names a node of a graph; 0 is none. */
typedef size_t olm_sim_node;

/* The caller holds one reference; each launch holds its own until it is over or dropped. */
olm_sim_status olm_sim_graph_create(olm_sim_graph **graph);
void olm_sim_graph_retain(olm_sim_graph *graph);
void olm_sim_graph_release(olm_sim_graph *graph);
/* Never 0 and never reused. */
uint64_t olm_sim_graph_id(const olm_sim_graph *graph);
/* Has `gone` called when the last reference goes. */
olm_sim_status olm_sim_graph_watch(olm_sim_graph *graph, void (*gone)(void *), void *data);

/* The stream's calls, copies and fills now go into the graph, until this is called with null. */
void olm_sim_stream_capture(olm_sim_stream *stream, olm_sim_graph *graph);
/* The node that a capturing stream's next one will follow. */
olm_sim_node olm_sim_stream_last_node(olm_sim_stream *stream);
/* Makes it follow another node of its graph as well. */
olm_sim_status olm_sim_stream_follow_node(olm_sim_stream *stream, olm_sim_node node);
/* Enqueues the whole of a graph whose capture is over, as one operation. */
olm_sim_status olm_sim_stream_launch(olm_sim_stream *stream, olm_sim_graph *graph);

#ifdef __cplusplus
}
#endif

#endif
