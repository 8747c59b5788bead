/* Kernels of two processes on one block. */
#include "image_file.h"
#include "rig.h"
#include "support/partner.h"

static void stamp_in_partner(struct partner *partner, char *block, size_t size, uint32_t seed) {
  struct order order = {.verb = STAMP, .value = seed, .address = block, .size = size};
  snprintf(order.path, sizeof order.path, "%s", test_build_path("tests/cuda-images/kernels.ptx"));
  expect_answer(partner_ask(partner, order), OL_ERRC_SUCCESS, __FILE__, __LINE__);
}

CUDA_TEST(a_gibibyte_goes_both_ways_and_a_kernel_checks_it) {
  size_t size = standin ? 40 * MIB : GIB;
  struct partner *partner = partner_start(f->device);
  struct answer exported = partner_export(partner, DEVICE, size, 0);
  stamp_in_partner(partner, exported.address, size, 11);
  char *imported = must_import(f->device, exported.handle);
  partner_do(partner, FREE, .address = exported.address);
  check(NULL, imported, size, 11);
  settle();
  assert_ok(olMemFree(imported));

  char *own = must_alloc(f->device, DEVICE, size);
  stamp_in_partner(partner, partner_import(partner, must_export(own)), size, 22);
  check(NULL, own, size, 22);
  settle();
  assert_ok(olMemFree(own));
}

CUDA_TEST(an_import_is_closed_under_a_running_kernel) {
  struct partner *partner = partner_start(f->device);
  struct answer exported = partner_export(partner, DEVICE, 5 * MIB, 0);
  stamp_in_partner(partner, exported.address, 5 * MIB, 11);
  CUstream stream = new_stream();
  ol_queue_handle_t queue = wrap(stream);
  char *imported = must_import(f->device, exported.handle);
  partner_do(partner, FREE, .address = exported.address);
  spin(stream);
  check(stream, imported, 5 * MIB, 11);
  assert_ok(olMemFreeAsync(queue, imported));
  assert_int_equal(partner_do(partner, COUNT).count, 5 * MIB);
  assert_spinning(stream);
  settle();
  assert_ok(olSyncQueue(queue));
  while (partner_do(partner, COUNT).count > 0)
    sleep_ms(1);
}

CUDA_TEST(an_import_that_is_closed_in_a_capture_lasts_as_long_as_the_graph) {
  struct partner *partner = partner_start(f->device);
  struct answer exported = partner_export(partner, DEVICE, MIB, 0);
  stamp_in_partner(partner, exported.address, MIB, 11);
  struct answer unused = partner_export(partner, DEVICE, 3 * MIB, 0);
  void *own = must_alloc(f->device, DEVICE, MIB);
  CUstream stream = new_stream();
  ol_queue_handle_t queue = wrap(stream);

  assert_cuda(cu_more.StreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  partner_import(partner, must_export(own));
  assert_ok(olMemFree(must_import(f->device, unused.handle)));
  char *imported = must_import(f->device, exported.handle);
  check(stream, imported, MIB, 11);
  assert_ok(olMemFreeAsync(queue, imported));
  partner_do(partner, FREE, .address = exported.address);
  sleep_ms(20);
  CUgraph graph = NULL;
  CUgraphExec executable = NULL;
  assert_cuda(cu_more.StreamEndCapture(stream, &graph));
  assert_cuda(cu_more.GraphInstantiateWithFlags(&executable, graph, 0));
  for (int replay = 0; replay < 3; replay++) {
    assert_cuda(cu_more.GraphLaunch(executable, stream));
    assert_ok(olSyncQueue(queue));
    assert_int_equal(partner_do(partner, COUNT).count, MIB);
  }
  settle();
  assert_cuda(cu_more.GraphExecDestroy(executable));
  assert_cuda(cu_more.GraphDestroy(graph));
  while (partner_do(partner, COUNT).count > 0)
    sleep_ms(1);
  assert_ok(olMemFree(own));
  partner_do(partner, FREE, .address = unused.address);
}
