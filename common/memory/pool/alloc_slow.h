/* Allocation when nothing at hand will do: collecting, waiting, growing, and recovery. */
#ifndef OLM_MEMORY_POOL_ALLOC_SLOW_H
#define OLM_MEMORY_POOL_ALLOC_SLOW_H

#include "memory/pool/search.h"

/* Hold no lock. */
ol_result_t olm_alloc_slow(const olm_search_t *search);

#endif
