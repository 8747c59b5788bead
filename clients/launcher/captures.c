#include "captures.h"

#include <stdlib.h>

typedef struct capture {
  /* The stream that began it. Threads share the handle of their default streams, which does no
   * harm: all that matters is whether any capture is left. */
  CUstream origin;
  CUcontext context;
  struct capture *next;
} capture_t;

static capture_t *captures; /* written behind the closed gate */

bool capture_is_under_way(void) {
  return captures != NULL;
}

bool capture_includes(CUstream stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  return driver.StreamIsCapturing(stream, &status) == CUDA_SUCCESS &&
         status != CU_STREAM_CAPTURE_STATUS_NONE;
}

static CUcontext context_of(CUstream stream) {
  CUcontext context = NULL;
  driver.StreamGetCtx(stream, &context);
  return context;
}

bool capture_expect(CUstream stream) {
  capture_t *capture = malloc(sizeof *capture);
  if (!capture)
    return false;
  *capture = (capture_t){stream, context_of(stream), NULL};
  gate_close();
  if (!captures)
    gpus_notify_of_captures(true);
  capture->next = captures;
  captures = capture;
  gate_leave();
  return true;
}

/* The gate is closed. Removes one capture of the context, if there is one; a null `origin` stands
 * for any. */
static bool remove_one(CUcontext context, CUstream origin) {
  capture_t **link = &captures;
  while (*link && !((*link)->context == context && (!origin || (*link)->origin == origin)))
    link = &(*link)->next;
  capture_t *capture = *link;
  if (!capture)
    return false;
  *link = capture->next;
  free(capture);
  if (!captures)
    gpus_notify_of_captures(false);
  return true;
}

static void note_end(CUcontext context, CUstream origin) {
  gate_close();
  remove_one(context, origin);
  gate_leave();
}

CUresult capture_confirm(CUstream stream, CUresult result) {
  if (result != CUDA_SUCCESS)
    note_end(context_of(stream), stream);
  return result;
}

/* Some failures end the capture and some do not, so the stream is asked. */
CUresult capture_end(CUstream stream, CUgraph *graph) {
  bool was_captured = capture_includes(stream);
  CUresult result = driver.StreamEndCapture(stream, graph);
  if (was_captured && !capture_includes(stream))
    note_end(context_of(stream), stream);
  return result;
}

CUresult capture_destroy_stream(CUresult (*destroy)(CUstream), CUstream stream) {
  CUcontext context = stream && capture_includes(stream) ? context_of(stream) : NULL;
  CUresult result = destroy(stream);
  if (context && result == CUDA_SUCCESS)
    note_end(context, stream);
  return result;
}

void captures_end_context(CUcontext context) {
  while (remove_one(context, NULL))
    continue;
}
