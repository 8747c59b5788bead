#include "queue/native.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/hash_table.h"
#include "base/mode.h"
#include "base/system.h"

/* Below this a handle is a driver's alias, which may mean another stream on each thread. */
#define FIRST_OBJECT_HANDLE 256
/* So many queues outlive their streams, as another thread may have just asked a block for one. */
#define ORPHANS_TO_KEEP 1024
#define RECENT_STREAMS 4096

/* Which queue stands for a borrowed stream. The struct is reused, but not freed before shutdown. */
typedef struct olm_borrowed_stream {
  /* Written under the lock, with release order; read without it. */
  _Atomic(olm_queue_t *) queue; /* null while the struct is spare */
  _Atomic(const olm_device_t *) device;
  _Atomic uint64_t id;

  /* Under the lock. */
  olm_hash_entry_t by_id; /* unless the stream has only been seen during a capture */
  olm_hash_entry_t by_handle;
  bool has_id;
  bool is_orphan;
  const void *thread; /* for an alias, the `this_thread` of whoever first borrowed it */
  TAILQ_ENTRY(olm_borrowed_stream) link; /* among the orphans, or the spare ones */
} stream_t;

/* Guards all below, but that `recent`, a direct-mapped cache of by_id, is read without it. */
static olm_mutex_t lock = OLM_MUTEX_INIT(OLM_RANK_BORROWED_STREAMS);
static olm_hash_table_t by_id;
static olm_hash_table_t by_handle;
static _Atomic(stream_t *) recent[RECENT_STREAMS];
static TAILQ_HEAD(, olm_borrowed_stream) orphans = TAILQ_HEAD_INITIALIZER(orphans);
static TAILQ_HEAD(, olm_borrowed_stream) spare = TAILQ_HEAD_INITIALIZER(spare);
static size_t orphan_count;

static _Thread_local char this_thread; /* its address stands for the thread */
static pthread_key_t exit_key;
static bool has_exit_key;

static ol_result_t no_native_streams(const olm_device_t *device) {
  return olm_error(OL_ERRC_UNSUPPORTED, "the %s backend has no native streams", device->ops->Name);
}

static ol_result_t wrap(olm_device_t *device, void *native, olm_timeline_mode_t mode,
                        olm_queue_t **queue) {
  void *stream;
  ol_result_t error = olm_plugin_result(device->ops->WrapStream(device->handle, native, &stream));
  if (!error)
    error = olm_queue_adopt(device, stream, mode, queue);
  if (!error && !native)
    olm_timeline_mark_default((*queue)->timeline);
  return error;
}

ol_result_t olm_queue_wrap(olm_device_t *device, void *native, olm_queue_t **queue) {
  if (!device->ops->WrapStream)
    return no_native_streams(device);
  return wrap(device, native, OLM_TIMELINE_EXPOSED, queue);
}

ol_result_t olm_queue_get_native(olm_queue_t *queue, void **native) {
  const olm_device_t *device = queue->device;
  if (!device->ops->GetStream)
    return no_native_streams(device);
  void *stream;
  ol_result_t error =
      olm_plugin_result(device->ops->GetStream(device->handle, queue->stream, &stream));
  if (error)
    return error;
  olm_timeline_expose(queue->timeline);
  atomic_store_explicit(&queue->exposed, true, memory_order_relaxed);
  *native = stream;
  return OL_SUCCESS;
}

static stream_t *of_handle(olm_hash_entry_t *entry) {
  return entry ? OLM_CONTAINER_OF(entry, stream_t, by_handle) : NULL;
}

/* The newest stream of the device in one of the tables. */
static stream_t *find(const olm_hash_table_t *table, const olm_device_t *device, uint64_t key) {
  for (olm_hash_entry_t *entry = olm_hash_find(table, key); entry;
       entry = olm_hash_find_next(entry)) {
    stream_t *stream =
        table == &by_id ? OLM_CONTAINER_OF(entry, stream_t, by_id) : of_handle(entry);
    if (OLM_LOAD_RELAXED(stream->device) == device)
      return stream;
  }
  return NULL;
}

