/* The engine's graphs. */
#include "machine.h"

#include <stdatomic.h>

static olm_sim_stream *capturing_stream(olm_sim_machine *machine, olm_sim_graph *graph) {
  olm_sim_stream *stream = NULL;
  assert_sim(olm_sim_stream_create(machine, 0, &stream));
  olm_sim_stream_capture(stream, graph);
  return stream;
}

static void enqueue_write(olm_sim_stream *stream, void *address, uint8_t value) {
  olm_sim_fill fill = byte_fill(address, value, 1);
  assert_sim(olm_sim_stream_fill(stream, &fill));
}

TEST(branches_run_against_capture_order_unless_they_depend) {
  olm_sim_machine *machine = new_machine();
  char *bytes = new_memory(machine, OLM_SIM_DEVICE, 2);
  olm_sim_graph *graph = NULL;
  assert_sim(olm_sim_graph_create(&graph));
  olm_sim_stream *first = capturing_stream(machine, graph);
  olm_sim_stream *second = capturing_stream(machine, graph);
  enqueue_write(first, bytes, 1);
  enqueue_write(second, bytes, 2);
  enqueue_write(first, bytes + 1, 1);
  enqueue_write(second, bytes, 3);
  assert_sim(olm_sim_stream_follow_node(second, olm_sim_stream_last_node(first)));
  enqueue_write(second, bytes + 1, 2);
  olm_sim_stream_capture(first, NULL);
  olm_sim_stream_capture(second, NULL);
  assert_int_equal(peek(machine, bytes), 0);

  assert_sim(olm_sim_stream_launch(first, graph));
  olm_sim_graph_release(graph);
  assert_sim(olm_sim_stream_sync(first));
  assert_int_equal(peek(machine, bytes), 1);
  assert_int_equal(peek(machine, bytes + 1), 2);
}

static void count_call(void *calls) {
  ++*(atomic_int *)calls;
}

TEST(a_graph_is_gone_when_its_last_launch_is_dropped) {
  olm_sim_machine *machine = new_machine();
  atomic_int *calls = test_buffer(sizeof *calls);
  olm_sim_graph *graph = NULL;
  assert_sim(olm_sim_graph_create(&graph));
  assert_sim(olm_sim_graph_watch(graph, count_call, calls));
  olm_sim_stream *stream = capturing_stream(machine, NULL);
  olm_sim_stream_set_pace(stream, OLM_SIM_STOPPED);
  assert_sim(olm_sim_stream_launch(stream, graph));
  olm_sim_graph_release(graph);
  assert_int_equal(*calls, 0);
  olm_sim_device_lose(machine, 0);
  assert_int_equal(olm_sim_stream_sync(stream), OLM_SIM_LOST);
  assert_int_equal(*calls, 1);
}
