#include "support/library.h"
#include "support/output.h"

#include <stdio.h>

/* What `calls` writes to standard error. */
static const char *output_of(void (*calls)(void)) {
  catch_output();
  calls();
  return take_output();
}

static ol_device_handle_t device;
static void *block;

static void make_calls(void) {
  ol_code_location_t here = {"solve", "solver.c", 12, 3};
  start_library();
  device = first_device_of("host");
  (void)olMemAlloc(device, OL_ALLOC_TYPE_MANAGED, 100, &block);
  (void)olMemFreeWithCodeLoc(NULL, &here);
  (void)olShutDown();
}

TEST(any_value_traces_calls_results_and_places) {
  test_setenv("OFFLOAD_TRACE", "0");
  const char *text = output_of(make_calls);
  char line[256];
  (void)snprintf(line, sizeof line,
                 "\n---> olMemAlloc(.Device = %p, .Type = OL_ALLOC_TYPE_MANAGED, .Size = 100, "
                 ".AllocationOut = %p (%p))-> OL_SUCCESS\n",
                 (void *)device, (void *)&block, block);
  assert_contains(text, "---> olInit(.InitArgs = nullptr)-> OL_SUCCESS\n");
  assert_contains(text, line);
  assert_contains(text, "---> olMemFree(.Address = nullptr)-> OL_ERRC_INVALID_NULL_POINTER\n"
                        "     *Error Details* Address is null\n"
                        "     *Called From* solve at solver.c:12:3\n"
                        "---> olShutDown()-> OL_SUCCESS\n");
}

TEST(nothing_is_printed_unasked) {
  test_setenv("OFFLOAD_TRACE", NULL);
  assert_string_equal(output_of(make_calls), "");
}
