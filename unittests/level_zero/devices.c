/* Properties, and drivers of every age. */
#include "setup.h"

#include <stdlib.h>

static const char *text_of(ol_device_handle_t device, ol_device_info_t property) {
  char *text = test_buffer(128);
  assert_ok(olGetDeviceInfo(device, property, 128, text));
  return text;
}

static uint64_t number_of(ol_device_handle_t device, ol_device_info_t property) {
  uint64_t number = 0;
  assert_ok(olGetDeviceInfo(device, property, sizeof number, &number));
  return number;
}

TEST(reports_the_drivers_properties) {
  driver_setup()->fixed_limits = true;
  ol_device_handle_t device = fixture_open()->peer;
  assert_string_equal(text_of(device, OL_DEVICE_INFO_NAME), "Software GPU 1");
  assert_string_equal(text_of(device, OL_DEVICE_INFO_VENDOR), "Intel");
  assert_string_equal(text_of(device, OL_DEVICE_INFO_UID), "ab000000000000000000000000000001");
  assert_string_equal(text_of(device, OL_DEVICE_INFO_DRIVER_VERSION), "1.3.12345");
  static const struct {
    ol_device_info_t property;
    uint64_t value;
  } expected[] = {
      {OL_DEVICE_INFO_TYPE, OL_DEVICE_TYPE_GPU},
      {OL_DEVICE_INFO_VENDOR_ID, 0x8086},
      {OL_DEVICE_INFO_NUM_COMPUTE_UNITS, 96},
      {OL_DEVICE_INFO_MAX_CLOCK_FREQUENCY, 1650},
      {OL_DEVICE_INFO_MEMORY_CLOCK_RATE, 2133},
      {OL_DEVICE_INFO_MAX_MEM_ALLOC_SIZE, 4095 * MIB},
      {OL_DEVICE_INFO_GLOBAL_MEM_SIZE, SOFT_ZE_CAPACITY},
      {OL_DEVICE_INFO_WORK_GROUP_LOCAL_MEM_SIZE, 64 * KIB},
      {OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE, SOFT_ZE_MAX_GROUP_SIZE},
      {OL_DEVICE_INFO_MAX_WORK_SIZE, UINT32_MAX},
      {OL_DEVICE_INFO_DOUBLE_FP_SUPPORT, false},
      {OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_DOUBLE, 0},
      {OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_HALF, 1},
      {OL_DEVICE_INFO_HALF_FP_CONFIG,
       OL_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_NEAREST | OL_DEVICE_FP_CAPABILITY_FLAG_INF_NAN},
  };
  for (size_t i = 0; i < COUNT_OF(expected); i++)
    assert_that(number_of(device, expected[i].property) == expected[i].value,
                "property %d is wrong", expected[i].property);
  ol_dimensions_t sizes;
  assert_ok(
      olGetDeviceInfo(device, OL_DEVICE_INFO_MAX_WORK_SIZE_PER_DIMENSION, sizeof sizes, &sizes));
  assert_true(sizes.x == UINT32_MAX && sizes.y == 256000 && sizes.z == 64000);
}

TEST(keeps_order_on_every_api_version) {
  static const uint64_t minors[] = {0, 3, 6, 7, 9, 10, 14};
  bool has_list_sync = loader_has("zeCommandListHostSynchronize");
  /* The validation layers that know no list sync know no in-order flag either. */
  bool flag_gets_through = has_list_sync || !getenv("ZE_ENABLE_PARAMETER_VALIDATION");
  for (size_t i = 0; i < COUNT_OF(minors); i++) {
    driver_setup()->api_minor = minors[i];
    const struct fixture *f = fixture_open();
    ol_queue_handle_t queue = new_queue(f->device);
    void *block = must_alloc(f->device, OL_ALLOC_TYPE_DEVICE, MIB);
    for (uint8_t value = 1; value <= 20; value++)
      fill_bytes(queue, block, value, MIB);
    assert_ok(olSyncQueue(queue));
    assert_filled(f->device, block, 20, MIB);
    assert_int_equal(soft_ze_census().in_order_lists > 0, minors[i] >= 7 && flag_gets_through);
    assert_int_equal(soft_ze_census().offloading_lists > 0, minors[i] >= 14 && flag_gets_through);
    assert_int_equal(soft_ze_census().list_syncs > 0, minors[i] >= 6 && has_list_sync);
    assert_ok(olMemFree(block));
    fixture_close();
  }
}

TEST(leaves_devices_asleep_until_they_are_used) {
  driver_setup();
  fixture_open();
  assert_int_equal(soft_ze_census().objects, 1);
  assert_int_equal(soft_ze_census().allocations, 0);
}
