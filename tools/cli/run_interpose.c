/* The interposer depends on the real driver under another name. Only a link can give a file another
 * name, so the command keeps a folder of links for each driver and installation. The program takes
 * the command's place, and nobody could remove the folder; it is used again instead. */
#include "../../clients/launcher/contract.h"
#include "cli/run.h"
#include "support/problem.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LONG_PATH = 2 * PATH_MAX + 64 };

typedef struct links {
  char driver[LONG_PATH];
  char libraries[PATH_MAX];
  char interposer[LONG_PATH];
  char folder[LONG_PATH];
} links_t;

/* The driver's own link is kept in the path, so that it outlasts an upgrade. */
static bool locate_driver(void *driver, links_t *links) {
  struct link_map *map = NULL;
  char here[PATH_MAX] = "";
  if (dlinfo(driver, RTLD_DI_LINKMAP, (void *)&map) != 0 ||
      (map->l_name[0] != '/' && !getcwd(here, sizeof here)))
    return olm_fail("cannot tell where the NVIDIA driver is");
  (void)snprintf(links->driver, sizeof links->driver, "%s%s%s", here, *here ? "/" : "",
                 map->l_name);
  return true;
}

bool olm_run_locate_libraries(char folder[static PATH_MAX]) {
  Dl_info info;
  if (!dladdr(dlsym(RTLD_DEFAULT, "olInit"), &info) || !realpath(info.dli_fname, folder))
    return false;
  *strrchr(folder, '/') = '\0';
  return true;
}

/* The interposer lies below libolmem, in the build tree and in any installed one. */
static bool locate_interposer(links_t *links) {
  if (!olm_run_locate_libraries(links->libraries))
    return false;
  (void)snprintf(links->interposer, sizeof links->interposer, "%s/" OLM_RUN_INTERPOSER,
                 links->libraries);
  return access(links->interposer, R_OK) == 0;
}

/* FNV-1a. */
static uint64_t hash_text(uint64_t hash, const char *text) {
  do
    hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
  while (*text++);
  return hash;
}

/* Other ranks may be making the same link. */
static bool make_link(int folder, const char *name, const char *target) {
  char found[LONG_PATH] = "";
  if (symlinkat(target, folder, name) == 0)
    return true;
  return errno == EEXIST && readlinkat(folder, name, found, sizeof found - 1) > 0 &&
         strcmp(found, target) == 0;
}

/* Whoever can write in the folder chooses the code that the program loads. */
static bool is_private(int folder) {
  struct stat status;
  errno = EPERM;
  return fstat(folder, &status) == 0 && status.st_uid == geteuid() &&
         !(status.st_mode & (S_IWGRP | S_IWOTH));
}

static bool fill_folder(links_t *links, const char *parent) {
  uint64_t hash = hash_text(UINT64_C(0xcbf29ce484222325), links->driver);
  (void)snprintf(links->folder, sizeof links->folder, "%.*s/olmem-run-%u-%016" PRIx64, PATH_MAX,
                 parent, geteuid(), hash_text(hash, links->libraries));
  if (*parent != '/' || strpbrk(parent, ":;$"))
    return olm_fail("LD_LIBRARY_PATH cannot name a folder in %s", parent);
  (void)mkdir(parent, 0700);
  int folder = mkdir(links->folder, 0700) == 0 || errno == EEXIST
                   ? open(links->folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
                   : -1;
  bool filled = folder >= 0 && is_private(folder) &&
                make_link(folder, OLM_RUN_DRIVER, links->driver) &&
                make_link(folder, OLM_RUN_LIBRARIES, links->libraries) &&
                make_link(folder, "libcuda.so.1", links->interposer) &&
                make_link(folder, "libcuda.so", links->interposer);
  if (!filled)
    olm_fail("cannot keep links to the driver in %s: %s", links->folder, strerror(errno));
  if (folder >= 0)
    close(folder);
  return filled;
}

static const char *variable_or(const char *name, const char *otherwise) {
  const char *value = getenv(name);
  return value && *value ? value : otherwise;
}

/* A home folder is seen from every node of a job. Containers often have none to write in. */
static bool make_folder(links_t *links) {
  char cache[LONG_PATH];
  (void)snprintf(cache, sizeof cache, "%s/.cache", variable_or("HOME", "."));
  return fill_folder(links, variable_or("XDG_CACHE_HOME", cache)) ||
         fill_folder(links, variable_or("TMPDIR", "/tmp"));
}

static bool search_first(const char *folder) {
  const char *rest = variable_or("LD_LIBRARY_PATH", "");
  char *path = NULL;
  if (asprintf(&path, "%s%s%s", folder, *rest ? ":" : "", rest) < 0)
    return olm_granted(NULL);
  bool set = setenv("LD_LIBRARY_PATH", path, true) == 0;
  free(path);
  return set || olm_granted(NULL);
}

bool olm_run_interpose(const char **obstacle) {
  static links_t links;
  *obstacle = NULL;
  void *driver = dlopen("libcuda.so.1", RTLD_LAZY);
  if (!driver)
    *obstacle = "there is no NVIDIA driver";
  else if (dlsym(driver, OLM_RUN_FIND))
    return true; /* an outer `olmem run` has done it */
  else if (!locate_interposer(&links))
    *obstacle = "olmem was built without CUDA";
  return *obstacle ||
         (locate_driver(driver, &links) && make_folder(&links) && search_first(links.folder));
}
