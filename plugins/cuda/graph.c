#include "graph.h"

#include "queue.h"

#include <stdlib.h>

static bool is_default_stream(CUstream stream) {
  return !stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

typedef CUresult (*stream_query_t)(CUstream stream, void *answer);

/* These queries are on the path of each allocation. A created stream names its own context, so the
 * device's is entered only for a default stream, or for a driver that wants one all the same. */
static inline CUresult query_stream(cuda_device_t *device, CUstream stream, stream_query_t query,
                                    void *answer) {
  CUresult result = is_default_stream(stream) ? CUDA_ERROR_INVALID_CONTEXT : query(stream, answer);
  return result == CUDA_ERROR_INVALID_CONTEXT ? CUDA_CALL(device, query(stream, answer)) : result;
}

static CUresult query_is_capturing(CUstream stream, void *is_capturing) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  CUresult result = cu.StreamIsCapturing(stream, &status);
  /* The legacy stream gives this error while a stream that it waits for is capturing. */
  bool is_implicit = result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
  *(bool *)is_capturing =
      is_implicit || (result == CUDA_SUCCESS && status != CU_STREAM_CAPTURE_STATUS_NONE);
  return is_implicit ? CUDA_SUCCESS : result;
}

static __attribute__((noinline)) bool is_capturing_in_context(void *device, CUstream stream) {
  bool is_capturing = false;
  (void)query_stream(device, stream, query_is_capturing, &is_capturing);
  return is_capturing;
}

bool cuda_is_capturing(void *device, void *queue) {
  if (!cuda_queue_is_exposed(queue))
    return false;
  CUstream stream = cuda_queue_stream(queue);
  CUstreamCaptureStatus status;
  if (!is_default_stream(stream) && cu.StreamIsCapturing(stream, &status) == CUDA_SUCCESS)
    return status != CU_STREAM_CAPTURE_STATUS_NONE;
  return is_capturing_in_context(device, stream);
}

/* Asking a capturing stream for its id would ruin the capture. */
static CUresult query_id(CUstream stream, void *id) {
  bool is_capturing = false;
  CUresult result = query_is_capturing(stream, &is_capturing);
  if (result != CUDA_SUCCESS)
    return result;
  return is_capturing ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : cu.StreamGetId(stream, id);
}

ol_plugin_status_t cuda_get_stream_id(void *device, void *native, uint64_t *id) {
  unsigned long long found = 0;
  CUresult result = query_stream(device, native, query_id, &found);
  if (result == CUDA_SUCCESS)
    *id = found;
  return cuda_check(result, "cuStreamGetId");
}

static CUresult query_id_at_once(CUstream stream, void *id) {
  return cu.StreamGetId(stream, id);
}

ol_plugin_status_t cuda_get_uncaptured_stream_id(void *device, void *native, uint64_t *id) {
  unsigned long long found = 0;
  CUresult result = query_stream(device, native, query_id_at_once, &found);
  *id = found;
  return cuda_check(result, "cuStreamGetId");
}

/* ---- Captures ---- */

typedef struct capture {
  uint64_t id; /* 0 if there is none */
  CUgraph graph;
} capture_t;

static CUresult query_capture(CUstream stream, void *answer) {
  capture_t *capture = answer;
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  cuuint64_t id = 0;
  CUresult result = cu.StreamGetCaptureInfo(stream, &status, &id, &capture->graph, NULL, NULL);
  if (result != CUDA_SUCCESS || status == CU_STREAM_CAPTURE_STATUS_NONE)
    return result;
  if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE)
    return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  capture->id = id + 1; /* the driver does not promise to skip 0 */
  return CUDA_SUCCESS;
}

static ol_plugin_status_t find_capture(void *device, void *queue, capture_t *capture) {
  *capture = (capture_t){0};
  if (!cuda_queue_is_exposed(queue))
    return OL_ERRC_SUCCESS;
  CUresult result = query_stream(device, cuda_queue_stream(queue), query_capture, capture);
  if (result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED)
    return cuda_host->Fail(OL_ERRC_UNSUPPORTED, "the stream's capture has already failed");
  return cuda_check(result, "cuStreamGetCaptureInfo");
}

ol_plugin_status_t cuda_get_capture(void *device, void *queue, uint64_t *id) {
  capture_t capture;
  ol_plugin_status_t status = find_capture(device, queue, &capture);
  if (!status)
    *id = capture.id;
  return status;
}

typedef struct watcher {
  void (*gone)(void *); /* null if the graph never took the user object */
  void *data;
} watcher_t;

static void CUDA_CB notify_watcher(void *data) {
  watcher_t *watcher = data;
  if (watcher->gone)
    watcher->gone(watcher->data);
  free(watcher);
}

/* A user object follows a graph into its clones, instances and launches. */
static CUresult attach_watcher(CUgraph graph, void (*gone)(void *), void *data) {
  watcher_t *watcher = malloc(sizeof *watcher);
  if (!watcher)
    return CUDA_ERROR_OUT_OF_MEMORY;
  *watcher = (watcher_t){gone, data};
  CUuserObject object = NULL;
  CUresult result =
      cu.UserObjectCreate(&object, watcher, notify_watcher, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
  if (result != CUDA_SUCCESS) {
    free(watcher);
    return result;
  }
  result = cu.GraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
  if (result != CUDA_SUCCESS) {
    watcher->gone = NULL;
    cu.UserObjectRelease(object, 1);
  }
  return result;
}

ol_plugin_status_t cuda_watch_graph(void *device, void *queue, void (*gone)(void *), void *data) {
  capture_t capture;
  ol_plugin_status_t status = find_capture(device, queue, &capture);
  if (status)
    return status;
  if (!capture.id)
    return cuda_host->Fail(OL_ERRC_INVALID_ARGUMENT, "the stream is not being captured");
  return cuda_check(CUDA_CALL_RELAXED(device, attach_watcher(capture.graph, gone, data)),
                    "attaching a user object to the graph");
}
