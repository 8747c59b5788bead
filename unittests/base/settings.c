#include "base/settings.h"

#include "support/library.h"

#include <inttypes.h>
#include <stdio.h>

TEST(sizes_take_units_in_any_case_with_spaces_around) {
  static const struct {
    const char *text;
    uint64_t bytes;
  } sizes[] = {
      {"0", 0},
      {"007", 7},
      {"512B", 512},
      {"4k", 4 * KIB},
      {"4KB", 4 * KIB},
      {"4kIb", 4 * KIB},
      {" 3 M\r\n", 3 * MIB},
      {"\t80GiB ", 80 * GIB},
      {"1.5g", 1536 * MIB},
      {"2T", 2048 * GIB},
      {"18446744073709551615", UINT64_MAX},
  };
  for (size_t i = 0; i < COUNT_OF(sizes); i++) {
    uint64_t bytes = 1;
    assert_that(olm_parse_size(sizes[i].text, &bytes), "\"%s\" was refused", sizes[i].text);
    assert_int_equal(bytes, sizes[i].bytes);
  }
}

TEST(anything_else_is_refused_and_changes_nothing) {
  static const char *const texts[] = {"",
                                      "G",
                                      "-1",
                                      "+1",
                                      "1e9",
                                      "0x10",
                                      "0.5",
                                      "1.",
                                      ".5G",
                                      "1,5G",
                                      "1GG",
                                      "1Gi",
                                      "1iB",
                                      "1 2",
                                      "1G x",
                                      "%",
                                      "5%%",
                                      "5G%",
                                      "nan%",
                                      "18446744073709551616",
                                      "17179869184G"};
  for (size_t i = 0; i < COUNT_OF(texts); i++) {
    olm_amount_t amount = {.bytes = 77};
    assert_that(!olm_parse_amount(texts[i], &amount), "\"%s\" was accepted", texts[i]);
    assert_true(!amount.set && amount.bytes == 77);
  }
}

TEST(the_environment_reaches_the_settings) {
  test_setenv("OLMEM_LIMIT", " 12.5 %");
  test_setenv("OLMEM_SLACK", "64M");
  test_setenv("OLMEM_VIRTUAL_MEMORY", "Off");
  test_setenv("OLMEM_FREE_WAITS", " 1 ");
  test_setenv("LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD", "0");
  assert_ok(olm_settings_read());
  assert_true(olm_settings.limit.set && olm_settings.limit.share == 0.125);
  assert_true(olm_settings.slack.set && olm_settings.slack.bytes == 64 * MIB);
  assert_true(!olm_settings.virtual_memory && olm_settings.free_waits);
  assert_int_equal(olm_settings.pool_threshold, 0);
}

TEST(olmems_own_threshold_takes_the_place_of_libomptargets) {
  test_setenv("LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD", "unreadable");
  test_setenv("OLMEM_POOL_THRESHOLD", "1M");
  assert_ok(olm_settings_read());
  assert_int_equal(olm_settings.pool_threshold, MIB);
  test_setenv("OLMEM_POOL_THRESHOLD", " None");
  assert_ok(olm_settings_read());
  assert_int_equal(olm_settings.pool_threshold, UINT64_MAX);
}

TEST(a_list_of_cpus_has_numbers_and_ranges) {
  cpu_set_t cpus;
  assert_true(olm_parse_cpus(" 1, 4 - 6,1023 ", &cpus));
  static const char *const bad[] = {"1024", "3-2", "1,", ",1", "1-", "1 2", "all", "-1"};
  for (size_t i = 0; i < COUNT_OF(bad); i++)
    assert_false(olm_parse_cpus(bad[i], &cpus));
  assert_true(CPU_COUNT(&cpus) == 5 && CPU_ISSET(1, &cpus) && CPU_ISSET(6, &cpus));
}

