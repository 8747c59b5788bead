/* Starting and ending the library. */
#ifndef OLM_RUNTIME_RUNTIME_H
#define OLM_RUNTIME_RUNTIME_H

#include "base/mode.h"

#include <olmem/OffloadAPI.h>

/* Why the library takes no calls in this mode, or null if it does. */
ol_result_t olm_runtime_refusal(unsigned mode);

/* These count references. A failed init takes none, and leaves nothing behind. */
ol_result_t olm_runtime_init(const ol_init_args_t *args);
ol_result_t olm_runtime_shut_down(void);

#endif
