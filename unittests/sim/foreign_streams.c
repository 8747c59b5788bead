/* When the library touches a stream that is the caller's, and how seldom. */
#include "simulator.h"
#include "support/partner.h"

#include <string.h>

static uint64_t count_touches(void) {
  return sim->CountCalls(OL_SIM_ENTRY(RecordEvent)) + sim->CountCalls(OL_SIM_ENTRY(QueryQueue));
}

static void run_pairs(ol_queue_handle_t queue, size_t size, unsigned count) {
  for (unsigned i = 0; i < count; i++)
    assert_ok(olMemFreeAsync(queue, must_alloc_async(queue, DEVICE, size)));
}

TEST(frees_on_a_borrowed_stream_share_their_events) {
  enum { PAIRS = 10000 };
  const struct fixture *f = sim_open();
  ol_queue_handle_t queue = share_stream(f->device, new_lazy_stream(), true);
  run_pairs(queue, 256, PAIRS);
  run_pairs(queue, MIB, PAIRS);
  assert_in_range(count_touches() + sim->CountCalls(OL_SIM_ENTRY(QueryEvent)), 1, 2 * PAIRS / 20);
}

TEST(an_announced_stream_is_asked_about_captures_only_during_one) {
  const struct fixture *f = sim_open();
  ol_queue_handle_t queue = share_stream(f->device, new_lazy_stream(), true);
  assert_ok(olAnnounceCaptures(f->device, queue));
  uint64_t asked = sim->CountCalls(OL_SIM_ENTRY(IsCapturing));
  run_pairs(queue, 256, 100);
  assert_int_equal(sim->CountCalls(OL_SIM_ENTRY(IsCapturing)), asked);
  assert_ok(olNotifyCaptureBegin(f->device));
  run_pairs(queue, 256, 1);
  assert_true(sim->CountCalls(OL_SIM_ENTRY(IsCapturing)) > asked);
  assert_ok(olNotifyCaptureEnd(f->device));
  assert_error(olNotifyCaptureEnd(f->device), OL_ERRC_INVALID_ARGUMENT);
}

struct elsewhere {
  ol_device_handle_t device;
  size_t size;
  unsigned count;
  ol_result_t error;
};

static void allocate_and_free(unsigned index, void *shared) {
  struct elsewhere *job = shared;
  for (unsigned i = 0; index == 1 && i < job->count && !job->error; i++) {
    void *block = NULL;
    job->error = olMemAlloc(job->device, DEVICE, job->size, &block);
    if (!job->error)
      assert_ok(olMemFree(block));
  }
}

static ol_result_t on_another_thread(ol_device_handle_t device, size_t size, unsigned count) {
  struct elsewhere job = {device, size, count, NULL};
  run_threads(2, allocate_and_free, &job);
  return job.error;
}

TEST(another_threads_frees_are_fenced_by_the_next_call_that_names_the_stream) {
  const struct fixture *f = sim_open();
  ol_queue_handle_t queue = share_stream(f->device, new_lazy_stream(), false);
  uint64_t touches = count_touches();
  assert_ok(on_another_thread(f->device, MIB, 40));
  assert_int_equal(count_touches(), touches);
  run_pairs(queue, 256, 1);
  uint64_t reserved = stats_of(f->device, DEVICE).ReservedBytes;
  assert_ok(on_another_thread(f->device, MIB, 30));
  assert_int_equal(stats_of(f->device, DEVICE).ReservedBytes, reserved);
  assert_ok(olDestroyQueue(queue));
}

TEST(past_the_bound_a_stream_that_never_captured_is_touched) {
  const struct fixture *f = sim_open();
  ol_queue_handle_t queue = share_stream(f->device, new_lazy_stream(), false);
  assert_ok(on_another_thread(f->device, 16 * MIB, 100));
  assert_in_range(stats_of(f->device, DEVICE).PeakReservedBytes, 0, 128 * MIB);
  assert_ok(olDestroyQueue(queue));
}

TEST(one_that_has_captured_never_is_and_the_error_says_what_to_call) {
  test_setenv("OLMEM_LIMIT", "256M");
  const struct fixture *f = sim_open();
  void *stream = new_lazy_stream();
  ol_queue_handle_t queue = share_stream(f->device, stream, false);
  assert_true(sim->BeginCapture(stream));
  run_pairs(queue, 256, 1);
  assert_true(sim->EndCapture(stream));
  uint64_t touches = count_touches();
  ol_result_t error = on_another_thread(f->device, 16 * MIB, 100);
  assert_error(error, OL_ERRC_OUT_OF_RESOURCES);
  assert_non_null(strstr(error->Details, "call olSyncQueue"));
  assert_int_equal(count_touches(), touches);
  assert_ok(olSyncQueue(queue));
  assert_ok(on_another_thread(f->device, 16 * MIB, 1));
  assert_ok(olAnnounceCaptures(f->device, queue));
  assert_ok(on_another_thread(f->device, 16 * MIB, 100));
  assert_ok(olDestroyQueue(queue));
}

BACKING_TEST(streams_that_come_and_go_strand_little) {
  const struct fixture *f = sim_open();
  for (unsigned turn = 0; turn < 300; turn++) {
    void *stream = NULL;
    assert_true(sim->CreateStream(0, &stream));
    run_pairs(share_stream(f->device, stream, true), 8 * MIB, 3);
    assert_true(sim->DestroyStream(stream));
  }
  assert_in_range(stats_of(f->device, DEVICE).PeakReservedBytes, 0, 128 * MIB);
  assert_ok(olSyncDevice(f->device));
  assert_ok(olMemTrim(f->device, DEVICE, 0));
  await_reserved_at_most(f->device, 0);
}

/* Beside a borrowed stream, a free leaves the driver's close to a thread, which may be late. */
BACKING_TEST(a_trim_finishes_the_closing_of_imports) {
  const struct fixture *f = sim_open();
  ol_queue_handle_t queue = share_stream(f->device, new_lazy_stream(), true);
  for (unsigned turn = 0; turn < 200; turn++) {
    void *block = must_alloc(f->device, DEVICE, MIB);
    void *import = must_import(f->device, must_export(block));
    if (turn % 2) /* then only a wait for the device shows that the stream is done with it */
      assert_ok(olMemRecordUse(import, queue));
    assert_ok(olMemFree(block));
    assert_ok(olMemFree(import));
    assert_ok(olMemTrim(f->device, DEVICE, 0));
    assert_int_equal(stats_of(f->device, DEVICE).ReservedBytes, 0);
  }
  assert_ok(olDestroyQueue(queue));
}
