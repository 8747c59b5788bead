/* Platforms, devices and their properties. */
#include "support/devices.h"

#include <string.h>

enum { TEXT_SIZE = 512, UNTOUCHED = 0x5a };

static bool stop_at_once(ol_device_handle_t device, void *calls) {
  (void)device;
  ++*(int *)calls;
  return false;
}

DEVICE_TEST(iteration_ends_when_the_callback_says_so) {
  int calls = 0;
  assert_ok(olIterateDevices(stop_at_once, &calls));
  assert_int_equal(calls, 1);
}

DEVICE_TEST(the_list_is_stable_and_ends_with_the_host) {
  struct device_list first = list_devices();
  struct device_list second = list_devices();
  assert_memory_equal(&first, &second, sizeof first);
  assert_int_equal(backend_of(first.all[first.count - 1]), OL_PLATFORM_BACKEND_HOST);
}

static bool is_text(ol_device_info_t property) {
  return property >= OL_DEVICE_INFO_NAME && property <= OL_DEVICE_INFO_DRIVER_VERSION;
}

static size_t fixed_size(ol_device_info_t property) {
  switch (property) {
  case OL_DEVICE_INFO_PLATFORM:
    return sizeof(void *);
  case OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE_PER_DIMENSION:
  case OL_DEVICE_INFO_MAX_WORK_SIZE_PER_DIMENSION:
    return sizeof(ol_dimensions_t);
  case OL_DEVICE_INFO_MAX_MEM_ALLOC_SIZE:
  case OL_DEVICE_INFO_GLOBAL_MEM_SIZE:
  case OL_DEVICE_INFO_WORK_GROUP_LOCAL_MEM_SIZE:
    return sizeof(uint64_t);
  default:
    return property >= OL_DEVICE_INFO_SINGLE_FP_SUPPORT ? sizeof(bool) : sizeof(uint32_t);
  }
}

static void check_property(ol_device_handle_t device, ol_device_info_t property) {
  size_t size = 0;
  assert_ok(olGetDeviceInfoSize(device, property, &size));
  assert_in_range(size, 1, TEXT_SIZE - 1);
  char value[TEXT_SIZE];
  memset(value, UNTOUCHED, sizeof value);
  assert_error(olGetDeviceInfo(device, property, size - 1, value), OL_ERRC_INVALID_SIZE);
  assert_int_equal(value[0], UNTOUCHED);
  assert_ok(olGetDeviceInfo(device, property, size, value));
  assert_int_equal(value[size], UNTOUCHED);
  assert_ok(olGetDeviceInfo(device, property, sizeof value, value));
  if (is_text(property))
    assert_that(size > 1 && strlen(value) == size - 1, "property %d is no text", property);
  else
    assert_that(size == fixed_size(property), "property %d has %zu bytes", property, size);
}

DEVICE_TEST(every_device_has_every_property) {
  struct device_list list = list_devices();
  for (size_t i = 0; i < list.count; i++) {
    for (ol_device_info_t property = 0; property < OL_DEVICE_INFO_LAST; property++)
      check_property(list.all[i], property);
  }
}

static uint64_t number(ol_device_handle_t device, ol_device_info_t property) {
  union {
    bool flag;
    uint32_t narrow;
    uint64_t wide;
  } value;
  assert_ok(olGetDeviceInfo(device, property, sizeof value, &value));
  size_t size = fixed_size(property);
  return size == sizeof value.flag ? value.flag : size == 4 ? value.narrow : value.wide;
}

static void check_counts(ol_device_handle_t device) {
  static const ol_device_info_t counts[] = {OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE,
                                            OL_DEVICE_INFO_MAX_WORK_SIZE,
                                            OL_DEVICE_INFO_NUM_COMPUTE_UNITS,
                                            OL_DEVICE_INFO_MAX_CLOCK_FREQUENCY,
                                            OL_DEVICE_INFO_ADDRESS_BITS,
                                            OL_DEVICE_INFO_MAX_MEM_ALLOC_SIZE,
                                            OL_DEVICE_INFO_GLOBAL_MEM_SIZE,
                                            OL_DEVICE_INFO_WORK_GROUP_LOCAL_MEM_SIZE,
                                            OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_CHAR,
                                            OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_SHORT,
                                            OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_INT,
                                            OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_LONG,
                                            OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_FLOAT,
                                            OL_DEVICE_INFO_VENDOR_ID};
  for (size_t i = 0; i < COUNT_OF(counts); i++)
    assert_that(number(device, counts[i]) > 0, "property %d is 0", counts[i]);
  /* Intel's driver gives 0 for integrated GPUs and the Arc A series. */
  if (backend_of(device) != OL_PLATFORM_BACKEND_LEVEL_ZERO)
    assert_true(number(device, OL_DEVICE_INFO_MEMORY_CLOCK_RATE) > 0);

  static const ol_device_info_t extents[] = {OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE_PER_DIMENSION,
                                             OL_DEVICE_INFO_MAX_WORK_SIZE_PER_DIMENSION};
  for (size_t i = 0; i < COUNT_OF(extents); i++) {
    ol_dimensions_t extent;
    assert_ok(olGetDeviceInfo(device, extents[i], sizeof extent, &extent));
    assert_that(extent.x && extent.y && extent.z, "property %d has a 0", extents[i]);
  }
}

