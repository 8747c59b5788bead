/* Queues for a plugin that has none. Each is an olm_worker_t that makes the plugin's null-queue
 * calls, and keeps their first error. There are no holds: a host task is a job like any other. */
#ifndef OLM_DEVICE_THREAD_QUEUE_H
#define OLM_DEVICE_THREAD_QUEUE_H

#include <olmem/plugin.h>

/* Adds the queue group to a copy of the plugin's table, and wraps the entries that take a queue. */
void olm_thread_queue_install(ol_plugin_t *ops);

/* The original table for a device handle, or null if no device with such queues has that handle. */
const ol_plugin_t *olm_thread_queue_plugin(const void *handle);

#endif
