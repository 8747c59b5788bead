#include "debug/site.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

#define LONGEST_PATH 80

/* Of a long path, the end says most. */
static const char *shorten(const char *path) {
  size_t length = strlen(path);
  return length > LONGEST_PATH ? path + length - LONGEST_PATH : path;
}

void olm_site_describe(olm_caller_t caller, olm_site_t *site) {
  const ol_code_location_t *location = caller.location;
  if (location && location->FunctionName && location->SourceFile) {
    /* Line 0 is no line, and a precision of 0 prints nothing for it. */
    (void)snprintf(site->text, sizeof site->text, "%.56s at %s%s%.0u", location->FunctionName,
                   shorten(location->SourceFile), location->LineNumber ? ":" : "",
                   location->LineNumber);
    return;
  }
  /* The return address may belong to the next line, but the byte before it is the call's. */
  const char *call = (const char *)caller.return_address - 1;
  Dl_info info;
  struct link_map *module = NULL;
  if (dladdr1(call, &info, (void **)&module, RTLD_DL_LINKMAP) && module)
    (void)snprintf(site->text, sizeof site->text, "%.52s%s%s+%#zx",
                   info.dli_sname ? info.dli_sname : "", info.dli_sname ? " in " : "",
                   shorten(info.dli_fname), (size_t)((uintptr_t)call - module->l_addr));
  else
    (void)snprintf(site->text, sizeof site->text, "%p", (const void *)call);
}
