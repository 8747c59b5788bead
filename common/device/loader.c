#include "device/loader.h"

#include "base/parse.h"
#include "base/system.h"
#include "device/plugin_table.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MODULE_SUFFIX ".so"

static pthread_once_t home_once = PTHREAD_ONCE_INIT;
static char home[PATH_MAX]; /* the folder that holds this code; written under home_once */

static void find_home(void) {
  Dl_info info;
  if (dladdr(home, &info) && realpath(info.dli_fname, home))
    *strrchr(home, '/') = '\0';
  else
    home[0] = '\0';
}

/* The library's path may be relative, so it is resolved before the program can change folder. */
__attribute__((constructor)) static void remember_home(void) {
  pthread_once(&home_once, find_home);
}

/* Real GPUs come first and the host last. */
static uint32_t rank(const olm_platform_t *platform) {
  if (!platform->exported)
    return OL_PLATFORM_BACKEND_LAST + 2;
  switch (platform->plugin.Backend) {
  case OL_PLATFORM_BACKEND_HOST:
    return OL_PLATFORM_BACKEND_LAST + 1;
  case OL_PLATFORM_BACKEND_UNKNOWN:
    return OL_PLATFORM_BACKEND_LAST;
  default:
    return platform->plugin.Backend;
  }
}

static void insert(olm_platform_list_t *list, olm_platform_t *platform) {
  olm_platform_t *before = NULL;
  for (olm_platform_t *next = STAILQ_FIRST(list); next && rank(next) <= rank(platform);
       next = STAILQ_NEXT(next, link))
    before = next;
  if (before)
    STAILQ_INSERT_AFTER(list, before, platform, link);
  else
    STAILQ_INSERT_HEAD(list, platform, link);
}

static bool is_loaded(const olm_platform_list_t *list, const void *module) {
  const olm_platform_t *platform = STAILQ_FIRST(list);
  while (platform && platform->module != module)
    platform = STAILQ_NEXT(platform, link);
  return platform != NULL;
}

static void unload(olm_platform_t *platform) {
  if (platform->module)
    dlclose(platform->module);
  olm_free(platform);
}

static void open_module(olm_platform_t *platform) {
  struct stat status;
  if (stat(platform->path, &status) != 0 || !S_ISREG(status.st_mode)) {
    olm_platform_refuse(platform, "it is not a regular file");
    return;
  }
  /* Never unmapped: a driver may leave threads or exit handlers that run the module's code. */
  platform->module = dlopen(platform->path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (!platform->module)
    olm_platform_refuse(platform, "it cannot be loaded: %s", dlerror());
}

static void read_table(olm_platform_t *platform) {
  const ol_plugin_t *(*get_table)(void) =
      (const ol_plugin_t *(*)(void))dlsym(platform->module, "olPluginGetTable");
  if (!get_table) {
    olm_platform_refuse(platform, "it does not export olPluginGetTable");
    return;
  }
  const ol_plugin_t *exported = get_table();
  const char *fault = olm_plugin_table_read(exported, &platform->plugin);
  if (fault)
    olm_platform_refuse(platform, "its table is refused: %s", fault);
  else
    platform->exported = exported;
}

static ol_result_t load_module(olm_platform_list_t *list, const char *folder, const char *file) {
  olm_platform_t *platform = olm_calloc(1, sizeof *platform);
  if (!platform)
    return olm_error_no_host_memory();
  memcpy(platform->name, file, strlen(file) - strlen(MODULE_SUFFIX));
  if (snprintf(platform->path, sizeof platform->path, "%s/%s", folder, file) >= PATH_MAX)
    olm_platform_refuse(platform, "its path is too long");
  else
    open_module(platform);

  if (platform->module && is_loaded(list, platform->module)) {
    unload(platform);
    return OL_SUCCESS;
  }
  if (platform->module)
    read_table(platform);
  insert(list, platform);
  return OL_SUCCESS;
}

static ol_result_t report_folder(olm_platform_list_t *list, const char *folder, int cause) {
  char text[128];
  /* The folder is not at fault, and to go on would hide its devices. */
  if (cause == EMFILE || cause == ENFILE || cause == ENOMEM)
    return olm_error(OL_ERRC_OUT_OF_RESOURCES, "the plugins in %.256s cannot be listed: %s", folder,
                     strerror_r(cause, text, sizeof text));
  olm_platform_t *platform = olm_calloc(1, sizeof *platform);
  if (!platform)
    return olm_error_no_host_memory();
  strcpy(platform->name, "(folder)");
  (void)snprintf(platform->path, sizeof platform->path, "%.*s", PATH_MAX - 1, folder);
  olm_platform_refuse(platform, "the folder cannot be read: %s",
                      strerror_r(cause, text, sizeof text));
  insert(list, platform);
  return OL_SUCCESS;
}

static int is_module(const struct dirent *entry) {
  const char *suffix = strrchr(entry->d_name, '.');
  return entry->d_name[0] != '.' && suffix && strcmp(suffix, MODULE_SUFFIX) == 0;
}

static int compare_names(const struct dirent **left, const struct dirent **right) {
  return strcmp((*left)->d_name, (*right)->d_name);
}

static ol_result_t load_folder(olm_platform_list_t *list, const char *folder) {
  struct dirent **entries;
  int count = scandir(folder, &entries, is_module, compare_names);
  if (count < 0)
    return report_folder(list, folder, errno);
  ol_result_t error = OL_SUCCESS;
  for (int i = 0; i < count; i++) {
    if (!error)
      error = load_module(list, folder, entries[i]->d_name);
    free(entries[i]);
  }
  free((void *)entries);
  return error;
}

static ol_result_t load_own_folder(olm_platform_list_t *list) {
  remember_home();
  if (!home[0])
    return report_folder(list, "olmem/plugins", ENOENT);
  char beside[PATH_MAX + 32];
  char above[PATH_MAX + 32]; /* for a program that has the library's code linked in */
  (void)snprintf(beside, sizeof beside, "%s/olmem/plugins", home);
  (void)snprintf(above, sizeof above, "%s/../lib/olmem/plugins", home);
  struct stat status;
  return load_folder(list,
                     stat(beside, &status) != 0 && stat(above, &status) == 0 ? above : beside);
}

ol_result_t olm_loader_load(olm_platform_list_t *platforms) {
  ol_result_t error = load_own_folder(platforms);
  const char *rest = secure_getenv("OLMEM_PLUGIN_PATH");
  while (!error && rest && *rest) {
    size_t length = strcspn(rest, ":");
    char folder[PATH_MAX];
    if (!olm_parse_trim(rest, length, folder, sizeof folder))
      return olm_error(OL_ERRC_INVALID_VALUE,
                       "OLMEM_PLUGIN_PATH has a folder name that is too long");
    if (folder[0])
      error = load_folder(platforms, folder);
    rest += length + (rest[length] == ':');
  }
  return error;
}

void olm_loader_unload(olm_platform_list_t *platforms) {
  for (olm_platform_t *platform; (platform = STAILQ_FIRST(platforms)); unload(platform))
    STAILQ_REMOVE_HEAD(platforms, link);
}
