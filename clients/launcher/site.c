#include "site.h"

#include "settings.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

enum { DEEPEST_FRAME = 32, FRAMES_SHOWN = 5 };

static bool is_runtime(const char *file) {
  static const char *const runtimes[] = {"libcuda", "libomp", "libgomp", "libasan", "libtsan"};
  for (size_t i = 0; i < sizeof runtimes / sizeof *runtimes; i++)
    if (strncmp(file, runtimes[i], strlen(runtimes[i])) == 0)
      return true;
  return false;
}

/* Gives the first module that is no runtime, and several of its calls: a static CUDA runtime lies
 * within the program, and makes the innermost ones. */
ol_code_location_t *site_of_call(void) {
  static _Thread_local ol_code_location_t location;
  static _Thread_local char offsets[FRAMES_SHOWN * sizeof " 0x0123456789abcdef"];
  if (!settings_of_process()->check)
    return NULL;
  void *frames[DEEPEST_FRAME];
  int depth = backtrace(frames, DEEPEST_FRAME);
  const struct link_map *chosen = NULL;
  size_t length = 0;
  for (int i = 0, shown = 0; i < depth && shown < FRAMES_SHOWN; i++) {
    const char *call = (const char *)frames[i] - 1;
    Dl_info info;
    struct link_map *module = NULL;
    if (!dladdr1(call, &info, (void **)&module, RTLD_DL_LINKMAP) || !module)
      continue;
    const char *file = basename(info.dli_fname);
    if (!chosen && !is_runtime(file)) {
      chosen = module;
      location = (ol_code_location_t){.FunctionName = file, .SourceFile = offsets};
    }
    if (module == chosen)
      length += (size_t)snprintf(offsets + length, sizeof offsets - length, "%s%#zx",
                                 shown++ ? " " : "", (size_t)((uintptr_t)call - module->l_addr));
  }
  return chosen ? &location : NULL;
}