static olm_queue_t *forget(stream_t *stream) {
  if (stream->has_id)
    olm_hash_remove(&by_id, &stream->by_id);
  olm_hash_remove(&by_handle, &stream->by_handle);
  if (stream->is_orphan) {
    TAILQ_REMOVE(&orphans, stream, link);
    orphan_count--;
  }
  stream->has_id = stream->is_orphan = false;
  TAILQ_INSERT_HEAD(&spare, stream, link);
  OLM_STORE_RELEASE(stream->device, NULL);
  return atomic_exchange(&stream->queue, NULL);
}

static void orphan(stream_t *stream) {
  stream->is_orphan = true;
  TAILQ_INSERT_TAIL(&orphans, stream, link);
  orphan_count++;
}

/* Nobody says when a borrowed stream ends, but it has once its handle names another. */
static void note_handle_reused(stream_t *stream) {
  if (stream->by_handle.key < FIRST_OBJECT_HANDLE || stream->is_orphan)
    return;
  olm_timeline_mark_gone(OLM_LOAD_RELAXED(stream->queue)->timeline);
  orphan(stream);
}

/* An alias is a thread's own stream if it has meant another one on the same device. */
static bool is_per_thread(const stream_t *stream) {
  for (olm_hash_entry_t *entry = olm_hash_find(&by_handle, stream->by_handle.key); entry;
       entry = olm_hash_find_next(entry))
    if (of_handle(entry) != stream &&
        OLM_LOAD_RELAXED(of_handle(entry)->device) == OLM_LOAD_RELAXED(stream->device))
      return true;
  return false;
}

static void note_thread_exit(void *thread) {
  if (olm_mode() & OLM_MODE_FORKED)
    return;
  olm_mutex_lock(&lock);
  for (stream_t *stream = of_handle(by_handle.oldest); stream;
       stream = of_handle(stream->by_handle.newer)) {
    if (stream->thread != thread)
      continue;
    stream->thread = NULL;
    if (is_per_thread(stream))
      orphan(stream);
  }
  olm_mutex_unlock(&lock);
}

/* If this fails, the queue lasts until shutdown. */
static const void *watch_this_thread(void) {
  has_exit_key = has_exit_key || pthread_key_create(&exit_key, note_thread_exit) == 0;
  return has_exit_key && pthread_setspecific(exit_key, &this_thread) == 0 ? &this_thread : NULL;
}

static ol_result_t add(olm_device_t *device, void *native, stream_t **out) {
  while (orphan_count > ORPHANS_TO_KEEP)
    (void)olm_queue_destroy(forget(TAILQ_FIRST(&orphans))); /* it cannot fail for a borrowed one */
  if (TAILQ_EMPTY(&spare)) {
    stream_t *fresh = olm_calloc_lines(sizeof *fresh);
    if (!fresh)
      return olm_error_no_host_memory();
    TAILQ_INSERT_HEAD(&spare, fresh, link);
  }
  olm_queue_t *queue = NULL;
  ol_result_t error = wrap(device, native, OLM_TIMELINE_BORROWED, &queue);
  if (error)
    return error;
  stream_t *stream = *out = queue->borrowed = TAILQ_FIRST(&spare);
  TAILQ_REMOVE(&spare, stream, link);
  olm_hash_insert(&by_handle, &stream->by_handle, (uintptr_t)native);
  stream->thread = native && (uintptr_t)native < FIRST_OBJECT_HANDLE ? watch_this_thread() : NULL;
  OLM_STORE_RELEASE(stream->id, UINT64_MAX);
  OLM_STORE_RELEASE(stream->queue, queue);
  OLM_STORE_RELEASE(stream->device, device);
  return OL_SUCCESS;
}

