/* Native handles. As with a real driver, a handle is looked up at each use, so that one kept past
 * its stream's end is refused, or names the stream that has taken its place. */
#include "simulator.h"

#include <pthread.h>
#include <stdlib.h>

/* Handles look like pointers, and stay clear of the small values that drivers give a meaning. */
#define FIRST_HANDLE 0x1000
#define HANDLE_STRIDE 16

typedef struct slot {
  olm_sim_stream *stream; /* null if the slot is free */
  uint32_t device;
  bool external;
} slot;

/* Guards the rest. The engine's locks may be taken under it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static slot *slots;
static size_t slot_count;
static olm_sim_stream *default_streams[OLM_SIM_MAX_DEVICES];

static _Thread_local void *last_created;

static slot *slot_of(void *native) {
  uintptr_t offset = (uintptr_t)native - FIRST_HANDLE;
  size_t index = offset / HANDLE_STRIDE;
  bool is_live = offset % HANDLE_STRIDE == 0 && index < slot_count && slots[index].stream;
  return is_live ? &slots[index] : NULL;
}

static slot *slot_take(void) {
  for (size_t i = 0; i < slot_count; i++)
    if (!slots[i].stream)
      return &slots[i];
  slot *grown = realloc(slots, (slot_count + 1) * sizeof *slots);
  if (!grown)
    return NULL;
  slots = grown;
  slots[slot_count] = (slot){0};
  return &slots[slot_count++];
}

static olm_sim_status stream_open(uint32_t device, olm_sim_stream **stream) {
  olm_sim_status status = olm_sim_stream_create(sim.machine, device, stream);
  if (status == OLM_SIM_OK && sim.settings.on_demand)
    olm_sim_stream_set_pace(*stream, OLM_SIM_ON_DEMAND);
  return status;
}

olm_sim_status sim_stream_create(uint32_t device, bool external, void **native) {
  pthread_mutex_lock(&lock);
  slot *taken = slot_take();
  olm_sim_stream *stream = NULL;
  olm_sim_status status = taken ? stream_open(device, &stream) : OLM_SIM_NO_MEMORY;
  if (status == OLM_SIM_OK) {
    *taken = (slot){.stream = stream, .device = device, .external = external};
    last_created = (void *)(FIRST_HANDLE + (uintptr_t)(taken - slots) * HANDLE_STRIDE);
    *native = last_created;
  }
  pthread_mutex_unlock(&lock);
  return status;
}

bool sim_stream_destroy(void *native, bool external) {
  sim_capture_abandon(native);
  pthread_mutex_lock(&lock);
  slot *found = slot_of(native);
  bool valid = found && found->external == external;
  if (valid) {
    olm_sim_stream_destroy(found->stream);
    *found = (slot){0};
  }
  pthread_mutex_unlock(&lock);
  return valid;
}

void sim_streams_clear(void) {
  pthread_mutex_lock(&lock);
  free(slots);
  slots = NULL;
  slot_count = 0;
  memset((void *)default_streams, 0, sizeof default_streams);
  pthread_mutex_unlock(&lock);
}

olm_sim_stream *sim_stream_find(uint32_t device, void *native) {
  olm_sim_stream *stream = NULL;
  pthread_mutex_lock(&lock);
  const slot *found = slot_of(native);
  if (found && found->device == device)
    stream = found->stream;
  else if (!native &&
           (default_streams[device] || stream_open(device, &default_streams[device]) == OLM_SIM_OK))
    stream = default_streams[device];
  pthread_mutex_unlock(&lock);
  return stream;
}

olm_sim_stream *sim_stream_find_and_pin(void *native) {
  pthread_mutex_lock(&lock);
  const slot *found = slot_of(native);
  olm_sim_stream *stream = found ? found->stream : NULL;
  if (stream)
    olm_sim_stream_pin(stream);
  pthread_mutex_unlock(&lock);
  return stream;
}

void *sim_stream_last_created(void) {
  return last_created;
}
