#include "timeline/graph.h"

#include "base/error.h"
#include "base/system.h"
#include "timeline/epochs.h"
#include "timeline/table.h"

typedef struct branch {
  struct branch *next;
  uint64_t queue_id; /* of the stream's own timeline */
  olm_timeline_t *timeline;
} branch_t;

typedef struct graph {
  atomic_bool gone;      /* release */
  atomic_int references; /* the list's and the plugin's, which may outlive the library */

  /* Under the lock. */
  struct graph *next;
  uint64_t capture;
  branch_t *branches;
} graph_t;

static olm_mutex_t lock = OLM_MUTEX_INIT(OLM_RANK_GRAPHS);
static graph_t *graphs[OLM_MAX_DEVICES]; /* newest first; under the lock */

static void release(graph_t *graph) {
  if (--graph->references == 0)
    olm_free(graph);
}

static void note_gone(void *argument) {
  graph_t *graph = argument;
  OLM_STORE_RELEASE(graph->gone, true);
  release(graph);
}

static void end(graph_t *graph) {
  for (branch_t *branch = graph->branches, *next; branch; branch = next) {
    next = branch->next;
    olm_timeline_t *timeline = branch->timeline;
    olm_mutex_lock(&timeline->lock);
    olm_epochs_complete(timeline, olm_epochs_close(timeline));
    timeline->graph_gone = NULL;
    olm_mutex_unlock(&timeline->lock);
    olm_table_give_back(timeline);
    olm_free(branch);
  }
  release(graph);
}

static void sweep(const olm_device_t *device, bool all) {
  for (graph_t **link = &graphs[device->index], *graph; (graph = *link);) {
    if (all || OLM_LOAD_ACQUIRE(graph->gone)) {
      *link = graph->next;
      end(graph);
    } else {
      link = &graph->next;
    }
  }
}

static ol_result_t find_graph(const olm_timeline_t *timeline, uint64_t capture, graph_t **found) {
  const olm_device_t *device = olm_timeline_device(timeline);
  for (*found = graphs[device->index]; *found; *found = (*found)->next)
    if ((*found)->capture == capture)
      return OL_SUCCESS;
  sweep(device, false);
  graph_t *graph = olm_calloc(1, sizeof *graph);
  if (!graph)
    return olm_error_no_host_memory();
  /* A plugin that cannot watch graphs has one, which lasts until shutdown. */
  graph->references = device->ops->WatchGraph ? 2 : 1;
  ol_plugin_status_t status =
      device->ops->WatchGraph
          ? device->ops->WatchGraph(device->handle, timeline->stream, note_gone, graph)
          : OL_ERRC_SUCCESS;
  if (status) {
    olm_free(graph);
    return olm_plugin_error(status);
  }
  graph->capture = capture;
  graph->next = graphs[device->index];
  *found = graphs[device->index] = graph;
  return OL_SUCCESS;
}

static ol_result_t find_branch(graph_t *graph, const olm_timeline_t *timeline,
                               olm_timeline_t **found) {
  uint64_t queue_id = OLM_LOAD_RELAXED(timeline->queue_id);
  for (const branch_t *branch = graph->branches; branch; branch = branch->next) {
    if (branch->queue_id == queue_id) {
      *found = branch->timeline;
      return OL_SUCCESS;
    }
  }
  branch_t *branch = olm_calloc(1, sizeof *branch);
  olm_timeline_t *fresh = NULL;
  ol_result_t error =
      branch ? olm_table_take(olm_timeline_device(timeline), &fresh) : olm_error_no_host_memory();
  if (!fresh) {
    olm_free(branch);
    return error;
  }
  olm_mutex_lock(&fresh->lock);
  OLM_STORE_RELEASE(fresh->queue_id, OLM_LOAD_RELAXED(fresh->queue_id) + OLM_MAX_TIMELINES);
  OLM_STORE_RELEASE(fresh->mode, OLM_TIMELINE_GRAPH);
  OLM_STORE_RELEASE(fresh->duties, 0);
  OLM_STORE_RELEASE(fresh->latest, OLM_LOAD_RELAXED(fresh->closed) + 1);
  fresh->graph_gone = &graph->gone;
  olm_mutex_unlock(&fresh->lock);
  *branch = (branch_t){graph->branches, queue_id, fresh};
  graph->branches = branch;
  *found = fresh;
  return OL_SUCCESS;
}

ol_result_t olm_graph_timeline(olm_timeline_t *timeline, olm_timeline_t **graph) {
  const olm_device_t *device = olm_timeline_device(timeline);
  uint64_t capture = UINT64_MAX;
  *graph = NULL;
  ol_plugin_status_t status =
      device->ops->GetCapture ? device->ops->GetCapture(device->handle, timeline->stream, &capture)
                              : OL_ERRC_SUCCESS;
  if (status || capture == 0)
    return status == OL_ERRC_UNSUPPORTED ? OL_SUCCESS : olm_plugin_result(status);
  graph_t *found = NULL;
  olm_mutex_lock(&lock);
  ol_result_t error = find_graph(timeline, capture, &found);
  if (found)
    error = find_branch(found, timeline, graph);
  olm_mutex_unlock(&lock);
  return error;
}

void olm_graphs_end(const olm_device_t *device) {
  olm_mutex_lock(&lock);
  sweep(device, true);
  olm_mutex_unlock(&lock);
}
