/* Keeps work in flight on a queue, as a program does whose CPU runs ahead of the device. */
#ifndef OLM_LOAD_H
#define OLM_LOAD_H

#include <olmem/OffloadAPI.h>

#include <stdatomic.h>

/* Starts zeroed, and must outlive the queue's work. */
typedef struct olm_load {
  atomic_uint in_flight; /* relaxed: it publishes nothing */
} olm_load_t;

/* Enqueues tasks until a few are in flight. Each ends by itself, so the queue always advances. */
bool olm_load_top_up(olm_load_t *load, ol_queue_handle_t queue);

#endif
