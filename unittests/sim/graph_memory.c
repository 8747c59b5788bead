/* Memory that is allocated or freed during a capture belongs to the graph for as long as it lives.
 */
#include "simulator.h"

#include <string.h>

BACKING_TEST(temporaries_share_memory_that_nobody_else_gets_until_the_graph_is_gone) {
  const size_t size = 48 * MIB;
  test_setenv("OLMEM_LIMIT", "64M");
  const struct fixture *f = sim_open();
  void *stream = new_lazy_stream();
  ol_queue_handle_t queue = share_stream(f->device, stream, true);
  void *graph = NULL;
  assert_true(sim->BeginCapture(stream));
  for (int i = 0; i < 100; i++) {
    void *temporary = must_alloc_async(queue, DEVICE, size);
    assert_true(sim->Write(stream, temporary, 1, 1));
    assert_ok(olMemFreeAsync(queue, temporary));
  }
  assert_true(sim->KeepCapture(stream, &graph));

  void *block = NULL;
  ol_result_t error = olMemAllocAsync(queue, DEVICE, size, 0, &block);
  assert_error(error, OL_ERRC_OUT_OF_RESOURCES);
  assert_non_null(strstr(error->Details, "graphs hold"));
  assert_ok(olMemTrim(f->device, DEVICE, 0));
  assert_true(sim->LaunchGraph(graph, stream));
  assert_ok(olSyncQueue(queue));

  sim->DestroyGraph(graph);
  assert_ok(olMemFree(must_alloc(f->device, DEVICE, size)));
}

BACKING_TEST(a_block_that_outlives_the_capture_waits_for_the_graph) {
  const struct fixture *f = sim_open();
  void *stream = new_lazy_stream();
  ol_queue_handle_t queue = share_stream(f->device, stream, true);
  FOR_EACH_SIZE(size) {
    void *graph = NULL;
    assert_true(sim->BeginCapture(stream));
    void *output = must_alloc_async(queue, DEVICE, size);
    assert_true(sim->KeepCapture(stream, &graph));
    assert_ok(olMemFreeAsync(queue, output));
    assert_ok(olSyncDevice(f->device));
    void *other = must_alloc_async(queue, DEVICE, size);
    assert_false(share_memory(other, size, output, size));
    assert_ok(olMemFree(other));
    sim->DestroyGraph(graph);
  }
}

TEST(a_graphs_block_holds_up_no_other_free) {
  const struct fixture *f = sim_open();
  void *stream = new_lazy_stream();
  ol_queue_handle_t queue = share_stream(f->device, stream, false);
  void *graph = NULL;
  void *older = must_alloc(f->device, DEVICE, MIB);
  assert_true(sim->BeginCapture(stream));
  assert_ok(olMemFreeAsync(queue, older));
  assert_true(sim->KeepCapture(stream, &graph));
  for (int i = 0; i < 1000; i++)
    assert_ok(olMemFree(must_alloc(f->device, DEVICE, MIB)));
  assert_in_range(stats_of(f->device, DEVICE).PeakReservedBytes, 0, 64 * MIB);
  sim->DestroyGraph(graph);
  assert_ok(olDestroyQueue(queue));
}
