/* The library's allocations fail around CUDA's programs, which must then be unloaded again. */
#include "cuda/image_file.h"
#include "faults/host.h"
#include "support/fixture.h"

static bool succeeds(ol_result_t result) {
  assert_that(!result || result->Code == OL_ERRC_OUT_OF_RESOURCES, "%s", result->Details);
  return !result;
}

/* The program is left for shutdown to end. */
static bool use_program(ol_device_handle_t device, struct image image) {
  ol_program_handle_t program = NULL;
  ol_symbol_handle_t symbol = NULL;
  return succeeds(olCreateProgram(device, image.bytes, image.size, &program)) &&
         succeeds(olGetSymbol(program, "stamp_words", OL_SYMBOL_KIND_KERNEL, &symbol)) &&
         succeeds(olGetSymbol(program, "the_tally", OL_SYMBOL_KIND_GLOBAL_VARIABLE, &symbol));
}

TEST(a_program_or_symbol_without_host_memory_is_an_error_and_leaks_nothing) {
  struct image image = read_image("kernels.ptx");
  assert_true(use_program(fixture_open()->device, image));
  fixture_close();
  int64_t held = host_allocations();
  uint64_t nth = 0;
  for (bool struck = true; struck;) {
    ol_device_handle_t device = fixture_open()->device;
    host_fail(++nth, true);
    bool used = use_program(device, image);
    struck = host_has_failed();
    host_fail(0, false);
    assert_true(used != struck && use_program(device, image));
    fixture_close();
    assert_int_equal(host_allocations(), held);
  }
  assert_true(nth > 3);
}
