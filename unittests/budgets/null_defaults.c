/* Every entry that the plugin needs succeeds and does nothing, unless null_driver.c defines it. */
#include "driver.h"

#define DEFINE_ENTRY(name, suffix, version)                                                        \
  __attribute__((weak, visibility("default")))                                                     \
  CUresult null_##name(void) __asm__("cu" #name suffix);                                           \
  CUresult null_##name(void) {                                                                     \
    return CUDA_SUCCESS;                                                                           \
  }
CUDA_ENTRIES(DEFINE_ENTRY)
