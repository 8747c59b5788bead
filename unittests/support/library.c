#include "library.h"

static void shut_down(void *unused) {
  (void)unused;
  open_all_gates();
  (void)olShutDown();
}

void start_library(void) {
  test_setenv("OLMEM_SIM_DEVICES", "2");
  assert_ok(olInit(NULL));
  test_defer(shut_down, NULL);
}

void use_fake_plugin(const char *behaviour) {
  test_setenv("OLMEM_PLUGIN_PATH", test_build_path("tests/plugins/fake"));
  test_setenv("FAKE_PLUGIN", behaviour);
}
