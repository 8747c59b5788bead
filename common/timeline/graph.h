/* Graphs, as timelines. Each stream of a capture gets one, whose only epoch passes when the graph
 * is gone. What is freed there can thus be reused in capture order, and by nobody else. */
#ifndef OLM_TIMELINE_GRAPH_H
#define OLM_TIMELINE_GRAPH_H

#include "timeline/state.h"

/* For a timeline whose stream is capturing. Gives null if no graph can come of the capture. */
ol_result_t olm_graph_timeline(olm_timeline_t *timeline, olm_timeline_t **graph);

/* Takes the device's graphs for gone. */
void olm_graphs_end(const olm_device_t *device);

#endif
