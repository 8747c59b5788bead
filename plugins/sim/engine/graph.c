/* Graphs: calls that were captured instead of enqueued, and that each launch runs again. */
#include "scheduler.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* One without a function joins two branches. */
typedef struct node {
  olm_sim_node after[2]; /* the later one first */
  olm_sim_function function;
  max_align_t data[];
} node;

typedef struct watcher {
  struct watcher *next;
  void (*gone)(void *);
  void *data;
} watcher;

struct olm_sim_graph {
  uint64_t id; /* constant */
  atomic_uint references;
  /* Guards the rest. The nodes are constant once the capture is over. */
  pthread_mutex_t lock;
  node **nodes; /* node N is at N - 1 */
  olm_sim_node node_count;
  watcher *watchers;
};

olm_sim_status olm_sim_graph_create(olm_sim_graph **graph) {
  static _Atomic uint64_t last_id;
  olm_sim_graph *created = malloc(sizeof *created);
  if (!created)
    return OLM_SIM_NO_MEMORY;
  *created = (olm_sim_graph){.id = ++last_id, .references = 1};
  pthread_mutex_init(&created->lock, NULL);
  *graph = created;
  return OLM_SIM_OK;
}

uint64_t olm_sim_graph_id(const olm_sim_graph *graph) {
  return graph->id;
}

void olm_sim_graph_retain(olm_sim_graph *graph) {
  graph->references++;
}

void olm_sim_graph_release(olm_sim_graph *graph) {
  if (--graph->references > 0)
    return;
  while (graph->watchers) {
    watcher *first = graph->watchers;
    graph->watchers = first->next;
    first->gone(first->data);
    free(first);
  }
  for (olm_sim_node i = 0; i < graph->node_count; i++)
    free(graph->nodes[i]);
  free((void *)graph->nodes);
  pthread_mutex_destroy(&graph->lock);
  free(graph);
}

olm_sim_status olm_sim_graph_watch(olm_sim_graph *graph, void (*gone)(void *), void *data) {
  watcher *added = malloc(sizeof *added);
  if (!added)
    return OLM_SIM_NO_MEMORY;
  pthread_mutex_lock(&graph->lock);
  *added = (watcher){graph->watchers, gone, data};
  graph->watchers = added;
  pthread_mutex_unlock(&graph->lock);
  return OLM_SIM_OK;
}

olm_sim_status olm_sim_graph_add(olm_sim_graph *graph, olm_sim_node *last, olm_sim_node other,
                                 olm_sim_function function, const void *data, size_t size) {
  node *added = malloc(sizeof *added + size);
  if (!added)
    return OLM_SIM_NO_MEMORY;
  *added = (node){{*last > other ? *last : other, *last > other ? other : *last}, function};
  if (size > 0)
    memcpy(added->data, data, size);
  pthread_mutex_lock(&graph->lock);
  node **nodes = (node **)reallocarray((void *)graph->nodes, graph->node_count + 1, sizeof(node *));
  if (nodes) {
    graph->nodes = nodes;
    nodes[graph->node_count] = added;
    *last = ++graph->node_count;
  } else {
    free(added);
  }
  pthread_mutex_unlock(&graph->lock);
  return nodes ? OLM_SIM_OK : OLM_SIM_NO_MEMORY;
}

typedef struct visit {
  bool has_run;
  olm_sim_node needed_by;
} visit;

/* Runs the last node, and before it only what it depends on; then the same for what is left. So of
 * two branches the one that was captured later runs first, and a missing dependency shows. */
olm_sim_status olm_sim_graph_run(const olm_sim_graph *graph, olm_sim_machine *machine) {
  visit *visits = calloc(graph->node_count + 1, sizeof *visits);
  if (!visits)
    return OLM_SIM_NO_MEMORY;
  visits[0].has_run = true;
  olm_sim_status status = OLM_SIM_OK;
  for (olm_sim_node root = graph->node_count; root > 0; root--) {
    for (olm_sim_node at = root; !visits[at].has_run && status == OLM_SIM_OK;) {
      node *self = graph->nodes[at - 1];
      olm_sim_node needed = self->after[visits[self->after[0]].has_run];
      if (!visits[needed].has_run) {
        visits[needed].needed_by = at;
        at = needed;
        continue;
      }
      if (self->function)
        status = self->function(machine, self->data);
      visits[at].has_run = true;
      at = visits[at].needed_by;
    }
  }
  free(visits);
  return status;
}
