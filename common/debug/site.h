/* Where a call was made, as text that outlives the caller's strings and its module. */
#ifndef OLM_DEBUG_SITE_H
#define OLM_DEBUG_SITE_H

#include <olmem/OffloadAPI.h>

typedef struct olm_caller {
  const ol_code_location_t *location; /* or null */
  const void *return_address;
} olm_caller_t;

typedef struct olm_site {
  char text[160];
} olm_site_t;

/* Takes the dynamic loader's lock, under which constructors call us: so hold no lock. */
void olm_site_describe(olm_caller_t caller, olm_site_t *site);

#endif
