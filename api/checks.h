/* The conditions that the lists in functions/ name. Each returns from the entry point if it does
 * not hold. As functions they would cost the fast path a stack frame. */
#ifndef OLM_CHECKS_H
#define OLM_CHECKS_H

#include "base/error.h"

/* clang-format off */
#define REQUIRE(condition, code, ...) if (!(condition)) return olm_error(OL_ERRC_##code, __VA_ARGS__);

#define NO_CONDITIONS

#define CHECK_SIZE(size) REQUIRE((size) > 0, INVALID_SIZE, #size " is 0")

#define CHECK_ALIGNMENT_OR_0(alignment)                                                            \
  REQUIRE(((alignment) & ((alignment) - 1)) == 0, INVALID_ARGUMENT,                                \
          "the alignment %zu is not a power of two", alignment)

#define CHECK_ALIGNMENT(alignment)                                                                 \
  REQUIRE((alignment) > 0, INVALID_ARGUMENT, "the alignment 0 is not a power of two")              \
  CHECK_ALIGNMENT_OR_0(alignment)

#define CHECK_PATTERN(pattern_size, size)                                                          \
  CHECK_SIZE(pattern_size)                                                                         \
  REQUIRE((size) % (pattern_size) == 0, INVALID_SIZE,                                              \
          #size " is %zu, which is not a multiple of the pattern's %zu bytes", size, pattern_size)

#define CHECK_PREFETCH(count, addresses, sizes, flags)                                             \
  REQUIRE((count) == 0 || ((addresses) && (sizes)), INVALID_NULL_POINTER,                          \
          #addresses " or " #sizes " is null")                                                     \
  REQUIRE((flags) < OL_MEM_MIGRATION_FLAG_LAST, INVALID_ENUMERATION,                               \
          "%#x has unknown migration flags", flags)

#define CHECK_KERNEL_ARGUMENTS(count, arguments, sizes)                                            \
  REQUIRE(!(arguments) == !(sizes), INVALID_ARGUMENT,                                              \
          "only one of " #arguments " and " #sizes " is null")                                     \
  REQUIRE((count) == 0 || (arguments), INVALID_ARGUMENT,                                           \
          "there are kernel arguments, but the pointer to them is null")
/* clang-format on */

/* The kind of memory is checked inside the operation, and so after the null checks. */
#define IF_KNOWN(type, operation)                                                                  \
  ((uint32_t)(type) < OL_ALLOC_TYPE_LAST                                                           \
       ? (operation)                                                                               \
       : olm_error(OL_ERRC_INVALID_ENUMERATION, "%u is not a kind of memory", type))

#endif