DEVICE_TEST(counts_are_above_zero) {
  check_counts(f->device);
  check_counts(f->host);
}

DEVICE_TEST(properties_agree_with_one_another) {
  assert_true(number(f->device, OL_DEVICE_INFO_MAX_MEM_ALLOC_SIZE) <=
              number(f->device, OL_DEVICE_INFO_GLOBAL_MEM_SIZE));
  assert_int_equal(number(f->device, OL_DEVICE_INFO_TYPE) == OL_DEVICE_TYPE_GPU,
                   f->device != f->host);
  for (unsigned type = 0; type < 3; type++)
    assert_int_equal(number(f->device, OL_DEVICE_INFO_SINGLE_FP_SUPPORT + type),
                     number(f->device, OL_DEVICE_INFO_SINGLE_FP_CONFIG + type) != 0);
}

DEVICE_TEST(no_two_devices_share_a_uid) {
  struct device_list list = list_devices();
  char(*uids)[TEXT_SIZE] = test_buffer(list.count * TEXT_SIZE);
  for (size_t i = 0; i < list.count; i++) {
    assert_ok(olGetDeviceInfo(list.all[i], OL_DEVICE_INFO_UID, TEXT_SIZE, uids[i]));
    for (size_t j = 0; j < i; j++)
      assert_string_not_equal(uids[i], uids[j]);
  }
}

static const char *platform_text(ol_platform_handle_t platform, ol_platform_info_t property) {
  size_t size = 0;
  assert_ok(olGetPlatformInfoSize(platform, property, &size));
  assert_true(size > 1);
  char *text = test_buffer(size);
  assert_error(olGetPlatformInfo(platform, property, size - 1, text), OL_ERRC_INVALID_SIZE);
  assert_ok(olGetPlatformInfo(platform, property, size, text));
  assert_int_equal(strlen(text), size - 1);
  return text;
}

DEVICE_TEST(platforms_carry_upstreams_names) {
  static const char *const names[OL_PLATFORM_BACKEND_LAST] = {
      [OL_PLATFORM_BACKEND_CUDA] = "CUDA",
      [OL_PLATFORM_BACKEND_AMDGPU] = "AMDGPU",
      [OL_PLATFORM_BACKEND_LEVEL_ZERO] = "LEVEL_ZERO"};
  ol_platform_handle_t platform = platform_of(f->device);
  const char *name = platform_text(platform, OL_PLATFORM_INFO_NAME);
  const char *expected = names[backend_of(f->device)];
  if (expected)
    assert_string_equal(name, expected);
  platform_text(platform, OL_PLATFORM_INFO_VENDOR_NAME);
  assert_string_equal(platform_text(platform, OL_PLATFORM_INFO_VERSION), "v0.0.1");
  if (f->peer)
    assert_ptr_equal(platform_of(f->peer), platform);
}

DEVICE_TEST(unknown_properties_are_refused) {
  ol_platform_handle_t platform = platform_of(f->device);
  char value[TEXT_SIZE];
  size_t size = 0;
  assert_error(olGetDeviceInfo(f->device, OL_DEVICE_INFO_LAST, sizeof value, value),
               OL_ERRC_INVALID_ENUMERATION);
  assert_error(olGetDeviceInfoSize(f->device, OL_DEVICE_INFO_FORCE_UINT32, &size),
               OL_ERRC_INVALID_ENUMERATION);
  assert_error(olGetPlatformInfo(platform, OL_PLATFORM_INFO_LAST, sizeof value, value),
               OL_ERRC_INVALID_ENUMERATION);
  assert_error(olGetPlatformInfoSize(platform, OL_PLATFORM_INFO_FORCE_UINT32, &size),
               OL_ERRC_INVALID_ENUMERATION);
}

static unsigned ignore_rpc(void *port, unsigned lanes) {
  (void)port;
  return lanes;
}

DEVICE_TEST(an_rpc_callback_is_accepted) {
  assert_ok(olPlatformRegisterRPCCallback(platform_of(f->device), ignore_rpc));
}

static bool count_reported(const ol_plugin_report_t *report, void *total) {
  assert_true(report->Name[0] && report->Path[0]);
  assert_int_equal(report->NumDevices == 0, report->Reason != NULL);
  assert_int_equal(report->NumDevices == 0, report->Platform == NULL);
  *(size_t *)total += report->NumDevices;
  return true;
}

DEVICE_TEST(each_plugin_gives_devices_or_a_reason) {
  size_t total = 0;
  assert_ok(olIteratePlugins(count_reported, &total));
  assert_int_equal(total, list_devices().count);
}
