#include "driver.h"

#include <dlfcn.h>

olm_driver_t olm_driver;

bool olm_driver_open(void) {
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  if (!library)
    return false;
#define FIND(name, suffix, ...) *(void **)&olm_driver.name = dlsym(library, "cu" #name suffix);
  OLM_DRIVER_FUNCTIONS(FIND)
  int count = 0;
  return olm_driver.DeviceGetCount(&count) == 0 && count > 0;
}
