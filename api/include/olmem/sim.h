/* Controls for the simulated device, for tests. docs/backends/sim.md is the guide.
 *
 * Every call is thread-safe. GetCounts, CountCalls and Fail work at any time; the others give
 * false unless the library is initialised. Devices are numbered as their platform lists them. */
#ifndef OLMEM_SIM_H
#define OLMEM_SIM_H

#include "olmem.h"
#include "plugin.h"

#include <dlfcn.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Names an entry of the plugin table, as in OL_SIM_ENTRY(Map). */
#define OL_SIM_ENTRY(Member) ((uint32_t)(offsetof(ol_plugin_t, Member) / sizeof(void *)))
#define OL_SIM_ANY_ENTRY 0u

typedef enum ol_sim_pace_t {
  OL_SIM_PACE_RUNNING = 0,   /* work runs as soon as it can */
  OL_SIM_PACE_ON_DEMAND = 1, /* when stepped, and as far as a wait or a polling loop needs */
  OL_SIM_PACE_STOPPED = 2,   /* only when stepped */
  OL_SIM_PACE_FORCE_UINT32 = 0x7fffffff
} ol_sim_pace_t;

/* For all devices together. After olShutDown they stay as it left them, until the next olInit. */
typedef struct ol_sim_counts_t {
  size_t Size; /* set by the caller; only that many bytes are written */

  /* What the library holds now. */
  uint64_t Allocations;
  uint64_t Registrations;
  uint64_t Reservations;
  uint64_t Chunks;
  uint64_t Mappings;
  uint64_t Queues;
  uint64_t Events; /* holds included */
  uint64_t DeviceBytes;
  uint64_t AddressBytes; /* of reservations */

  /* What has happened since olInit. */
  uint64_t InjectedFailures;
  uint64_t Faults;    /* operations that touched unmapped or released memory */
  uint64_t Misuses;   /* plugin calls that break plugin.h's rules, or name a dead stream */
  uint64_t BusyWaits; /* Release, Unregister and SyncDevice calls that met a busy device */
} ol_sim_counts_t;

/* The physical memory behind an address. Two addresses alias if Storage and Offset are equal. */
typedef struct ol_sim_location_t {
  uint64_t Storage; /* never reused */
  uint64_t Offset;
  uint64_t Length; /* from the address to the end of the storage */
} ol_sim_location_t;

/* Copies, fills, event records and event waits are one operation each; a hold is two. */
typedef struct ol_sim_progress_t {
  uint64_t StreamId; /* never reused, unlike the handle */
  uint64_t Enqueued;
  uint64_t Finished;
} ol_sim_progress_t;

/* It only ever grows at its end. */
typedef struct ol_sim_t {
  size_t Size;

  void (*GetCounts)(ol_sim_counts_t *Counts);
  /* Plugin calls since olInit. */
  uint64_t (*CountCalls)(uint32_t Entry);
  bool (*Locate)(const void *Address, ol_sim_location_t *Location);

  /* Makes the Nth call of Entry from now give Status and do nothing, and with Lasting every later
   * one too. Each Entry has one rule, which an Nth of 0 and olShutDown remove. Entries that return
   * no status are passed over, and DestroyQueue still destroys. OL_PLUGIN_DEVICE_LOST acts as
   * LoseDevice before that call. */
  bool (*Fail)(uint32_t Entry, uint64_t Nth, bool Lasting, ol_plugin_status_t Status);
  /* Its work is dropped, and every call fails but those that give something back. */
  bool (*LoseDevice)(uint32_t Device);

  /* Streams are named by their native handles, the lowest free of which is given out first. */
  bool (*CreateStream)(uint32_t Device, void **Native);
  /* Only for those of CreateStream. It does not wait, and pending work still runs. */
  bool (*DestroyStream)(void *Native);
  /* The stream that the calling thread created last, as by olCreateQueue. Unlike olGetQueueNative,
   * this does not make the library treat the queue as always busy. */
  void *(*LastStream)(void);
  bool (*SetPace)(void *Native, ol_sim_pace_t Pace);
  /* Runs one operation. False if there is none, or it waits for something that has not happened. */
  bool (*Step)(void *Native);
  bool (*GetProgress)(void *Native, ol_sim_progress_t *Progress);
  /* Enqueues a write that the library knows nothing of, as a kernel launch would. */
  bool (*Write)(void *Native, void *Address, uint8_t Value, size_t Size);
  /* During a capture, copies, fills and writes go into a graph, which EndCapture discards. Any
   * other use of the stream, and SyncDevice, fails and spoils the capture; EndCapture then gives
   * false. */
  bool (*BeginCapture)(void *Native);
  bool (*EndCapture)(void *Native);
  /* As EndCapture, but keeps the graph. Both take the stream that began the capture. */
  bool (*KeepCapture)(void *Native, void **Graph);
  /* Makes Native's later work follow what Captured has so far, as a wait for a captured event does.
   * Native becomes part of that capture until its end, if it is not yet. */
  bool (*JoinCapture)(void *Native, void *Captured);
  /* Enqueues the graph as one operation. Of two branches, the one captured later runs first. */
  bool (*LaunchGraph)(void *Graph, void *Native);
  /* Launches that are pending still run. It works after olShutDown too. */
  void (*DestroyGraph)(void *Graph);
  /* As GetProgress, but by id, so that it follows a destroyed stream until its work is over. */
  bool (*GetProgressById)(uint64_t StreamId, ol_sim_progress_t *Progress);
} ol_sim_t;

/* The module exports this beside olPluginGetTable. Programs reach it through olSimOpen. */
__attribute__((visibility("default"))) const ol_sim_t *olSimGetControls(void);

typedef struct ol_sim_search_t {
  const char *Name;
  const ol_sim_t *(*GetControls)(void);
} ol_sim_search_t;

static inline bool olSimVisitPlugin(const ol_plugin_report_t *Report, void *UserData) {
  ol_sim_search_t *Search = (ol_sim_search_t *)UserData;
  if (strcmp(Report->Name, Search->Name) != 0)
    return true;
  void *Module = dlopen(Report->Path, RTLD_NOW | RTLD_NODELETE);
  if (Module) {
    void *Symbol = dlsym(Module, "olSimGetControls");
    memcpy((void *)&Search->GetControls, (const void *)&Symbol, sizeof Symbol);
    dlclose(Module);
  }
  return false;
}

/* Call after olInit, with "sim" or the name of a copy of the module. Gives null if there is no
 * such simulator. The controls last as long as the process. */
static inline const ol_sim_t *olSimOpen(const char *Name) {
  ol_sim_search_t Search = {Name, NULL};
  if (olIteratePlugins(olSimVisitPlugin, &Search) != OL_SUCCESS || !Search.GetControls)
    return NULL;
  return Search.GetControls();
}

#ifdef __cplusplus
}
#endif

#endif
