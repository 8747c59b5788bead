#include "graph.h"

#include "queue.h"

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

bool cuda_is_capturing(void *device, void *queue) {
  bool is_capturing = false;
  if (cuda_queue_is_exposed(queue))
    (void)query_stream(device, cuda_queue_stream(queue), query_is_capturing, &is_capturing);
  return is_capturing;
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
