#include "account.h"

#include "../launcher/contract.h"

#include <errno.h>
#include <olmem/olmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MIB (1024.0 * 1024.0)

static bool print_device(ol_device_handle_t device, void *) {
  static const char *const kinds[] = {[OL_ALLOC_TYPE_HOST] = "host",
                                      [OL_ALLOC_TYPE_DEVICE] = "device",
                                      [OL_ALLOC_TYPE_MANAGED] = "shared"};
  char name[256] = "";
  olGetDeviceInfo(device, OL_DEVICE_INFO_NAME, sizeof name, name);
  for (ol_alloc_type_t type = 0; type < sizeof kinds / sizeof *kinds; type++) {
    ol_mem_stats_t stats = {.Size = sizeof stats};
    if (!olMemGetStats(device, type, &stats) && stats.PeakReservedBytes > 0)
      (void)fprintf(stderr, "olmem:   peak of %s memory on %s: %.1f MiB live, %.1f MiB reserved\n",
                    kinds[type], name, (double)stats.PeakLiveBytes / MIB,
                    (double)stats.PeakReservedBytes / MIB);
  }
  return true;
}

void olm_ur_account_print(void) {
  if (!getenv(OLM_RUN_STATS))
    return;
  (void)fprintf(stderr, "olmem: account of %s, process %d\n", program_invocation_short_name,
                getpid());
  olIterateDevices(print_device, NULL);
}
