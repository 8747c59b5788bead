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

/* An assertion that the compiler may build on, where that shortens a fast path. */
#define OLM_ASSUME(condition)                                                                      \
  do {                                                                                             \
    OLM_ASSERT(condition);                                                                         \
    if (!(condition))                                                                              \
      __builtin_unreachable();                                                                     \
  } while (0)

#endif
