/* What the plugin relies on and CUDA's manual does not promise. The stand-in must agree. */
#include "rig.h"

static unsigned long long id_of(CUstream stream) {
  unsigned long long id = 0;
  assert_cuda(cu.StreamGetId(stream, &id));
  return id;
}

CUDA_TEST(a_new_stream_never_gets_an_old_ones_id) {
  unsigned long long ids[100] = {id_of(CU_STREAM_LEGACY), id_of(CU_STREAM_PER_THREAD)};
  for (size_t i = 2; i < COUNT_OF(ids); i++) {
    CUstream stream = create_stream(CU_STREAM_NON_BLOCKING);
    ids[i] = id_of(stream);
    assert_int_equal(id_of(stream), ids[i]);
    assert_cuda(cu.StreamDestroy(stream));
  }
  for (size_t i = 0; i < COUNT_OF(ids); i++)
    for (size_t earlier = 0; earlier < i; earlier++)
      assert_int_not_equal(ids[i], ids[earlier]);
}

struct default_ids {
  CUcontext context;
  unsigned long long null;
  unsigned long long per_thread;
};

static void ask_default_streams(unsigned thread, void *shared) {
  (void)thread;
  struct default_ids *ids = shared;
  assert_cuda(cu_more.CtxSetCurrent(ids->context));
  ids->null = id_of(NULL);
  ids->per_thread = id_of(CU_STREAM_PER_THREAD);
}

CUDA_TEST(threads_share_the_legacy_streams_id_and_no_other) {
  struct default_ids ids = {.per_thread = id_of(CU_STREAM_PER_THREAD)};
  assert_cuda(cu.CtxGetCurrent(&ids.context));
  for (int i = 0; i < 10; i++) {
    unsigned long long earlier = ids.per_thread;
    run_threads(1, ask_default_streams, &ids);
    assert_int_equal(ids.null, id_of(CU_STREAM_LEGACY));
    assert_int_not_equal(ids.per_thread, earlier);
  }
}

CUDA_TEST(a_stream_is_borrowed_as_the_same_queue_without_a_context) {
  CUstream stream = new_stream();
  ol_queue_handle_t queue = borrow(stream);
  CUcontext context = NULL;
  assert_cuda(cu.CtxPopCurrent(&context));
  assert_ptr_equal(borrow(stream), queue);
  assert_cuda(cu.CtxPushCurrent(context));
}

CUDA_TEST(a_stream_keeps_its_id_through_a_capture_but_does_not_tell_it) {
  CUstream stream = new_stream();
  unsigned long long id = id_of(stream);
  CUgraph graph = NULL;
  assert_cuda(cu_more.StreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  assert_int_equal(cu.StreamGetId(stream, &(unsigned long long){0}),
                   CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  assert_int_equal(cu_more.StreamEndCapture(stream, &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  assert_int_equal(id_of(stream), id);
}

struct intruder {
  CUcontext context;
  CUstream stream;
};

static void record_unless_capturing(unsigned thread, void *shared) {
  (void)thread;
  const struct intruder *intruder = shared;
  CUevent event = NULL;
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
  assert_cuda(cu_more.CtxSetCurrent(intruder->context));
  assert_cuda(cu.EventCreate(&event, CU_EVENT_DISABLE_TIMING));
  assert_cuda(cu.StreamIsCapturing(intruder->stream, &status));
  assert_int_equal(status, CU_STREAM_CAPTURE_STATUS_NONE);
  assert_int_equal(cu.EventRecord(event, intruder->stream), CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
  assert_cuda(cu.EventDestroy(event));
}

CUDA_TEST(no_check_makes_another_threads_stream_safe_to_touch) {
  if (!standin)
    skip_because("a real driver crashes");
  struct intruder intruder = {.stream = new_stream()};
  CUgraph graph = NULL;
  assert_cuda(cu.CtxGetCurrent(&intruder.context));
  assert_cuda(cu_more.StreamBeginCapture(intruder.stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  standin->hide_captures(true);
  run_threads(1, record_unless_capturing, &intruder);
  standin->hide_captures(false);
  assert_int_equal(cu_more.StreamEndCapture(intruder.stream, &graph),
                   CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}
