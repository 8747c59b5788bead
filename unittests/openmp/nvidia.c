/* NVIDIA GPUs, with stand-ins for libomptarget and the driver. The hooks remember a device's
 * match, so the cases never give one number two meanings. */
#include "runtime.h"
#include "support/fixture.h"

void *llvm_omp_target_alloc_host(size_t size, int device);
void *llvm_omp_target_alloc_shared(size_t size, int device);
void llvm_omp_target_free_host(void *block, int device);
void llvm_omp_target_free_shared(void *block, int device);

enum { SECOND_GPU, FIRST_GPU, UNSEEN_GPU, CUT_SHORT, INTEL_GPU, NAMELESS, MIG_INSTANCE, DEVICES };

/* A free of more than this waits. */
enum { SMALL = 8192, LARGE = 10000 };

static void describe_devices(void) {
  runtime.uids[SECOND_GPU] = "CUDA-a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1";
  runtime.uids[FIRST_GPU] = "CUDA-a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a07f";
  runtime.uids[UNSEEN_GPU] = "CUDA-a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a2";
  runtime.uids[CUT_SHORT] = "CUDA-a0a0";
  runtime.uids[INTEL_GPU] = "LEVEL_ZERO-0";
  runtime.uids[MIG_INSTANCE] = "CUDA-b1b1b1b1b1b1b1b1b1b1b1b1b1b1b1b1";
  runtime.devices = DEVICES;
}

static ol_device_handle_t device_of(const void *block) {
  ol_device_handle_t device = NULL;
  assert_ok(olGetMemInfo(block, OL_MEM_INFO_DEVICE, sizeof(void *), (void *)&device));
  return device;
}

static void make_a_free_wait(void) {
  omp_target_free(omp_target_alloc(LARGE, FIRST_GPU), FIRST_GPU);
}

DEVICE_TEST(a_number_reaches_the_device_with_its_uuid) {
  describe_devices();
  void *second = omp_target_alloc(LARGE, SECOND_GPU);
  void *first = omp_target_alloc(LARGE, FIRST_GPU);
  void *initial = omp_target_alloc(100, DEVICES);
  assert_ptr_equal(device_of(second), f->peer);
  assert_ptr_equal(device_of(first), f->device);
  assert_ptr_equal(device_of(initial), f->host);
  omp_target_free(second, SECOND_GPU);
  omp_target_free(first, FIRST_GPU);
  omp_target_free(initial, DEVICES);
}

DEVICE_TEST(a_mig_instance_is_found_by_the_uuid_of_its_gpu) {
  describe_devices();
  void *block = omp_target_alloc(LARGE, MIG_INSTANCE);
  assert_ptr_equal(device_of(block), f->peer);
  omp_target_free(block, MIG_INSTANCE);
}

DEVICE_TEST(a_device_without_a_match_is_passed_on) {
  describe_devices();
  const int numbers[] = {UNSEEN_GPU, CUT_SHORT, INTEL_GPU, NAMELESS, DEVICES + 1, -2, 1000};
  for (size_t i = 0; i < COUNT_OF(numbers); i++) {
    void *block = omp_target_alloc(100, numbers[i]);
    assert_int_equal(runtime.live, 1);
    omp_target_free(block, numbers[i]);
    assert_int_equal(runtime.live, 0);
  }
  assert_null(llvm_omp_target_alloc_host(100, UNSEEN_GPU)); /* the stand-in lacks this one */
}

DEVICE_TEST(each_hook_has_its_kind) {
  describe_devices();
  void *pinned = llvm_omp_target_alloc_host(10, FIRST_GPU);
  void *shared = llvm_omp_target_alloc_shared(20, FIRST_GPU);
  assert_int_equal(stats_of(f->device, OL_ALLOC_TYPE_HOST).LiveBytes, 10);
  assert_int_equal(stats_of(f->device, OL_ALLOC_TYPE_MANAGED).LiveBytes, 20);
  llvm_omp_target_free_host(pinned, FIRST_GPU);
  llvm_omp_target_free_shared(shared, FIRST_GPU);
  make_a_free_wait();
}

DEVICE_TEST(a_free_waits_for_the_device_of_the_block) {
  describe_devices();
  void *block = omp_target_alloc(LARGE, FIRST_GPU);
  struct gate *gate = hold_queue(new_queue(f->device));
  open_gate_after(gate, 50);
  omp_target_free(block, UNSEEN_GPU);
  assert_true(gate_is_open(gate));
  assert_int_equal(runtime.live, 0);
}

DEVICE_TEST(a_small_free_returns_at_once_and_keeps_its_block_until_a_wait) {
  describe_devices();
  void *block = omp_target_alloc(SMALL, FIRST_GPU);
  struct gate *gate = hold_queue(new_queue(f->device));
  omp_target_free(block, FIRST_GPU);
  assert_false(gate_is_open(gate));
  assert_int_equal(stats_of(f->device, OL_ALLOC_TYPE_DEVICE).LiveBytes, SMALL);
  open_gate(gate);
  make_a_free_wait();
  assert_int_equal(stats_of(f->device, OL_ALLOC_TYPE_DEVICE).LiveBytes, 0);
}

DEVICE_TEST(kept_blocks_are_bounded_and_give_way_to_an_allocation) {
  describe_devices();
  for (int i = 0; i < 5000; i++)
    omp_target_free(omp_target_alloc(SMALL, FIRST_GPU), FIRST_GPU);
  assert_in_range(stats_of(f->device, OL_ALLOC_TYPE_DEVICE).LiveBlocks, 1, 4096);
  make_a_free_wait();

  assert_ok(olMemSetLimit(f->device, OL_ALLOC_TYPE_DEVICE, 4 * MIB));
  for (int i = 0; i < 2000; i++) {
    void *block = omp_target_alloc(SMALL, FIRST_GPU);
    assert_non_null(block);
    omp_target_free(block, FIRST_GPU);
  }
  assert_ok(olMemSetLimit(f->device, OL_ALLOC_TYPE_DEVICE, 0));
  make_a_free_wait();
}

DEVICE_TEST(a_bad_free_loses_nothing) {
  describe_devices();
  char *kept = omp_target_alloc(1000, FIRST_GPU);
  void *gone = omp_target_alloc(100, FIRST_GPU);
  omp_target_free(gone, FIRST_GPU);
  omp_target_free(gone, FIRST_GPU);
  omp_target_free(kept + 8, FIRST_GPU);
  omp_target_free(NULL, UNSEEN_GPU);
  make_a_free_wait();
  assert_int_equal(stats_of(f->device, OL_ALLOC_TYPE_DEVICE).LiveBytes, 1000);
  assert_int_equal(runtime.live, 0);
  omp_target_free(kept, FIRST_GPU);
  make_a_free_wait();
}