TEST(a_bad_value_fails_init_by_name_and_a_blank_one_is_unset) {
  static const char *const settings[][2] = {
      {"OLMEM_LIMIT", "101%"},     {"OLMEM_LIMIT", "%s%n"},
      {"OLMEM_SLACK", "lots"},     {"OLMEM_VIRTUAL_MEMORY", "2"},
      {"OLMEM_FREE_WAITS", "onn"}, {"LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD", "-1"},
      {"OLMEM_COPY_CPUS", "0-"},   {"OLMEM_POOL_THRESHOLD", "no"},
  };
  for (size_t i = 0; i < COUNT_OF(settings); i++) {
    test_setenv(settings[i][0], settings[i][1]);
    const char *details = assert_error(olInit(NULL), OL_ERRC_INVALID_VALUE);
    assert_contains(details, settings[i][0]);
    assert_contains(details, settings[i][1]);
    test_setenv(settings[i][0], " ");
  }
  start_library();
  assert_true(!olm_settings.limit.set && olm_settings.virtual_memory && !olm_settings.free_waits);
  assert_int_equal(olm_settings.pool_threshold, UINT64_MAX);
}

TEST(a_limit_that_is_too_small_to_mean_bytes_needs_a_unit) {
  test_setenv("OLMEM_LIMIT", "80");
  assert_contains(assert_error(olm_settings_read(), OL_ERRC_INVALID_VALUE), "80G or 80%");
  static const char *const clear[] = {"0", "80B", "80%", "4096"};
  for (size_t i = 0; i < COUNT_OF(clear); i++) {
    test_setenv("OLMEM_LIMIT", clear[i]);
    assert_ok(olm_settings_read());
  }
}

TEST(the_recording_is_a_switch_or_a_file_without_spaces_around) {
  static const char *const values[][2] = {
      {"0", "none"},  {" Off\r", "none"},     {"1", "olmem.trace"},
      {"./0", "./0"}, {" a job \r", "a job"},
  };
  for (size_t i = 0; i < COUNT_OF(values); i++) {
    test_setenv("OLMEM_RECORD", values[i][0]);
    assert_ok(olm_settings_read());
    assert_string_equal(olm_settings.record ? olm_settings.record : "none", values[i][1]);
  }
}

TEST(a_backends_switch_takes_words_too) {
  uint64_t value = 1;
  test_setenv("OLMEM_SOME_SWITCH", "off");
  assert_int_equal(olm_settings_read_count("OLMEM_SOME_SWITCH", 1, &value), OL_ERRC_SUCCESS);
  assert_int_equal(value, 0);
  assert_int_equal(olm_settings_read_count("OLMEM_SOME_SWITCH", 9, &value), OL_ERRC_INVALID_VALUE);
}

TEST(a_random_size_is_read_exactly_or_overflows) {
  static const char *const units[] = {"", "k", "MB", "GiB", "t"};
  struct random random = random_start(0);
  for (int round = 0; round < 100000; round++) {
    uint64_t number = random_next(&random) >> random_below(&random, 64);
    uint64_t unit = random_below(&random, COUNT_OF(units));
    char text[64];
    (void)snprintf(text, sizeof text, " %" PRIu64 " %s ", number, units[unit]);
    uint64_t bytes = 0;
    bool fits = number <= UINT64_MAX >> (10 * unit);
    assert_that(olm_parse_size(text, &bytes) == fits, "\"%s\"", text);
    assert_int_equal(bytes, fits ? number << (10 * unit) : 0);
  }
}

TEST(the_parsers_agree_on_random_text) {
  static const char alphabet[] = "0123456789019..%% \tkKmgGtiIbBon-e\xff";
  struct random random = random_start(0);
  unsigned accepted = 0;
  for (int round = 0; round < 300000; round++) {
    char text[32] = "";
    for (uint64_t i = random_below(&random, round % 2 ? 6 : sizeof text); i > 0; i--)
      text[i - 1] = alphabet[random_below(&random, sizeof alphabet - 1)];
    uint64_t count = 0;
    uint64_t bytes = 0;
    olm_amount_t amount = {0};
    bool on = false;
    bool is_size = olm_parse_size(text, &bytes);
    bool is_amount = olm_parse_amount(text, &amount);
    assert_that(!olm_parse_count(text, &count) || (is_size && bytes == count), "\"%s\"", text);
    assert_that(is_amount == amount.set && amount.bytes == bytes && amount.share >= 0, "\"%s\"",
                text);
    assert_that(!is_amount || is_size == !strchr(text, '%'), "\"%s\"", text);
    assert_that(!olm_parse_switch(text, &on) || !is_size || bytes == on, "\"%s\"", text);
    accepted += is_amount;
  }
  assert_true(accepted > 1000);
}
