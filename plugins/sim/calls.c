/* What every entry has in common: it is counted, may be made to fail, and says why it failed. */
#include "simulator.h"

#include <pthread.h>

#define ENTRIES (sizeof(ol_plugin_t) / sizeof(void *))
#define POLLS_THAT_MAKE_A_WAIT 32

typedef struct failure_rule {
  uint64_t countdown; /* calls up to and including the one that fails; 0 for no rule */
  bool lasting;
  ol_plugin_status_t status;
} failure_rule;

/* Guards the rest. The engine's locks may be taken under it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t calls[ENTRIES];
static failure_rule rules[ENTRIES];
static int64_t counters[SIM_COUNTERS];
static bool is_running;
static olm_sim_census census;

/* Since the thread last enqueued work. */
static _Thread_local unsigned vain_polls;

void sim_calls_start(void) {
  pthread_mutex_lock(&lock);
  memset(calls, 0, sizeof calls);
  memset(counters, 0, sizeof counters);
  is_running = true;
  pthread_mutex_unlock(&lock);
}

void sim_calls_stop(void) {
  pthread_mutex_lock(&lock);
  census = olm_sim_machine_census(sim.machine);
  memset(rules, 0, sizeof rules);
  is_running = false;
  pthread_mutex_unlock(&lock);
}

void sim_count(sim_counter counter, int change) {
  pthread_mutex_lock(&lock);
  counters[counter] += change;
  pthread_mutex_unlock(&lock);
}

bool sim_caller_is_spinning(void) {
  return vain_polls == POLLS_THAT_MAKE_A_WAIT;
}

void sim_note_vain_poll(void) {
  if (!sim_caller_is_spinning())
    vain_polls++;
}

void sim_note_work(void) {
  vain_polls = 0;
}

void sim_note_call(uint32_t entry) {
  if (entry == OL_SIM_ENTRY(Copy) || entry == OL_SIM_ENTRY(Fill) || entry == OL_SIM_ENTRY(Launch) ||
      entry == OL_SIM_ENTRY(RecordEvent))
    sim_note_work();
  pthread_mutex_lock(&lock);
  calls[entry]++;
  calls[OL_SIM_ANY_ENTRY]++;
  pthread_mutex_unlock(&lock);
}

static ol_plugin_status_t rule_apply(failure_rule *rule) {
  if (rule->countdown == 0)
    return OL_ERRC_SUCCESS;
  bool is_due = rule->countdown == 1;
  if (!is_due || !rule->lasting)
    rule->countdown--;
  return is_due ? rule->status : OL_ERRC_SUCCESS;
}

ol_plugin_status_t sim_admit_cleanup(uint32_t entry, void *device) {
  sim_note_call(entry);
  pthread_mutex_lock(&lock);
  ol_plugin_status_t general = rule_apply(&rules[OL_SIM_ANY_ENTRY]);
  ol_plugin_status_t own = rule_apply(&rules[entry]);
  pthread_mutex_unlock(&lock);

  ol_plugin_status_t status = own ? own : general;
  if (!status)
    return OL_ERRC_SUCCESS;
  sim_count(SIM_INJECTED_FAILURES, 1);
  if (status != OL_PLUGIN_DEVICE_LOST)
    return sim.host->Fail(status, "the simulated device was told to fail this call");
  /* A lost device still takes things back, so that a leak shows. */
  olm_sim_device_lose(sim.machine, sim_device_index(device));
  return OL_ERRC_SUCCESS;
}

ol_plugin_status_t sim_admit(uint32_t entry, void *device) {
  ol_plugin_status_t status = sim_admit_cleanup(entry, device);
  if (!status && olm_sim_device_is_lost(sim.machine, sim_device_index(device)))
    return sim_report(OLM_SIM_LOST, "take calls");
  return status;
}

static ol_plugin_status_t refuse(ol_plugin_status_t status, const char *action, const char *why) {
  return sim.host->Fail(status, "the simulated device cannot %s: %s", action, why);
}

ol_plugin_status_t sim_report(olm_sim_status status, const char *action) {
  switch (status) {
  case OLM_SIM_INVALID:
    sim_count(SIM_MISUSES, 1);
    return refuse(OL_ERRC_INVALID_ARGUMENT, action, "a driver would refuse this call");
  case OLM_SIM_NO_MEMORY:
    return refuse(OL_ERRC_OUT_OF_RESOURCES, action, "out of memory");
  case OLM_SIM_FAULT:
    return refuse(OL_ERRC_BACKEND_FAILURE, action,
                  "an operation touched unmapped or released memory");
  case OLM_SIM_LOST:
    return refuse(OL_PLUGIN_DEVICE_LOST, action, "it is lost");
  default:
    return OL_ERRC_SUCCESS;
  }
}

void sim_get_counts(ol_sim_counts_t *counts) {
  pthread_mutex_lock(&lock);
  if (is_running)
    census = olm_sim_machine_census(sim.machine);
  ol_sim_counts_t all = {.Size = counts->Size,
                         .Allocations = census.allocations,
                         .Registrations = census.registrations,
                         .Reservations = census.reservations,
                         .Chunks = census.chunks,
                         .Mappings = census.mappings,
                         .Queues = (uint64_t)counters[SIM_QUEUES],
                         .Events = (uint64_t)counters[SIM_EVENTS],
                         .DeviceBytes = census.device_bytes,
                         .AddressBytes = census.reserved_address_bytes,
                         .InjectedFailures = (uint64_t)counters[SIM_INJECTED_FAILURES],
                         .Faults = census.faults,
                         .Misuses = (uint64_t)counters[SIM_MISUSES],
                         .BusyWaits = (uint64_t)counters[SIM_BUSY_WAITS]};
  pthread_mutex_unlock(&lock);
  memcpy(counts, &all, all.Size < sizeof all ? all.Size : sizeof all);
}

uint64_t sim_count_calls(uint32_t entry) {
  pthread_mutex_lock(&lock);
  uint64_t count = entry < ENTRIES ? calls[entry] : 0;
  pthread_mutex_unlock(&lock);
  return count;
}

bool sim_fail(uint32_t entry, uint64_t nth, bool lasting, ol_plugin_status_t status) {
  if (entry >= ENTRIES || (nth > 0 && status == OL_ERRC_SUCCESS))
    return false;
  pthread_mutex_lock(&lock);
  rules[entry] = (failure_rule){nth, lasting, status};
  pthread_mutex_unlock(&lock);
  return true;
}
