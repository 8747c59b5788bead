/* Stream capture, with forks, and the calls that it forbids. */
#include "streams.h"

#include <stdlib.h>

static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

static atomic_bool are_captures_hidden;

void hide_captures(int hide) {
  are_captures_hidden = hide;
}

CUresult invalidate(CUstream stream, CUresult result) {
  stream->capture->is_invalidated = true;
  return result;
}

/* The driver crashes if an event call meets another thread's begin or end of a capture. Kernels may
 * come from any thread, as those of PyTorch's backward pass do. */
CUresult check_capturing_thread(CUstream stream) {
  if (stream->capture && stream->capture->thread != this_thread())
    return invalidate(stream, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
  return CUDA_SUCCESS;
}

CUresult check_unsafe_call(void) {
  if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
    return CUDA_SUCCESS;
  LOCK_BLOCK();
  FOR_EACH_STREAM(stream) {
    const capture_t *capture = stream->capture;
    if (!capture || capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED)
      continue;
    bool both_global = thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                       capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
    if (both_global || capture->thread == this_thread())
      return invalidate(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  }
  return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
  BEGIN(ANY_TIME);
  CUstreamCaptureMode previous = thread_mode;
  thread_mode = *mode;
  *mode = previous;
  return CUDA_SUCCESS;
}

static void set_capture(CUstream stream, capture_t *capture) {
  stream->capture = capture;
  olm_sim_stream_capture(stream->engine, capture ? capture->graph : NULL);
}

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode) {
  BEGIN(USUAL);
  LOCK_BLOCK();
  CUstream stream;
  TRY(use_stream(hStream, false, &stream));
  if (stream->kind == LEGACY)
    return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  capture_t *capture = malloc(sizeof *capture);
  if (!capture)
    crash("out of host memory");
  *capture = (capture_t){.origin = stream, .mode = mode, .thread = this_thread()};
  if (olm_sim_graph_create(&capture->graph) != OLM_SIM_OK)
    crash("out of host memory");
  set_capture(stream, capture);
  return CUDA_SUCCESS;
}

/* Gives the graph, or null if the capture was invalidated. */
static CUgraph end_capture(capture_t *capture) {
  FOR_EACH_STREAM(stream) {
    if (stream->capture == capture)
      set_capture(stream, NULL);
  }
  CUgraph graph = capture->is_invalidated ? NULL : (CUgraph)capture->graph;
  if (!graph)
    olm_sim_graph_release(capture->graph);
  free(capture);
  return graph;
}

void abandon_capture(CUstream stream) {
  if (stream->capture) {
    stream->capture->is_invalidated = true;
    if (stream->capture->origin == stream)
      end_capture(stream->capture);
  }
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph) {
  BEGIN(USUAL);
  LOCK_BLOCK();
  CUstream stream;
  TRY(find_stream(hStream, &stream));
  if (!stream->capture)
    return CUDA_ERROR_ILLEGAL_STATE;
  if (stream->capture->origin != stream)
    return invalidate(stream, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
  *phGraph = end_capture(stream->capture);
  return *phGraph ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

static CUresult describe_capture(CUstream handle, CUstreamCaptureStatus *status, cuuint64_t *id,
                                 CUgraph *graph) {
  LOCK_BLOCK();
  CUstream stream;
  TRY(find_stream(handle, &stream));
  if (linked_capture(stream))
    return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
  const capture_t *capture = stream->capture;
  if (capture && are_captures_hidden && capture->thread != this_thread())
    capture = NULL;
  if (!capture || capture->is_invalidated) {
    *status = capture ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
  }
  *status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
  if (id)
    *id = olm_sim_graph_id(capture->graph);
  if (graph)
    *graph = (CUgraph)capture->graph;
  return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus *captureStatus) {
  BEGIN(IN_CONTEXT);
  return describe_capture(hStream, captureStatus, NULL, NULL);
}

CUresult cuStreamGetCaptureInfo_v2(CUstream hStream, CUstreamCaptureStatus *captureStatus_out,
                                   cuuint64_t *id_out, CUgraph *graph_out,
                                   const CUgraphNode **dependencies_out,
                                   size_t *numDependencies_out) {
  BEGIN(IN_CONTEXT);
  if (dependencies_out || numDependencies_out)
    return CUDA_ERROR_NOT_SUPPORTED;
  return describe_capture(hStream, captureStatus_out, id_out, graph_out);
}

/* ---- Events ---- */

/* A stream of the capture that recorded the event, unless that capture is over. */
static CUstream capturing_stream_of(CUevent event) {
  FOR_EACH_STREAM(stream) {
    if (stream->capture && olm_sim_graph_id(stream->capture->graph) == event->capture_id)
      return stream;
  }
  return NULL;
}

CUresult check_not_captured(CUevent event) {
  if (!event->capture_id)
    return CUDA_SUCCESS;
  CUstream stream = capturing_stream_of(event);
  return stream ? invalidate(stream, CUDA_ERROR_CAPTURED_EVENT) : CUDA_ERROR_INVALID_VALUE;
}

CUresult wait_in_capture(CUstream stream, CUevent event) {
  CUstream source = capturing_stream_of(event);
  if (!source)
    return stream->capture ? invalidate(stream, CUDA_ERROR_STREAM_CAPTURE_ISOLATION)
                           : CUDA_ERROR_INVALID_VALUE;
  if (stream->kind == LEGACY)
    return invalidate(source, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  if (!stream->capture)
    set_capture(stream, source->capture);
  if (stream->capture != source->capture)
    return invalidate(stream, invalidate(source, CUDA_ERROR_STREAM_CAPTURE_MERGE));
  return result_of(olm_sim_stream_follow_node(stream->engine, event->node));
}
