#include "plugin_queue.h"

#include "devices.h"

#include <dlfcn.h>

static void unwrap(void *data) {
  const struct plugin_queue *wrapped = data;
  wrapped->plugin->DestroyQueue(wrapped->device, wrapped->queue);
}

const struct plugin_queue *wrap_in_plugin(const char *plugin, void *native) {
  void *module = dlopen(report_of(plugin).Path, RTLD_NOW);
  assert_non_null(module);
  const ol_plugin_t *(*get_table)(void) = dlsym(module, "olPluginGetTable");
  struct plugin_queue *wrapped = test_buffer(sizeof *wrapped);
  wrapped->plugin = get_table();
  dlclose(module);
  ol_plugin_device_info_t info = {.Size = sizeof info};
  assert_int_equal(wrapped->plugin->GetDevice(0, &info), OL_ERRC_SUCCESS);
  wrapped->device = info.Handle;
  assert_int_equal(wrapped->plugin->WrapStream(info.Handle, native, &wrapped->queue),
                   OL_ERRC_SUCCESS);
  test_defer(unwrap, wrapped);
  return wrapped;
}

uint64_t capture_of(const struct plugin_queue *wrapped) {
  uint64_t capture = UINT64_MAX;
  assert_int_equal(wrapped->plugin->GetCapture(wrapped->device, wrapped->queue, &capture),
                   OL_ERRC_SUCCESS);
  return capture;
}

static void count_call(void *calls) {
  ++*(_Atomic int *)calls;
}

_Atomic int *watch_graph_of(const struct plugin_queue *wrapped) {
  void *calls = test_buffer(sizeof(_Atomic int));
  assert_int_equal(wrapped->plugin->WatchGraph(wrapped->device, wrapped->queue, count_call, calls),
                   OL_ERRC_SUCCESS);
  return calls;
}
