/* Releases with different tables share a soname and an API version. What tells them apart is that
 * each builds its own loader, and signs the file as any compiler does. */
#include "release.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define RELEASE "2025.3"
#define SIGNATURE "DPC++/C++ Compiler "

static bool matches; /* written once, by check */

/* Leaves `text` alone unless the file has the signature in a section of strings that is not loaded,
 * as .comment is. */
static void read_release(int file, char text[static 32]) {
  ElfW(Ehdr) header;
  ElfW(Shdr) section;
  if (pread(file, &header, sizeof header, 0) != sizeof header)
    return;
  for (size_t i = 0; i < header.e_shnum; i++) {
    off_t offset = (off_t)(header.e_shoff + i * sizeof section);
    if (pread(file, &section, sizeof section, offset) != sizeof section ||
        section.sh_flags != (SHF_MERGE | SHF_STRINGS))
      continue;
    char strings[4096] = "";
    ssize_t size = pread(file, strings, sizeof strings - 1, (off_t)section.sh_offset);
    const char *found =
        size > 0 ? memmem(strings, (size_t)size, SIGNATURE, strlen(SIGNATURE)) : NULL;
    if (found && sscanf(found, SIGNATURE "%31[0-9.]", text) == 1)
      return;
  }
}

static void check(void) {
  char release[32] = "of an unknown release";
  struct link_map *map = NULL;
  void *loader = dlopen("libur_loader.so.0", RTLD_LAZY | RTLD_NOLOAD);
  int file = loader && !dlinfo(loader, RTLD_DI_LINKMAP, &map)
                 ? open(map->l_name, O_RDONLY | O_CLOEXEC)
                 : -1;
  if (file >= 0) {
    read_release(file, release);
    close(file);
  }
  matches = strncmp(release, RELEASE ".", strlen(RELEASE ".")) == 0;
  if (!matches)
    (void)fprintf(
        stderr, "olmem: the SYCL adapter is for DPC++ %s, but this program runs on DPC++ %s (%s)\n",
        RELEASE, release, map ? map->l_name : "no libur_loader.so.0");
  if (loader)
    dlclose(loader);
}

bool olm_ur_release_matches(void) {
  static pthread_once_t checked = PTHREAD_ONCE_INIT;
  pthread_once(&checked, check);
  return matches;
}
