/* The GPU has kernels in flight that the library did not launch. */
#include "rig.h"

#include <sched.h>
#include <stdatomic.h>

CUDA_TEST(a_borrowed_streams_block_waits_for_it_when_another_queue_frees_it) {
  CUstream stream = new_stream();
  ol_queue_handle_t other = new_queue(f->device);
  void *old = alloc_on(borrow(stream), MIB);
  spin_for(stream, 50000);
  stamp(stream, old, MIB, 1);
  assert_ok(olMemFreeAsync(other, old));
  void *fresh = alloc_on(other, MIB);
  fill_bytes(other, fresh, 0x55, MIB);
  assert_ok(olSyncQueue(other));
  settle();
  assert_filled(f->device, fresh, 0x55, MIB);
  assert_ok(olMemFree(fresh));
}

CUDA_TEST(a_cpu_that_runs_ahead_reserves_little) {
  CUstream stream = new_stream();
  wrap(stream);
  for (uint32_t turn = 0; turn < 30; turn++) {
    void *block = must_alloc(f->device, DEVICE, GIB);
    stamp(stream, block, KIB, turn);
    spin_for(stream, 10000);
    check(stream, block, KIB, turn);
    assert_ok(olMemFree(block));
  }
  settle();
  assert_in_range(stats_of(f->device, DEVICE).PeakReservedBytes, GIB, 4 * GIB);
}

CUDA_TEST(a_growing_pinned_buffer_leaves_little_behind) {
  const size_t largest = 40 * MIB;
  CUstream stream = new_stream();
  ol_queue_handle_t queue = wrap(stream);
  void *old = must_alloc(f->device, OL_ALLOC_TYPE_HOST, MIB);
  for (size_t size = 2 * MIB; size <= largest; size += MIB) {
    void *fresh = must_alloc(f->device, OL_ALLOC_TYPE_HOST, size);
    ol_event_handle_t freed = NULL;
    assert_ok(olMemFreeAsync(queue, old));
    assert_ok(olCreateEvent(queue, OL_EVENT_FLAGS_NONE, &freed));
    spin_for(stream, 20000);
    assert_ok(olSyncEvent(freed));
    assert_ok(olDestroyEvent(freed));
    old = fresh;
  }
  settle();
  assert_ok(olMemFree(old));
  assert_in_range(stats_of(f->device, OL_ALLOC_TYPE_HOST).PeakReservedBytes, 0, 4 * 2 * largest);
}

struct contest {
  ol_device_handle_t device;
  CUcontext context;
  CUstream stream;
  ol_queue_handle_t queue;
  bool announces;
  atomic_uint captures, frees;
  atomic_bool is_over;
};

static CUresult capture_once(struct contest *contest) {
  if (contest->announces)
    assert_ok(olNotifyCaptureBegin(contest->device));
  CUgraph graph = NULL;
  CUresult result =
      cu_more.StreamBeginCapture(contest->stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  if (result == CUDA_SUCCESS) {
    spin_for(contest->stream, 0);
    assert_ok(olMemFreeAsync(contest->queue, alloc_on(contest->queue, KIB)));
    result = cu_more.StreamEndCapture(contest->stream, &graph);
  }
  if (contest->announces)
    assert_ok(olNotifyCaptureEnd(contest->device));
  assert_ok(olMemFreeAsync(contest->queue, alloc_on(contest->queue, KIB)));
  return result == CUDA_SUCCESS ? cu_more.GraphDestroy(graph) : result;
}

/* Neither thread gets far ahead of the other, so they overlap on any number of cores. */
static void capture_or_free(unsigned index, void *shared) {
  enum { CAPTURES = 300, FREES_FOR_EACH = 8 };
  struct contest *contest = shared;
  cu_more.CtxSetCurrent(contest->context);
  CUresult result = CUDA_SUCCESS;
  while (!contest->is_over) {
    unsigned frees_due = contest->captures * FREES_FOR_EACH;
    if (index == 0 && contest->frees + FREES_FOR_EACH >= frees_due) {
      result = capture_once(contest);
      contest->is_over = result != CUDA_SUCCESS || ++contest->captures == CAPTURES;
    } else if (index == 1 && contest->frees <= frees_due + FREES_FOR_EACH) {
      assert_ok(olMemFree(must_alloc(contest->device, DEVICE, MIB)));
      contest->frees++;
    } else {
      sched_yield();
    }
  }
  assert_that(result == CUDA_SUCCESS, "a capture gave CUDA error %d", result);
}

static void capture_beside_frees(ol_device_handle_t device, bool announces) {
  struct contest contest = {.device = device, .stream = new_stream(), .announces = announces};
  contest.queue = wrap(contest.stream);
  assert_cuda(cu.CtxGetCurrent(&contest.context));
  if (announces)
    assert_ok(olAnnounceCaptures(device, contest.queue));
  else
    assert_cuda(capture_once(&contest)); /* so that the library has seen one */
  run_threads(2, capture_or_free, &contest);
  settle();
}

CUDA_TEST(another_threads_frees_spoil_no_capture) {
  capture_beside_frees(f->device, false);
}

CUDA_TEST(another_threads_frees_spoil_no_announced_capture) {
  capture_beside_frees(f->device, true);
}