/* Without an id, the newest stream of that handle is taken for this one. */
static ol_result_t borrow(olm_device_t *device, void *native, const uint64_t *id,
                          olm_queue_t **out) {
  stream_t *stream = id ? find(&by_id, device, *id) : NULL;
  if (!stream)
    stream = find(&by_handle, device, (uintptr_t)native);
  if (stream && id && stream->has_id && stream->by_id.key != *id) {
    note_handle_reused(stream);
    stream = NULL;
  }
  ol_result_t error = stream ? OL_SUCCESS : add(device, native, &stream);
  if (error)
    return error;
  if (id && !stream->has_id) {
    stream->has_id = true;
    olm_hash_insert(&by_id, &stream->by_id, *id);
    OLM_STORE_RELEASE(stream->id, *id);
  }
  if (id)
    OLM_STORE_RELEASE(recent[*id % RECENT_STREAMS], stream);
  *out = OLM_LOAD_RELAXED(stream->queue);
  return OL_SUCCESS;
}

static olm_queue_t *find_recent(const olm_device_t *device, uint64_t id) {
  stream_t *stream = OLM_LOAD_ACQUIRE(recent[id % RECENT_STREAMS]);
  if (!stream || OLM_LOAD_ACQUIRE(stream->id) != id)
    return NULL;
  olm_queue_t *queue = OLM_LOAD_ACQUIRE(stream->queue);
  /* Afterwards, as the struct may have passed to another stream in between. */
  return OLM_LOAD_ACQUIRE(stream->device) == device && OLM_LOAD_ACQUIRE(stream->id) == id ? queue
                                                                                          : NULL;
}

/* A stream does not tell its id during a capture. Its work then belongs to the graph, whose memory
 * is apart, so taking it for an older stream of its handle does no harm. */
static OLM_NOINLINE ol_result_t borrow_slowly(olm_device_t *device, void *native,
                                              ol_plugin_status_t status, uint64_t id,
                                              olm_queue_t **queue) {
  if (status && !(status == OL_ERRC_UNSUPPORTED && device->ops->IsCapturing))
    return olm_plugin_error(status);
  olm_mutex_lock(&lock);
  ol_result_t error = borrow(device, native, status ? NULL : &id, queue);
  olm_mutex_unlock(&lock);
  return error;
}

/* The handle alone will not do as a key, because a new stream can inherit an old one's. */
ol_result_t olm_queue_borrow(olm_device_t *device, void *native, olm_queue_t **queue) {
  const ol_plugin_t *ops = device->ops;
  if (!ops->GetStreamId)
    return no_native_streams(device);
  uint64_t id = 0;
  ol_plugin_status_t status = olm_captures_ruled_out(device) && ops->GetUncapturedStreamId
                                  ? ops->GetUncapturedStreamId(device->handle, native, &id)
                                  : ops->GetStreamId(device->handle, native, &id);
  olm_queue_t *known = status ? NULL : find_recent(device, id);
  if (!known)
    return borrow_slowly(device, native, status, id, queue);
  *queue = known;
  return OL_SUCCESS;
}

ol_result_t olm_queue_forget_and_destroy(olm_queue_t *queue) {
  if (queue->borrowed) {
    olm_mutex_lock(&lock);
    forget(queue->borrowed);
    olm_mutex_unlock(&lock);
  }
  return olm_queue_destroy(queue);
}

void olm_borrowed_streams_forget(const olm_device_t *device) {
  olm_mutex_lock(&lock);
  for (stream_t *stream = of_handle(by_handle.newest), *older; stream; stream = older) {
    older = of_handle(stream->by_handle.older);
    if (OLM_LOAD_RELAXED(stream->device) == device)
      forget(stream);
  }
  olm_mutex_unlock(&lock);
}

void olm_borrowed_streams_shut_down(void) {
  for (stream_t *stream; (stream = TAILQ_FIRST(&spare)); olm_free(stream))
    TAILQ_REMOVE(&spare, stream, link);
  for (size_t i = 0; i < RECENT_STREAMS; i++)
    OLM_STORE_RELAXED(recent[i], NULL);
}

ol_result_t olm_queues_announce_captures(olm_device_t *device, olm_queue_t *queue) {
  if (queue && queue->device != device)
    return olm_error(OL_ERRC_INVALID_QUEUE, "the queue belongs to another device");
  olm_captures_announce(device, queue ? queue->timeline : NULL);
  return OL_SUCCESS;
}
