#include "support/child.h"
#include "support/fixture.h"

#include "base/error.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define THREADS 4
#define MESSAGES 100

TEST(equal_errors_are_one_object) {
  ol_result_t error = olm_error(OL_ERRC_NOT_FOUND, "number %d", 1);
  assert_string_equal(assert_error(error, OL_ERRC_NOT_FOUND), "number 1");
  assert_ptr_equal(olm_error(OL_ERRC_NOT_FOUND, "number 1"), error);
  assert_ptr_not_equal(olm_error(OL_ERRC_NOT_FOUND, "number 2"), error);
  assert_error(olm_error(OL_ERRC_HOST_IO, "number 1"), OL_ERRC_HOST_IO);
  assert_int_equal(strlen(olm_error(OL_ERRC_UNKNOWN, "%9999d", 0)->Details),
                   OLM_ERROR_TEXT_SIZE - 1);
}

static void make_errors(unsigned thread, void *shared) {
  ol_result_t(*errors)[MESSAGES] = shared;
  for (int i = 0; i < MESSAGES; i++) {
    ol_plugin_status_t status = olm_plugin_fail(OL_ERRC_UNKNOWN, "race %d", i);
    errors[thread][i] = olm_plugin_error(status);
  }
}

TEST(racing_threads_keep_their_reasons_and_share_the_objects) {
  ol_result_t errors[THREADS][MESSAGES];
  run_threads(THREADS, make_errors, (void *)errors);
  for (int i = 0; i < MESSAGES; i++)
    for (int thread = 0; thread < THREADS; thread++)
      assert_ptr_equal(errors[thread][i], olm_error(OL_ERRC_UNKNOWN, "race %d", i));
}

TEST(a_plugins_reason_is_not_given_for_another_failure) {
  olm_plugin_fail(OL_ERRC_HOST_IO, "stale");
  assert_null(strstr(olm_plugin_error(OL_ERRC_UNKNOWN)->Details, "stale"));
  assert_string_equal(olm_plugin_error(OL_ERRC_HOST_IO)->Details, "stale");
  assert_null(strstr(olm_plugin_error(OL_ERRC_HOST_IO)->Details, "stale"));
  ol_result_t lost = olm_plugin_error(olm_plugin_fail(OL_PLUGIN_DEVICE_LOST, "it fell off"));
  assert_string_equal(assert_error(lost, OL_ERRC_BACKEND_FAILURE),
                      "the device is lost: it fell off");
}

static bool the_cap_holds(void) {
  ol_result_t first = olm_error(OL_ERRC_INVALID_SIZE, "flood 0");
  int detailed = 0;
  for (int i = 0; i < 3 * OLM_MAX_ERRORS; i++) {
    ol_errc_t code = i == 0 ? OL_ERRC_INVALID_SIZE : (ol_errc_t)(1 + i % (OL_ERRC_LAST - 1));
    char format[32];
    (void)snprintf(format, sizeof format, "flood %d", i);
    ol_result_t error = olm_plugin_error(olm_plugin_fail((ol_plugin_status_t)code, format, i));
    if (error->Code != code || !error->Details)
      return false;
    detailed += strncmp(error->Details, "flood", 5) == 0;
  }
  return detailed > OLM_MAX_ERRORS / 2 && detailed <= OLM_MAX_ERRORS &&
         olm_error(OL_ERRC_INVALID_SIZE, "flood 0") == first &&
         strcmp(first->Details, "flood 0") == 0;
}

/* In a child, because the table never empties. */
TEST(past_the_cap_codes_stay_right_and_old_errors_stay_valid) {
  assert_child_succeeds(the_cap_holds);
}

static bool says(ol_result_t error, const char *start) {
  return strncmp(error->Details, start, strlen(start)) == 0;
}

static bool a_flood_spares_other_errors(void) {
  ol_result_t own = NULL;
  ol_result_t plugins = NULL;
  for (size_t i = 0; i < 2 * (size_t)OLM_MAX_ERRORS; i++) {
    own = olm_error(OL_ERRC_OUT_OF_RESOURCES, "no %zu bytes, %5.1f%% of %s", i, 1.0, "all");
    plugins = olm_plugin_error(olm_plugin_fail(OL_ERRC_NOT_FOUND, "no kernel k%zu", i));
  }
  return says(own, "no ? bytes, ?% of ? (") && says(plugins, "no kernel k? (") &&
         says(olm_error(OL_ERRC_OUT_OF_RESOURCES, "%d threads", 7), "7 threads") &&
         says(olm_plugin_error(olm_plugin_fail(OL_ERRC_NOT_FOUND, "code %d", 7)), "code 7");
}

TEST(a_flood_of_one_error_costs_no_other_its_details) {
  assert_child_succeeds(a_flood_spares_other_errors);
}

static bool many_floods_spare_fixed_texts(void) {
  for (int i = 0; i < 4 * OLM_MAX_ERRORS; i++)
    olm_error((ol_errc_t)(1 + i % (OL_ERRC_LAST - 1)), "flood %d", i);
  return strcmp(olm_error(OL_ERRC_UNKNOWN, "a fixed text")->Details, "a fixed text") == 0 &&
         says(olm_error(OL_ERRC_UNKNOWN, "%p is not live", NULL), "? is not live (");
}

TEST(floods_of_many_errors_leave_the_others_their_words) {
  assert_child_succeeds(many_floods_spare_fixed_texts);
}
