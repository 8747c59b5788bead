/* A wrapped stream as a plugin sees it, for cases that call a plugin's entries themselves. */
#ifndef OLMEM_TEST_PLUGIN_QUEUE_H
#define OLMEM_TEST_PLUGIN_QUEUE_H

#include <olmem/plugin.h>

struct plugin_queue {
  const ol_plugin_t *plugin;
  void *device;
  void *queue;
};

/* On the plugin's first device, until the case ends. The library must be started. */
const struct plugin_queue *wrap_in_plugin(const char *plugin, void *native);

uint64_t capture_of(const struct plugin_queue *wrapped);
/* Counts the calls that say that the graph now being captured is gone. */
_Atomic int *watch_graph_of(const struct plugin_queue *wrapped);

#endif
