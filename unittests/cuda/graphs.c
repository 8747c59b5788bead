/* Graphs that are captured, launched and destroyed. */
#include "rig.h"
#include "support/plugin_queue.h"

static void begin_capture(CUstream stream) {
  assert_cuda(cu_more.StreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
}

/* Only the instance is left of the graph. */
static CUgraphExec end_capture(CUstream stream) {
  CUgraph graph = NULL;
  CUgraphExec instance = NULL;
  assert_cuda(cu_more.StreamEndCapture(stream, &graph));
  assert_cuda(cu_more.GraphInstantiateWithFlags(&instance, graph, 0));
  assert_cuda(cu_more.GraphDestroy(graph));
  return instance;
}

static void follow(CUstream waiter, CUstream source) {
  CUevent event = NULL;
  assert_cuda(cu.EventCreate(&event, CU_EVENT_DISABLE_TIMING));
  assert_cuda(cu.EventRecord(event, source));
  assert_cuda(cu.StreamWaitEvent(waiter, event, 0));
  assert_cuda(cu.EventDestroy(event));
}

/* The driver tells on a thread of its own. */
static void assert_gone_soon(const _Atomic int *gone) {
  for (int waited = 0; !*gone && waited < 5000; waited++)
    sleep_ms(1);
  assert_int_equal(*gone, 1);
}

CUDA_TEST(forked_streams_share_a_captures_id) {
  CUstream streams[] = {new_stream(), new_stream()};
  const struct plugin_queue *origin = wrap_in_plugin("cuda", streams[0]);
  const struct plugin_queue *fork = wrap_in_plugin("cuda", streams[1]);
  uint64_t earlier = 0;
  for (int round = 0; round < 2; round++) {
    assert_true(capture_of(origin) == 0 && capture_of(fork) == 0);
    begin_capture(streams[0]);
    uint64_t capture = capture_of(origin);
    assert_true(capture != 0 && capture != earlier && capture_of(fork) == 0);
    follow(streams[1], streams[0]);
    assert_int_equal(capture_of(fork), capture);
    spin_for(streams[1], 0);
    follow(streams[0], streams[1]);
    assert_cuda(cu_more.GraphExecDestroy(end_capture(streams[0])));
    earlier = capture;
  }
}

CUDA_TEST(a_graph_is_gone_after_its_destruction_and_its_last_launch) {
  CUstream stream = new_stream();
  const struct plugin_queue *wrapped = wrap_in_plugin("cuda", stream);
  begin_capture(stream);
  spin(stream);
  _Atomic int *gone = watch_graph_of(wrapped);
  CUgraphExec instance = end_capture(stream);
  assert_cuda(cu_more.GraphLaunch(instance, stream));
  assert_cuda(cu_more.GraphExecDestroy(instance));
  sleep_ms(20);
  assert_spinning(stream);
  assert_int_equal(*gone, 0);
  settle();
  assert_gone_soon(gone);
}

CUDA_TEST(the_graph_of_a_failed_capture_is_gone) {
  CUstream stream = new_stream();
  const struct plugin_queue *wrapped = wrap_in_plugin("cuda", stream);
  begin_capture(stream);
  _Atomic int *gone = watch_graph_of(wrapped);
  assert_int_not_equal(cu.StreamQuery(stream), CUDA_SUCCESS);
  uint64_t capture = 0;
  assert_int_equal(wrapped->plugin->GetCapture(wrapped->device, wrapped->queue, &capture),
                   OL_ERRC_UNSUPPORTED);
  CUgraph graph = NULL;
  assert_int_equal(cu_more.StreamEndCapture(stream, &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  assert_gone_soon(gone);
}

/* ---- Allocation during a capture ---- */

static void use_temporary(CUstream stream, size_t size, uint32_t seed) {
  void *block = alloc_on(borrow(stream), size);
  stamp(stream, block, size, seed);
  check(stream, block, size, seed);
  assert_ok(olMemFreeAsync(borrow(stream), block));
}

/* The driver may tell of a graph's end late. */
static void assert_all_returns(ol_device_handle_t device) {
  for (int waited = 0; stats_of(device, DEVICE).ReservedBytes > 0 && waited < 5000; waited++) {
    assert_ok(olSyncDevice(device));
    assert_ok(olMemTrim(device, DEVICE, 0));
    sleep_ms(1);
  }
  assert_int_equal(stats_of(device, DEVICE).ReservedBytes, 0);
}

CUDA_TEST(a_graphs_temporaries_share_memory_that_nobody_else_gets) {
  const size_t size = 3 * MIB;
  CUstream stream = new_stream();
  CUstream other = new_stream();
  begin_capture(stream);
  for (uint32_t i = 0; i < 20; i++)
    use_temporary(stream, size, i);
  CUgraphExec instance = end_capture(stream);
  assert_in_range(stats_of(f->device, DEVICE).ReservedBytes, 0, 4 * size);

  for (uint32_t launch = 0; launch < 3; launch++) {
    assert_ok(olMemTrim(f->device, DEVICE, 0));
    void *bystander = must_alloc(f->device, DEVICE, size);
    stamp(other, bystander, size, 1000 + launch);
    settle();
    assert_cuda(cu_more.GraphLaunch(instance, stream));
    settle();
    check(other, bystander, size, 1000 + launch);
    settle();
    assert_ok(olMemFree(bystander));
  }
  assert_cuda(cu_more.GraphExecDestroy(instance));
  assert_all_returns(f->device);
}

CUDA_TEST(a_graphs_memory_outlasts_its_destruction_while_a_launch_runs) {
  CUstream stream = new_stream();
  begin_capture(stream);
  spin(stream);
  use_temporary(stream, 3 * MIB, 1);
  CUgraphExec instance = end_capture(stream);
  CUstream unknown = new_stream();
  assert_cuda(cu_more.GraphLaunch(instance, unknown));
  assert_cuda(cu_more.GraphExecDestroy(instance));
  assert_ok(olMemTrim(f->device, DEVICE, 0));
  assert_spinning(unknown);
  settle();
  assert_all_returns(f->device);
}

CUDA_TEST(a_block_outlives_its_capture_and_its_graph) {
  CUstream stream = new_stream();
  begin_capture(stream);
  void *result = alloc_on(borrow(stream), MIB);
  stamp(stream, result, MIB, 7);
  use_temporary(stream, MIB, 8);
  CUgraphExec instance = end_capture(stream);
  assert_cuda(cu_more.GraphLaunch(instance, stream));
  settle();
  assert_cuda(cu_more.GraphExecDestroy(instance));
  assert_ok(olMemTrim(f->device, DEVICE, 0));
  use_temporary(stream, MIB, 9);
  check(stream, result, MIB, 7);
  settle();
  assert_ok(olMemFree(result));
  assert_all_returns(f->device);
}

CUDA_TEST(the_branches_of_a_graph_do_not_share_a_temporary) {
  CUstream streams[] = {new_stream(), new_stream()};
  void *blocks[2];
  begin_capture(streams[0]);
  follow(streams[1], streams[0]);
  for (uint32_t i = 0; i < 2; i++) {
    blocks[i] = alloc_on(borrow(streams[i]), MIB);
    stamp(streams[i], blocks[i], MIB, i);
    check(streams[i], blocks[i], MIB, i);
    assert_ok(olMemFreeAsync(borrow(streams[i]), blocks[i]));
  }
  follow(streams[0], streams[1]);
  CUgraphExec instance = end_capture(streams[0]);
  assert_ptr_not_equal(blocks[0], blocks[1]);
  assert_cuda(cu_more.GraphLaunch(instance, streams[0]));
  settle();
  assert_cuda(cu_more.GraphExecDestroy(instance));
  assert_all_returns(f->device);
}
