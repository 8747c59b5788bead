/* Captures and the graphs that they give. */
#include "simulator.h"

#include <pthread.h>
#include <stdlib.h>

typedef struct capture {
  olm_sim_graph *graph;
  void *origin; /* the stream that began it */
  uint32_t device;
  bool is_spoiled;
} capture;

/* A stream that takes part in a capture. It is pinned meanwhile. */
typedef struct member {
  struct member *next;
  void *native;
  olm_sim_stream *stream;
  capture *capture;
} member;

/* Guards the members and their captures. The locks of streams.c may be taken under it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static member *members;

static member *member_find(void *native) {
  member *found = members;
  while (found && found->native != native)
    found = found->next;
  return found;
}

static member *member_add(void *native, capture *joined) {
  member *added = malloc(sizeof *added);
  olm_sim_stream *stream = added ? sim_stream_find_and_pin(native) : NULL;
  if (!stream) {
    free(added);
    return NULL;
  }
  *added = (member){members, native, stream, joined};
  members = added;
  olm_sim_stream_capture(stream, joined->graph);
  return added;
}

/* Gives the graph, or null if the capture was spoiled. */
static olm_sim_graph *capture_end(capture *ended) {
  for (member **link = &members; *link;) {
    member *self = *link;
    if (self->capture != ended) {
      link = &self->next;
      continue;
    }
    *link = self->next;
    olm_sim_stream_capture(self->stream, NULL);
    olm_sim_stream_unpin(self->stream);
    free(self);
  }
  olm_sim_graph *graph = ended->is_spoiled ? NULL : ended->graph;
  if (!graph)
    olm_sim_graph_release(ended->graph);
  free(ended);
  return graph;
}

static void capture_abandon(capture *abandoned) {
  abandoned->is_spoiled = true;
  capture_end(abandoned);
}

/* ---- Controls ---- */

bool sim_capture_begin(void *native) {
  capture *begun = calloc(1, sizeof *begun);
  if (!begun || olm_sim_graph_create(&begun->graph) != OLM_SIM_OK) {
    free(begun);
    return false;
  }
  begun->origin = native;
  pthread_mutex_lock(&lock);
  const member *origin = member_find(native) ? NULL : member_add(native, begun);
  if (origin)
    begun->device = olm_sim_stream_device(origin->stream);
  else
    capture_abandon(begun);
  pthread_mutex_unlock(&lock);
  return origin != NULL;
}

bool sim_capture_join(void *native, void *captured) {
  pthread_mutex_lock(&lock);
  const member *source = member_find(captured);
  const member *joiner = member_find(native);
  if (source && !joiner && native && sim_stream_find(source->capture->device, native))
    joiner = member_add(native, source->capture);
  bool has_joined = source && joiner && joiner->capture == source->capture &&
                    olm_sim_stream_follow_node(
                        joiner->stream, olm_sim_stream_last_node(source->stream)) == OLM_SIM_OK;
  pthread_mutex_unlock(&lock);
  return has_joined;
}

bool sim_capture_keep(void *native, void **graph) {
  pthread_mutex_lock(&lock);
  const member *found = member_find(native);
  bool is_origin = found && found->capture->origin == native;
  olm_sim_graph *kept = is_origin ? capture_end(found->capture) : NULL;
  pthread_mutex_unlock(&lock);
  if (kept)
    *graph = kept;
  return kept != NULL;
}

bool sim_capture_end(void *native) {
  void *graph = NULL;
  bool is_valid = sim_capture_keep(native, &graph);
  sim_graph_destroy(graph);
  return is_valid;
}

bool sim_graph_launch(void *graph, void *native) {
  olm_sim_stream *stream =
      graph && !sim_capture_spoil(native) ? sim_stream_find_and_pin(native) : NULL;
  if (!stream)
    return false;
  sim_note_work();
  bool is_taken = olm_sim_stream_launch(stream, graph) == OLM_SIM_OK;
  olm_sim_stream_unpin(stream);
  return is_taken;
}

void sim_graph_destroy(void *graph) {
  if (graph)
    olm_sim_graph_release(graph);
}

/* ---- For the plugin's entries ---- */

bool sim_capture_is_active(void *native) {
  pthread_mutex_lock(&lock);
  bool is_active = member_find(native) != NULL;
  pthread_mutex_unlock(&lock);
  return is_active;
}

bool sim_capture_id(void *native, uint64_t *id) {
  pthread_mutex_lock(&lock);
  const member *found = member_find(native);
  bool is_spoiled = found && found->capture->is_spoiled;
  if (!is_spoiled)
    *id = found ? olm_sim_graph_id(found->capture->graph) : 0;
  pthread_mutex_unlock(&lock);
  return !is_spoiled;
}

olm_sim_status sim_capture_watch(void *native, void (*gone)(void *), void *data) {
  pthread_mutex_lock(&lock);
  const member *found = member_find(native);
  olm_sim_status status =
      found ? olm_sim_graph_watch(found->capture->graph, gone, data) : OLM_SIM_INVALID;
  pthread_mutex_unlock(&lock);
  return status;
}

bool sim_capture_spoil(void *native) {
  pthread_mutex_lock(&lock);
  const member *found = member_find(native);
  if (found)
    found->capture->is_spoiled = true;
  pthread_mutex_unlock(&lock);
  return found != NULL;
}

bool sim_capture_spoil_device(uint32_t device) {
  bool has_spoiled = false;
  pthread_mutex_lock(&lock);
  for (const member *self = members; self; self = self->next)
    if (self->capture->device == device)
      has_spoiled = self->capture->is_spoiled = true;
  pthread_mutex_unlock(&lock);
  return has_spoiled;
}

void sim_capture_abandon(void *native) {
  pthread_mutex_lock(&lock);
  const member *found = member_find(native);
  if (found)
    capture_abandon(found->capture);
  pthread_mutex_unlock(&lock);
}

void sim_captures_clear(void) {
  pthread_mutex_lock(&lock);
  while (members)
    capture_abandon(members->capture);
  pthread_mutex_unlock(&lock);
}
