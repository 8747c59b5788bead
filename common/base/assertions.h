/* Assertions guard the library's own invariants, never a caller's input. The test builds define
 * OLM_ASSERTIONS. In a release they cost nothing, and it never aborts. */
#ifndef OLM_BASE_ASSERTIONS_H
#define OLM_BASE_ASSERTIONS_H

#ifdef OLM_ASSERTIONS
#undef NDEBUG
#include <assert.h>
#define OLM_ASSERT(condition) assert(condition)
#else
#define OLM_ASSERT(condition) ((void)sizeof(condition))
#endif

#endif
