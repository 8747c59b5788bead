/* What one GPU reaches of another's memory, as far as the stand-in's two let it. */
#include "rig.h"

/* Whether a kernel on the peer could touch the block. */
static bool peer_reaches(void *block) {
  CUcontext context = NULL;
  assert_cuda(cu.DevicePrimaryCtxRetain(&context, 1));
  assert_cuda(cu.CtxPushCurrent(context));
  bool reaches = standin->can_touch(cuda_address(block));
  assert_cuda(cu.CtxPopCurrent(&context));
  assert_cuda(cu.DevicePrimaryCtxRelease(1));
  return reaches;
}

static bool peer_is_awake(void) {
  unsigned flags = 0;
  int active = 0;
  assert_cuda(cu_more.DevicePrimaryCtxGetState(1, &flags, &active));
  return active;
}

static void stop_refusing(void *unused) {
  (void)unused;
  standin->refuse_peers(false);
}

static void refuse_peers(void) {
  standin->refuse_peers(true);
  test_defer(stop_refusing, NULL);
}

static const struct fixture *open_with(const char *virtual_memory) {
  test_setenv("OLMEM_VIRTUAL_MEMORY", virtual_memory);
  open_driver();
  return fixture_open();
}

static void assert_refusal_is_harmless(const struct fixture *f) {
  new_queue(f->peer);
  refuse_peers();
  void *block = must_alloc(f->device, DEVICE, 5 * MIB);
  fill_bytes(NULL, block, 7, 5 * MIB);
  assert_filled(f->device, block, 7, 5 * MIB);
  assert_false(peer_reaches(block));
  assert_ok(olMemFree(block));
}

TEST(a_peer_that_refuses_a_chunk_costs_only_that_peer) {
  const struct fixture *f = open_with("1");
  assert_refusal_is_harmless(f);
  standin->refuse_peers(false);
  assert_ok(olMemTrim(f->device, DEVICE, 0));
  void *block = must_alloc(f->device, DEVICE, 5 * MIB);
  assert_true(peer_reaches(block));
  assert_ok(olMemFree(block));
}

TEST(a_peer_that_refuses_a_plain_allocation_costs_only_that_peer) {
  assert_refusal_is_harmless(open_with("0"));
}

TEST(a_peer_that_is_awake_reaches_plain_allocations) {
  const struct fixture *f = open_with("0");
  new_queue(f->peer);
  void *block = must_alloc(f->device, DEVICE, MIB);
  assert_true(peer_reaches(block));
  assert_ok(olMemFree(block));
}

TEST(a_peer_that_wakes_later_reaches_plain_allocations) {
  const struct fixture *f = open_with("0");
  void *block = must_alloc(f->device, DEVICE, MIB);
  assert_false(peer_is_awake());
  new_queue(f->peer);
  assert_true(peer_reaches(block));
  assert_ok(olMemFree(block));
}
