#include "support/library.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static void assert_refused(const char *plugin, const char *words) {
  ol_plugin_report_t report = report_of(plugin);
  assert_that(report.Reason && strstr(report.Reason, words), "\"%s\" is not in: %s", words,
              report.Reason ? report.Reason : "(accepted)");
  assert_int_equal(report.NumDevices, 0);
  assert_null(report.Platform);
  assert_null(report_of("host").Reason);
}

static void assert_works(const char *plugin) {
  ol_device_handle_t device = first_device_of(plugin);
  ol_queue_handle_t queue;
  assert_ok(olCreateQueue(device, &queue));
  void *block = must_alloc(device, OL_ALLOC_TYPE_DEVICE, 4096);
  fill_bytes(queue, block, 7, 4096);
  assert_ok(olSyncQueue(queue));
  char seen[4096];
  assert_ok(olMemcpy(NULL, seen, first_device_of("host"), block, device, sizeof seen));
  assert_true(seen[0] == 7 && seen[4095] == 7);
}

static bool append_name(const ol_plugin_report_t *report, void *names) {
  if (report->NumDevices > 0 && !strstr("cuda amdgpu level_zero", report->Name))
    (void)sprintf(strchr(names, '\0'), "%s ", report->Name);
  return true;
}

/* The plugins that give devices, but for those of real GPUs. */
static void assert_order(const char *expected) {
  char names[256] = "";
  assert_ok(olIteratePlugins(append_name, names));
  assert_string_equal(names, expected);
}

static void remove_path(void *path) {
  (void)remove(path);
}

/* A path in `folder` that is removed when the case ends. */
static char *scratch_path(const char *folder, const char *name) {
  char *path = test_buffer(PATH_MAX);
  (void)snprintf(path, PATH_MAX, "%s/%s", folder, name);
  test_defer(remove_path, path);
  return path;
}

static char *scratch_plugin_folder(void) {
  char *folder = mkdtemp(scratch_path("/tmp", "olmem-XXXXXX"));
  assert_non_null(folder);
  test_setenv("OLMEM_PLUGIN_PATH", folder);
  return folder;
}

static void copy_file(const char *from, const char *to) {
  FILE *in = fopen(from, "rb");
  FILE *out = fopen(to, "wb");
  assert_that(in && out, "cannot copy %s to %s", from, to);
  for (int byte = getc(in); byte != EOF; byte = getc(in))
    (void)putc(byte, out);
  (void)fclose(in);
  assert_int_equal(fclose(out), 0);
}

TEST(a_flawed_plugin_is_refused_with_its_reason) {
  static const char *const flaws[][2] = {
      {"no table", "returned null"},
      {"too short", "Size"},
      {"ragged", "Size"},
      {"newer version", "Version"},
      {"no name", "Name"},
      {"odd backend", "Backend"},
      {"no stop", "Stop"},
      {"no copy", "Copy"},
      {"half a group", "queue group"},
      {"no driver", "libfake.so.1 is not installed"},
      {"silent failure", "no reason"},
      {"no description", "card 0 does not answer"},
      {"null handle", "Handle"},
      {"false virtual memory", "virtual memory"},
      {"false fill", "Fill"},
      {"odd alignment", "Alignment"},
  };
  for (size_t i = 0; i < COUNT_OF(flaws); i++) {
    use_fake_plugin(flaws[i][0]);
    start_library();
    assert_refused("fake", flaws[i][1]);
    assert_ok(olShutDown());
  }
}

TEST(a_table_may_be_shorter_or_longer_than_ours) {
  static const char *const lengths[] = {"plain", "older", "longer"};
  for (size_t i = 0; i < COUNT_OF(lengths); i++) {
    use_fake_plugin(lengths[i]);
    start_library();
    assert_works("fake");
    assert_ok(olShutDown());
  }
}

TEST(a_name_without_a_terminator_gets_one) {
  use_fake_plugin("plain");
  start_library();
  size_t size;
  assert_ok(olGetDeviceInfoSize(first_device_of("fake"), OL_DEVICE_INFO_NAME, &size));
  assert_int_equal(size, OL_PLUGIN_TEXT_SIZE);
}

TEST(no_devices_and_too_many_are_both_explained) {
  use_fake_plugin("plain");
  test_setenv("FAKE_DEVICES", "0");
  start_library();
  assert_refused("fake", "no devices");
  assert_ok(olShutDown());
  test_setenv("FAKE_DEVICES", "257");
  start_library();
  assert_refused("fake", "limit of 256");
}

TEST(a_plugins_bad_setting_fails_init_and_takes_no_reference) {
  use_fake_plugin("plain");
  test_setenv("FAKE_DEVICES", "1001");
  assert_contains(assert_error(olInit(NULL), OL_ERRC_INVALID_VALUE), "FAKE_DEVICES");
  assert_error(olShutDown(), OL_ERRC_UNINITIALIZED);
}

TEST(files_that_are_no_plugins_are_explained) {
  const char *folder = scratch_plugin_folder();
  copy_file(test_build_path("CTestTestfile.cmake"), scratch_path(folder, "text.so"));
  copy_file(test_build_path("tests/plugins/tableless/tableless.so"),
            scratch_path(folder, "other.so"));
  copy_file(test_build_path("tests/plugins/fake/fake.so"), scratch_path(folder, "fake.so.bak"));
  assert_int_equal(mkfifo(scratch_path(folder, "pipe.so"), 0600), 0);
  start_library();
  assert_refused("text", "cannot be loaded");
  assert_refused("other", "olPluginGetTable");
  assert_refused("pipe", "not a regular file");
  assert_order("sim host ");
}

TEST(a_missing_folder_is_reported_and_passed_over) {
  char list[PATH_MAX];
  (void)snprintf(list, sizeof list, ":/no/such/folder::%s:", test_build_path("tests/plugins/fake"));
  test_setenv("OLMEM_PLUGIN_PATH", list);
  start_library();
  assert_refused("(folder)", "cannot be read");
  assert_string_equal(report_of("(folder)").Path, "/no/such/folder");
  assert_order("sim fake host ");
}

TEST(one_file_is_loaded_once_but_a_copy_is_another_plugin) {
  const char *folder = scratch_plugin_folder();
  const char *sim = test_build_path("lib/olmem/plugins/sim.so");
  assert_int_equal(symlink(sim, scratch_path(folder, "link.so")), 0);
  copy_file(sim, scratch_path(folder, "twin.so"));
  start_library();
  assert_order("sim twin host ");
  assert_works("twin");
}

TEST(gpus_come_first_whatever_backend_the_simulator_last_reported) {
  use_fake_plugin("gpu");
  test_setenv("OLMEM_SIM_BACKEND", "cuda");
  for (int round = 0; round < 2; round++) {
    start_library();
    assert_order("fake sim host ");
    assert_ok(olShutDown());
  }
}

TEST(a_backend_that_was_not_asked_for_says_so) {
  use_fake_plugin("gpu");
  test_setenv("OLMEM_SIM_DEVICES", "1");
  const ol_platform_backend_t backend = OL_PLATFORM_BACKEND_LEVEL_ZERO;
  assert_ok(olInit(&(ol_init_args_t){sizeof(ol_init_args_t), 1, &backend}));
  assert_refused("fake", "not asked for");
  assert_refused("sim", "not asked for");
  assert_ok(olShutDown());
}
