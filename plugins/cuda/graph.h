/* Streams that may be captured into a graph. olmem/plugin.h describes the entries. */
#ifndef OLM_CUDA_GRAPH_H
#define OLM_CUDA_GRAPH_H

#include "context.h"

ol_plugin_status_t cuda_get_stream_id(void *device, void *native, uint64_t *id);
ol_plugin_status_t cuda_get_uncaptured_stream_id(void *device, void *native, uint64_t *id);
bool cuda_is_capturing(void *device, void *queue);
ol_plugin_status_t cuda_get_capture(void *device, void *queue, uint64_t *id);
ol_plugin_status_t cuda_watch_graph(void *device, void *queue, void (*gone)(void *), void *data);

#endif
