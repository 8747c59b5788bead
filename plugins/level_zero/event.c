#include "event.h"

#include <pthread.h>
#include <stdlib.h>

#define BATCH_SIZE 64
/* Bounds the cost of a take while thousands of released events are still pending. */
#define RETIRED_LOOKS 16

typedef struct batch {
  struct batch *next;
  ze_event_pool_handle_t pool;
  void *timestamps;
  olm_ze_event_t events[BATCH_SIZE];
} batch_t;

/* All under the lock, which is the last in the plugin's lock order. */
static struct {
  pthread_mutex_t lock;
  batch_t *batches;
  olm_ze_event_t *unused[2]; /* by is_gate */
  /* Unreferenced, but perhaps not signalled yet. Oldest first. */
  olm_ze_event_t *retired, *last_retired;
} store = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void destroy_batch(batch_t *batch) {
  for (size_t i = 0; i < BATCH_SIZE && batch->events[i].handle; i++)
    olm_ze.zeEventDestroy(batch->events[i].handle);
  if (batch->pool)
    olm_ze.zeEventPoolDestroy(batch->pool);
  if (batch->timestamps)
    olm_ze.zeMemFree(olm_ze.context, batch->timestamps);
  free(batch);
}

static ol_plugin_status_t fill_batch(batch_t *batch) {
  ze_event_pool_desc_t pool = {.stype = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
                               .flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE,
                               .count = BATCH_SIZE};
  ze_host_mem_alloc_desc_t pinned = {.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
  /* Naming no device makes the pool visible to all of them. */
  ol_plugin_status_t status =
      OLM_ZE_CALL(zeEventPoolCreate, olm_ze.context, &pool, 0, NULL, &batch->pool);
  if (!status)
    status = OLM_ZE_CALL(zeMemAllocHost, olm_ze.context, &pinned, BATCH_SIZE * sizeof(uint64_t),
                         sizeof(uint64_t), &batch->timestamps);
  for (uint32_t i = 0; !status && i < BATCH_SIZE; i++) {
    /* The host scope carries data, not just the signal, to and from the CPU and other devices. */
    ze_event_desc_t description = {.stype = ZE_STRUCTURE_TYPE_EVENT_DESC,
                                   .index = i,
                                   .signal = ZE_EVENT_SCOPE_FLAG_HOST,
                                   .wait = ZE_EVENT_SCOPE_FLAG_HOST};
    batch->events[i].timestamp = (uint64_t *)batch->timestamps + i;
    status = OLM_ZE_CALL(zeEventCreate, batch->pool, &description, &batch->events[i].handle);
  }
  return status;
}

static void add_unused(olm_ze_event_t *event) {
  event->next = store.unused[event->is_gate];
  store.unused[event->is_gate] = event;
}

static ol_plugin_status_t add_batch(bool of_gates) {
  batch_t *batch = calloc(1, sizeof *batch);
  if (!batch)
    return olm_ze_out_of_host_memory();
  ol_plugin_status_t status = fill_batch(batch);
  if (status) {
    destroy_batch(batch);
    return status;
  }
  batch->next = store.batches;
  store.batches = batch;
  for (size_t i = 0; i < BATCH_SIZE; i++) {
    batch->events[i].is_gate = of_gates;
    add_unused(&batch->events[i]);
  }
  return OL_ERRC_SUCCESS;
}

static void retire(olm_ze_event_t *event) {
  event->next = NULL;
  if (store.retired)
    store.last_retired->next = event;
  else
    store.retired = event;
  store.last_retired = event;
}

static void drop_reference(olm_ze_event_t *event) {
  if (--event->references == 0)
    retire(event);
}

static void recycle_oldest(void) {
  olm_ze_event_t *event = store.retired;
  store.retired = event->next;
  if (olm_ze.zeEventHostSynchronize(event->handle, 0) != ZE_RESULT_SUCCESS ||
      olm_ze.zeEventHostReset(event->handle) != ZE_RESULT_SUCCESS) {
    retire(event);
    return;
  }
  if (event->witnessed)
    drop_reference(event->witnessed);
  add_unused(event);
}

static ol_plugin_status_t take(bool is_gate, olm_ze_event_t *witnessed, olm_ze_event_t **event) {
  olm_ze_event_t **unused = &store.unused[is_gate];
  pthread_mutex_lock(&store.lock);
  for (int i = 0; i < RETIRED_LOOKS && !*unused && store.retired; i++)
    recycle_oldest();
  ol_plugin_status_t status = *unused ? OL_ERRC_SUCCESS : add_batch(is_gate);
  olm_ze_event_t *taken = *unused;
  if (taken) {
    *unused = taken->next;
    taken->references = 1;
    taken->witnessed = witnessed;
    if (witnessed)
      witnessed->references++;
    *event = taken;
  }
  pthread_mutex_unlock(&store.lock);
  return status;
}

ol_plugin_status_t olm_ze_event_take(olm_ze_event_t *witnessed, olm_ze_event_t **event) {
  return take(false, witnessed, event);
}

ol_plugin_status_t olm_ze_event_take_gate(olm_ze_event_t **gate) {
  return take(true, NULL, gate);
}

void olm_ze_event_retain(olm_ze_event_t *event) {
  pthread_mutex_lock(&store.lock);
  event->references++;
  pthread_mutex_unlock(&store.lock);
}

void olm_ze_event_release(olm_ze_event_t *event) {
  pthread_mutex_lock(&store.lock);
  drop_reference(event);
  pthread_mutex_unlock(&store.lock);
}

void olm_ze_event_signal(olm_ze_event_t *event) {
  /* This fails only on a lost device, where waits fail too. */
  olm_ze.zeEventHostSignal(event->handle);
}

ol_plugin_status_t olm_ze_event_wait(olm_ze_event_t *event, uint64_t nanoseconds, bool *done) {
  ze_result_t result = olm_ze.zeEventHostSynchronize(event->handle, nanoseconds);
  if (result != ZE_RESULT_SUCCESS && result != ZE_RESULT_NOT_READY)
    return olm_ze_check(result, "zeEventHostSynchronize");
  *done = result == ZE_RESULT_SUCCESS;
  return OL_ERRC_SUCCESS;
}

bool olm_ze_events_destroy(void) {
  pthread_mutex_lock(&store.lock);
  bool pending = false;
  for (olm_ze_event_t *event = store.retired; event && !pending; event = event->next)
    pending = olm_ze.zeEventHostSynchronize(event->handle, 0) == ZE_RESULT_NOT_READY;
  while (store.batches) {
    batch_t *batch = store.batches;
    store.batches = batch->next;
    if (pending)
      free(batch);
    else
      destroy_batch(batch);
  }
  store.unused[false] = store.unused[true] = store.retired = NULL;
  pthread_mutex_unlock(&store.lock);
  return !pending;
}
