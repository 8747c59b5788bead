/* Holds: a stream signals one event, and then waits for another that the host signals. */
#include "scheduler.h"

#include <stdlib.h>

struct olm_sim_hold {
  olm_sim_event *reached, *released;
};

olm_sim_status olm_sim_hold_enqueue(olm_sim_stream *stream, olm_sim_hold **hold) {
  olm_sim_hold *created = calloc(1, sizeof *created);
  if (!created)
    return OLM_SIM_NO_MEMORY;
  olm_sim_status status = olm_sim_event_create(stream->machine, &created->reached);
  if (status == OLM_SIM_OK)
    status = olm_sim_event_create(stream->machine, &created->released);
  if (status == OLM_SIM_OK)
    status = olm_sim_stream_record(stream, created->reached);
  if (status == OLM_SIM_OK)
    status = olm_sim_stream_wait(stream, created->released);
  if (status == OLM_SIM_OK)
    *hold = created;
  else
    olm_sim_hold_release(created);
  return status;
}

olm_sim_status olm_sim_hold_await(olm_sim_hold *hold) {
  olm_sim_machine *machine = hold->reached->machine;
  lock(machine);
  olm_sim_event_demand_locked(hold->reached);
  olm_sim_status status = olm_sim_event_await_locked(hold->reached);
  unlock(machine);
  return status;
}

void olm_sim_hold_release(olm_sim_hold *hold) {
  if (hold->reached)
    olm_sim_event_release(hold->reached);
  if (hold->released) {
    olm_sim_event_signal(hold->released);
    olm_sim_event_release(hold->released);
  }
  free(hold);
}
