/* Recovery: all that is tried once the driver or the limit has refused, and the error at the end.
 */
#ifndef OLM_MEMORY_POOL_RECOVERY_H
#define OLM_MEMORY_POOL_RECOVERY_H

#include "memory/pool/search.h"

ol_plugin_status_t olm_recover(const olm_search_t *search);

/* Whether no pool of that kind could ever hold the block. */
bool olm_is_too_large(const olm_alloc_args_t *args);
/* `reason` is the driver's, or empty. */
ol_result_t olm_out_of_memory(const olm_alloc_args_t *args, const char *reason);

#endif
