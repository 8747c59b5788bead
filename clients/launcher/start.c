#include "start.h"

#include "../backend.h"
#include "contract.h"
#include "settings.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Written once, under `started`. */
static pthread_once_t started = PTHREAD_ONCE_INIT;
static ol_device_handle_t devices[MAX_GPUS];
static size_t num_devices;
static ol_device_handle_t host;
static char recording[PATH_MAX + 64];
static atomic_bool is_recording; /* released after `recording` is written */

static bool was_written_in_this_run(const char *path) {
  const char *start = getenv(OLM_RUN_STARTED);
  struct stat file;
  return start && stat(path, &file) == 0 && S_ISREG(file.st_mode) &&
         file.st_mtim.tv_sec * 1000000000LL + file.st_mtim.tv_nsec > strtoll(start, NULL, 10);
}

static void choose_recording(const char *stem, const char *rank) {
  int length = snprintf(recording, sizeof recording, "%.*s%s%.20s", PATH_MAX, stem, rank ? "." : "",
                        rank ? rank : "");
  if (was_written_in_this_run(recording))
    (void)snprintf(recording + length, sizeof recording - (size_t)length, ".%d", getpid());
}

/* The command has defined both variables, if only as blanks. Changing a variable, unlike adding
 * one, is safe while other threads read the environment. */
static ol_result_t init_for_this_process(void) {
  const settings_t *settings = settings_of_process();
  if (settings->whole_allocations)
    setenv("OLMEM_WHOLE_ALLOCATIONS", "1", true);
  const char *stem = getenv(OLM_RUN_RECORD);
  if (stem) {
    choose_recording(stem, settings->rank);
    setenv("OLMEM_RECORD", recording, true);
  }
  ol_platform_backend_t cuda = OL_PLATFORM_BACKEND_CUDA;
  ol_result_t error = olInit(&(ol_init_args_t){sizeof(ol_init_args_t), 1, &cuda});
  if (stem)
    setenv("OLMEM_RECORD", "", true);
  atomic_store_explicit(&is_recording, stem && !error, memory_order_release);
  return error;
}

static void complain(const char *reason) {
  (void)fprintf(stderr, "olmem: warning: the driver serves this process alone: %s\n", reason);
}

static bool note_device(ol_device_handle_t device, void *cuda) {
  ol_platform_handle_t platform = NULL;
  olGetDeviceInfo(device, OL_DEVICE_INFO_PLATFORM, sizeof(void *), &platform);
  if (platform == cuda && num_devices < MAX_GPUS)
    devices[num_devices++] = device;
  else if (olm_backend_of(device) == OL_PLATFORM_BACKEND_HOST)
    host = device;
  return true;
}

static bool note_plugin(const ol_plugin_report_t *plugin, void *found) {
  if (strcmp(plugin->Name, "cuda") != 0)
    return true;
  *(bool *)found = true;
  if (plugin->Platform)
    olIterateDevices(note_device, plugin->Platform);
  else
    complain(plugin->Reason);
  return false;
}

/* A part of the program that reaches the driver directly could capture, or end a context, unseen.
 */
static bool has_the_drivers_name(void) {
  void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  bool has = library && dlsym(library, OLM_RUN_FIND);
  if (library)
    dlclose(library);
  return has;
}

static void start(void) {
  if (!has_the_drivers_name()) {
    complain("it loaded the driver by a path of its own first");
    return;
  }
  bool found = false;
  ol_result_t error = init_for_this_process();
  if (!error)
    error = olIteratePlugins(note_plugin, &found);
  if (!found)
    complain(error ? error->Details : "olmem's cuda plugin is missing");
}

ol_device_handle_t start_device(CUdevice ordinal) {
  pthread_once(&started, start);
  return (size_t)ordinal < num_devices && host ? devices[ordinal] : NULL;
}

ol_device_handle_t start_host(void) {
  return host;
}

const char *start_recording(void) {
  return atomic_load_explicit(&is_recording, memory_order_acquire) ? recording : NULL;
}
