#include "driver.h"

#include "contract.h"

#include <dlfcn.h>

driver_t driver;

static void *library; /* as constant as `driver` */

void *driver_find(const char *symbol) {
  return library ? dlsym(library, symbol) : NULL;
}

__attribute__((constructor)) static void open_driver(void) {
  library = dlopen(OLM_RUN_DRIVER, RTLD_LAZY | RTLD_NOLOAD);
#define FIND_CALL(name, parameters) *(void **)&driver.name = driver_find("cu" #name);
#define ENTRY(name, default_stream, parameters, expression) FIND_CALL(name, parameters)
  DRIVER_CALLS(FIND_CALL)
#include "hooks.def"
  (void)dlerror(); /* a missing entry is no error of the program's */
}
