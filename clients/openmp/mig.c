#include "mig.h"

#include <dlfcn.h>
#include <stdio.h>

static bool read_uuid(void *driver, const char *symbol, int ordinal, char *digits) {
  int (*get_uuid)(unsigned char *, int) = (int (*)(unsigned char *, int))dlsym(driver, symbol);
  unsigned char bytes[OLM_UUID_DIGITS / 2];
  if (!get_uuid || get_uuid(bytes, ordinal) != 0)
    return false;
  for (size_t i = 0; i < sizeof bytes; i++)
    (void)snprintf(digits + 2 * i, 3, "%02x", bytes[i]);
  return true;
}

bool olm_mig_identify(int ordinal, char whole[OLM_UUID_DIGITS + 1],
                      char instance[OLM_UUID_DIGITS + 1]) {
  void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (!driver)
    return false;
  bool found = read_uuid(driver, "cuDeviceGetUuid", ordinal, whole) &&
               read_uuid(driver, "cuDeviceGetUuid_v2", ordinal, instance);
  dlclose(driver);
  return found;
}
