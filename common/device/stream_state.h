/* What the files that make up a stream share. stream.h says how a stream works. */
#ifndef OLM_DEVICE_STREAM_STATE_H
#define OLM_DEVICE_STREAM_STATE_H

#include "base/lock.h"
#include "device/command.h"
#include "threads/worker.h"

#include <time.h>

/* The bits of a stream's `state`. */
enum { OLM_STREAM_BACKLOGGED = 1, OLM_STREAM_SUBMITTER = 2 };

/* Its atomics are sequentially consistent, but for is_stalled, which is only a hint. */
typedef struct olm_stream {
  /* Constant. */
  const olm_device_t *device;
  void *native;       /* the plugin's queue, or null */
  bool is_thread_run; /* the plugin has no queues */
  olm_worker_t *worker;

  /* BACKLOGGED, which changes under backlog_lock, and a SUBMITTER for each thread that found it
   * clear and is still in the plugin. A thread-run stream is always BACKLOGGED. */
  atomic_uint state;
  atomic_bool is_shared;    /* set under backlog_lock, while there is no backlog */
  atomic_bool is_stalled;   /* a caller gave up waiting for it, and nothing has finished since */
  atomic_size_t references; /* its queue's, its events' and those of threads that wait for it */

  /* Held while the backlog or a hold goes to the plugin, to keep their order. */
  olm_mutex_t issue_lock;
  bool is_destroyed; /* issue_lock */

  olm_lock_t backlog_lock;
  STAILQ_HEAD(, olm_entry) backlog; /* backlog_lock; removing takes issue_lock too */

  /* Under the lock of the list of streams that have had a backlog; is_listed is read without. */
  atomic_bool is_listed;
  LIST_ENTRY(olm_stream) link;
} olm_stream_t;

typedef struct olm_stream_event {
  olm_stream_t *stream; /* constant, as is the next; retained */
  bool is_timed;
  uint64_t ticket; /* the worker's; constant once the event is given out */

  /* Written before is_issued is set. An event of a thread-run stream is then complete. */
  void *native; /* the plugin's; null if that has no queues or refused the record */
  ol_result_t refusal;
  struct timespec time;
  atomic_bool is_issued;    /* sequentially consistent, as is the next */
  atomic_size_t references; /* its owner's, and those of backlog entries */
} olm_stream_event_t;

/* Work for the host. `run` is skipped if the device is lost. `finish`, which may be null, is called
 * either way, before the stream goes on. */
typedef struct olm_host_task {
  ol_result_t (*run)(void *);
  ol_host_function_cb_t function; /* the caller's, in place of `run` */
  void (*finish)(void *);
  void *argument;
  bool needs_device; /* it waits for work on a device */
} olm_host_task_t;

#endif
