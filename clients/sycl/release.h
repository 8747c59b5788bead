/* Which release of DPC++ has loaded the adapter. */
#ifndef OLM_UR_RELEASE_H
#define OLM_UR_RELEASE_H

#include <stdbool.h>

/* Whether it is the one that the adapter was written for. If not, the first call says so on
 * standard error, as SYCL would report only that there is no device. */
bool olm_ur_release_matches(void);

#endif
