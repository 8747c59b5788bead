/* Where the program made a call, for the findings of checking mode. */
#ifndef OLM_LAUNCHER_SITE_H
#define OLM_LAUNCHER_SITE_H

#include <olmem/olmem.h>

/* Valid until the thread's next call. Null in other modes. */
ol_code_location_t *site_of_call(void);

#endif
