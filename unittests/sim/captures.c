/* The simulator's captures and graphs. */
#include "simulator.h"
#include "support/plugin_queue.h"

static void *keep_capture(void *stream) {
  void *graph = NULL;
  assert_true(sim->KeepCapture(stream, &graph));
  return graph;
}

TEST(a_kept_graph_replays_its_writes_fills_and_copies) {
  const struct fixture *f = sim_open();
  struct lazy_queue lazy = new_lazy_queue(f->device);
  char *block = must_alloc(f->device, DEVICE, 128);
  assert_ok(olGetQueueNative(lazy.queue, &lazy.stream));
  assert_true(sim->BeginCapture(lazy.stream));
  assert_true(sim->Write(lazy.stream, block, 1, 32));
  fill_bytes(lazy.queue, block + 32, 1, 32);
  assert_ok(olMemcpy(lazy.queue, block + 64, f->device, block, f->device, 64));
  void *graph = keep_capture(lazy.stream);
  assert_false(is_busy(lazy.stream));
  for (int launch = 0; launch < 2; launch++) {
    fill_bytes(NULL, block, 0, 128);
    assert_true(sim->LaunchGraph(graph, lazy.stream));
    assert_ok(olSyncQueue(lazy.queue));
    assert_filled(f->device, block, 1, 128);
  }
  sim->DestroyGraph(graph);
  assert_ok(olMemFree(block));
}

TEST(joined_streams_share_a_capture_until_its_end) {
  sim_open();
  void *streams[] = {new_lazy_stream(), new_lazy_stream()};
  const struct plugin_queue *origin = wrap_in_plugin("sim", streams[0]);
  const struct plugin_queue *fork = wrap_in_plugin("sim", streams[1]);
  assert_false(sim->JoinCapture(streams[1], streams[0]));
  assert_true(sim->BeginCapture(streams[0]));
  uint64_t first = capture_of(origin);
  assert_true(first != 0 && capture_of(fork) == 0);
  assert_true(sim->JoinCapture(streams[1], streams[0]));
  assert_int_equal(capture_of(fork), first);
  assert_false(sim->EndCapture(streams[1]));
  assert_true(sim->EndCapture(streams[0]));
  assert_true(capture_of(origin) == 0 && capture_of(fork) == 0);

  assert_true(sim->BeginCapture(streams[0]) && sim->BeginCapture(streams[1]));
  assert_true(capture_of(origin) != first && capture_of(origin) != capture_of(fork));
  assert_false(sim->JoinCapture(streams[1], streams[0]));
  assert_true(sim->EndCapture(streams[0]) && sim->EndCapture(streams[1]));
}

TEST(a_graph_is_gone_after_its_destruction_and_its_last_launch) {
  sim_open();
  void *stream = new_lazy_stream();
  assert_true(sim->BeginCapture(stream));
  _Atomic int *gone = watch_graph_of(wrap_in_plugin("sim", stream));
  void *graph = keep_capture(stream);
  assert_true(sim->LaunchGraph(graph, stream));
  sim->DestroyGraph(graph);
  assert_int_equal(*gone, 0);
  assert_true(sim->Step(stream));
  assert_int_equal(*gone, 1);
}

TEST(a_graph_that_is_not_kept_is_gone_at_once) {
  sim_open();
  void *stream = new_lazy_stream();
  const struct plugin_queue *wrapped = wrap_in_plugin("sim", stream);
  assert_true(sim->BeginCapture(stream));
  _Atomic int *gone = watch_graph_of(wrapped);
  assert_true(sim->EndCapture(stream));
  assert_int_equal(*gone, 1);

  assert_true(sim->BeginCapture(stream));
  gone = watch_graph_of(wrapped);
  assert_true(sim->DestroyStream(stream));
  assert_int_equal(*gone, 1);
}

static void query_and_record(unsigned index, void *data) {
  (void)index;
  const struct plugin_queue *wrapped = data;
  bool is_idle = false;
  void *event = NULL;
  assert_that(wrapped->plugin->QueryQueue(wrapped->device, wrapped->queue, &is_idle) &&
                  wrapped->plugin->RecordEvent(wrapped->device, wrapped->queue, false, &event),
              "a capturing stream was touched");
}

TEST(touching_a_stream_that_another_thread_captures_is_a_misuse) {
  sim_open();
  expect_damage();
  void *stream = new_lazy_stream();
  const struct plugin_queue *wrapped = wrap_in_plugin("sim", stream);
  assert_true(sim->BeginCapture(stream));
  _Atomic int *gone = watch_graph_of(wrapped);
  run_threads(1, query_and_record, (void *)wrapped);
  assert_int_equal(counts_of(sim).Misuses, 2);
  uint64_t capture = 0;
  assert_int_equal(wrapped->plugin->GetCapture(wrapped->device, wrapped->queue, &capture),
                   OL_ERRC_UNSUPPORTED);
  void *graph = NULL;
  assert_false(sim->KeepCapture(stream, &graph));
  assert_int_equal(*gone, 1);
}

TEST(a_device_is_not_waited_for_during_an_announced_capture) {
  ol_device_handle_t device = sim_open()->device;
  void *stream = new_lazy_stream();
  assert_ok(olNotifyCaptureBegin(device));
  assert_true(sim->BeginCapture(stream));
  assert_error(olSyncDevice(device), OL_ERRC_UNSUPPORTED);
  assert_error(olResetDevice(device), OL_ERRC_UNSUPPORTED);
  assert_true(sim->EndCapture(stream));
  assert_ok(olNotifyCaptureEnd(device));
  assert_true(sim->DestroyStream(stream));
}

TEST(a_release_leaves_a_capture_valid) {
  choose_backing(false);
  const struct fixture *f = sim_open();
  void *stream = new_lazy_stream();
  assert_ok(olMemFree(must_alloc(f->device, DEVICE, 64 * MIB)));
  assert_true(sim->BeginCapture(stream));
  assert_ok(olMemTrim(f->device, DEVICE, 0));
  assert_int_equal(counts_of(sim).Allocations, 0);
  assert_true(sim->EndCapture(stream));
}
