/* AMD GPUs, on the vendor's runtime over a simulated kernel driver. */
#include "runtime.h"
#include "support/fixture.h"

DEVICE_TEST(only_a_card_with_a_serial_number_is_matched) {
  runtime = (struct runtime){.uids = {"AMDGPU-0", "AMDGPU-GPU-000000000000abc1"}, .devices = 2};
  void *passed_on = omp_target_alloc(100, 0);
  void *served = omp_target_alloc(20000, 1);
  assert_int_equal(runtime.live, 1);
  assert_int_equal(stats_of(f->device, OL_ALLOC_TYPE_DEVICE).LiveBytes, 20000);
  omp_target_free(passed_on, 0);
  omp_target_free(served, 1);
}
