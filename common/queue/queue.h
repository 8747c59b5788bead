/* Queues: a stream, its timeline and its events. */
#ifndef OLM_QUEUE_QUEUE_H
#define OLM_QUEUE_QUEUE_H

#include "base/lock.h"
#include "device/stream.h"
#include "timeline/timeline.h"

#include <sys/queue.h>

/* A destroyed queue is retired: it keeps its stream until the work is done. It is then closed, but
 * the struct lives on while one of its events does. */
typedef struct ol_queue_impl_t {
  /* Constant. After submitting to the stream, call olm_timeline_note_work. */
  olm_timeline_t *timeline;
  olm_device_t *device;
  olm_stream_t *stream;                 /* retained */
  struct olm_borrowed_stream *borrowed; /* or null */

  atomic_bool exposed; /* whether the caller knows the stream; relaxed */
  atomic_size_t
      references; /* one until it is closed, and one for each event; sequentially consistent */

  olm_mutex_t event_lock;
  LIST_HEAD(, ol_event_impl_t) events; /* under event_lock */

  /* Under the lock of the lists in queue.c. */
  LIST_ENTRY(ol_queue_impl_t) link;
  STAILQ_ENTRY(ol_queue_impl_t) retired_link;
  bool is_borrowed;
  bool is_retired;
  olm_fence_t last; /* behind all of its work, once it is retired */
} olm_queue_t;

ol_result_t olm_queue_create(olm_device_t *device, olm_queue_t **queue);
/* Takes over the plugin's queue `native`, even if it fails. */
ol_result_t olm_queue_adopt(olm_device_t *device, void *native, olm_timeline_mode_t mode,
                            olm_queue_t **out);
ol_result_t olm_queue_destroy(olm_queue_t *queue);
void olm_queue_retain(olm_queue_t *queue);
void olm_queue_release(olm_queue_t *queue);
/* Whether a queue of the device, borrowed ones aside, is being captured. */
bool olm_queues_are_capturing(const olm_device_t *device);
/* Waits for the work of the device's queues, and destroys them. Those that events keep are then
 * given in turn. */
void olm_queues_end(const olm_device_t *device);
olm_queue_t *olm_queues_first_kept(const olm_device_t *device);

/* Whether the stream is being captured into a graph. It then takes no task, sync or query. */
bool olm_queue_is_capturing(const olm_queue_t *queue);
/* The error if it is; `action` completes "it cannot ...". */
ol_result_t olm_queue_refuse_capture(const olm_queue_t *queue, const char *action);

#endif
