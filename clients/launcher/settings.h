/* The settings that the interposer acts on. olInit reads them too, and is the one to complain. */
#ifndef OLM_LAUNCHER_SETTINGS_H
#define OLM_LAUNCHER_SETTINGS_H

#include "base/parse.h"

typedef struct settings {
  const char *rank; /* null unless the process is one of several */
  bool whole_allocations;
  bool check;
  olm_amount_t limit;
} settings_t;

/* Read at the first call, since a program may fork its ranks after it has loaded the driver. */
const settings_t *settings_of_process(void);

#endif
